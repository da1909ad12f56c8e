//! What a pull needs of a launch, whether that is here or on a server.

use std::path::{Path, PathBuf};

use prestage_model::{Context, Error, LaunchId, Result};
use tokio::fs::File;

use super::link::{Ask, Link};
use super::receive::is_inside;
use crate::Launcher;
use crate::access::Needs;
use crate::keeper::protocol::{Exported, Request};
use crate::keeper::record::edits_pack;
use crate::repo::{Source, folder};
use crate::tree::is_object;

impl Launcher {
    /// What a launch was made from, with its `checkout` if that is on this machine.
    pub(crate) async fn launched_source(&self, id: &LaunchId) -> Result<Option<Source>> {
        let Some(server) = self.server() else { return Ok(self.record_of(id).await?.source) };
        let mut link = server.connect().await?;
        link.send(&Ask::Source(id.clone())).await?;
        let Some(mut source) = link.outcome::<Option<Source>>().await? else { return Ok(None) };
        // Someone else may have described it, and these become paths and git's arguments here.
        if !source.parts.iter().all(|part| is_inside(&part.clean.path) && part.clean.tips().all(|tip| is_object(tip))) {
            return Err(Error::new("server.version", "the server's description of the repository makes no sense"));
        }
        let launched = Path::new(&source.shown);
        let is_here = source.is_upload && launched.is_absolute() && launched.join(".git").exists();
        let is_same = is_here && folder::identities(launched).await.is_ok_and(|ours| ours == source.identities);
        source.checkout = is_same.then(|| launched.into());
        Ok(Some(source))
    }

    /// Puts the work into `dir` as bundles, less the commits in `has`. Also gives the pack of the user's edits.
    pub(crate) async fn export(&self, id: &LaunchId, has: Vec<Vec<String>>, dir: &Path) -> Result<(Exported, PathBuf)> {
        let Some(server) = self.server() else {
            let exported = self.ask(id, Request::Export { dir: dir.into(), has, hands_out: true }).await?;
            let source = self.launched_source(id).await?.unwrap_or_default();
            return Ok((exported, self.gather_edits(id, &source, dir).await?.join(edits_pack(0))));
        };
        let mut link = server.connect().await?;
        link.send(&Ask::Export(id.clone(), has)).await?;
        let (mut exported, mut edits): (Exported, _) = (link.outcome().await?, PathBuf::new());
        for (index, file) in
            exported.parts.iter_mut().filter_map(|(_, bundle)| bundle.as_mut()).chain([&mut edits]).enumerate()
        {
            *file = dir.join(format!("received-{index}"));
            link.receive_bytes(File::create(&file).await.or_fail("home", "keep the work")?, u64::MAX).await?;
        }
        Ok((exported, edits))
    }

    pub(super) async fn send_source(&self, id: &LaunchId, link: &mut Link) -> Result<()> {
        self.permit(Needs::launch(id)).await?;
        let source = self.launched_source(id).await?.map(|mut source| {
            source.parts.iter_mut().for_each(|part| part.dir = PathBuf::new());
            Source { checkout: None, login: None, ..source }
        });
        link.answer(&source).await
    }

    pub(super) async fn send_work(&self, id: &LaunchId, mut has: Vec<Vec<String>>, link: &mut Link) -> Result<()> {
        self.permit(Needs::launch(id)).await?;
        has.iter_mut().for_each(|commits| commits.retain(|commit| is_object(commit)));
        let scratch = tempfile::tempdir_in(self.scratch_dir()?).or_fail("home", "make a folder for the bundle")?;
        let (mut exported, edits) = self.export(id, has, scratch.path()).await?;
        let bundles: Vec<_> =
            exported.parts.iter_mut().filter_map(|(_, bundle)| bundle.as_mut().map(std::mem::take)).collect();
        link.answer(&exported).await?;
        for bundle in bundles {
            link.send_bytes(File::open(bundle).await.or_fail("home", "read the bundle")?).await?;
        }
        match File::open(edits).await {
            Ok(edits) => link.send_bytes(edits).await,
            Err(_) => link.send_bytes(tokio::io::empty()).await,
        }
    }
}
