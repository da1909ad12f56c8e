//! One running instance of a plugin: its limits, and what is said when it breaks one.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use prestage_model::{Context, Error, Result};
use wasmtime::component::{Component, Instance, InstancePre, Linker};
use wasmtime::{ResourceLimiter, Store, Trap, UpdateDeadline};

use crate::clock::{Clock, thread_time};
use crate::host::STACK_BYTES;
use crate::{Plugin, PluginHost, Settings, imports};

const MEMORY_BYTES: usize = 256 << 20;
const TABLE_ENTRIES: usize = 1 << 20;
const HANDLES: usize = 10_000;
const LOG_BYTES: usize = 64 << 10;
const LAST_WORDS_BYTES: usize = 1000;

/// What one call may use.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Limits {
    /// Processor time, that of the host's functions included.
    pub time: Duration,
    /// The size of its result, or of its arguments to the host.
    pub result_bytes: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { time: Duration::from_secs(1), result_bytes: 4 << 20 }
    }
}

/// The end of what a plugin has logged and printed. Clones share it.
#[derive(Clone, Default)]
pub struct Log(Arc<Mutex<VecDeque<u8>>>);

impl Log {
    pub(crate) fn write(&self, text: &[u8]) {
        keep_last(&mut self.0.lock(), text, LOG_BYTES);
    }

    /// What it holds.
    pub fn text(&self) -> String {
        String::from_utf8_lossy(self.0.lock().make_contiguous()).into()
    }
}

/// Appends to a buffer that holds at most `limit` bytes.
pub(crate) fn keep_last(buffer: &mut VecDeque<u8>, text: &[u8], limit: usize) {
    let text = &text[text.len().saturating_sub(limit)..];
    buffer.drain(..(buffer.len() + text.len()).saturating_sub(limit));
    buffer.extend(text);
}

/// What host functions can reach.
pub(crate) struct State<T> {
    /// Whatever the plugin's world needs.
    pub data: T,
    pub settings: Settings,
    pub log: Log,
    deadline: Duration,
    usage: Usage,
}

/// How to start an instance.
pub(crate) struct Start<T: 'static = ()> {
    pub data: T,
    pub limits: Limits,
    pub log: Log,
    /// Defines the imports that the plugin's world adds.
    pub link: fn(&mut Linker<State<T>>) -> wasmtime::Result<()>,
}

impl Start {
    /// For a world that adds no imports.
    pub(crate) fn plain(log: &Log) -> Self {
        Self { data: (), limits: Limits::default(), log: log.clone(), link: |_| Ok(()) }
    }
}

/// A running instance. After one call has failed it is of no more use.
pub(crate) struct Guest<T: 'static = ()> {
    sandbox: Sandbox<T>,
    pre: InstancePre<State<T>>,
    instance: Instance,
}

struct Sandbox<T: 'static> {
    store: Store<State<T>>,
    clock: Clock,
    limits: Limits,
    label: String,
}

impl<T: Send + 'static> Guest<T> {
    pub(crate) fn start(host: &PluginHost, plugin: &Plugin, start: Start<T>) -> Result<Self> {
        Self::of_component(host, &host.load(plugin)?, plugin.to_string(), plugin.settings.clone(), start)
    }

    pub(crate) fn of_component(
        host: &PluginHost,
        component: &Component,
        label: String,
        settings: Settings,
        Start { data, limits, log, link }: Start<T>,
    ) -> Result<Self> {
        let pre = imports::resolve(component, &label, link)?;
        let state = State { data, settings, log, deadline: Duration::ZERO, usage: Usage::default() };
        let mut store = Store::new(component.engine(), state);
        store.limiter(|state| &mut state.usage);
        store.set_hostcall_fuel(limits.result_bytes);
        store.set_max_component_handles(HANDLES);
        store.epoch_deadline_callback(|store| {
            let overdue = thread_time() > store.data().deadline;
            Ok(if overdue { UpdateDeadline::Interrupt } else { UpdateDeadline::Continue(1) })
        });
        let mut sandbox = Sandbox { store, clock: host.clock().clone(), limits, label };
        let instance = sandbox.call(|store| pre.instantiate(store))?;
        Ok(Self { sandbox, pre, instance })
    }

    /// Looks up an exported interface: `guest.exports(|pre, store, instance| Indices::new(pre)?.load(store, instance))`.
    pub(crate) fn exports<E>(
        &mut self,
        find: impl FnOnce(&InstancePre<State<T>>, &mut Store<State<T>>, &Instance) -> wasmtime::Result<E>,
    ) -> Result<E> {
        find(&self.pre, &mut self.sandbox.store, &self.instance)
            .map_err(|cause| imports::mismatch(self.label(), &cause))
    }

    /// Makes one call within the limits.
    pub(crate) fn call<R>(&mut self, call: impl FnOnce(&mut Store<State<T>>) -> wasmtime::Result<R>) -> Result<R> {
        self.sandbox.call(call)
    }

    fn label(&self) -> &str {
        &self.sandbox.label
    }
}

impl<T> Sandbox<T> {
    fn call<R>(&mut self, call: impl FnOnce(&mut Store<State<T>>) -> wasmtime::Result<R>) -> Result<R> {
        let _running = self.clock.run(self.store.engine()).or_fail("plugin.engine", "start the plugins' clock")?;
        self.store.data_mut().deadline = thread_time() + self.limits.time;
        self.store.set_epoch_deadline(1);
        call(&mut self.store).map_err(|cause| self.explain(&cause))
    }

    fn explain(&self, cause: &wasmtime::Error) -> Error {
        let Limits { time, result_bytes } = self.limits;
        let (code, what) = match (cause.downcast_ref::<Trap>(), cause.downcast_ref::<Error>()) {
            (_, Some(refusal)) => (refusal.code.clone(), refusal.message.clone()),
            (Some(Trap::Interrupt), _) => {
                ("plugin.deadline".into(), format!("ran past its limit of {time:?} of processor time for one call"))
            }
            (Some(Trap::StackOverflow), _) => {
                ("plugin.stack".into(), format!("overflowed its stack of {} KiB", STACK_BYTES >> 10))
            }
            (Some(trap), _) => ("plugin.crash".into(), format!("crashed ({trap})")),
            // The engine does not export this error's type.
            _ if cause.root_cause().to_string().starts_with("too much data") => {
                ("plugin.result".into(), format!("returned more than its limit of {} MiB", result_bytes >> 20))
            }
            _ => return malformed(&self.label, cause.root_cause()),
        };
        Error { code, message: format!("plugin {} {what}", self.label), hint: Some(REPRODUCE.into()) }
    }
}

const REPRODUCE: &str = "its author can reproduce this, and see its log, with `prestage plugin test`";

/// The error for a result that breaks the rules of its world.
pub(crate) fn malformed(plugin: impl std::fmt::Display, why: impl std::fmt::Display) -> Error {
    Error::new("plugin.result", format!("plugin {plugin} returned a malformed result: {why}")).hint(REPRODUCE)
}

/// Adds the end of a crashed plugin's log, which holds its panic message. Never for a leak policy in a launch: that
/// may quote the credential that it was reading.
pub(crate) fn with_last_words(mut error: Error, log: &Log) -> Error {
    let log = log.text();
    let log = log.trim_end();
    if error.code == "plugin.crash" && !log.is_empty() {
        error.message += "; its log ends: ";
        error.message += &log[log.ceil_char_boundary(log.len().saturating_sub(LAST_WORDS_BYTES))..];
    }
    error
}

/// Totals over all of an instance's memories and tables.
#[derive(Default)]
struct Usage {
    memory: usize,
    table: usize,
}

fn grow(used: &mut usize, by: usize, limit: usize, what: impl FnOnce() -> String) -> wasmtime::Result<bool> {
    *used = used.saturating_add(by);
    if *used > limit {
        return Err(Error::new("plugin.memory", format!("asked for more than its limit of {}", what())).into());
    }
    Ok(true)
}

impl ResourceLimiter for Usage {
    fn memory_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        grow(&mut self.memory, desired - current, MEMORY_BYTES, || format!("{} MiB of memory", MEMORY_BYTES >> 20))
    }

    fn table_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        grow(&mut self.table, desired - current, TABLE_ENTRIES, || format!("{TABLE_ENTRIES} table entries"))
    }

    fn instances(&self) -> usize {
        500
    }

    fn tables(&self) -> usize {
        32
    }

    fn memories(&self) -> usize {
        8
    }
}
