//! Plugins: added at a scope, inherited downward, and pinned by digest.
//!
//! The store holds each added component, so a cache of them on any machine can be rebuilt. [`author`] has the tools
//! for writing one.

pub mod author;
mod manage;
mod source;

pub(crate) use manage::Prepared;
pub use manage::{AddPlugin, Added, InspectPlugin, Inspection, Installed, ListPlugins, RemovePlugin};
use prestage_model::{Error, Result, Scope};
pub use prestage_plugin::{MAX_COMPONENT_BYTES, Plugin, PluginHost, PluginSet, Settings, Triggers, World};
use prestage_store::Edit;
pub use source::Source;

use crate::Launcher;
use crate::util::blocking;

impl Launcher {
    /// The plugins that a launch or a scan in this scope uses, as they are now.
    pub(crate) async fn plugins_for(&self, scope: &Scope) -> Result<PluginSet> {
        let installed: Vec<Installed> = self.store().await?.catalog().await.plugins(Some(scope)).await?;
        let mut plugins = PluginSet::bundled();
        for Installed { plugin, .. } in installed {
            self.heal_cache(&plugin).await?;
            plugins.add(plugin);
        }
        Ok(plugins)
    }

    /// Commits an edit that added or removed plugins, and frees the components that it left unused.
    pub(crate) async fn commit_plugins(&self, edit: Edit) -> Result<()> {
        let in_use = edit.prune_components().await?;
        edit.commit().await?;
        self.with_plugin_host(move |host| {
            host.keep_only(&in_use);
            Ok(())
        })
        .await
    }

    pub(crate) async fn heal_cache(&self, plugin: &Plugin) -> Result<()> {
        let wanted = plugin.clone();
        if self.with_plugin_host(move |host| Ok(host.has(&wanted))).await? {
            return Ok(());
        }
        let component = self.stored_component(plugin).await?;
        let wanted = plugin.clone();
        self.with_plugin_host(move |host| host.keep(&wanted, &component)).await
    }

    async fn stored_component(&self, plugin: &Plugin) -> Result<Vec<u8>> {
        self.store().await?.catalog().await.component(&plugin.digest).await?.ok_or_else(|| {
            Error::new("plugin.missing", format!("plugin {plugin} was removed a moment ago")).hint("try again")
        })
    }

    /// Compiling and hashing block, so they run off the runtime's threads.
    async fn with_plugin_host<T: Send + 'static>(
        &self,
        work: impl FnOnce(&PluginHost) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let host = self.plugin_host().clone();
        blocking(move || work(&host)).await
    }
}
