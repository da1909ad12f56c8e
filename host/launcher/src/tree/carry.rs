//! Carries work from one sandbox into another, in which setup has run afresh.

use std::path::Path;

use prestage_model::Result;

use super::export::HANDED_OUT;
use super::state::STASH;
use super::{State, Tree, object};
use crate::repo::git::revisions;
use crate::util::differences;

/// One repository's work, beside the pack that holds its objects.
pub struct Carried {
    base: State,
    now: State,
    handed_out: Option<String>,
}

impl Tree<'_> {
    /// Packs what the launch's own content lacks of two resolved states.
    pub async fn pack_work(&self, base: State, now: State, pack: &Path) -> Result<Carried> {
        let handed_out =
            self.query(&["rev-parse", "--quiet", "--verify", HANDED_OUT]).await?.map(object).transpose()?;
        let launched = &self.part.clean;
        let head_tree = launched.commit.as_ref().map(|commit| format!("{commit}^{{tree}}"));
        let wanted = revisions(now.objects().chain(&base.files).chain(&handed_out), launched.tips().chain(&head_tree));
        // The agent may have deleted a branch and pruned its commits, which `pack-objects` would take for an error.
        let listed = self.bytes(&["rev-list", "--objects", "--ignore-missing", "--stdin"], wanted.as_bytes()).await?;
        self.write_to(&["pack-objects", "--quiet", "--stdout"], &String::from_utf8_lossy(&listed), pack).await?;
        Ok(Carried { base, now, handed_out })
    }

    /// Lays the work over what setup has just made, whose resolved state is `fresh`.
    pub async fn put_back(
        &self,
        Carried { base, now, handed_out }: &Carried,
        fresh: &State,
        pack: &Path,
    ) -> Result<()> {
        self.receive_file(pack).await?;
        let mut refs = fresh.refs.clone();
        for (name, target) in differences(&base.refs, &now.refs) {
            match target {
                Some(target) => refs.insert(name.into(), target.into()),
                None => refs.remove(name),
            };
        }
        refs.extend(now.branch.clone().zip(now.commit.clone()));
        refs.extend(handed_out.iter().map(|tip| (HANDED_OUT.into(), tip.clone())));
        self.update_refs(&fresh.refs, &refs).await?;
        self.set_head(fresh.branch.as_deref(), now.branch.as_deref(), now.commit.as_deref()).await?;
        for (stash, message) in now.stashes.iter().rev().filter(|stash| !base.stashes.contains(stash)) {
            self.text(&["update-ref", "--create-reflog", "-m", message, STASH, stash]).await?;
        }

        self.stage(base.files.as_deref()).await?;
        let (files, staged) = (now.files.as_deref().unwrap_or_default(), now.staged.as_ref().or(now.commit.as_ref()));
        self.move_files(base.files.as_deref(), files, staged.map(String::as_str)).await
    }
}
