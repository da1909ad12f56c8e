//! Gives a sandbox the versions that its repository pins. A detector says which; here they are only matched.

use nodejs_semver::Range;
use prestage_model::scan::{Pin, Scan};
use prestage_model::{EventKind, Result};
use prestage_plugin::PluginSet;
use serde::{Deserialize, Serialize};

use super::Runtime;
use super::runtimes::{Installed, ROOT};
use crate::Launcher;
use crate::keeper::record::Recipe;
use crate::repo::Source;

/// What a launch's repository pins, and what came of that.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Pinned {
    /// Once they have been read. A restart keeps them, since the user's checkout may have moved on.
    pub pins: Option<Vec<Pin>>,
    pub picked: Vec<EventKind>,
    pub warnings: Vec<String>,
}

impl Launcher {
    /// Puts each pinned version in the recipe's image, first on its `PATH`. `as_it_stands` says that the source is the
    /// work tree of its checkout, if it has one.
    pub(crate) async fn pin_runtimes(
        &self,
        recipe: &mut Recipe,
        source: Option<&Source>,
        as_it_stands: bool,
    ) -> Result<()> {
        let Recipe { image, pinned, plugins, .. } = recipe;
        let Some(source) = source.filter(|_| !image.runtimes.is_empty()) else { return Ok(()) };
        if pinned.pins.is_none() {
            let Scan { pins, warnings, .. } = self.read_pins(plugins, source, as_it_stands).await?;
            pinned.pins = Some(pins);
            pinned.warnings.extend(warnings.iter().map(ToString::to_string));
        }
        let mut stack = image.stack();
        for pin in pinned.pins.iter().flatten().filter(|pin| image.runtimes.iter().any(|has| has.tool == pin.tool)) {
            let Ok(range) = Range::parse(&pin.range) else { continue };
            let (Installed { runtime, layer }, shortfall) = self.pick(image, &pin.tool, &range).await?;
            let Runtime { tool, version, default } = runtime;
            stack.layers.extend(layer);
            if !default {
                stack.lead_path_with(&[format!("{ROOT}/{tool}/{version}/bin")]);
            }
            let reason = format!("{} asks for {tool} {}", pin.place, pin.version);
            match shortfall {
                Some(why) => pinned.warnings.push(format!("{reason}, {why}; {tool} {version} runs instead")),
                None => pinned.picked.push(EventKind::RuntimePicked { tool, version, reason }),
            }
        }
        (image.digest, image.layers, image.env) = (stack.digest(), stack.layers, stack.env);
        Ok(())
    }

    async fn read_pins(&self, plugins: &PluginSet, source: &Source, as_it_stands: bool) -> Result<Scan> {
        let top = &source.parts[0];
        match (&source.checkout, top.content()) {
            (Some(dir), _) if as_it_stands && dir.join(".git").exists() => self.pins_in_folder(plugins, dir).await,
            (_, Some(commit)) => self.pins_at_commit(plugins, &top.dir, commit).await,
            (_, None) => Ok(Scan::default()),
        }
    }
}
