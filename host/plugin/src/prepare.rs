//! From a file's bytes to a [`Plugin`]: checks it, compiles it, and asks it about itself.

use prestage_model::{Context, Error, Result};
use wasmtime::component::Component;

use crate::bindings::{Trigger, metadata, parser, policy};
use crate::cache::digest_of;
use crate::guest::{Guest, Log, Start, malformed, with_last_words};
use crate::plugin::is_word;
use crate::{
    Manifest, Needle, ParserInterests, Plugin, PluginHost, PolicyInterests, Setting, Settings, Triggers, World, imports,
};

/// The largest component. One made from Python is about a third of this.
pub const MAX_COMPONENT_BYTES: usize = 64 << 20;
const MAX_NEEDLES: usize = 1000;
const MAX_DESCRIPTION_BYTES: usize = 256 << 10;

/// Wraps a module that was built with the SDK as a component.
pub fn componentize(module: &[u8]) -> Result<Vec<u8>> {
    wit_component::ComponentEncoder::default()
        .validate(true)
        .module(module)
        .and_then(|mut encoder| encoder.encode())
        .or_fail("plugin.build", "make a component of the built module")
}

impl PluginHost {
    /// Compiles a component into the cache and describes it. Messages call it `origin` until its name is known.
    pub fn prepare(&self, origin: &str, component: &[u8], settings: Settings) -> Result<Plugin> {
        let (compiled, mut plugin) = self.identify(origin, component)?;
        plugin.settings = complete(&plugin, settings)?;
        self.ask_interests(&compiled, plugin)
    }

    /// Like [`prepare`](Self::prepare), to look at a component: it also names the imports, and a required setting
    /// that has no value reads `<its name>`.
    pub fn examine(&self, origin: &str, component: &[u8], mut settings: Settings) -> Result<(Plugin, Vec<String>)> {
        let (compiled, mut plugin) = self.identify(origin, component)?;
        for Setting { name, .. } in plugin.manifest.settings.iter().filter(|setting| setting.default.is_none()) {
            settings.entry(name.clone()).or_insert_with(|| format!("<{name}>"));
        }
        plugin.settings = complete(&plugin, settings)?;
        Ok((self.ask_interests(&compiled, plugin)?, imports::names(&compiled)))
    }

    fn identify(&self, origin: &str, component: &[u8]) -> Result<(Component, Plugin)> {
        check_format(origin, component)?;
        let digest = digest_of(component);
        let compiled = self.load_from(&digest, origin, || Some(component.into()))?;
        imports::check(&compiled, origin)?;
        if !World::ALL.into_iter().any(|world| exports(&compiled, world)) {
            return Err(Error::new("plugin.world", format!("{origin} is a component, but exports no Prestage world"))
                .hint("export detector, output-parser or leak-policy; `prestage plugin new` starts each"));
        }
        let manifest = self.ask(&compiled, origin.into(), Settings::new(), |guest| {
            let exports =
                guest.exports(|pre, store, instance| metadata::GuestIndices::new(pre)?.load(store, instance))?;
            guest.call(|store| exports.call_describe(store))
        })?;
        let (manifest, size) = (read_manifest(manifest).map_err(|why| malformed(origin, why))?, component.len() as u64);
        let detector = exports(&compiled, World::Detector);
        Ok((
            compiled,
            Plugin { digest, size, manifest, settings: Settings::new(), detector, parser: None, policy: None },
        ))
    }

    fn ask_interests(&self, compiled: &Component, mut plugin: Plugin) -> Result<Plugin> {
        let label = plugin.to_string();
        let triggers = |wanted| read_triggers(wanted).map_err(|why| malformed(&label, why));
        self.ask(compiled, label.clone(), plugin.settings.clone(), |guest| {
            if exports(compiled, World::OutputParser) {
                let exports =
                    guest.exports(|pre, store, instance| parser::GuestIndices::new(pre)?.load(store, instance))?;
                let wants = guest.call(|store| exports.call_wants(store))?;
                plugin.parser = Some(ParserInterests { output: triggers(wants.output)?, failure: wants.failure });
            }
            if exports(compiled, World::LeakPolicy) {
                let exports =
                    guest.exports(|pre, store, instance| policy::GuestIndices::new(pre)?.load(store, instance))?;
                let policy::Interests { output, hand_over, files } = guest.call(|store| exports.call_wants(store))?;
                check_needles(files.iter()).map_err(|why| malformed(&label, why))?;
                plugin.policy =
                    Some(PolicyInterests { output: triggers(output)?, hand_over: triggers(hand_over)?, files });
            }
            Ok(())
        })?;
        if serde_json::json!(plugin).to_string().len() > MAX_DESCRIPTION_BYTES {
            let limit = MAX_DESCRIPTION_BYTES >> 10;
            return Err(malformed(label, format_args!("its manifest, settings and triggers exceed {limit} KiB")));
        }
        Ok(plugin)
    }

    fn ask<R>(
        &self,
        compiled: &Component,
        label: String,
        settings: Settings,
        ask: impl FnOnce(&mut Guest) -> Result<R>,
    ) -> Result<R> {
        let log = Log::default();
        Guest::of_component(self, compiled, label, settings, Start::plain(&log))
            .and_then(|mut guest| ask(&mut guest))
            .map_err(|error| with_last_words(error, &log))
    }
}

fn exports(compiled: &Component, world: World) -> bool {
    compiled.get_export_index(None, world.interface()).is_some()
}

fn check_format(origin: &str, component: &[u8]) -> Result<()> {
    let problem = match component {
        _ if component.len() > MAX_COMPONENT_BYTES => {
            format!("is larger than the limit of {} MiB for a plugin", MAX_COMPONENT_BYTES >> 20)
        }
        [0, b'a', b's', b'm', _, _, 1, 0, ..] => return Ok(()),
        [0, b'a', b's', b'm', ..] => "is a core WebAssembly module, and a plugin is a component".into(),
        _ => "is not WebAssembly".into(),
    };
    Err(Error::new("plugin.invalid", format!("{origin} {problem}"))
        .hint("give the plugin.wasm that `prestage plugin build` writes"))
}

fn read_manifest(manifest: metadata::Manifest) -> Result<Manifest, String> {
    let metadata::Manifest { name, version, description, settings, globs } = manifest;
    if let Some(name) = settings.iter().map(|setting| &setting.name).chain([&name]).find(|name| !is_word(name)) {
        return Err(format!("the name `{name:.80}` is not up to 64 lower-case letters, digits and `-`"));
    }
    if !(1..=64).contains(&version.len()) || !version.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err("its version is not 1 to 64 visible ASCII characters".into());
    }
    globs.iter().try_for_each(|glob| globset::Glob::new(glob).map(drop)).map_err(|cause| cause.to_string())?;
    let setting =
        |metadata::Setting { name, description, default_value }| Setting { name, description, default: default_value };
    Ok(Manifest { name, version, description, settings: settings.into_iter().map(setting).collect(), globs })
}

fn read_triggers(wanted: Vec<Trigger>) -> Result<Triggers, String> {
    let mut triggers = Triggers::default();
    for trigger in wanted {
        match trigger {
            Trigger::EveryLine => triggers.every_line = true,
            Trigger::Needle(it) => {
                triggers.needles.push(Needle { text: it.text, also: it.also, following: it.following })
            }
        }
    }
    check_needles(triggers.needles.iter().map(|needle| &needle.text))?;
    Ok(triggers)
}

fn check_needles<'a>(mut needles: impl ExactSizeIterator<Item = &'a String>) -> Result<(), String> {
    if needles.len() > MAX_NEEDLES {
        return Err(format!("it has more than {MAX_NEEDLES} needles"));
    }
    match needles.find(|needle| !(2..=256).contains(&needle.len()) || needle.contains(['\n', '\r'])) {
        Some(needle) => Err(format!("the needle `{needle:.80}` is not 2 to 256 bytes on one line")),
        None => Ok(()),
    }
}

/// Adds the defaults, and refuses a setting that is unknown or missing.
fn complete(plugin: &Plugin, mut given: Settings) -> Result<Settings> {
    let declared = &plugin.manifest.settings;
    if let Some(unknown) = given.keys().find(|name| declared.iter().all(|setting| setting.name != **name)) {
        let names: Vec<&str> = declared.iter().map(|setting| setting.name.as_str()).collect();
        let hint = if names.is_empty() { "it has no settings".into() } else { format!("it has: {}", names.join(", ")) };
        return Err(Error::new("plugin.setting", format!("plugin {plugin} has no setting `{unknown}`")).hint(hint));
    }
    let value = |Setting { name, description, default }: &Setting| match given.remove(name).or(default.clone()) {
        Some(value) => Ok((name.clone(), value)),
        None => Err(Error::new("plugin.setting", format!("plugin {plugin} needs the setting `{name}`: {description}"))
            .hint(format!("give it with `--set {name}=VALUE`"))),
    };
    declared.iter().map(value).collect()
}
