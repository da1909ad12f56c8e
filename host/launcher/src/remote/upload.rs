//! Sends a checkout to a server: what a launch would take of it, less the commits that the server has already.

use std::path::Path;

use prestage_model::{Context, Result, Scope};

use super::Server;
use super::link::{Ask, Link};
use super::receive::Checkout;
use crate::Launcher;
use crate::repo::git::revisions;
use crate::repo::{Git, Part, Repository, record_edits};

impl Launcher {
    /// Afterwards `repository` and `scope` name the upload, for an operation on the same connection.
    pub(super) async fn upload(
        &self,
        server: &Server,
        repository: &mut Repository,
        reference: Option<&str>,
        scope: &mut Option<Scope>,
    ) -> Result<Link> {
        let (source, author) = self.read_source(Some(&*repository), reference, None, None).await?;
        let mut source = source.unwrap_or_default();
        let scratch = tempfile::tempdir_in(self.scratch_dir()?).or_fail("home", "make a folder for the edits")?;
        for (index, part) in source.parts.iter_mut().enumerate().filter(|(_, part)| part.has_edits) {
            part.edited_tree = Some(record_edits(part, &scratch.path().join(format!("pack/{index}.pack"))).await?);
        }
        let subfolder = match (&*repository, &source.checkout) {
            (Repository::Folder(dir), Some(top)) if reference.is_none() => below(top, dir),
            _ => None,
        };
        let checkout = Checkout::of(&source, author, subfolder, scope.clone());

        let (mut link, what) = (server.connect().await?, format!("Uploading {}", source.shown));
        link.send(&Ask::Upload(Box::new(checkout))).await?;
        let has: Vec<Vec<String>> = link.outcome().await?;
        self.progress().report(&what, 0, None);
        let mut sent = Ok(());
        for (part, has) in source.parts.iter().zip(&has) {
            sent = send_pack(part, has, scratch.path(), &mut link).await;
            if sent.is_err() {
                break;
            }
        }
        self.progress().report(what, 1, Some(1));
        // A server that stops reading says why.
        let (url, project) = match sent {
            Err(error) if error.code != "server.lost" => return Err(error),
            _ => link.outcome().await?,
        };
        (*repository, *scope) = (Repository::Url(url), Some(project));
        Ok(link)
    }
}

fn below(top: &Path, dir: &Path) -> Option<String> {
    Some(dir.canonicalize().ok()?.strip_prefix(top).ok()?.to_str()?.to_owned()).filter(|path| !path.is_empty())
}

/// `edits` is an object folder that holds the part's edited tree.
async fn send_pack(part: &Part, has: &[String], edits: &Path, link: &mut Link) -> Result<()> {
    let git = Git::at(&part.dir).also_reading(edits);
    let mut had = git.having(has.iter()).await?;
    // An edited tree is no commit, so git would not see by itself that most of it has been sent.
    had.extend(
        part.clean.commit.iter().filter(|commit| has.contains(commit)).map(|commit| format!("{commit}^{{tree}}")),
    );
    let wanted = revisions(part.clean.tips().chain(&part.edited_tree), &had);
    git.pack(&[], wanted, |pack| link.send_bytes(pack)).await
}
