//! How to run a repository and what it needs, from its files alone. All knowledge of languages is in detectors.

mod blobs;
mod commit;
mod folder;
mod github;
mod pins;
pub(crate) mod script;

use std::collections::HashSet;

use prestage_model::network::Rule;
use prestage_model::scan::Scan;
use prestage_model::{Result, Scope, normalize_remote};
use prestage_plugin::Repository as Files;
use schemars::JsonSchema;
pub use script::setup_script;
use serde::{Deserialize, Serialize};

use crate::access::{Needs, Trust};
use crate::remote::Remotely;
use crate::repo::mirror::Mirror;
use crate::repo::{Git, Repository};
use crate::util::blocking;
use crate::{Launcher, Operation};

/// Scans a repository. None of its code runs.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ScanRepository {
    /// A URL may also be `github:OWNER/NAME[@REF]`, which is read over GitHub's API.
    pub repository: Repository,
    /// A branch, tag or commit, in place of the work tree or the default branch.
    pub reference: Option<String>,
    /// Whose detectors run and whose secrets count as set. The default is the repository's project.
    pub scope: Option<Scope>,
}

/// The answer to [`ScanRepository`].
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Scanned {
    /// What the detectors found.
    #[serde(flatten)]
    pub scan: Scan,
    /// The allowlist that its package managers, registries and services call for.
    pub allowlist: Vec<Rule>,
    /// The scope that was asked.
    pub scope: Scope,
    /// Where the scanned folder lies in its checkout, if it is not the top.
    pub subfolder: Option<String>,
}

/// A repository, ready to be read.
struct Opened {
    files: Files,
    identities: Vec<String>,
    subfolder: Option<String>,
}

impl Operation for ScanRepository {
    type Output = Scanned;

    fn needs(&mut self) -> Needs<'_> {
        Needs::launch(self.scope.as_ref())
    }

    fn remotely(&mut self) -> Remotely<'_> {
        Remotely::Upload {
            repository: &mut self.repository,
            reference: self.reference.as_deref(),
            scope: &mut self.scope,
        }
    }

    async fn run(self, launcher: &Launcher) -> Result<Scanned> {
        let (opened, store) = tokio::join!(self.open(launcher), launcher.store());
        let (Opened { files, identities, subfolder }, store) = (opened?, store?);
        let scope = launcher.project_for(self.scope.as_ref(), &identities).await?;
        let (host, plugins) = (launcher.plugin_host().clone(), launcher.plugins_for(&scope).await?);
        let mut scan = blocking(move || host.scan(&plugins, files)).await?;

        let mut stored: HashSet<_> = launcher.variables(&scope).await?.into_iter().map(|it| it.name).collect();
        let trust = Trust::of_profile(&scope, !launcher.caller().is_operator());
        stored.extend(trust.secrets(&store.catalog().await, &scope).await?.into_keys());
        for variable in &mut scan.variables {
            let names = [Some(&variable.name), variable.details.get("or")];
            variable.set = Some(names.into_iter().flatten().any(|name| stored.contains(name)));
        }
        Ok(Scanned { allowlist: crate::network::propose(&scan), scan, scope, subfolder })
    }
}

impl ScanRepository {
    async fn open(&self, launcher: &Launcher) -> Result<Opened> {
        let reference = self.reference.as_deref();
        if let Repository::Url(url) = &self.repository
            && let Some(name) = url.strip_prefix("github:")
        {
            let allowed = launcher.caller().require_operator("read GitHub's API, which takes the host's token");
            allowed.map_err(|error| error.hint("give the repository's https:// URL"))?;
            return github::open(launcher.settings(), name, reference).await;
        }
        if let Some(id) = self.repository.upload() {
            let upload = launcher.uploaded(id, self.scope.as_ref())?;
            let (top, subfolder) = (&upload.source.parts[0], upload.subfolder);
            let tree = top.content().map(|content| format!("{content}:{}", subfolder.as_deref().unwrap_or_default()));
            let files = commit::files(&Git::at(&top.dir), tree.as_deref(), true).await?;
            return Ok(Opened { files, identities: upload.source.identities, subfolder });
        }
        let reach = launcher.reach(&self.repository, self.scope.as_ref(), None).await?;
        match &self.repository {
            Repository::Around(dir) => folder::open(dir, true, reference).await,
            Repository::Folder(dir) => folder::open(dir, false, reference).await,
            Repository::Url(url) => {
                let mirror = Mirror::of(launcher, &reach, url).await?;
                let files =
                    commit::files(&mirror.git, mirror.read(reference).await?.clean.commit.as_deref(), true).await?;
                Ok(Opened { files, identities: vec![normalize_remote(url)], subfolder: None })
            }
        }
    }
}
