//! Clean checkouts, kept as layers. A new commit costs only a layer of what changed since the last launch.

use std::path::PathBuf;

use prestage_model::{Context, Result};
use prestage_sandbox::{LayerId, SandboxId, Spec};
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use super::Keeper;
use super::bring_up::cancelled;
use crate::Launcher;
use crate::repo::git::revisions;
use crate::repo::{Clean, Git, Source};
use crate::tree::Tree;
use crate::util::replace_file;

/// After this many layers the checkout is made afresh, since each one slows every lookup a little.
const MAX_CHAIN: usize = 8;

const DIR: &str = "checkouts";

/// The checkout that a repository was last launched with.
#[derive(Default, Serialize, Deserialize)]
struct Latest {
    layers: Vec<LayerId>,
    parts: Vec<Clean>,
}

fn read(path: PathBuf) -> Option<Latest> {
    serde_json::from_slice(&std::fs::read(path).ok()?).ok()
}

/// The layers of every repository's latest checkout, but for those that `forget` says are too old to keep.
pub fn cached_layers(launcher: &Launcher, forget: impl Fn(&std::fs::Metadata) -> bool) -> Result<Vec<LayerId>> {
    // Layers are being collected, so no checkout is being recorded.
    crate::launch::leftovers::remove_drafts(&launcher.home().dir(DIR)?);
    let entries = std::fs::read_dir(launcher.home().dir(DIR)?).or_fail("home", "list the cached checkouts")?;
    let kept = entries.flatten().filter(|entry| {
        !entry.metadata().is_ok_and(|file| forget(&file) && std::fs::remove_file(entry.path()).is_ok())
    });
    Ok(kept.filter_map(|entry| read(entry.path())).flat_map(|latest| latest.layers).collect())
}

impl Keeper {
    /// Makes the tools and the launch's checkout again, where they have gone missing or were found damaged.
    pub(super) async fn remake_caches(&self) -> Result<()> {
        let layers = self.launcher.layers()?;
        let (_hold, tools) = crate::util::blocking(move || Ok((layers.hold()?, layers.tools()?))).await?;
        self.state(|state| state.made_layer = true);
        self.checkout_layers(&self.source()?, &tools, &CancellationToken::new()).await.map(drop)
    }

    /// The layers that hold the source's clean checkout, and whether one had to be made.
    pub(super) async fn checkout_layers(
        &self,
        source: &Source,
        tools: &LayerId,
        cancel: &CancellationToken,
    ) -> Result<(Vec<LayerId>, bool)> {
        let (layers, dir) = (self.launcher.layers()?, self.launcher.home().dir(DIR)?);
        // Knowing the names of another project's commits must not be enough to get its layers.
        let record = dir.join(LayerId::of(format!("{:?} {}", source.owner, source.shown)).to_string());
        let parts: Vec<Clean> = source.parts.iter().map(|part| part.clean.clone()).collect();
        let latest = read(record.clone()).filter(|latest| latest.layers.iter().all(|layer| layers.contains(layer)));
        let mut latest = match latest {
            Some(latest) if latest.parts == parts => return Ok((latest.layers, false)),
            Some(latest) if can_grow(&latest, source).await => latest,
            _ => Latest::default(),
        };

        let key = serde_json::to_vec(&(&source.owner, &source.name, &latest.layers, &parts))
            .or_fail("internal", "name a checkout")?;
        let layer = LayerId::of(key);
        if !layers.contains(&layer) {
            let (backend, id) = (self.launcher.backend()?, SandboxId { launch: self.journal.id.clone(), number: 0 });
            let stack = std::iter::once(tools).chain(&latest.layers).cloned().collect();
            backend.start(&id, &Spec { layers: stack, placement: self.placement(), ..Spec::default() }).await?;
            let fill = async {
                let runner = self.supervisor(&id)?.connect().await?.0.runner()?;
                for (index, tree) in Tree::all(&runner, source, false).iter().enumerate() {
                    tree.check_out(latest.parts.get(index)).await?;
                }
                Ok(())
            };
            cancel.run_until_cancelled(fill).await.unwrap_or_else(|| Err(cancelled()))?;
            backend.capture(&id, &layer).await?;
        }
        latest.layers.push(layer);
        latest.parts = parts;
        let save = || replace_file(&record, &serde_json::to_vec(&latest)?);
        save().or_fail("home", "record the cached checkout")?;
        Ok((latest.layers, true))
    }
}

/// Only if nothing in it has left the history: an amended commit may have held what was never meant to go in.
async fn can_grow(latest: &Latest, source: &Source) -> bool {
    if latest.layers.len() >= MAX_CHAIN || latest.parts.len() != source.parts.len() {
        return false;
    }
    for (before, part) in latest.parts.iter().zip(&source.parts) {
        let now = &part.clean;
        let shape = |clean: &Clean| {
            (clean.path.clone(), clean.object_format.clone(), clean.shallow.clone(), clean.commit.is_some())
        };
        let left = revisions(before.tips(), now.tips());
        let left = Git::at(&part.dir).bytes(&["rev-list", "-1", "--stdin"], left.as_bytes()).await;
        if shape(before) != shape(now) || now.is_partial || !left.is_ok_and(|left| left.is_empty()) {
            return false;
        }
    }
    true
}
