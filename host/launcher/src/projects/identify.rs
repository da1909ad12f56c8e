use prestage_model::{Error, Result, Scope};
use prestage_store::LaunchFilter;
use sha2::{Digest, Sha256};

use crate::Launcher;

/// The workspace of repositories that are bound to no project.
const LOCAL: &str = "local/default";
const MAX_SLUG_LENGTH: usize = 40;
/// Enough that no one can craft a remote whose project is another's, and so be given its secrets.
const DIGEST_BYTES: usize = 8;

impl Launcher {
    /// The project that a launch belongs to: `scope` if it is given and known, or else the project of the first bound
    /// identity, or else one of its own under `local/default`.
    ///
    /// `identities` are the repository's normalized remotes, `origin` first, or else its full path. A launch with no
    /// repository has none.
    pub async fn project_for(&self, scope: Option<&Scope>, identities: &[String]) -> Result<Scope> {
        let store = self.store().await?;
        let unbound = unbound_project(identities.first().map(String::as_str))?;
        let Some(scope) = scope else {
            let catalog = store.catalog().await;
            for identity in identities {
                if let Some(binding) = catalog.binding(identity).await? {
                    return Ok(binding.project);
                }
            }
            return Ok(unbound);
        };
        let is_kept = store.catalog().await.has_scope(scope).await?;
        if is_kept || unbound.chain().any(|level| level == *scope) {
            return Ok(scope.clone());
        }
        // Launching writes no scope, so an unbound repository's project may be known from its launches alone.
        let earlier = LaunchFilter { scope: Some(scope.clone()), limit: 1, ..LaunchFilter::default() };
        if scope.chain().any(|level| level.as_str() == LOCAL) && !store.launches(earlier).await?.is_empty() {
            return Ok(scope.clone());
        }
        Err(unknown_scope(scope))
    }
}

pub(crate) fn unknown_scope(scope: &Scope) -> Error {
    Error::new("scope.unknown", format!("there is no scope {scope}"))
        .hint(format!("`prestage project list` shows those that exist, and `prestage project add {scope}` makes it"))
}

fn unbound_project(identity: Option<&str>) -> Result<Scope> {
    let Some(identity) = identity else { return format!("{LOCAL}/no-repo").parse() };
    let last_part = identity.rsplit('/').next().unwrap_or(identity);
    let words: Vec<_> = last_part.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let mut slug = if words.is_empty() { "repo".into() } else { words.join("-") };
    slug.truncate(MAX_SLUG_LENGTH);
    format!("{LOCAL}/{slug}-{}", hex::encode(&Sha256::digest(identity)[..DIGEST_BYTES])).parse()
}
