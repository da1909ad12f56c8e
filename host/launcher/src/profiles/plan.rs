//! From a launch's choice to the script, image and limits that it gets.

use prestage_model::{
    Choice, Error, EventKind, Limits, Profile, ProfileRef, ProfileSettings, Resolution, Result, Revision, Scope, Setup,
    StartedBy, resolve,
};
use prestage_store::Catalog;
use serde::{Deserialize, Serialize};

use super::check_setup;
use super::first::with_first;
use crate::Launcher;
use crate::access::Trust;

/// What a launch is to run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Plan {
    /// The choice for a restart to repeat. A name in it means the same profile whatever is added later.
    pub choice: Choice,
    /// The revision that runs.
    pub profile: Option<ProfileRef>,
    /// Why, level by level, in words.
    pub reason: String,
    /// A warning for the launch, when the chosen profile could not be used.
    pub fallback: Option<String>,
    /// The script, checked and with its line endings mended.
    pub setup: Option<Setup>,
    /// The profile's image.
    pub image: Option<String>,
    /// The profile's limits.
    pub limits: Limits,
    /// Which secrets the script may have.
    pub trust: Trust,
}

impl Plan {
    /// The first event of its launch.
    pub(crate) fn event(&self) -> EventKind {
        let profile = self.profile.as_ref();
        EventKind::ProfileResolved {
            profile: profile.map(|profile| profile.name.to_string()),
            scope: profile.map(|profile| profile.scope.clone()),
            revision: profile.map(|profile| profile.revision),
            reason: self.reason.clone(),
        }
    }
}

impl Launcher {
    /// Decides what a launch of `project` runs.
    pub(crate) async fn plan(&self, project: &Scope, choice: &Choice, started_by: StartedBy) -> Result<Plan> {
        self.plan_for(project, choice, started_by, Trust::of(self.caller())).await
    }

    /// The same, where a script in the choice has this `trust`.
    pub(crate) async fn plan_for(
        &self,
        project: &Scope,
        choice: &Choice,
        started_by: StartedBy,
        mut trust: Trust,
    ) -> Result<Plan> {
        let catalog = self.store().await?.catalog().await;
        let resolution = resolve_stored(&catalog, project, choice, started_by).await?;
        let choice = match choice {
            Choice::Script(setup) => Choice::Script(check_setup(setup.clone())?),
            other => pinned(other, &resolution),
        };
        let Resolution { profile, reason, fallback, .. } = resolution;
        let profile = profile.as_ref().map(ProfileRef::from);
        let limits = Limits::default();
        let settings = match (&profile, &choice) {
            (Some(profile), _) => {
                let saved = revision(&catalog, profile).await?;
                trust = Trust::of_profile(&profile.scope, saved.by_token);
                saved.settings
            }
            (None, Choice::Script(setup)) => ProfileSettings { setup: setup.clone(), image: None, limits },
            (None, _) => {
                return Ok(Plan { choice, profile, reason, fallback, setup: None, image: None, limits, trust });
            }
        };
        let ProfileSettings { setup, image, limits } = with_first(&catalog, project, settings, &mut trust).await?;
        Ok(Plan { choice, profile, reason, fallback, setup: Some(setup), image, limits, trust })
    }
}

/// Resolves a choice from a few rows of each level, however many profiles there are.
pub(super) async fn resolve_stored(
    catalog: &Catalog,
    project: &Scope,
    choice: &Choice,
    started_by: StartedBy,
) -> Result<Resolution> {
    let mut profiles = match choice {
        Choice::None | Choice::Script(_) => return resolve(project, &[], choice, started_by),
        Choice::Named(wanted) => namesakes(catalog, project, wanted).await?,
        Choice::Default => Vec::new(),
    };
    for level in project.chain() {
        for profile in catalog.leading_profiles(&level).await? {
            if !profiles.contains(&profile) {
                profiles.push(profile);
            }
        }
    }
    resolve(project, &profiles, choice, started_by)
}

/// A choice as it is stored for later. A name in it must be that of a profile in use.
pub(crate) async fn pin_choice(catalog: &Catalog, project: &Scope, choice: &Choice) -> Result<Choice> {
    Ok(pinned(choice, &resolve_stored(catalog, project, choice, StartedBy::Person).await?))
}

/// The choice with a bare name replaced by the full name of the profile that it found.
fn pinned(choice: &Choice, resolution: &Resolution) -> Choice {
    match (choice, &resolution.profile, &resolution.fallback) {
        (Choice::Named(_), Some(profile), None) => Choice::Named(profile.full_name()),
        _ => choice.clone(),
    }
}

/// The profiles at `scope` and above that `NAME` or `SCOPE/NAME` could mean.
pub(super) async fn namesakes(catalog: &Catalog, scope: &Scope, wanted: &str) -> Result<Vec<Profile>> {
    let name = wanted.rsplit('/').next().unwrap_or(wanted).to_ascii_lowercase();
    let mut found = Vec::new();
    for level in scope.chain() {
        found.extend(catalog.profile(&level, &name).await?);
    }
    Ok(found)
}

pub(crate) async fn revision(catalog: &Catalog, wanted: &ProfileRef) -> Result<Revision> {
    let ProfileRef { name, scope, revision } = wanted;
    catalog.revision(wanted).await?.ok_or_else(|| {
        Error::new("profile.unknown", format!("profile `{name}` of {scope} has no revision {revision}"))
            .hint(format!("`prestage profile show {name} --scope {scope}` shows the latest"))
    })
}
