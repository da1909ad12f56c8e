//! What a keeper that was killed leaves in its launch's folder.

use std::fs;
use std::path::Path;

use prestage_model::{Launch, LaunchId, Result};

use super::client::LAUNCHES;
use crate::Launcher;
use crate::keeper::SOCKET;
use crate::keeper::protocol::Request;

/// How the names of temporary files and folders begin.
const DRAFT: &str = ".tmp";

/// Only for a folder in which nothing else can be writing.
pub(crate) fn remove_drafts(dir: &Path) {
    let entries = fs::read_dir(dir).into_iter().flatten().flatten();
    for draft in entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(DRAFT)) {
        let _ = fs::remove_dir_all(draft.path()).or_else(|_| fs::remove_file(draft.path()));
    }
}

impl Launcher {
    /// Gives each such folder a keeper, which cleans up as it starts and ends. With `unrecorded`, one whose launch is
    /// not on record goes whole.
    pub(super) async fn clear_after_dead_keepers(&self, unrecorded: bool) -> Result<()> {
        let (store, elsewhere) = (self.store().await?, self.kept_elsewhere().await?);
        for entry in fs::read_dir(self.home().path().join(LAUNCHES)).into_iter().flatten().flatten() {
            let Ok(id) = entry.file_name().to_string_lossy().parse::<LaunchId>() else { continue };
            let has_no_record = store.launch(&id).await?.is_none();
            let is_left = has_no_record || entry.path().join(SOCKET).exists();
            if !is_left || elsewhere.contains(&id) || self.dial(&id).await.is_some() {
                continue;
            }
            match has_no_record && unrecorded {
                true => drop(fs::remove_dir_all(entry.path())),
                false => drop(self.ask::<Launch>(&id, Request::Describe).await),
            }
        }
        Ok(())
    }
}
