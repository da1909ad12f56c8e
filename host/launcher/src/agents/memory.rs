//! A preset's sign-in, settings and history: a folder in each sandbox, and one copy for the project in the store.
//!
//! A launch stores only what it changed, file by file, so launches that run at once keep each other's files. Paths and
//! contents come from the agent: they are never opened on the host, and go back only into a sandbox.

use std::collections::BTreeMap;
use std::time::Duration;

use prestage_model::{Error, Result, Scope};
use prestage_store::{Shelf, Store};
use prestage_wire::folder::{FolderTask, PIECE_BYTES, Stamp};
use prestage_wire::{Answer, Task};
use serde::{Deserialize, Serialize};

use super::presets::ROOT;
use super::{Preset, merge};
use crate::runner::{Runner, frozen, lost};

const MAX_FILES: usize = 50_000;
const MAX_FILE_BYTES: u64 = 256 << 20;
const MAX_BYTES: u64 = 4 << 30;

/// A larger file waits for the agent to end, so that a long conversation is not rewritten every few seconds.
const MAX_INTERIM_BYTES: u64 = 4 << 20;

/// How much is read before it is written in one transaction.
const BATCH_BYTES: usize = 16 << 20;

/// An agent with sudo can freeze the runner.
const PATIENCE: Duration = Duration::from_secs(20);

/// Each file of a sandbox as it was when last stored or restored.
pub type Known = BTreeMap<String, Entry>;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub stamp: Stamp,
    digest: String,
}

impl Entry {
    fn of(content: &[u8], stamp: Stamp) -> Self {
        let stamp = Stamp { size: content.len() as u64, ..stamp };
        Self { stamp, digest: crate::util::short_digest(content) }
    }
}

/// The folder in the sandbox. It is outside the home folder, where it could count as work.
pub fn dir() -> String {
    format!("{ROOT}/state")
}

/// The folder that puts the preset's program on the `PATH`.
pub fn bin_dir() -> String {
    format!("{ROOT}/bin")
}

pub struct Memory<'a> {
    pub store: &'a Store,
    pub runner: &'a Runner,
    pub scope: &'a Scope,
    pub preset: Preset,
    pub is_tokens: bool,
}

impl Memory<'_> {
    fn shelf(&self) -> Shelf<'_> {
        Shelf { scope: self.scope, preset: self.preset.shelf(self.is_tokens) }
    }

    async fn ask(&self, task: FolderTask) -> Result<Answer> {
        let answer = tokio::time::timeout(PATIENCE, self.runner.ask(Task::Folder(task))).await;
        answer.unwrap_or_else(|_| Err(frozen()))
    }

    async fn write(&self, path: String, content: &[u8], stamp: Stamp) -> Result<()> {
        for start in (0..content.len().max(1)).step_by(PIECE_BYTES) {
            let bytes = content[start..content.len().min(start + PIECE_BYTES)].to_vec();
            self.ask(FolderTask::Write { path: path.clone(), append: start > 0, bytes, stamp }).await?;
        }
        Ok(())
    }

    async fn read(&self, path: &str) -> Result<Vec<u8>> {
        let mut content = Vec::new();
        while content.len() as u64 <= MAX_FILE_BYTES {
            let read = FolderTask::Read { path: format!("{}/{path}", dir()), offset: content.len() as u64 };
            let Answer::Bytes(piece) = self.ask(read).await? else { return Err(lost()) };
            content.extend_from_slice(&piece);
            if piece.len() < PIECE_BYTES {
                return Ok(content);
            }
        }
        Err(too_large(format!("{path} is over {} MiB", MAX_FILE_BYTES >> 20)))
    }

    /// Puts the program on the `PATH`, and makes the user's folders for it.
    pub async fn prepare(&self) -> Result<()> {
        let starter = self.preset.starter(self.scope);
        let stamp = Stamp { size: 0, modified: Duration::ZERO, executable: true };
        self.write(format!("{}/{}", bin_dir(), self.preset.name()), starter.as_bytes(), stamp).await?;
        for dir in [dir(), format!("{ROOT}/scratch")] {
            self.runner.write_file(format!("{dir}/.lock"), "").await?;
        }
        Ok(())
    }

    /// Makes a folder that holds nothing unsaved equal to the project's copy. One file's failure spares the others.
    pub async fn restore(&self, known: &mut Known) -> Result<()> {
        let stored: Known = self.store.catalog().await.agent_files(self.shelf()).await?.into_iter().collect();
        let gone = known.extract_if(.., |path, _| !stored.contains_key(path));
        let gone: Vec<_> = gone.map(|(path, _)| format!("{}/{path}", dir())).collect();
        let mut result = self.runner.remove(gone).await;
        for (path, entry) in stored {
            if known.get(&path).is_some_and(|known| known.digest == entry.digest) {
                continue;
            }
            let found = self.store.catalog().await.agent_file::<Entry>(self.shelf(), &path).await?;
            let Some((entry, content)) = found else { continue };
            match self.write(format!("{}/{path}", dir()), content.expose(), entry.stamp).await {
                Ok(()) => drop(known.insert(path, entry)),
                Err(error) => result = Err(error),
            }
        }
        result
    }

    /// Stores what differs from `known`. One file's failure spares the others.
    pub async fn save(&self, known: &mut Known, is_interim: bool) -> Result<()> {
        let except = self.preset.facts().not_kept.iter().map(ToString::to_string).collect();
        let list = FolderTask::List { dir: dir(), except, max_files: MAX_FILES };
        let Answer::Listed(listed) = self.ask(list).await? else { return Err(lost()) };
        let listed: BTreeMap<_, _> = listed.into_iter().filter(|(path, _)| is_inside(path)).take(MAX_FILES).collect();
        if listed.values().fold(0, |sum: u64, stamp| sum.saturating_add(stamp.size)) > MAX_BYTES {
            return Err(too_large(format!("it is over {} GiB", MAX_BYTES >> 30)));
        }
        let (mut batch, mut batch_bytes, mut result) = (Vec::new(), 0, Ok(()));
        for (path, stamp) in &listed {
            if known.get(path).is_some_and(|known| known.stamp == *stamp)
                || is_interim && stamp.size > MAX_INTERIM_BYTES
            {
                continue;
            }
            match self.read(path).await {
                Ok(content) => {
                    batch_bytes += content.len();
                    batch.push((path.as_str(), *stamp, content));
                }
                Err(error) if error == frozen() => return Err(error),
                Err(error) => result = Err(error),
            }
            if batch_bytes > BATCH_BYTES {
                self.store_batch(std::mem::take(&mut batch), &[], known).await?;
                batch_bytes = 0;
            }
        }
        // Signing out removes a file. No program empties its whole folder: that is an accident.
        let is_gone = |path: &&String| !listed.is_empty() && !listed.contains_key(*path);
        let gone: Vec<_> = known.keys().filter(is_gone).cloned().collect();
        if listed.is_empty() {
            known.clear();
        }
        if !batch.is_empty() || !gone.is_empty() {
            self.store_batch(batch, &gone, known).await?;
        }
        result
    }

    async fn store_batch(&self, batch: Vec<(&str, Stamp, Vec<u8>)>, gone: &[String], known: &mut Known) -> Result<()> {
        let (edit, shelf, mut saved) = (self.store.edit().await?, self.shelf(), Vec::new());
        for (path, stamp, content) in batch {
            let (ours, before) = (Entry::of(&content, stamp), known.get(path).map(|known| &known.digest));
            // A file that was only touched must not undo another launch's change.
            if before != Some(&ours.digest) {
                let stored = edit.agent_file::<Entry>(shelf, path).await?;
                let theirs = stored.filter(|(entry, _)| Some(&entry.digest) != before);
                match theirs.and_then(|(_, theirs)| merge::join(path, theirs.expose(), &content)) {
                    Some(joined) => edit.put_agent_file(shelf, path, &Entry::of(&joined, stamp), &joined).await?,
                    None => edit.put_agent_file(shelf, path, &ours, &content).await?,
                }
            }
            saved.push((path.to_owned(), ours));
        }
        for path in gone {
            if edit.agent_file::<Entry>(shelf, path).await?.is_some_and(|(entry, _)| entry.digest == known[path].digest)
            {
                edit.remove_agent_file(shelf, path).await?;
            }
        }
        edit.commit().await?;
        known.extend(saved);
        gone.iter().for_each(|path| drop(known.remove(path)));
        Ok(())
    }
}

/// The runner lists nothing else, unless the agent has subverted it.
fn is_inside(path: &str) -> bool {
    path.len() < 4096 && !path.contains('\0') && path.split('/').all(|part| !["", ".", ".."].contains(&part))
}

fn too_large(what: String) -> Error {
    Error::new("agent.memory", what).hint(format!("delete old conversations in {}", dir()))
}
