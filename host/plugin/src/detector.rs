//! Runs detectors over a repository, each laying its findings over those before it.

mod folder;
mod listing;
mod merge;
mod report;
mod repository;

use std::sync::Arc;
use std::time::Duration;

use prestage_model::Result;
use prestage_model::scan::Scan;
pub use repository::{Content, MAX_FILE_BYTES, Reader, Repository};
use wasmtime::StoreContextMut;
use wasmtime::component::Linker;

use crate::guest::{Guest, Limits, Log, Start, State, malformed, with_last_words};
use crate::{Plugin, PluginHost, PluginSet};

mod bindings {
    wasmtime::component::bindgen!({
        path: "../../wit",
        inline: "package prestage:host; world detects {
            import prestage:plugin/repository@0.1.0;
            export prestage:plugin/detect@0.1.0;
        }",
        world: "prestage:host/detects",
        additional_derives: [PartialEq],
    });
}

use bindings::exports::prestage::plugin::detect::{Goal, GuestIndices};
use bindings::prestage::plugin::findings as wit;

const LIMITS: Limits = Limits { time: Duration::from_secs(3), result_bytes: 16 << 20 };

impl PluginHost {
    /// Runs a set's detectors in order. One that fails costs its own findings, and leaves a warning.
    pub fn scan(&self, plugins: &PluginSet, repository: Repository) -> Result<Scan> {
        self.detect_all(plugins.iter().filter(|plugin| plugin.detector), repository, Goal::Everything)
    }

    /// Asks only for [`Scan::pins`], given a repository that lists no more than its root folder. A detector is woken
    /// only if one of its globs matches.
    pub fn pins(&self, plugins: &PluginSet, root: Repository) -> Result<Scan> {
        self.detect_all(
            plugins.iter().filter(|plugin| plugin.detector && !plugin.manifest.globs.is_empty()),
            root,
            Goal::Pins,
        )
    }

    /// Runs detectors for a plugin's author: a failure is an error, and all write to this log.
    pub fn try_detectors(&self, plugins: &[&Plugin], repository: Repository, log: &Log) -> Result<Scan> {
        let (repository, mut found) = (Arc::new(repository), merge::nothing());
        for plugin in plugins.iter().filter(|plugin| plugin.detector) {
            self.detect(plugin, &repository, Goal::Everything, &mut found, log)?;
        }
        Ok(report::to_scan(found, repository.warnings()))
    }

    fn detect_all<'a>(
        &self,
        plugins: impl Iterator<Item = &'a Plugin>,
        repository: Repository,
        goal: Goal,
    ) -> Result<Scan> {
        let (repository, mut found) = (Arc::new(repository), merge::nothing());
        for plugin in plugins {
            let log = Log::default();
            if let Err(error) = self.detect(plugin, &repository, goal, &mut found, &log) {
                // Without its files, any answer would be a wrong one.
                repository.failure()?;
                let message = format!("{}, so its findings are left out", with_last_words(error, &log));
                found.warnings.push(wit::Warning { message, evidence: None });
            }
        }
        Ok(report::to_scan(found, repository.warnings()))
    }

    fn detect(
        &self,
        plugin: &Plugin,
        repository: &Arc<Repository>,
        goal: Goal,
        found: &mut wit::Report,
        log: &Log,
    ) -> Result<()> {
        let globs = &plugin.manifest.globs;
        if !globs.is_empty() && repository.paths(globs)?.is_empty() {
            return Ok(());
        }
        let start = Start { data: repository.clone(), limits: LIMITS, log: log.clone(), link };
        let mut guest = Guest::start(self, plugin, start)?;
        let exports = guest.exports(|pre, store, instance| GuestIndices::new(pre)?.load(store, instance))?;
        let report = guest.call(|store| exports.call_detect(store, goal, found))?;
        report::check(&report).map_err(|why| malformed(plugin, why))?;
        merge::lay_over(found, report, &plugin.manifest.name);
        Ok(())
    }
}

fn link(linker: &mut Linker<State<Arc<Repository>>>) -> wasmtime::Result<()> {
    type Store<'a> = StoreContextMut<'a, State<Arc<Repository>>>;
    let mut instance = linker.instance("prestage:plugin/repository@0.1.0")?;
    instance.func_wrap("paths", |store: Store, (globs,): (Vec<String>,)| Ok((store.data().data.paths(&globs)?,)))?;
    instance.func_wrap("read", |store: Store, (paths,): (Vec<String>,)| Ok((store.data().data.read(&paths)?,)))
}
