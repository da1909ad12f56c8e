use std::path::PathBuf;

use prestage_model::{Error, Result, Scope};
use prestage_store::{Catalog, LaunchFilter};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::access::{Needs, Target};
use crate::remote::Remotely;
use crate::repo::folder;
use crate::{Launcher, Operation};

const MAX_SLUG_LENGTH: usize = 40;
/// Enough that no one can craft a remote whose project is another's, and so be given its secrets.
const DIGEST_BYTES: usize = 8;

/// Finds the project in which a folder on the host launches. Outside a checkout it is that of launches with no
/// repository, unless the folder is bound.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct FindProject {
    /// The folder's full path.
    pub folder: PathBuf,
}

impl Operation for FindProject {
    type Output = Scope;

    fn needs(&mut self) -> Needs<'_> {
        Needs::operator("name a folder on the host")
    }

    fn remotely(&mut self) -> Remotely<'_> {
        Remotely::Here
    }

    async fn run(self, launcher: &Launcher) -> Result<Scope> {
        let identities = folder::identities(&self.folder).await?;
        if launcher.server().is_some() {
            return launcher.run(IdentifyProject { identities }).await;
        }
        if identities.is_empty()
            && let Some(bound) = launcher.store().await?.catalog().await.binding(&self.folder.to_string_lossy()).await?
        {
            return Ok(bound.project);
        }
        launcher.project_for(None, &identities).await
    }
}

/// Finds the project in which a repository launches.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct IdentifyProject {
    /// Its remotes as `HOST/PATH`, `origin` first.
    pub identities: Vec<String>,
}

impl Operation for IdentifyProject {
    type Output = Scope;

    fn needs(&mut self) -> Needs<'_> {
        Needs::view(Target::Found)
    }

    async fn run(self, launcher: &Launcher) -> Result<Scope> {
        launcher.project_for(None, &self.identities).await
    }
}

impl Launcher {
    /// The project that a launch belongs to: `scope` if it is given and known, or else the project of the first bound
    /// identity, or else the one that the caller's token is for, or else one of its own under `local/default`.
    ///
    /// `identities` are the repository's normalized remotes, `origin` first, or else its full path. A launch with no
    /// repository has none.
    pub(crate) async fn project_for(&self, scope: Option<&Scope>, identities: &[String]) -> Result<Scope> {
        let store = self.store().await?;
        let unbound = unbound_project(identities.first().map(String::as_str))?;
        let Some(scope) = scope else {
            let catalog = store.catalog().await;
            for identity in identities {
                if let Some(binding) = catalog.binding(identity).await?.filter(|it| self.caller().covers(&it.project)) {
                    return Ok(binding.project);
                }
            }
            return match self.caller().scope() {
                Some(own) if own.is_project() => Ok(own.clone()),
                Some(own) if !own.contains(&unbound) => {
                    Err(Error::new("scope.unnamed", format!("no project in {own} has this repository"))
                        .hint("name the project with --scope, or bind the repository with `prestage project add`"))
                }
                _ => Ok(unbound),
            };
        };
        self.caller().require_scope(Some(scope))?;
        let is_kept = store.catalog().await.has_scope(scope).await?;
        if is_kept || unbound.chain().any(|level| level == *scope) {
            return Ok(scope.clone());
        }
        // Launching writes no scope, so an unbound repository's project may be known from its launches alone.
        let earlier = LaunchFilter { scope: Some(scope.clone()), limit: 1, ..LaunchFilter::default() };
        if scope.is_local() && !store.launches(earlier).await?.is_empty() {
            return Ok(scope.clone());
        }
        Err(unknown_scope(scope))
    }

    /// The catalog, for reading a scope that must exist: an empty answer would hide a typing slip.
    pub(crate) async fn catalog_of(&self, scope: Option<&Scope>) -> Result<Catalog> {
        let catalog = self.store().await?.catalog().await;
        match scope {
            Some(scope) if !scope.is_local() && !catalog.has_scope(scope).await? => Err(unknown_scope(scope)),
            _ => Ok(catalog),
        }
    }
}

pub(crate) fn unknown_scope(scope: &Scope) -> Error {
    Error::new("scope.unknown", format!("there is no scope {scope}"))
        .hint(format!("`prestage project list` shows those that exist, and `prestage project add {scope}` makes it"))
}

pub(super) fn unbound_project(identity: Option<&str>) -> Result<Scope> {
    let Some(identity) = identity else { return Scope::NO_REPOSITORY.parse() };
    let last_part = identity.rsplit('/').next().unwrap_or(identity);
    let words: Vec<_> = last_part.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let mut slug = if words.is_empty() { "repo".into() } else { words.join("-") };
    slug.truncate(MAX_SLUG_LENGTH);
    format!("{}/{slug}-{}", Scope::LOCAL, hex::encode(&Sha256::digest(identity)[..DIGEST_BYTES])).parse()
}
