//! Launching, and all that is done with a launch afterwards. Each operation is a client of the launch's keeper.

pub(crate) mod client;
mod cluster;
mod create;
mod follow;
mod gc;
mod history;
pub(crate) mod leftovers;
mod log_stamp;
mod manage;
mod merge;
mod process;
mod pull;
mod push;
mod supply;

use std::fmt;
use std::sync::Arc;

use prestage_model::{Error, Event};

pub use client::Keepers;
pub(crate) use create::Extras;
pub use create::{NewLaunch, Restart, new_id};
pub use follow::Events;
pub(crate) use follow::Followers;
pub use gc::{Collected, Gc};
pub(crate) use history::KEPT;
pub use history::{FindLaunch, ListLaunches, Log, ReadLog, ReadTimeline};
pub use log_stamp::LogStamp;
pub use manage::{Diff, Doctor, Patch, Remove, Start, Stop};
pub use prestage_sandbox::Check;
pub use prestage_wire::{Stream, WindowSize};
pub use process::{Ended, Exec, Input, Output, Process, Role};
pub use pull::{Pull, Pulled};
pub use push::{Push, Pushed};
pub use supply::SecretValues;

pub use crate::repo::Repository;

/// What a launch, a restart or a resumption shows while it runs.
#[derive(Debug, Clone, Copy)]
pub enum Update<'a> {
    /// An entry of the timeline.
    Event(&'a Event),
    /// Whole lines of the script's masked output. Past the first 4 MiB, only a sample of them.
    Lines(&'a [u8]),
    /// The script's last line, which has no end yet.
    Partial(&'a [u8]),
    /// What a run of `prestage setup` does between its launches.
    Note(&'a str),
}

/// Who is shown [`Update`]s. By default, nobody.
#[derive(Clone, Default)]
pub struct Watcher(Option<Arc<Show>>);

type Show = dyn Fn(Update<'_>) + Send + Sync;

impl Watcher {
    /// Calls `show` with each update, in order.
    pub fn new(show: impl Fn(Update<'_>) + Send + Sync + 'static) -> Self {
        Self(Some(Arc::new(show)))
    }

    pub(crate) fn show(&self, update: Update<'_>) {
        if let Some(show) = &self.0 {
            show(update);
        }
    }
}

impl fmt::Debug for Watcher {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Watcher(..)")
    }
}

/// The error for a launch that does not exist, or that the caller may not know of.
pub fn unknown_launch(id: &str) -> Error {
    Error::new("launch.unknown", format!("there is no launch {id:?}")).hint("`prestage ls --all` lists them")
}
