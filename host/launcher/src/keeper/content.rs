//! Puts the launch's repository into a sandbox that is being set up.

use prestage_model::{Context, EventKind, Result};
use prestage_sandbox::LayerId;
use tokio_util::sync::CancellationToken;

use super::record::edits_pack;
use super::{Keeper, State};
use crate::repo::record_edits;
use crate::runner::Runner;
use crate::snapshots::Stored;
use crate::tree::{Known, Tree, top_dir};

impl Keeper {
    /// Fixes the launch's content, the first time, by recording the user's edits as packs.
    pub(super) async fn prepare_source(&self, is_first: bool) -> Result<()> {
        let Some(mut source) = self.state(|state| state.record.source.clone()) else { return Ok(()) };
        if !is_first {
            // The launch may have begun on another machine.
            self.launcher.gather_source(&self.journal.id, &mut source).await?;
        }
        source.warnings.drain(..).for_each(|warning| self.warn(warning));
        for (index, part) in source.parts.iter_mut().enumerate().filter(|(_, part)| part.has_edits) {
            let pack = self.dir.join(edits_pack(index));
            if is_first || part.edited_tree.is_none() || !pack.exists() {
                part.edited_tree = Some(record_edits(part, &pack).await?);
                self.launcher.share_edits(&self.journal.store, &self.journal.id, index).await?;
            }
        }
        self.state(|state| state.record.source = Some(source));
        Ok(())
    }

    /// The layers of the launch's clean checkout, which a cold launch starts from.
    pub(super) async fn checkout(&self, tools: &LayerId, cancel: &CancellationToken) -> Result<Vec<LayerId>> {
        let (source, checkout) = self.state(|state| (state.record.source.clone(), state.record.checkout.clone()));
        let Some(source) = source else { return Ok(checkout) };
        if !checkout.is_empty() && self.launcher.gather_layers(&checkout).await? {
            return Ok(checkout);
        }
        let (checkout, is_new) = self.checkout_layers(&source, tools, cancel).await?;
        self.state(|state| {
            state.record.checkout.clone_from(&checkout);
            state.made_layer |= is_new;
        });
        Ok(checkout)
    }

    /// A warm launch makes no checkout of its own. It keeps the snapshot's for a restart, if that is the same.
    pub(super) fn borrow_checkout(&self, snapshot: &Stored) {
        self.state(|State { record, .. }| {
            let parts = record.source.iter().flat_map(|source| &source.parts);
            if let Some((_, checkout)) = snapshot.layers.split_last()
                && parts.map(|part| &part.clean).eq(snapshot.parts.iter().map(|part| &part.clean))
            {
                record.checkout = checkout.into();
            }
        });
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
