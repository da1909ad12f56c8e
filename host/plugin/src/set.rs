//! The bundled plugins, and the set that a scope uses.

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use crate::Plugin;
use crate::cache::digest_of;

/// Bundled, yet off until a team adds them.
const OPT_IN: &[&str] = &["strict-leaks"];

static BUNDLED: LazyLock<Vec<(Plugin, &[u8])>> = LazyLock::new(|| {
    let files: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/bundled.rs"));
    let read = |description| serde_json::from_str(description).expect("scripts/build-plugins wrote this");
    files.iter().map(|&(description, component)| (read(description), component)).collect()
});

impl Plugin {
    /// The plugins inside Prestage, each with its component, whether they are on by default or not.
    pub fn bundled() -> impl Iterator<Item = (&'static Plugin, &'static [u8])> {
        BUNDLED.iter().map(|(plugin, component)| (plugin, *component))
    }
}

/// The plugins that a launch or a scan uses: the bundled ones, then those added, from the widest scope down.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PluginSet {
    added: Vec<Plugin>,
}

impl PluginSet {
    /// The bundled plugins that are on by default, and no others.
    pub fn bundled() -> Self {
        Self::default()
    }

    /// Adds a plugin after the rest. A parser or detector takes the place of an added one with the same name, but
    /// nothing ever takes the place of a leak policy.
    pub fn add(&mut self, plugin: Plugin) {
        self.added.retain(|earlier| earlier.policy.is_some() || earlier.manifest.name != plugin.manifest.name);
        if !self.iter().any(|earlier| *earlier == plugin) {
            self.added.push(plugin);
        }
    }

    /// Every plugin, in the order in which they run.
    pub fn iter(&self) -> impl Iterator<Item = &Plugin> {
        let on_by_default = |plugin: &&Plugin| !OPT_IN.contains(&plugin.manifest.name.as_str());
        BUNDLED.iter().map(|(plugin, _)| plugin).filter(on_by_default).chain(&self.added)
    }

    /// Changes whenever a component, a setting or the order does.
    pub fn digest(&self) -> String {
        let pins: Vec<_> = self.iter().map(|plugin| (&plugin.digest, &plugin.settings)).collect();
        digest_of(serde_json::json!(pins).to_string().as_bytes())
    }
}
