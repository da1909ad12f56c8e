//! A bare copy of a remote, fetched with credentials that are never stored in it.

use std::collections::BTreeMap;
use std::path::PathBuf;

use prestage_model::{Error, Result, normalize_remote, remote_without_credentials};
use prestage_sandbox::{LayerId, take_turn};

use super::git::{Git, parse_refs, text_of};
use super::reach::Reach;
use super::{Clean, Part, folder, is_network_url, refs, remote_config, unknown_ref};
use crate::Launcher;

/// Where the remote's HEAD goes, and refs such as a pull request's that are fetched only on request.
const OTHER_REFS: &str = "refs/prestage";

pub struct Mirror<'a> {
    launcher: &'a Launcher,
    reach: &'a Reach,
    url: String,
    pub git: Git,
}

/// A bare repository in the cache, for whatever `key` stands for.
pub fn cached_dir(launcher: &Launcher, key: &str) -> Result<PathBuf> {
    launcher.home().dir(format!("mirrors/{}", LayerId::of(key)))
}

impl<'a> Mirror<'a> {
    /// A token gets its project's own copy, which holds only what was fetched with that project's rights.
    pub async fn of(launcher: &'a Launcher, reach: &'a Reach, url: &str) -> Result<Self> {
        let owner = reach.owner.as_ref().map(|project| format!("{project} has ")).unwrap_or_default();
        let dir = cached_dir(launcher, &(owner + &normalize_remote(url)))?;
        let (git, url) = reach.contact(Git::at(&dir).env("GIT_DIR", &dir), url).await?;
        Ok(Self { launcher, reach, url, git })
    }

    /// For a URL that a repository named: git then refuses host paths and odd transports, as for its own submodules.
    pub fn untrusted(mut self) -> Self {
        self.git = self.git.env("GIT_PROTOCOL_FROM_USER", "0");
        self
    }

    /// Brings the copy up to date, and describes a fresh clone at `reference` or the remote's default branch.
    pub async fn read(&self, reference: Option<&str>) -> Result<Part> {
        let _turn = take_turn(self.git.dir()).await?;
        let shown = remote_without_credentials(&self.url);
        let listed =
            self.contact(&["ls-remote", "--symref", "--", &self.url, "HEAD", "refs/heads/*", "refs/tags/*"]).await?;
        let default = listed.lines().find_map(|line| line.strip_prefix("ref: ")?.strip_suffix("\tHEAD"));
        let mut theirs = parse_refs(&listed);
        theirs.retain(|name, _| name == "HEAD" || !name.ends_with("^{}") && !name.ends_with("/HEAD"));
        let head = theirs.remove("HEAD");
        let object_format = if theirs.values().any(|object| object.len() == 64) { "sha256" } else { "sha1" };
        if !self.git.dir().join("HEAD").exists() {
            self.git
                .text(&["init", "--quiet", "--bare", "--template=", &format!("--object-format={object_format}")])
                .await?;
        }
        let mut ours = self.refs().await?;
        if ours != theirs {
            self.fetch(&["--prune"], &["+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"]).await?;
            ours = self.refs().await?;
        }

        let as_cloned =
            |(name, object): (String, String)| (name.replacen("refs/heads/", "refs/remotes/origin/", 1), object);
        let mut clean = Clean {
            object_format: object_format.into(),
            refs: ours.into_iter().map(as_cloned).collect(),
            ..Clean::default()
        };
        match reference
            .filter(|reference| *reference != "HEAD")
            .or(default.filter(|_| head.is_some()))
            .or(head.as_deref())
        {
            Some(wanted) => {
                let found =
                    if theirs.contains_key(wanted) { Some(wanted.into()) } else { self.make_sure_of(wanted).await? };
                let wanted = found.ok_or_else(|| unknown_ref(wanted, &shown))?;
                folder::choose(&self.git, &wanted, &mut clean, &shown).await?;
            }
            None if theirs.is_empty() => clean.branch = Some(default.unwrap_or("refs/heads/main").into()),
            None => {
                return Err(
                    Error::new("repo.ref", format!("{shown} has no default branch")).hint("name one with --ref")
                );
            }
        }
        if is_network_url(&self.url) {
            clean.config.extend(remote_config("origin", &self.url));
            if let Some(branch) = &clean.branch {
                let section = branch.replacen("refs/heads/", "branch.", 1);
                clean.config.extend([
                    (format!("{section}.remote"), "origin".into()),
                    (format!("{section}.merge"), branch.clone()),
                ]);
            }
        }
        Ok(Part { dir: self.git.dir().into(), clean, has_edits: false, edited_tree: None })
    }

    async fn refs(&self) -> Result<BTreeMap<String, String>> {
        refs::read(&self.git, Some(self.git.dir())).await
    }

    /// The name under which the copy has `wanted`, fetched by itself if no branch or tag leads to it.
    async fn make_sure_of(&self, wanted: &str) -> Result<Option<String>> {
        let name = wanted.strip_prefix("origin/").unwrap_or(wanted);
        for name in [wanted, name] {
            if self.git.commit(name).await?.is_some() {
                return Ok(Some(name.into()));
            }
        }
        let kept = format!("{OTHER_REFS}/{}", LayerId::of(wanted));
        let fetched = !wanted.contains([':', '*']) && self.fetch(&[], &[&format!("+{wanted}:{kept}")]).await.is_ok();
        Ok(fetched.then_some(kept))
    }

    async fn fetch(&self, options: &[&str], refspecs: &[&str]) -> Result<()> {
        let (progress, what) =
            (self.launcher.progress(), format!("Fetching {}", remote_without_credentials(&self.url)));
        progress.report(&what, 0, None);
        let fetch = ["fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules"];
        let fetched = self.contact(&[&fetch, options, &["--", &self.url], refspecs].concat()).await;
        progress.report(what, 1, Some(1));
        fetched.map(drop)
    }

    async fn contact(&self, args: &[&str]) -> Result<String> {
        let output = self.git.attempt(args, &[]).await?;
        if output.status.success() {
            return Ok(text_of(&output.stdout));
        }
        let shown = remote_without_credentials(&self.url);
        let reason = self.reach.mask(&without_login(&self.url, &text_of(&output.stderr)));
        Err(Error::new(
            "repo.fetch",
            format!("could not fetch {shown}: {}", reason.trim().trim_start_matches("fatal: ")),
        )
        .hint(self.reach.advice(&self.url).unwrap_or_else(|| {
            format!("Prestage uses this host's git credentials; check that `git ls-remote {shown}` works here")
        })))
    }
}

/// What git said about `url`, with the credentials in that masked.
pub fn without_login(url: &str, said: &str) -> String {
    let shown = remote_without_credentials(url);
    // Git leaves out a password, but repeats a token that is given as the user's name or in the query.
    let login = url.split_once("://").and_then(|(_, rest)| Some(rest.split('/').next()?.rsplit_once('@')?.0));
    let private =
        login.into_iter().flat_map(|login| login.split(':')).chain(url.split_once('?').map(|(_, query)| query));
    let private = prestage_mask::Secrets::new(private.filter(|it| !shown.contains(*it)).map(|it| ("credential", it)));
    private.mask_str(said)
}
