//! A plugin in one role in one launch: started when it is first needed, and not again after it has failed.

use prestage_model::{Error, Result};
use wasmtime::Store;
use wasmtime::component::{Instance, InstancePre};

use crate::guest::{Guest, Log, Start, State};
use crate::{Plugin, PluginHost};

/// Looks up the interface of a role.
pub(super) type Lookup<E> = fn(&InstancePre<State<()>>, &mut Store<State<()>>, &Instance) -> wasmtime::Result<E>;

pub(super) struct Member<E> {
    pub plugin: Plugin,
    pub log: Log,
    host: PluginHost,
    lookup: Lookup<E>,
    running: Option<(Guest, E)>,
    failure: Option<Error>,
    failure_told: bool,
}

impl<E> Member<E> {
    pub(super) fn new(host: &PluginHost, plugin: &Plugin, log: &Log, lookup: Lookup<E>) -> Self {
        let (host, plugin, log) = (host.clone(), plugin.clone(), log.clone());
        Self { plugin, log, host, lookup, running: None, failure: None, failure_told: false }
    }

    pub(super) fn name(&self) -> &str {
        &self.plugin.manifest.name
    }

    /// Makes a call, and has `check` read its result. Nothing means that the plugin has failed, now or before.
    pub(super) fn call<R, T>(
        &mut self,
        call: impl FnOnce(&E, &mut Store<State<()>>) -> wasmtime::Result<R>,
        check: impl FnOnce(R) -> Result<T, &'static str>,
    ) -> Option<T> {
        if self.failure.is_some() {
            return None;
        }
        let result = self.start().and_then(|(guest, exports)| guest.call(|store| call(exports, store)));
        let result = result.and_then(|raw| check(raw).map_err(|why| crate::guest::malformed(&self.plugin, why)));
        result.map_err(|error| (self.failure, self.running) = (Some(error), None)).ok()
    }

    fn start(&mut self) -> Result<&mut (Guest, E)> {
        match &mut self.running {
            Some(running) => Ok(running),
            idle => {
                let mut guest = Guest::start(&self.host, &self.plugin, Start::plain(&self.log))?;
                let exports = guest.exports(self.lookup)?;
                Ok(idle.insert((guest, exports)))
            }
        }
    }

    pub(super) fn is_running(&self) -> bool {
        self.running.is_some()
    }

    /// Makes the next call go to a fresh instance, unless the plugin ran out of time, which is too dear to repeat.
    pub(super) fn reset(&mut self) {
        self.failure.take_if(|failure| failure.code != "plugin.deadline");
        self.running = None;
    }

    pub(super) fn failure(&self) -> Option<&Error> {
        self.failure.as_ref()
    }

    /// The failure, the first time that this is called after it.
    pub(super) fn news(&mut self) -> Option<Error> {
        let untold = self.failure.as_ref().filter(|_| !self.failure_told).cloned();
        self.failure_told = self.failure.is_some();
        untold
    }
}
