//! Makes the store match a file kept in git.
//!
//! [`read`] turns the file into an [`Apply`], which needs no files and so can travel. Each scope that it names ends up
//! with exactly what it says, apart from secrets with stored values, which no file holds. Other scopes are left alone.

mod file;
mod load;
mod reconcile;

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap};

pub use file::schema;
pub use load::read;
use prestage_model::network::{Network, NetworkChanges};
use prestage_model::{Automation, BoundHost, Error, Name, Result, Scope};
use prestage_store::StoredSecret;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::reconcile::{Checked, Reconciler};
use crate::access::{Needs, Target};
use crate::plugins::AddPlugin;
use crate::profiles::{ProfileChanges, review_both};
use crate::projects::binding_for;
use crate::remote::Remotely;
use crate::secrets::SecretContent;
use crate::{Launcher, Operation};

/// Makes scopes hold what is wanted: all of it or, if anything is wrong, none.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Apply {
    /// What each scope is to hold.
    pub scopes: BTreeMap<Scope, Wanted>,
    /// Whether only to say what would change.
    pub dry_run: bool,
}

/// All that one scope is to hold.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Wanted {
    /// The URLs or folders of its repositories.
    pub repositories: Vec<String>,
    /// Its profiles that are in use.
    pub profiles: BTreeMap<Name, ProfileChanges>,
    /// The profile that has the mark.
    pub default: Option<Name>,
    /// The host command behind each secret that has one.
    pub secret_commands: BTreeMap<String, String>,
    /// The hosts that those secrets are bound to, by name.
    pub secret_hosts: BTreeMap<String, Vec<BoundHost>>,
    /// Its automations.
    pub automations: Vec<Automation>,
    /// Its plugins.
    pub plugins: Vec<AddPlugin>,
    /// Its ceiling, as changes to an open network.
    pub network_ceiling: NetworkChanges,
}

/// What differed.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Applied {
    /// The changes that were made, or that would be.
    pub changes: Vec<Change>,
    /// Advice on the scripts.
    pub warnings: Vec<String>,
}

/// One difference between the file and the store.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Change {
    /// `add`, `change`, `remove`, `archive`, `restore`, `mark` or `unmark`.
    pub action: String,
    /// `scope`, `repository`, `profile`, `secret`, `automation`, `plugin` or `ceiling`.
    pub kind: String,
    /// Where.
    pub scope: Scope,
    /// Which one.
    pub name: String,
    /// For a `change`, the fields that differ.
    pub fields: Vec<String>,
}

impl Operation for Apply {
    type Output = Applied;

    fn needs(&mut self) -> Needs<'_> {
        let needs = Needs::admin(Target::Scopes(self.scopes.keys().collect()));
        if self.dry_run {
            needs
        } else {
            needs.change(self.scopes.keys().map(Scope::as_str).collect::<Vec<_>>().join(" "))
        }
    }

    fn remotely(&mut self) -> Remotely<'_> {
        let mut repositories = Vec::new();
        for wanted in self.scopes.values_mut() {
            repositories.extend(
                wanted.repositories.iter_mut().chain(wanted.automations.iter_mut().flat_map(|it| &mut it.repository)),
            );
        }
        Remotely::Origins(repositories)
    }

    async fn run(self, launcher: &Launcher) -> Result<Applied> {
        // All that is slow comes before the edit, which holds up other writers.
        let mut scopes = Vec::new();
        for (scope, wanted) in self.scopes {
            scopes.push(check(launcher, scope, wanted).await?);
        }
        let mut warnings = review_scripts(&scopes).await?;
        let edit = launcher.store().await?.edit().await?;
        let changes = Reconciler::run(&edit, launcher.caller(), scopes).await?;
        if !self.dry_run {
            launcher.commit_plugins(edit).await?;
            for change in changes.iter().filter(|change| change.kind == "ceiling") {
                warnings.extend(launcher.spread_ceiling(&change.scope).await?);
            }
        }
        Ok(Applied { changes, warnings })
    }
}

async fn check(launcher: &Launcher, scope: Scope, wanted: Wanted) -> Result<Checked> {
    let Wanted {
        repositories,
        profiles,
        default,
        secret_commands,
        mut secret_hosts,
        automations,
        plugins,
        network_ceiling,
    } = wanted;
    automations
        .iter()
        .flat_map(|it| &it.repository)
        .try_for_each(|repository| launcher.check_repository(repository))?;
    let mut checked = Checked {
        bindings: Vec::new(),
        profiles: BTreeMap::new(),
        secrets: BTreeMap::new(),
        plugins: BTreeMap::new(),
        ceiling: network_ceiling.applied_to(Network::default()).map_err(about("the", "ceiling", &scope))?,
        scope: scope.clone(),
        default,
        automations,
    };
    checked.automations.iter_mut().for_each(|automation| automation.by_operator = launcher.caller().is_operator());
    for repository in repositories {
        let binding = binding_for(launcher, &scope, &repository).await?;
        if checked.bindings.iter().all(|earlier| earlier.identity != binding.identity) {
            checked.bindings.push(binding);
        }
    }
    for (name, changes) in profiles {
        let settings = changes.into_settings().map_err(about("profile", name.as_str(), &scope))?;
        checked.profiles.insert(name, settings);
    }
    for (name, command) in secret_commands {
        let source = SecretContent::Command(command).into_source(launcher, &name);
        let source = source.map_err(about("a", "secret", &scope))?;
        let hosts = secret_hosts.remove(&name).map(BoundHost::checked).transpose()?;
        checked.secrets.insert(name, StoredSecret { source, hosts });
    }
    for plugin in plugins {
        let prepared = AddPlugin { scope: scope.clone(), ..plugin }.prepare(launcher).await;
        let prepared = prepared.map_err(about("a", "plugin", &scope))?;
        if let Some(twin) = checked.plugins.insert(prepared.installed.plugin.manifest.name.clone(), prepared) {
            return Err(Error::new("apply.invalid", format!("{scope} lists plugin {} twice", twin.installed.plugin)));
        }
    }
    Ok(checked)
}

/// Reviews each different script once.
async fn review_scripts(scopes: &[Checked]) -> Result<Vec<String>> {
    let (mut reviewed, mut warnings) = (HashMap::new(), Vec::new());
    for Checked { scope, profiles, .. } in scopes {
        for (name, settings) in profiles {
            let scripts = (settings.setup.script.as_str(), settings.setup.start.as_deref());
            if let Entry::Vacant(place) = reviewed.entry(scripts) {
                place.insert(review_both(Some(scripts.0), scripts.1).await.map_err(about(
                    "profile",
                    name.as_str(),
                    scope,
                ))?);
            }
            warnings.extend(reviewed[&scripts].iter().map(|advice| format!("profile {name} of {scope}: {advice}")));
        }
    }
    Ok(warnings)
}

/// Says which entry of the file an error is about.
fn about(kind: &str, name: &str, scope: &Scope) -> impl FnOnce(Error) -> Error {
    move |error| Error { message: format!("{kind} {name} of {scope}: {}", error.message), ..error }
}
