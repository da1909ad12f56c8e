//! Puts the launch's repository into a sandbox that is being set up.

use prestage_model::{Context, EventKind, Result};
use prestage_sandbox::LayerId;
use tokio_util::sync::CancellationToken;

use super::Keeper;
use super::record::edits_pack;
use crate::repo::record_edits;
use crate::runner::Runner;
use crate::tree::{Known, Tree, top_dir};

impl Keeper {
    /// Fixes the launch's content, the first time: its clean checkout as layers, and the user's edits as packs.
    pub(super) async fn prepare_source(&self, tools: &LayerId, cancel: &CancellationToken) -> Result<Vec<LayerId>> {
        let (source, checkout) = self.state(|state| (state.record.source.clone(), state.record.checkout.clone()));
        let Some(mut source) = source else { return Ok(checkout) };
        if !checkout.is_empty() {
            // The launch may have begun on another machine.
            self.launcher.gather_source(&self.journal.id, &mut source).await?;
            self.state(|state| state.record.source = Some(source.clone()));
            if self.launcher.gather_layers(&checkout).await? {
                return Ok(checkout);
            }
        }
        source.warnings.drain(..).for_each(|warning| self.warn(warning));
        for (index, part) in
            source.parts.iter_mut().enumerate().filter(|(_, part)| part.has_edits && checkout.is_empty())
        {
            part.edited_tree = Some(record_edits(part, &self.dir.join(edits_pack(index))).await?);
            self.launcher.share_edits(&self.journal.store, &self.journal.id, index).await?;
        }
        let (checkout, is_new) = self.checkout_layers(&source, tools, cancel).await?;
        self.state(|state| {
            (state.record.source, state.record.checkout) = (Some(source), checkout.clone());
            state.made_layer |= is_new;
        });
        Ok(checkout)
    }

    pub(super) async fn apply_edits(&self, runner: &Runner) -> Result<Known> {
        let Some(source) = self.state(|state| state.record.source.clone()) else { return Ok(true) };
        let mut known = true;
        for (index, tree) in Tree::all(runner, &source, false).iter().enumerate() {
            let applied = tree.apply_edits(&self.dir.join(edits_pack(index))).await;
            known &= applied.or_fail("repo.edits", "apply the local edits")?;
        }
        Ok(known)
    }

    pub(super) fn note_repository(&self) {
        let Ok(source) = self.source() else { return };
        let (commit, local_edits) =
            (source.parts[0].clean.commit.clone(), source.parts.iter().any(|part| part.has_edits));
        self.journal.record(EventKind::RepositoryReady { dir: top_dir(&source), commit, local_edits });
    }
}
