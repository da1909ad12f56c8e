use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Limits, Name, Scope, Setup};

/// A setup script kept at one scope. What it runs is in its [`Revision`]s.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Profile {
    /// Its name, which no other profile at its scope has.
    pub name: Name,
    /// Where it is kept.
    pub scope: Scope,
    /// The number of its latest revision, from 1.
    pub revision: u32,
    /// Whether it is marked as its level's default. The mark does not count while it is archived.
    pub marked: bool,
    /// Whether it has been taken out of use.
    pub archived: bool,
}

impl Profile {
    /// `SCOPE/NAME`, which means this profile even where a narrower one has the same name.
    pub fn full_name(&self) -> String {
        format!("{}/{}", self.scope, self.name)
    }
}

/// One revision of one profile, as a launch records it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ProfileRef {
    /// The profile's name.
    pub name: Name,
    /// Where it is kept.
    pub scope: Scope,
    /// The revision's number.
    pub revision: u32,
}

impl From<&Profile> for ProfileRef {
    fn from(profile: &Profile) -> Self {
        Self { name: profile.name.clone(), scope: profile.scope.clone(), revision: profile.revision }
    }
}

/// All that a profile says about a launch.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ProfileSettings {
    /// The script and how it runs.
    #[serde(flatten)]
    pub setup: Setup,
    /// The image, when not the default one.
    pub image: Option<String>,
    /// The sandbox's limits.
    #[serde(default)]
    pub limits: Limits,
}

/// A profile's settings as one edit left them. It never changes.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Revision {
    /// When it was saved.
    #[schemars(with = "crate::Time")]
    pub saved: Timestamp,
    /// Whether a token saved it or an earlier one. It then gets a wider level's secret only if that is shared.
    #[serde(default)]
    pub by_token: bool,
    /// What was saved.
    #[serde(flatten)]
    pub settings: ProfileSettings,
}

/// What a launch asks to have run.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[allow(clippy::large_enum_variant, reason = "a launch has only one")]
pub enum Choice {
    /// The default profile of the narrowest level that has one.
    #[default]
    Default,
    /// The narrowest profile called `NAME`, or exactly `SCOPE/NAME`.
    Named(String),
    /// No script.
    None,
    /// A script that is not stored.
    Script(Setup),
}

/// What set a launch off. Only a person is there to choose again when a profile has been archived.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum StartedBy {
    /// Someone asked for it.
    #[default]
    Person,
    /// It repeats an earlier launch's choice.
    Restart,
    /// It is a stored launch.
    Automation,
}
