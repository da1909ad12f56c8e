//! The operations that read profiles.

use prestage_model::{
    Choice, Level, Profile, ProfileRef, Resolution, Result, Revision, Scope, SecretRef, StartedBy, find_profile,
};
use prestage_store::Catalog;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::plan::{namesakes, resolve_stored};
use super::revision;
use super::write::profile_at;
use crate::access::{Needs, Trust};
use crate::{Launcher, Operation};

/// Lists profiles, widest scope first.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ListProfiles {
    /// Only those at this scope, above it or inside it.
    pub scope: Option<Scope>,
}

/// A profile in a list.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ListedProfile {
    /// The profile.
    #[serde(flatten)]
    pub profile: Profile,
    /// Whether it is its level's default, by its mark or by being the only one.
    pub default: bool,
}

impl Operation for ListProfiles {
    type Output = Vec<ListedProfile>;

    fn needs(&mut self) -> Needs<'_> {
        Needs::view(&mut self.scope)
    }

    async fn run(self, launcher: &Launcher) -> Result<Vec<ListedProfile>> {
        let mut profiles = Vec::new();
        let catalog = launcher.catalog_of(self.scope.as_ref()).await?;
        for above in self.scope.iter().flat_map(Scope::above) {
            profiles.extend(catalog.profiles_at(&above).await?);
        }
        profiles.extend(catalog.profiles(self.scope.as_ref()).await?);
        let list_level = |held: &[Profile]| {
            let default = Level::of(held[0].scope.clone(), held).default;
            let listed = |it: &Profile| ListedProfile { profile: it.clone(), default: default.as_ref() == Some(it) };
            held.iter().map(listed).collect::<Vec<_>>()
        };
        Ok(profiles.chunk_by(|one, next| one.scope == next.scope).flat_map(list_level).collect())
    }
}

/// Reads one revision of a profile that a scope can see.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ShowProfile {
    /// Where to look from.
    pub scope: Scope,
    /// `NAME` or `SCOPE/NAME`.
    pub name: String,
    /// The revision, when not the latest.
    pub revision: Option<u32>,
    /// Whether a profile of a wider scope will do.
    pub inherited: bool,
}

/// A profile with the settings of one revision.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ShownProfile {
    /// The profile, with the number of the revision that is shown.
    #[serde(flatten)]
    pub profile: Profile,
    /// The number of its latest revision.
    pub latest_revision: u32,
    /// The revision.
    #[serde(flatten)]
    pub content: Revision,
}

impl Operation for ShowProfile {
    type Output = ShownProfile;

    fn needs(&mut self) -> Needs<'_> {
        Needs::view(&self.scope)
    }

    async fn run(self, launcher: &Launcher) -> Result<ShownProfile> {
        let catalog = launcher.catalog_of(Some(&self.scope)).await?;
        let latest = if self.inherited {
            find_profile(&self.scope, &namesakes(&catalog, &self.scope, &self.name).await?, &self.name)?.clone()
        } else {
            profile_at(&catalog, &self.scope, &self.name.parse()?).await?
        };
        let latest_revision = latest.revision;
        let profile = Profile { revision: self.revision.unwrap_or(latest_revision), ..latest };
        Ok(ShownProfile { content: revision(&catalog, &ProfileRef::from(&profile)).await?, profile, latest_revision })
    }
}

/// Says which profile a launch would run, and why.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ExplainProfile {
    /// The project.
    pub scope: Scope,
    /// What the launch would ask for.
    pub choice: Choice,
}

/// What a launch would run.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Explanation {
    /// The project.
    pub scope: Scope,
    /// The profile and the reason, which is also that of a launch's first event.
    #[serde(flatten)]
    pub resolution: Resolution,
    /// Where each of its secrets would come from.
    pub secrets: Vec<SecretUse>,
}

/// Where a reference leads for one project.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct SecretUse {
    /// The reference.
    #[serde(flatten)]
    pub reference: SecretRef,
    /// The narrowest level that has the secret, unless that withholds it.
    pub stored_at: Option<Scope>,
}

impl Operation for ExplainProfile {
    type Output = Explanation;

    fn needs(&mut self) -> Needs<'_> {
        Needs::view(&self.scope)
    }

    async fn run(self, launcher: &Launcher) -> Result<Explanation> {
        let Self { scope, choice } = self;
        let catalog = launcher.catalog_of(Some(&scope)).await?;
        let resolution = resolve_stored(&catalog, &scope, &choice, StartedBy::Person).await?;
        let secrets = match &resolution.profile {
            Some(profile) => {
                secret_uses(&catalog, &scope, profile, &revision(&catalog, &profile.into()).await?).await?
            }
            None => Vec::new(),
        };
        Ok(Explanation { secrets, scope, resolution })
    }
}

pub(super) async fn secret_uses(
    catalog: &Catalog,
    project: &Scope,
    profile: &Profile,
    saved: &Revision,
) -> Result<Vec<SecretUse>> {
    let stored = Trust::of_profile(&profile.scope, saved.by_token).secrets(catalog, project).await?;
    let used = |it: &SecretRef| SecretUse {
        reference: it.clone(),
        stored_at: stored.get(&it.name).map(|secret| secret.scope.clone()),
    };
    Ok(saved.settings.setup.secrets.iter().map(used).collect())
}
