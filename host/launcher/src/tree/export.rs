//! Turns work into commits, and gets them out as a bundle or a patch.

use std::collections::BTreeMap;
use std::path::Path;

use prestage_model::{Launch, Result};
use serde::{Deserialize, Serialize};

use super::{State, Tree, object};
use crate::repo::git::{commit_tree, lines, own_authorship, parse_refs, revisions};
use crate::util::differences;

/// The tip that was last handed out, which the next one descends from.
pub(super) const HANDED_OUT: &str = "refs/prestage/handed-out";
const BUNDLED: &str = "refs/prestage/bundled";

/// A commit that becomes a branch on the host.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Tip {
    /// What tells it from the main line of work, such as another branch's name. Empty for the main line.
    pub label: String,
    pub commit: String,
}

impl Tip {
    /// Its name in the bundle.
    pub fn bundled_ref(&self) -> String {
        format!("{BUNDLED}/{}", self.commit)
    }
}

impl Tree<'_> {
    /// All the work between two resolved states. `links` holds the commits that submodules' work has become.
    pub async fn tips(
        &self,
        base: &State,
        now: &State,
        launch: &Launch,
        links: &[(String, String)],
        hands_out: bool,
    ) -> Result<Vec<Tip>> {
        let date = format!("@{} +0000", launch.created.as_second());
        let author = self.with(&own_authorship(&date));
        let ([head, base_head], earlier) = tokio::try_join!(
            self.trees_of([now.commit.as_deref(), base.commit.as_deref()]),
            self.query(&["rev-parse", "--quiet", "--verify", HANDED_OUT]),
        )?;
        let (base_files, files) = (base.files.as_deref().unwrap_or(&head), now.files.as_deref().unwrap_or(&head));
        let work = match base_head == base_files && links.is_empty() {
            true => files.into(),
            false => self.work_alone([&base_head, base_files], [&head, files], links).await?,
        };

        let message = format!("Uncommitted work of launch {}", launch.id);
        let earlier = earlier.filter(|_| hands_out).map(object).transpose()?;
        let main = author.main_line(now.commit.as_deref(), earlier.as_deref(), &head, &work, &message).await?;
        let mut tips = Vec::new();
        if let Some(commit) = main.filter(|main| Some(main) != base.commit.as_ref()) {
            if hands_out {
                self.text(&["update-ref", HANDED_OUT, &commit]).await?;
            }
            tips.push(Tip { label: String::new(), commit });
        }
        for (name, target) in
            differences(&base.refs, &now.refs).filter(|(name, _)| Some(*name) != now.branch.as_deref())
        {
            let Some(target) = target else { continue };
            if let Some(commit) =
                self.query(&["rev-parse", "--quiet", "--verify", &format!("{target}^{{commit}}")]).await?
            {
                let label = name.replacen("refs/heads/", "", 1).replacen("refs/tags/", "tag-", 1);
                tips.push(Tip { label, commit: object(commit)? });
            }
        }
        let stashes = now.stashes.iter().filter(|stash| !base.stashes.contains(stash));
        tips.extend(
            stashes.map(|(commit, _)| Tip { label: format!("stash-{}", &commit[..7]), commit: commit.clone() }),
        );
        if let Some(staged) = now.staged.as_deref().filter(|staged| Some(*staged) != base.staged.as_deref()) {
            let overwritten = self.changes(staged, files).await?;
            if self.changes(&head, staged).await?.keys().any(|path| overwritten.contains_key(path)) {
                let commit =
                    author.commit(staged, now.commit.as_deref().as_slice(), "Staged, and edited again since").await?;
                tips.push(Tip { label: "staged".into(), commit });
            }
        }
        Ok(tips)
    }

    /// The tree of the files, less what was uncommitted at the hand-over and has not been touched since: that is the
    /// user's or setup's. Each pair is the tree of `HEAD` and that of the files.
    async fn work_alone(&self, base: [&str; 2], now: [&str; 2], links: &[(String, String)]) -> Result<String> {
        let ([base_head, base_files], [head, files]) = (base, now);
        let (touched, there_before, mut edits) = tokio::try_join!(
            self.changes(base_files, files),
            self.changes(base_head, base_files),
            self.changes(head, files),
        )?;
        edits.retain(|path, _| touched.contains_key(path) || !there_before.contains_key(path));
        edits.extend(
            links.iter().map(|(path, commit)| (path.clone().into(), format!("160000 {commit}\t{path}\0").into())),
        );
        self.changed(head, edits).await
    }

    /// A commit with the tree `work` that descends from both the agent's `head` and what was handed out `earlier`,
    /// so that whoever merged that can merge this too.
    async fn main_line(
        &self,
        head: Option<&str>,
        earlier: Option<&str>,
        head_tree: &str,
        work: &str,
        message: &str,
    ) -> Result<Option<String>> {
        let candidates: Vec<_> = earlier.into_iter().chain(head).collect();
        let independent = match candidates[..] {
            [one, other] if one != other => self.text(&["merge-base", "--independent", one, other]).await?,
            _ => candidates.first().copied().unwrap_or_default().into(),
        };
        let parents: Vec<_> = independent.lines().collect();
        match parents[..] {
            [] if work == head_tree => Ok(None),
            [only] if self.trees_of([Some(only)]).await? == [work] => object(only.into()).map(Some),
            _ => self.commit(work, &parents, message).await.map(Some),
        }
    }

    async fn commit(&self, tree: &str, parents: &[&str], message: &str) -> Result<String> {
        object(self.text(&commit_tree(tree, parents, message)).await?)
    }

    /// Writes a bundle of the tips, less what the host `has`. False if the host has it all, and there is no file.
    pub async fn bundle(&self, tips: &[Tip], has: &[String], file: &Path) -> Result<bool> {
        let wanted = revisions(tips.iter().map(|tip| &tip.commit), has);
        if tips.is_empty()
            || self.bytes(&["rev-list", "--ignore-missing", "-1", "--stdin"], wanted.as_bytes()).await?.is_empty()
        {
            return Ok(false);
        }
        let stale = parse_refs(&self.text(&["for-each-ref", "--format=%(objectname) %(refname)", BUNDLED]).await?);
        let refs: BTreeMap<_, _> = tips.iter().map(|tip| (tip.bundled_ref(), tip.commit.clone())).collect();
        self.update_refs(&stale, &refs).await?;
        let input = lines(refs.keys()) + &revisions([], has);
        self.write_to(&["bundle", "create", "--quiet", "-", "--ignore-missing", "--stdin"], &input, file).await?;
        self.update_refs(&refs, &BTreeMap::new()).await.map(|()| true)
    }

    /// The patch from the files of one resolved state to those of another, with paths from the repository's top.
    pub async fn patch(&self, base: &State, now: &State, stat: bool) -> Result<Vec<u8>> {
        let path = &self.part.clean.path;
        let slash = if path.is_empty() { "" } else { "/" };
        let prefixes = [format!("--src-prefix=a/{path}{slash}"), format!("--dst-prefix=b/{path}{slash}")];
        let form = if stat { "--stat" } else { "--binary" };
        let trees = [base, now].map(|state| state.files.as_deref().unwrap_or_default());
        let options =
            ["diff-tree", "-r", "-M", "--no-color", "--no-ext-diff", "--no-textconv", form, &prefixes[0], &prefixes[1]];
        self.bytes(&[options.as_slice(), &trees].concat(), &[]).await
    }
}
