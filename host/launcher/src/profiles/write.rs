//! The operations that change profiles.

use prestage_model::{Error, Holds, Level, Name, Profile, Result, Scope, find_profile};
use prestage_store::{Catalog, Edit};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::plan::namesakes;
use super::read::secret_uses;
use super::{ProfileChanges, review_both, revision};
use crate::access::Needs;
use crate::{Launcher, Operation};

/// Stores a new profile.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct AddProfile {
    /// Where to keep it.
    pub scope: Scope,
    /// Its name.
    pub name: Name,
    /// Its script, and whatever else differs from the defaults.
    pub settings: ProfileChanges,
    /// Whether to mark it as its level's default.
    pub default: bool,
}

/// Makes a new revision of a profile, if anything differs, and moves its level's mark.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct EditProfile {
    /// Where it is kept.
    pub scope: Scope,
    /// Its name.
    pub name: Name,
    /// What to change.
    pub changes: ProfileChanges,
    /// Whether to give it the mark or take that away.
    pub default: Option<bool>,
    /// The revision that the editor saw. The edit is refused if there has been another since.
    pub based_on: Option<u32>,
}

/// Takes a profile out of use, or puts it back. Its revisions stay.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ArchiveProfile {
    /// Where it is kept.
    pub scope: Scope,
    /// Its name.
    pub name: Name,
    /// False to restore it.
    pub archived: bool,
}

/// A profile after a change.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct SavedProfile {
    /// The profile.
    pub profile: Profile,
    /// False if it was like this already.
    pub changed: bool,
    /// Whether this brought its scope into being.
    pub new_scope: bool,
    /// Its level's default now.
    pub level: Level,
    /// What its author should know.
    pub warnings: Vec<String>,
}

impl Operation for AddProfile {
    type Output = SavedProfile;

    fn needs(&mut self) -> Needs<'_> {
        Needs::admin(&self.scope).change(&self.name)
    }

    async fn run(self, launcher: &Launcher) -> Result<SavedProfile> {
        let (scope, name) = (&self.scope, &self.name);
        let settings = self.settings.into_settings()?;
        let advice = review_both(Some(&settings.setup.script), settings.setup.start.as_deref()).await?;
        let edit = launcher.store().await?.edit().await?;
        if let Some(Profile { archived, .. }) = edit.profile(scope, name.as_str()).await? {
            let (kind, verb) = if archived { ("an archived", "restore") } else { ("a", "edit") };
            return Err(Error::new("profile.exists", format!("{scope} already has {kind} profile `{name}`"))
                .hint(format!("choose another name, or run `prestage profile {verb} {name} --scope {scope}`")));
        }
        let new_scope = edit.keep_scope(scope).await?;
        let had_default = level(&edit, scope).await?.default.is_some();
        launcher.caller().revise(&edit, scope, name, settings).await?;
        edit.mark_profile(scope, name, self.default).await?;
        Ok(SavedProfile { new_scope, ..finish(edit, scope, name, None, had_default, advice).await? })
    }
}

impl Operation for EditProfile {
    type Output = SavedProfile;

    fn needs(&mut self) -> Needs<'_> {
        Needs::admin(&self.scope).change(&self.name)
    }

    async fn run(self, launcher: &Launcher) -> Result<SavedProfile> {
        let (scope, name) = (&self.scope, &self.name);
        let advice = review_both(self.changes.script.as_deref(), self.changes.start.as_deref()).await?;
        let edit = launcher.store().await?.edit().await?;
        let before = profile_at(&edit, scope, name).await?;
        if self.based_on.is_some_and(|seen| seen != before.revision) {
            let message = format!("someone saved revision {} of `{name}` while you were editing", before.revision);
            return Err(Error::new("profile.conflict", message)
                .hint(format!("compare yours with `prestage profile show {name} --scope {scope}`")));
        }
        let had_default = level(&edit, scope).await?.default.is_some();
        let old = revision(&edit, &(&before).into()).await?.settings;
        let new = self.changes.applied_to(old.clone())?;
        if new != old {
            launcher.caller().revise(&edit, scope, name, new).await?;
        }
        match self.default {
            Some(true) if before.archived => {
                return Err(Error::new(
                    "profile.archived",
                    format!("`{name}` is archived, so it cannot be the default"),
                )
                .hint(format!("run `prestage profile restore {name} --scope {scope}` first")));
            }
            Some(marked) => edit.mark_profile(scope, name, marked).await?,
            None => {}
        }
        finish(edit, scope, name, Some(before), had_default, advice).await
    }
}

impl Operation for ArchiveProfile {
    type Output = SavedProfile;

    fn needs(&mut self) -> Needs<'_> {
        Needs::admin(&self.scope).change(format_args!(
            "{} ({})",
            self.name,
            if self.archived { "archived" } else { "restored" }
        ))
    }

    async fn run(self, launcher: &Launcher) -> Result<SavedProfile> {
        let Self { scope, name, archived } = &self;
        let edit = launcher.store().await?.edit().await?;
        let before = profile_at(&edit, scope, name).await?;
        let had_default = level(&edit, scope).await?.default.is_some();
        edit.archive_profile(scope, name, *archived).await?;
        finish(edit, scope, name, Some(before), had_default, Vec::new()).await
    }
}

/// Commits, and describes the outcome with any effect on launches that its author may not expect.
async fn finish(
    edit: Edit,
    scope: &Scope,
    name: &Name,
    before: Option<Profile>,
    had_default: bool,
    mut warnings: Vec<String>,
) -> Result<SavedProfile> {
    let (profile, level) = (profile_at(&edit, scope, name).await?, level(&edit, scope).await?);
    if had_default && level.holds == Holds::Several {
        let mark = format!("prestage profile edit NAME --scope {scope} --default");
        warnings.push(format!("{scope} no longer has a default, since none of its profiles is marked: run `{mark}`"));
    }
    // At a wider scope each project may bring its own value.
    if scope.is_project() && !profile.archived {
        let saved = revision(&edit, &(&profile).into()).await?;
        for missing in secret_uses(&edit, scope, &profile, &saved).await?.iter().filter(|it| it.stored_at.is_none()) {
            let name = &missing.reference.name;
            warnings.push(format!("secret {name} is not stored yet: run `prestage secret set {name} --scope {scope}`"));
        }
    }
    edit.commit().await?;
    Ok(SavedProfile { changed: before.as_ref() != Some(&profile), profile, new_scope: false, level, warnings })
}

async fn level(catalog: &Catalog, scope: &Scope) -> Result<Level> {
    Ok(Level::of(scope.clone(), &catalog.leading_profiles(scope).await?))
}

/// The profile at exactly this scope. One that is inherited is other projects' too, so it must be asked for by scope.
pub(super) async fn profile_at(catalog: &Catalog, scope: &Scope, name: &Name) -> Result<Profile> {
    let visible = namesakes(catalog, scope, name.as_str()).await?;
    if let Some(own) = visible.iter().find(|profile| profile.scope == *scope) {
        return Ok(own.clone());
    }
    let above = &find_profile(scope, &visible, name.as_str())?.scope;
    Err(Error::new("profile.unknown", format!("profile `{name}` is kept at {above}, not at {scope}"))
        .hint(format!("give `--scope {above}` to change it for all that use it")))
}
