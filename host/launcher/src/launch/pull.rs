//! Brings the agent's work into a repository on the host, as branches. It arrives as a bundle, which git checks.

use std::path::{Path, PathBuf};

use prestage_model::{Context, Error, Launch, LaunchId, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::merge::{Launched, Merge};
use crate::access::Needs;
use crate::keeper::protocol::{Exported, Request};
use crate::remote::Remotely;
use crate::repo::git::{Git, lines, parse_refs};
use crate::repo::{Source, folder};
use crate::tree::Tip;
use crate::{Launcher, Operation};

/// Adds the agent's work to a checkout as the branch `prestage/ID`. It changes no file there and overwrites no branch.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Pull {
    /// The launch.
    pub id: LaunchId,
    /// The checkout to add it to, or a new folder to make one in. By default, the one that was launched.
    pub into: Option<PathBuf>,
    /// Where the caller is. A launch from a URL is pulled into the checkout there, if it is of that remote.
    pub caller_dir: Option<PathBuf>,
}

/// What [`Pull`] brought.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Pulled {
    /// The checkout.
    pub into: PathBuf,
    /// The branch with the agent's commits and, on top of them, its uncommitted edits. None if it has neither.
    pub branch: Option<String>,
    /// A command that merges it into the checkout as that stands, unless there is nothing to merge.
    pub merge_command: Option<String>,
    /// The branches made of its other branches, tags and stashes, and those in submodules, each after its path.
    pub other_branches: Vec<String>,
    /// What may be work and is still only in the sandbox.
    pub left_behind: Vec<String>,
}

impl Operation for Pull {
    type Output = Pulled;

    fn needs(&mut self) -> Needs<'_> {
        Needs::operator("pull into a folder on the host")
    }

    fn remotely(&mut self) -> Remotely<'_> {
        Remotely::Here
    }

    async fn run(self, launcher: &Launcher) -> Result<Pulled> {
        let id = &self.id;
        let source = launcher.launched_source(id).await?;
        let scratch = tempfile::tempdir_in(launcher.scratch_dir()?).or_fail("home", "make a folder for the bundle")?;
        let export = |has| launcher.export(id, has, scratch.path());
        // The keeper knows why there is no repository to pull from.
        let Some(source) = source else { return export(Vec::new()).await.map(|_| Pulled::default()) };

        let into = self.destination(&source).await?;
        let repositories: Vec<_> = source.parts.iter().map(|part| Git::at(into.join(&part.clean.path))).collect();
        let mut has = Vec::new();
        for (git, part) in repositories.iter().zip(&source.parts) {
            has.push(if is_repository(git).await { git.having(part.clean.tips()).await? } else { Vec::new() });
        }
        let (Exported { parts, mut states }, pack) = export(has).await?;

        let mut pulled = Pulled { into: into.clone(), ..Pulled::default() };
        for (index, (tips, bundle)) in parts.iter().enumerate().filter(|(_, (tips, _))| !tips.is_empty()) {
            let (git, clean) = (&repositories[index], &source.parts[index].clean);
            if index == 0 && !is_repository(git).await {
                std::fs::create_dir_all(&into).or_fail("pull", format_args!("make {}", into.display()))?;
                git.text(&["init", "--quiet", &format!("--object-format={}", clean.object_format)]).await?;
            } else if !is_repository(git).await {
                let path = &clean.path;
                states[index]
                    .uncovered
                    .push(format!("the work in submodule {path}; run `git submodule update --init` and pull again"));
                continue;
            }
            if let Some(bundle) = bundle {
                take_in(git, bundle, tips).await?;
            }
            for tip in tips {
                match (add_branch(git, id, tip).await?, index) {
                    (branch, 0) if tip.label.is_empty() => pulled.branch = Some(branch),
                    (branch, 0) => pulled.other_branches.push(branch),
                    (branch, _) => pulled.other_branches.push(format!("{}: {branch}", clean.path)),
                }
            }
        }
        if let Some(branch) = &pulled.branch {
            let top = &source.parts[0];
            let launched =
                top.edited_tree.clone().map(|tree| Launched { commit: top.clean.commit.clone(), tree, pack });
            let is_here = self.caller_dir.as_ref().is_some_and(|dir| *dir == into);
            let merge = Merge { git: &repositories[0], branch, launched, scratch: scratch.path(), is_here };
            pulled.merge_command = merge.command().await?;
        }
        pulled.left_behind = states.iter().flat_map(|state| state.uncovered.clone()).collect();
        let branch = pulled.branch.iter().chain(&pulled.other_branches).next().cloned();
        launcher.ask::<Launch>(id, Request::Pulled { branch, states }).await?;
        Ok(pulled)
    }
}

impl Pull {
    async fn destination(&self, source: &Source) -> Result<PathBuf> {
        let top_of = async |dir: &Path| folder::places(&Git::at(dir)).await.ok().flatten().map(|places| places.top);
        let no_place =
            |why: String| Error::new("pull.destination", why).hint("name a checkout or a new folder with --into DIR");
        if let Some(into) = &self.into {
            let into = std::path::absolute(into).or_fail("pull", "find the folder")?;
            if std::fs::read_dir(&into).map_or(true, |mut entries| entries.next().is_none()) {
                return Ok(into);
            }
            return top_of(&into)
                .await
                .ok_or_else(|| no_place(format!("{} is neither a checkout nor empty", into.display())));
        }
        if let Some(checkout) = &source.checkout {
            let found = top_of(checkout).await.filter(|top| top == checkout);
            return found.ok_or_else(|| no_place(format!("the checkout at {} is gone", checkout.display())));
        }
        if let Some(here) = &self.caller_dir
            && folder::identities(here).await?.iter().any(|identity| source.identities.contains(identity))
            && let Some(top) = top_of(here).await
        {
            return Ok(top);
        }
        Err(no_place(format!("this folder is not in a checkout of {}", source.shown)))
    }
}

/// Whether the folder is the top of a repository, and not just inside one.
async fn is_repository(git: &Git) -> bool {
    folder::places(git).await.ok().flatten().is_some_and(|places| Some(places.top) == git.dir().canonicalize().ok())
}

/// Adds a bundle's objects, which must be well formed and whole, and no ref.
pub(super) async fn take_in(git: &Git, bundle: &Path, tips: &[Tip]) -> Result<()> {
    let bundle = bundle.display().to_string();
    let fetch = [
        "-c",
        "fetch.fsckObjects=true",
        "fetch",
        "--quiet",
        "--no-tags",
        "--no-write-fetch-head",
        "--no-recurse-submodules",
    ];
    let listed = parse_refs(&git.text(&["bundle", "list-heads", &bundle]).await?);
    // A tip that the host has already is not in the bundle.
    let wanted = lines(tips.iter().map(Tip::bundled_ref).filter(|name| listed.contains_key(name)));
    git.text(&["bundle", "verify", "--quiet", &bundle]).await?;
    git.bytes(&[&fetch[..], &["--no-auto-gc", "--stdin", &bundle]].concat(), wanted.as_bytes()).await.map(drop)
}

/// Makes or fast-forwards the tip's branch. One that has gone its own way, or is checked out, stays as it is.
async fn add_branch(git: &Git, id: &LaunchId, tip: &Tip) -> Result<String> {
    let label: String =
        tip.label.chars().take(100).map(|c| if c.is_ascii_alphanumeric() || c == '_' { c } else { '-' }).collect();
    let name = if label.is_empty() { format!("prestage/{id}") } else { format!("prestage/{id}.{label}") };
    let checked_out = git.text(&["worktree", "list", "--porcelain"]).await?;
    for branch in std::iter::once(name.clone()).chain((2..).map(|number| format!("{name}-{number}"))) {
        let full = format!("refs/heads/{branch}");
        let current = git.commit(&full).await?;
        if let Some(current) = &current {
            if git.is_ancestor(&tip.commit, current).await? {
                return Ok(branch);
            }
            let is_checked_out = checked_out.lines().any(|line| line.strip_prefix("branch ") == Some(&full));
            if is_checked_out || !git.is_ancestor(current, &tip.commit).await? {
                continue;
            }
        }
        git.text(&["update-ref", "-m", "prestage pull", &full, &tip.commit, current.as_deref().unwrap_or_default()])
            .await?;
        return Ok(branch);
    }
    unreachable!("there are always more numbers")
}
