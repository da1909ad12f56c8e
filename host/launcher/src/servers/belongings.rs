//! What a launch needs from a state folder, brought to a machine that lacks it. With a lone store none of this acts.

use std::io::{self, Seek};
use std::path::{Path, PathBuf};

use prestage_model::{Context, LaunchId, Result};
use prestage_sandbox::LayerId;
use prestage_store::{FileChange, Machine, Store};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::peer::{Peer, Wanted};
use crate::Launcher;
use crate::keeper::record::{EDITS, edits_pack};
use crate::repo::mirror::Mirror;
use crate::repo::{Git, Source};
use crate::util::blocking;

/// The files that hold the user's edits to one part, by their paths in the launch's folder.
fn edits_files(part: usize) -> [String; 2] {
    [edits_pack(part), edits_pack(part).replace(".pack", ".idx")]
}

impl Launcher {
    /// Fetches those of these layers that this machine lacks from any server that has them. False if one stays missing.
    pub(crate) async fn gather_layers(&self, ids: &[LayerId]) -> Result<bool> {
        let layers = self.layers()?;
        for id in ids.iter().filter(|id| self.shares_store() && !layers.contains(id)) {
            let (_turn, me) = (self.take_turn(&format!("layer {id}")).await?, self.machine().await?);
            for machine in self.store().await?.machines().await?.iter().filter(|machine| machine.id != me.id) {
                if !layers.contains(id)
                    && let Err(error) = self.fetch_layer(machine, id).await
                {
                    tracing::warn!(%error, "could not fetch a layer");
                }
            }
        }
        Ok(ids.iter().all(|id| layers.contains(id)))
    }

    async fn fetch_layer(&self, machine: &Machine, id: &LayerId) -> Result<()> {
        let (mut peer, scratch) = (self.call_peer(machine, Wanted::Layer(id.clone())).await?, self.scratch_dir()?);
        // It is unpacked only when it is whole, since a tar file that is cut short may look complete.
        let download = async {
            let (length, mut tar) =
                (peer.read_u64().await?, tokio::fs::File::from_std(tempfile::tempfile_in(scratch)?));
            if tokio::io::copy(&mut peer.take(length), &mut tar).await? < length {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            let mut tar = tar.into_std().await;
            tar.rewind().map(|()| (length > 0).then_some(tar))
        };
        let Some(tar) = download.await.or_fail("layer.fetch", format_args!("fetch {id} from {}", machine.name))? else {
            return Ok(());
        };
        let (layers, id) = (self.layers()?, id.clone());
        blocking(move || layers.unpack(&id, tar)).await
    }

    /// Its length, which is 0 if it is not here, and then the layer as a tar file.
    pub(super) async fn send_layer(&self, mut peer: Peer, id: LayerId) -> Result<()> {
        let layers = self.layers()?;
        let tar = blocking(move || {
            let _hold = layers.hold()?;
            layers.contains(&id).then(|| layers.pack(&id, 0)).transpose()
        });
        let tar = tar.await?;
        let send = async {
            peer.write_u64(tar.as_ref().map_or(Ok(0), |tar| tar.metadata().map(|file| file.len()))?).await?;
            if let Some(tar) = tar {
                let mut tar = tokio::io::BufReader::with_capacity(1 << 20, tokio::fs::File::from_std(tar));
                tokio::io::copy_buf(&mut tar, &mut peer).await?;
            }
            peer.shutdown().await
        };
        send.await.or_fail("layer.fetch", "send a layer")
    }

    /// Puts the user's edits to one part, which are in the launch's folder, in the store as well.
    pub(crate) async fn share_edits(&self, store: &Store, id: &LaunchId, part: usize) -> Result<()> {
        for name in edits_files(part).iter().filter(|_| self.shares_store()) {
            let content =
                tokio::fs::read(self.launch_path(id).join(name)).await.or_fail("home", "read the local edits")?;
            store.change_files(id.as_str(), &[(name, FileChange::Replace(&content))]).await?;
        }
        Ok(())
    }

    /// A folder that holds the user's edits as the launch's own does: that one, or else `spare`.
    pub(crate) async fn gather_edits(&self, id: &LaunchId, source: &Source, spare: &Path) -> Result<PathBuf> {
        let parts = source.parts.iter().enumerate().filter(|(_, part)| part.edited_tree.is_some());
        let (names, own): (Vec<_>, _) = (parts.flat_map(|(part, _)| edits_files(part)).collect(), self.launch_path(id));
        if !self.shares_store() || names.iter().all(|name| own.join(name).exists()) {
            return Ok(own);
        }
        for name in names {
            let content = self.store().await?.file(id.as_str(), &name, 0).await?.bytes;
            let (draft, dir) = (spare.join(&name).with_extension("new"), spare.join(EDITS));
            let written = std::fs::create_dir_all(dir).and_then(|()| std::fs::write(&draft, content));
            written.and_then(|()| std::fs::rename(draft, spare.join(name))).or_fail("home", "write the local edits")?;
        }
        Ok(spare.into())
    }

    /// Points a source that came from a URL at this machine's copies, and fetches those that lack its commits.
    pub(crate) async fn gather_source(&self, id: &LaunchId, source: &mut Source) -> Result<()> {
        if !self.shares_store() || source.checkout.is_some() || source.is_upload {
            return Ok(());
        }
        let reach = self.reach_of_launch(id, source).await?;
        for (index, part) in source.parts.iter_mut().enumerate() {
            let url = if index == 0 { Some(&source.shown) } else { part.clean.config.get("remote.origin.url") };
            let (Some(url), Some(commit)) = (url, &part.clean.commit) else { continue };
            if !matches!(Git::at(&part.dir).commit(commit).await, Ok(Some(_))) {
                let mirror = Mirror::of(self, &reach, url).await?;
                part.dir = if index == 0 { mirror } else { mirror.untrusted() }.read(Some(commit)).await?.dir;
            }
        }
        Ok(())
    }
}
