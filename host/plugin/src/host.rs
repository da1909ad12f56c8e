//! The engine, and the way from a digest to machine code.

use std::borrow::Cow;
use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use prestage_model::{Context, Error, Result};
use wasmtime::component::Component;
use wasmtime::{Config, Engine};

use crate::Plugin;
use crate::cache::Cache;
use crate::clock::Clock;

pub(crate) const STACK_BYTES: usize = 512 << 10;

/// Compiles and caches plugins. Clones share everything, and nothing is started or read before its first use.
#[derive(Clone)]
pub struct PluginHost(Arc<Shared>);

struct Shared {
    cache: Cache,
    handles_faults: bool,
    engine: OnceLock<Result<Engine>>,
    clock: Clock,
    loaded: Mutex<HashMap<String, Component>>,
}

impl PluginHost {
    /// A host that keeps components and their machine code in this folder.
    pub fn new(cache_dir: PathBuf) -> Self {
        Self::with_fault_handlers(cache_dir, true)
    }

    /// The same. Without handlers for the process's faults, plugins check each of their own accesses to memory, and
    /// wasmtime cannot harden those checks against Spectre.
    pub fn with_fault_handlers(cache_dir: PathBuf, handles_faults: bool) -> Self {
        let (engine, clock, loaded) = Default::default();
        Self(Arc::new(Shared { cache: Cache(cache_dir), handles_faults, engine, clock, loaded }))
    }

    /// Whether the component is at hand and whole. If not, [`keep`](Self::keep) puts it back.
    pub fn has(&self, plugin: &Plugin) -> bool {
        self.0.cache.mark_used(&plugin.digest);
        self.component(&plugin.digest).is_some()
    }

    /// Keeps a plugin's component, from which its machine code can be made again.
    pub fn keep(&self, plugin: &Plugin, component: &[u8]) -> Result<()> {
        self.0.cache.keep_component(&plugin.digest, component).or_fail("plugin.cache", format_args!("cache {plugin}"))
    }

    /// Frees what is kept for all other components, unless a launch under way may still need it.
    pub fn keep_only(&self, digests: &[String]) {
        let mut digests: Vec<&str> = digests.iter().map(String::as_str).collect();
        digests.extend(Plugin::bundled().map(|(plugin, _)| plugin.digest.as_str()));
        self.0.loaded.lock().retain(|digest, _| digests.contains(&digest.as_str()));
        self.0.cache.prune(&digests);
    }

    pub(crate) fn clock(&self) -> &Clock {
        &self.0.clock
    }

    fn engine(&self) -> Result<&Engine> {
        let start = || {
            let mut config = Config::new();
            config.epoch_interruption(true).max_wasm_stack(STACK_BYTES);
            config.wasm_backtrace_max_frames(None).generate_address_map(false).native_unwind_info(false);
            config.signals_based_traps(self.0.handles_faults);
            Engine::new(&config).or_fail("plugin.engine", "start the WebAssembly engine")
        };
        self.0.engine.get_or_init(start).as_ref().map_err(Error::clone)
    }

    fn component(&self, digest: &str) -> Option<Cow<'static, [u8]>> {
        let bundled = Plugin::bundled().find(|(plugin, _)| plugin.digest == digest);
        bundled.map(|(_, component)| component.into()).or_else(|| self.0.cache.component(digest).map(Cow::Owned))
    }

    pub(crate) fn load(&self, plugin: &Plugin) -> Result<Component> {
        self.load_from(&plugin.digest, &plugin.to_string(), || self.component(&plugin.digest))
    }

    /// Asks for the component only if its machine code is neither in memory nor in the cache.
    pub(crate) fn load_from<'a>(
        &self,
        digest: &str,
        label: &str,
        component: impl FnOnce() -> Option<Cow<'a, [u8]>>,
    ) -> Result<Component> {
        if let Some(loaded) = self.0.loaded.lock().get(digest) {
            return Ok(loaded.clone());
        }
        let (engine, cache) = (self.engine()?, &self.0.cache);
        let compile = || {
            // A cache that cannot be written, as on a full disk, costs time and nothing else.
            let _turn = cache.lock(digest);
            if let Some(compiled_meanwhile) = cache.code(engine, digest) {
                return Ok(compiled_meanwhile);
            }
            let component = component().ok_or_else(|| {
                Error::new("plugin.missing", format!("the component of plugin {label} is gone from the cache"))
                    .hint("launch again, which puts it back")
            })?;
            // The global pool is the program's to set up, and its threads would stay.
            let pool = rayon::ThreadPoolBuilder::new().build().or_fail("plugin.engine", "start the compiler")?;
            let compiled = pool.install(|| Component::from_binary(engine, &component)).map_err(|cause| {
                Error::new("plugin.invalid", format!("plugin {label} is not a valid component: {cause:#}"))
                    .hint("build it again with `prestage plugin build`")
            })?;
            if let Ok(code) = compiled.serialize() {
                let _ = cache.keep_code(engine, digest, &code);
            }
            Ok(compiled)
        };
        let loaded = cache.code(engine, digest).map_or_else(compile, Ok)?;
        self.0.loaded.lock().insert(digest.into(), loaded.clone());
        Ok(loaded)
    }
}
