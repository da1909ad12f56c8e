//! Sends the agent's commits to a remote from the host, so that no credential enters the sandbox. They arrive as for a
//! pull, but in an object folder of their own: the user's checkout lends its history and its settings, and is not written.

use std::collections::BTreeMap;

use prestage_model::{Context, Error, EventKind, Launch, LaunchId, Result, remote_without_credentials};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Repository;
use super::pull::take_in;
use crate::access::Needs;
use crate::keeper::protocol::{Exported, Request};
use crate::repo::git::{Git, parse_refs, text_of};
use crate::repo::mirror::without_login;
use crate::repo::reach::Reach;
use crate::repo::{Source, folder};
use crate::{Launcher, Operation};

/// Whatever the user's settings say: one branch, by fast-forward, and no hook.
const PUSH: [&str; 6] = ["push", "--porcelain", "--no-verify", "--no-follow-tags", "--recurse-submodules=no", "--"];

/// Pushes the commits of the agent's current branch with the project's git credential or, for the operator, else
/// the host's. It never forces.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Push {
    /// The launch.
    pub id: LaunchId,
    /// A remote of the checkout, or a URL. By default, where `git push` would go, or the URL that was launched.
    pub remote: Option<String>,
    /// The branch there. By default the agent's own name for it; but `prestage/ID` if that is the remote's default
    /// branch, or another that it has and that the launch was not made from.
    pub branch: Option<String>,
}

/// What [`Push`] did.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Pushed {
    /// The remote's URL, without credentials.
    pub remote: String,
    /// The branch there, unless the agent has made no commit.
    pub branch: Option<String>,
    /// The commit that it is now at.
    pub commit: Option<String>,
    /// Why the branch does not have the agent's name for it.
    pub renamed_because: Option<String>,
    /// What the remote had to say, such as where to open a pull request.
    pub remote_says: Vec<String>,
    /// Work that is still only in the sandbox.
    pub left_behind: Vec<String>,
}

impl Operation for Push {
    type Output = Pushed;

    fn needs(&mut self) -> Needs<'_> {
        Needs::launch(&self.id).change(&self.id)
    }

    async fn run(self, launcher: &Launcher) -> Result<Pushed> {
        let id = &self.id;
        let record = launcher.record_of(id).await?;
        let scratch = tempfile::tempdir_in(launcher.scratch_dir()?).or_fail("home", "make a folder for the bundle")?;
        let export = |has| launcher.ask(id, Request::Export { dir: scratch.path().into(), has, hands_out: false });
        // The keeper knows why there is no repository to push from.
        let Some(mut source) = record.source else {
            return export(Vec::new()).await.map(|_: Exported| Pushed::default());
        };

        launcher.gather_source(id, &mut source).await?;
        let (top, objects) = (&source.parts[0], scratch.path().join("objects"));
        std::fs::create_dir(&objects).or_fail("home", "make a folder for the commits")?;
        let places = folder::places(&Git::at(&top.dir))
            .await
            .ok()
            .flatten()
            .filter(|places| places.top == top.dir || places.is_bare);
        let places = places.ok_or_else(|| {
            Error::new("push.source", format!("the copy of {} that was launched is gone", source.shown))
                .hint(format!("use `prestage pull {id} --into DIR`, and push from there"))
        })?;
        let git = Git::at(&top.dir).env("GIT_OBJECT_DIRECTORY", &objects).also_reading(&places.common.join("objects"));
        let reach = launcher.reach_of_launch(id, &source).await?;
        let url = self.url(&git, &source, reach.owner.is_some()).await?;
        // A checkout's own settings may hold the host's credentials, so a project's rights are used from outside it.
        let outside = match reach.is_hosts_own(&url) {
            true => git.clone(),
            false => {
                let format = format!("--object-format={}", top.clean.object_format);
                Git::at(scratch.path()).text(&["init", "--quiet", "--bare", "--template=", &format]).await?;
                if !top.clean.shallow.is_empty() {
                    std::fs::write(scratch.path().join("shallow"), &top.clean.shallow)
                        .or_fail("home", "write the cuts of the history")?;
                }
                Git::at(scratch.path()).env("GIT_DIR", scratch.path()).also_reading(&places.common.join("objects"))
            }
        };
        let (outside, url) = reach.contact(outside, &url).await?;
        let remote = Remote { url, git: &outside, reach: &reach };
        let mut has = vec![git.having(top.clean.tips()).await?];
        has.extend(source.parts[1..].iter().map(|part| part.clean.tips().cloned().collect()));
        let exported = export(has).await?;
        if let (tips, Some(bundle)) = &exported.parts[0] {
            take_in(&git, bundle, tips).await?;
        }

        let state = &exported.states[0];
        let mut pushed = Pushed {
            remote: remote_without_credentials(&remote.url),
            commit: state.commit.clone().filter(|commit| Some(commit) != top.clean.commit.as_ref()),
            left_behind: left_behind(&git, &source, &exported).await?,
            ..Pushed::default()
        };
        let Some(commit) = &pushed.commit else { return Ok(pushed) };
        let branch = match &self.branch {
            Some(named) => checked_name(&git, named.trim_start_matches("refs/heads/")).await?,
            None => {
                let mut ours = launcher.pushed_before(id, &pushed.remote).await?;
                ours.extend(top.clean.branch.iter().map(|name| name.replacen("refs/heads/", "", 1)));
                remote.name_for(state.branch.as_deref(), &ours).await?.unwrap_or_else(|reason| {
                    pushed.renamed_because = Some(reason);
                    format!("prestage/{id}")
                })
            }
        };
        pushed.remote_says = remote.push(commit, &branch, id).await?;
        let whole = pushed.left_behind.is_empty().then_some(exported.states);
        launcher
            .ask::<Launch>(id, Request::Pushed { remote: pushed.remote.clone(), branch: branch.clone(), whole })
            .await?;
        Ok(Pushed { branch: Some(branch), ..pushed })
    }
}

impl Push {
    /// Only from the host's own settings: the sandbox has no say in where credentials go.
    async fn url(&self, git: &Git, source: &Source, is_confined: bool) -> Result<String> {
        let has_remotes = source.checkout.is_some() || source.is_upload;
        if !has_remotes && self.remote.as_deref().is_none_or(|name| name == "origin") {
            return Ok(source.shown.clone());
        }
        let config = if is_confined { source.parts[0].clean.config.clone() } else { git.config(&[]).await? };
        let url_of = |name: &str| {
            let named = ["pushurl", "url"].iter().find_map(|key| config.get(&format!("remote.{name}.{key}")));
            let is_place = name.starts_with('/') || matches!(Repository::parse(name), Repository::Url(_));
            named.cloned().or_else(|| is_place.then(|| name.into()))
        };
        let launched = source.parts[0].clean.branch.as_deref().unwrap_or_default().replacen("refs/heads/", "", 1);
        let found = match &self.remote {
            Some(name) => url_of(name),
            None => usual_remotes(&config, &launched).into_iter().find_map(url_of),
        };
        found.ok_or_else(|| {
            let named = self.remote.as_deref().map(|name| format!(" `{name}`")).unwrap_or_default();
            Error::new("push.remote", format!("{} has no remote{named} to push to", source.shown))
                .hint(format!("give --remote a remote's name or a URL, or use `prestage pull {}`", self.id))
        })
    }
}

/// In git's own order.
fn usual_remotes<'a>(config: &'a BTreeMap<String, String>, branch: &str) -> Vec<&'a str> {
    let keys = [format!("branch.{branch}.pushremote"), "remote.pushdefault".into(), format!("branch.{branch}.remote")];
    let all: Vec<_> = config.keys().filter_map(|key| key.strip_prefix("remote.")?.strip_suffix(".url")).collect();
    let only = if all.len() == 1 { all[0] } else { "origin" };
    keys.iter().filter_map(|key| config.get(key).map(String::as_str)).chain([only]).collect()
}

impl Launcher {
    async fn pushed_before(&self, id: &LaunchId, to: &str) -> Result<Vec<String>> {
        let events = self.store().await?.events(id, 0, u32::MAX).await?;
        let branch = |kind| match kind {
            EventKind::Pushed { remote, branch } if remote == to => Some(branch),
            _ => None,
        };
        Ok(events.into_iter().filter_map(|event| branch(event.kind)).collect())
    }
}

/// The work that the agent's current commit does not reach, in words.
async fn left_behind(git: &Git, source: &Source, Exported { parts, states }: &Exported) -> Result<Vec<String>> {
    let mut left: Vec<_> = states.iter().flat_map(|state| state.uncovered.clone()).collect();
    for tip in &parts[0].0 {
        if let Some(head) = &states[0].commit
            && git.is_ancestor(&tip.commit, head).await?
        {
            continue;
        }
        left.push(match tip.label.as_str() {
            "" => "uncommitted edits".into(),
            "staged" => "staged edits".into(),
            label => format!("the commits of {label}"),
        });
    }
    let submodules = parts.iter().zip(&source.parts).skip(1).filter(|((tips, _), _)| !tips.is_empty());
    left.extend(submodules.map(|(_, part)| format!("the work in submodule {}", part.clean.path)));
    Ok(left)
}

async fn checked_name(git: &Git, name: &str) -> Result<String> {
    let is_misleading = name == "HEAD" || name.starts_with(['-', '+']) || name.starts_with("refs/");
    match git.query(&["check-ref-format", &format!("refs/heads/{name}")]).await? {
        Some(_) if !is_misleading => Ok(name.into()),
        _ => {
            Err(Error::new("push.branch", format!("{name:?} cannot name a branch")).hint("give --branch another name"))
        }
    }
}

struct Remote<'a> {
    git: &'a Git,
    reach: &'a Reach,
    url: String,
}

impl Remote<'_> {
    /// The agent's name for its branch, or why that may not be used. It chose the name, so of the remote's branches
    /// it may move only `ours`.
    async fn name_for(&self, branch: Option<&str>, ours: &[String]) -> Result<Result<String, String>> {
        let Some(name) = branch.and_then(|full| full.strip_prefix("refs/heads/")) else {
            return Ok(Err("the agent is on no branch".into()));
        };
        if let Err(error) = checked_name(self.git, name).await {
            return Ok(Err(error.message));
        }
        let names = [format!("refs/heads/{name}"), format!("refs/tags/{name}")];
        let asked =
            self.git.attempt(&["ls-remote", "--symref", "--", &self.url, "HEAD", &names[0], &names[1]], &[]).await?;
        if !asked.status.success() {
            return Err(self.refusal(&text_of(&asked.stderr)));
        }
        let listed = text_of(&asked.stdout);
        let default = listed.lines().find_map(|line| line.strip_prefix("ref: refs/heads/")?.strip_suffix("\tHEAD"));
        let exists = parse_refs(&listed).keys().any(|theirs| names.contains(theirs));
        Ok(if default.map_or(["main", "master"].contains(&name), |default| default == name) {
            Err(format!("{name} is the remote's default branch"))
        } else if exists && !ours.iter().any(|own| own == name) {
            Err(format!("the remote already has {name}, and this launch was not made from it"))
        } else {
            Ok(name.into())
        })
    }

    async fn push(&self, commit: &str, branch: &str, id: &LaunchId) -> Result<Vec<String>> {
        let refspec = format!("{commit}:refs/heads/{branch}");
        let output = self.git.attempt(&[&PUSH[..], &[&self.url, &refspec]].concat(), &[]).await?;
        let (verdicts, said) =
            (text_of(&output.stdout), self.reach.mask(&without_login(&self.url, &text_of(&output.stderr))));
        if output.status.success() {
            let lines = said.lines().filter_map(|line| line.strip_prefix("remote:")).map(str::trim);
            return Ok(lines.filter(|line| !line.is_empty()).map(Into::into).collect());
        }
        if !verdicts.contains("\t[rejected]") {
            return Err(self.refusal(&said));
        }
        Err(Error::new("push.diverged", format!("the remote's {branch} has commits that the agent's branch lacks"))
            .hint(format!("nothing is ever forced: give --branch a new name, or `prestage pull {id}` and merge")))
    }

    fn refusal(&self, said: &str) -> Error {
        let (shown, said) = (remote_without_credentials(&self.url), self.reach.mask(&without_login(&self.url, said)));
        Error::new("push.refused", format!("could not push to {shown}: {}", said.trim().trim_start_matches("fatal: ")))
            .hint(self.reach.advice(&self.url).unwrap_or_else(|| {
            "Prestage uses this host's git credentials; check that they may push there, or give another --remote".into()
        }))
    }
}
