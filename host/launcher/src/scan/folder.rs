//! A folder's files: those that a launch would take.

use std::path::Path;

use prestage_model::{Context, Error, Result};
use prestage_plugin::Repository as Files;

use super::{Opened, commit};
use crate::repo::folder::{normalized, origins_of, places};
use crate::repo::{Git, unknown_ref};
use crate::util::blocking;

const LIST: [&str; 5] = ["ls-files", "-z", "--cached", "--others", "--exclude-standard"];

/// With `whole`, all of the checkout that the folder is in.
pub async fn open(dir: &Path, whole: bool, reference: Option<&str>) -> Result<Opened> {
    let git = Git::at(dir);
    let list = async |git: &Git| if reference.is_none() { git.bytes(&LIST, &[]).await } else { Ok(Vec::new()) };
    let (listed, places, config) = tokio::join!(list(&git), places(&git), git.config(&[]));
    let places = places?;
    let dir = dir.canonicalize().or_fail("repo.none", format_args!("find {}", dir.display()))?;
    let plain = async |dir: std::path::PathBuf| {
        let identities = vec![dir.display().to_string()];
        Ok(Opened { files: blocking(move || Files::walk(&dir)).await?, identities, subfolder: None })
    };
    let Some(places) = places else {
        return match reference {
            Some(_) => Err(Error::new("repo.none", format!("{} is not in a git repository", dir.display()))
                .hint("leave out --ref")),
            None => plain(dir).await,
        };
    };
    let identities = normalized(&origins_of(&places.top, &config?));
    if places.is_bare || reference.is_some() {
        let commit = git.commit(reference.unwrap_or("HEAD")).await?;
        if let Some(reference) = reference.filter(|_| commit.is_none()) {
            return Err(unknown_ref(reference, &places.top.display().to_string()));
        }
        return Ok(Opened { files: commit::files(&git, commit.as_deref(), true).await?, identities, subfolder: None });
    }

    let subfolder =
        dir.strip_prefix(&places.top).ok().and_then(Path::to_str).filter(|path| !path.is_empty()).map(String::from);
    let (dir, listed, subfolder) = match (subfolder, listed?) {
        // The checkout ignores all of this folder, so it is no part of it.
        (Some(_), listed) if listed.is_empty() => return plain(dir).await,
        (Some(_), _) if whole => (places.top.clone(), list(&Git::at(&places.top)).await?, None),
        (subfolder, listed) => (dir, listed, subfolder),
    };
    let paths =
        listed.split(|byte| *byte == 0).filter_map(|path| str::from_utf8(path).ok().filter(|path| !path.is_empty()));
    Ok(Opened { files: Files::in_folder(&dir, paths.map(Into::into).collect())?, identities, subfolder })
}
