//! Which profile a launch runs, and why.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Choice, Error, Profile, Result, Scope, StartedBy};

/// The answer to a [`Choice`].
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Resolution {
    /// The profile that runs.
    pub profile: Option<Profile>,
    /// The levels that were asked for their default, narrowest first.
    pub levels: Vec<Level>,
    /// Why, level by level, in words.
    pub reason: String,
    /// Says so when the profile that was chosen could not be used.
    pub fallback: Option<String>,
}

/// What one level said when it was asked for its default.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Level {
    /// The level.
    pub scope: Scope,
    /// What it has.
    pub holds: Holds,
    /// Its default.
    pub default: Option<Profile>,
}

/// The profiles of a level, as far as its default depends on them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Holds {
    /// No profile.
    Nothing,
    /// Only archived profiles.
    OnlyArchived,
    /// Exactly one, which is the default.
    One,
    /// One that is marked as the default.
    Marked,
    /// Two or more and no mark, so no default.
    Several,
}

impl Level {
    /// Finds the default among those of `profiles` that are at `scope`.
    pub fn of(scope: Scope, profiles: &[Profile]) -> Self {
        let (archived, live): (Vec<_>, Vec<_>) =
            profiles.iter().filter(|profile| profile.scope == scope).partition(|profile| profile.archived);
        let (holds, default) = match (live.iter().find(|profile| profile.marked), &live[..]) {
            (Some(marked), _) => (Holds::Marked, Some(*marked)),
            (None, [only]) => (Holds::One, Some(*only)),
            (None, []) if archived.is_empty() => (Holds::Nothing, None),
            (None, []) => (Holds::OnlyArchived, None),
            (None, _) => (Holds::Several, None),
        };
        Self { default: default.cloned(), scope, holds }
    }
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (scope, name) = (&self.scope, self.default.as_ref().map_or("", |profile| profile.name.as_str()));
        match self.holds {
            Holds::Nothing => write!(f, "{scope} has no profile"),
            Holds::OnlyArchived => write!(f, "{scope} has only archived profiles"),
            Holds::One => write!(f, "{scope} has one profile, `{name}`"),
            Holds::Marked => write!(f, "{scope} marks `{name}` as its default"),
            Holds::Several => write!(f, "{scope} has several profiles and marks none as its default"),
        }
    }
}

/// Decides what a launch of `project` runs. Profiles that the project cannot see are ignored.
///
/// `profiles` need not be complete. It must have those that bear the chosen name, and each level's first two when they
/// are sorted with the archived last and the marked first.
pub fn resolve(project: &Scope, profiles: &[Profile], choice: &Choice, started_by: StartedBy) -> Result<Resolution> {
    let plain = |profile, reason| Resolution { profile, levels: Vec::new(), reason, fallback: None };
    let wanted = match choice {
        Choice::Default => return Ok(default(project, profiles)),
        Choice::None => return Ok(plain(None, "none was wanted".into())),
        Choice::Script(_) => return Ok(plain(None, "a script was given".into())),
        Choice::Named(wanted) => wanted,
    };
    let (state, refusal) = match find_profile(project, profiles, wanted) {
        Ok(profile) if !profile.archived => {
            let reason = format!("`{}` of {} was chosen by name", profile.name, profile.scope);
            return Ok(plain(Some(profile.clone()), reason));
        }
        Ok(Profile { name, scope, .. }) => {
            let hint = format!("choose another, or run `prestage profile restore {name} --scope {scope}`");
            (
                "is archived",
                Error::new("profile.archived", format!("profile `{name}` of {scope} is archived")).hint(hint),
            )
        }
        Err(unknown) => ("no longer exists", unknown),
    };
    if started_by == StartedBy::Person {
        return Err(refusal);
    }
    let fallback = format!("profile `{wanted}` {state}, so this launch falls back to the default");
    let default = default(project, profiles);
    Ok(Resolution { reason: format!("{fallback}: {}", default.reason), fallback: Some(fallback), ..default })
}

/// The profile that `NAME` or `SCOPE/NAME` means at `scope`: the narrowest one in use, or else the narrowest archived.
pub fn find_profile<'a>(scope: &Scope, profiles: &'a [Profile], wanted: &str) -> Result<&'a Profile> {
    let lower = wanted.to_ascii_lowercase();
    let is_wanted = |profile: &&Profile| profile.name.as_str() == lower || profile.full_name() == lower;
    let visible = scope.chain().filter_map(|level| profiles.iter().filter(is_wanted).find(|it| it.scope == level));
    visible.min_by_key(|profile| profile.archived).ok_or_else(|| {
        Error::new("profile.unknown", format!("there is no profile {wanted:?} at {scope} or above it"))
            .hint(format!("`prestage profile list --scope {scope}` shows those that it can use"))
    })
}

fn default(project: &Scope, profiles: &[Profile]) -> Resolution {
    let (mut levels, mut profile) = (Vec::new(), None);
    for level in project.chain().map(|scope| Level::of(scope, profiles)) {
        profile.clone_from(&level.default);
        levels.push(level);
        if profile.is_some() {
            break;
        }
    }
    let reason = levels.iter().map(Level::to_string).collect::<Vec<_>>().join("; ");
    Resolution { profile, levels, reason, fallback: None }
}
