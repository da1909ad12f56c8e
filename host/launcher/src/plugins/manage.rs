//! The operations on plugins.

use prestage_model::{Error, Result, Scope};
use prestage_plugin::{Plugin, PluginSet, Settings, digest_of};
use prestage_store::Edit;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Source;
use crate::access::{Needs, Target};
use crate::{Launcher, Operation};

/// A plugin, and where it is kept.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Installed {
    /// The scope that it was added at; nothing for one that is bundled and always on.
    pub scope: Option<Scope>,
    /// Where its component came from.
    pub origin: String,
    /// The plugin.
    #[serde(flatten)]
    pub plugin: Plugin,
}

/// Compiles a plugin and adds it at a scope, in place of any of its name there. The next launch uses it.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct AddPlugin {
    /// Where to keep it.
    pub scope: Scope,
    /// Its component.
    pub source: Source,
    /// Values for its settings. They are stored as plain text.
    #[serde(default)]
    pub settings: Settings,
    /// The digest that its component must have.
    pub digest: Option<String>,
}

/// A plugin that has been added.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Added {
    /// The plugin.
    #[serde(flatten)]
    pub installed: Installed,
    /// Whether this brought its scope into being.
    pub new_scope: bool,
}

/// A plugin that is fetched, checked and compiled, so that storing it is quick.
pub(crate) struct Prepared {
    /// The plugin as it will be stored.
    pub installed: Installed,
    scope: Scope,
    component: Vec<u8>,
}

impl AddPlugin {
    /// Does the slow part of the work, and changes nothing but the cache.
    pub(crate) async fn prepare(self, launcher: &Launcher) -> Result<Prepared> {
        let Self { scope, source, settings, digest } = self;
        let (origin, component) = source.fetch(launcher).await?;
        launcher
            .with_plugin_host(move |host| {
                digest.map_or(Ok(()), |digest| check_digest(&origin, &component, &digest))?;
                let plugin = host.prepare(&origin, &component, settings)?;
                if PluginSet::bundled().iter().any(|bundled| bundled.manifest.name == plugin.manifest.name) {
                    return Err(Error::new(
                        "plugin.name",
                        format!("{plugin} has the name of a plugin that is always on"),
                    )
                    .hint("a plugin of your own needs another name, and runs after the bundled ones"));
                }
                host.keep(&plugin, &component)?;
                Ok(Prepared { installed: Installed { scope: Some(scope.clone()), origin, plugin }, scope, component })
            })
            .await
    }
}

fn check_digest(origin: &str, component: &[u8], expected: &str) -> Result<()> {
    let found = digest_of(component);
    if found.trim_start_matches("sha256:").eq_ignore_ascii_case(expected.trim().trim_start_matches("sha256:")) {
        return Ok(());
    }
    Err(Error::new("plugin.digest", format!("{origin} has the digest {found}, not {expected}"))
        .hint("if the plugin was meant to change, pin the new digest"))
}

impl Prepared {
    /// Stores it as part of an edit.
    pub async fn store(self, edit: &Edit) -> Result<Installed> {
        let Self { installed, scope, component } = self;
        let Plugin { manifest, digest, .. } = &installed.plugin;
        edit.set_plugin(&scope, &manifest.name, &installed, digest, component).await?;
        Ok(installed)
    }
}

impl Operation for AddPlugin {
    type Output = Added;

    fn needs(&mut self) -> Needs<'_> {
        Needs::admin(&self.scope).change("")
    }

    fn made(Added { installed, .. }: &Added) -> Option<(Option<Scope>, String)> {
        Some((installed.scope.clone(), installed.plugin.manifest.name.clone()))
    }

    async fn run(self, launcher: &Launcher) -> Result<Added> {
        let prepared = self.prepare(launcher).await?;
        let edit = launcher.store().await?.edit().await?;
        let new_scope = edit.keep_scope(&prepared.scope).await?;
        let installed = prepared.store(&edit).await?;
        launcher.commit_plugins(edit).await?;
        Ok(Added { installed, new_scope })
    }
}

/// Lists plugins in the order in which they run: the bundled ones, then from the widest scope down.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ListPlugins {
    /// Only those that a launch in this scope uses.
    pub scope: Option<Scope>,
}

impl Operation for ListPlugins {
    type Output = Vec<Installed>;

    fn needs(&mut self) -> Needs<'_> {
        Needs::view(&mut self.scope)
    }

    async fn run(self, launcher: &Launcher) -> Result<Vec<Installed>> {
        let mut added: Vec<Installed> = launcher.store().await?.catalog().await.plugins(self.scope.as_ref()).await?;
        let mut in_use = PluginSet::bundled();
        let bundled = |plugin: &Plugin| Installed { scope: None, origin: "bundled".into(), plugin: plugin.clone() };
        let mut plugins: Vec<Installed> = in_use.iter().map(bundled).collect();
        if self.scope.is_some() {
            added.iter().for_each(|installed| in_use.add(installed.plugin.clone()));
            added.retain(|installed| in_use.iter().any(|plugin| *plugin == installed.plugin));
        }
        plugins.append(&mut added);
        Ok(plugins)
    }
}

/// Removes a plugin from the scope that it was added at. Launches that are under way keep it.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct RemovePlugin {
    /// The scope.
    pub scope: Scope,
    /// The plugin's name.
    pub name: String,
}

impl Operation for RemovePlugin {
    type Output = ();

    fn needs(&mut self) -> Needs<'_> {
        Needs::admin(&self.scope).change(&self.name)
    }

    async fn run(self, launcher: &Launcher) -> Result<()> {
        let Self { scope, name } = self;
        let edit = launcher.store().await?.edit().await?;
        if edit.remove_plugin(&scope, &name).await? {
            return launcher.commit_plugins(edit).await;
        }
        drop(edit);
        let inherited = launcher.run(ListPlugins { scope: Some(scope.clone()) }).await?;
        Err(match inherited.into_iter().rfind(|installed| installed.plugin.manifest.name == name) {
            Some(Installed { scope: Some(owner), .. }) => Error::new(
                "plugin.inherited",
                format!("{scope} inherits `{name}` from {owner}, and cannot switch it off"),
            )
            .hint(format!("`prestage plugin rm {name} --scope {owner}` removes it for all of {owner}")),
            Some(_) => Error::new("plugin.inherited", format!("`{name}` is bundled, and cannot be switched off"))
                .hint("a plugin of your own can add to it, and can override a detector's findings"),
            None => Error::new("plugin.unknown", format!("{scope} has no plugin `{name}`"))
                .hint("`prestage plugin list --all` shows each plugin with its scope"),
        })
    }
}

/// Describes a component without adding it.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct InspectPlugin {
    /// The component.
    pub source: Source,
    /// Values for its settings, on which its triggers may depend.
    #[serde(default)]
    pub settings: Settings,
}

/// What a component is and what it asks for.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Inspection {
    /// The plugin.
    #[serde(flatten)]
    pub plugin: Plugin,
    /// The worlds that it exports.
    pub worlds: Vec<prestage_plugin::World>,
    /// The interfaces that it imports.
    pub imports: Vec<String>,
}

impl Operation for InspectPlugin {
    type Output = Inspection;

    fn needs(&mut self) -> Needs<'_> {
        Needs::admin(Target::Found)
    }

    async fn run(self, launcher: &Launcher) -> Result<Inspection> {
        let (origin, component) = self.source.fetch(launcher).await?;
        let (plugin, imports) =
            launcher.with_plugin_host(move |host| host.examine(&origin, &component, self.settings)).await?;
        Ok(Inspection { worlds: plugin.worlds(), plugin, imports })
    }
}
