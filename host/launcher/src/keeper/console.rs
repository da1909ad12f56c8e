//! Takes all that scripts and services print to a [`Reader`]. That has a thread of its own, which starts with the first
//! output, so that plugins never hold up the keeper.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock, mpsc};
use std::time::Instant;

use parking_lot::Mutex;
use prestage_model::{Error, Result, Secret};
use prestage_plugin::{PluginHost, PluginSet};
use prestage_wire::Place;
use tokio::sync::{Semaphore, SetOnce, oneshot};

use super::journal::Journal;
use super::reader::{Job, Reader};
use crate::runner::Handle;

const MAX_QUEUED_CHUNKS: usize = 64;

pub struct Console {
    settings: Mutex<Option<Settings>>,
    jobs: OnceLock<mpsc::Sender<Job>>,
    room: Arc<Semaphore>,
    /// Set when a policy stops the launch, or the output cannot be read safely.
    pub stop: Arc<SetOnce<Error>>,
}

pub struct Settings {
    pub journal: Arc<Journal>,
    /// The folder for the log, unless that goes in a shared store.
    pub dir: Option<PathBuf>,
    pub host: PluginHost,
    pub plugins: PluginSet,
    /// Every value to mask.
    pub secrets: Vec<(String, Secret)>,
}

impl Console {
    pub fn new(settings: Settings) -> Self {
        Self {
            settings: Mutex::new(Some(settings)),
            jobs: OnceLock::new(),
            room: Arc::new(Semaphore::new(MAX_QUEUED_CHUNKS)),
            stop: Arc::default(),
        }
    }

    /// Acts once all output so far has been read, and does not wait for that.
    pub fn send(&self, job: impl FnOnce(&mut Reader) + Send + 'static) {
        let jobs = self.jobs.get_or_init(|| {
            let (sender, jobs) = mpsc::channel();
            let (settings, stop) = (self.settings.lock().take().expect("it is taken once"), self.stop.clone());
            let read = move || match Reader::new(settings, stop.clone()) {
                Ok(reader) => reader.run(&jobs),
                Err(error) => drop(stop.set(error)),
            };
            if let Err(cause) = std::thread::Builder::new().name("console".into()).spawn(read) {
                let error = Error::new("host.threads", format!("could not start a thread to read the output: {cause}"));
                let _ = self.stop.set(error.hint("stop some sandboxes, or raise this process's limit of tasks"));
            }
            sender
        });
        // A reader that could not start has said so through `stop`.
        let _ = jobs.send(Box::new(job));
    }

    /// Masks these values too, from now on.
    pub fn mask(&self, values: Vec<(String, Secret)>) {
        if let Some(settings) = self.settings.lock().as_mut() {
            settings.secrets = values;
            return;
        }
        self.send(move |reader| reader.mask(values));
    }

    /// The runner's window bounds how many bytes wait here, and this how many pieces.
    pub async fn push(&self, bytes: Vec<u8>, offset: u64, handle: Handle) {
        let (arrived, room) = (Instant::now(), self.room.clone().acquire_owned().await);
        self.send(move |reader| {
            let _room = room;
            reader.set_time(arrived);
            reader.push(&bytes);
            // What may be the start of a secret stays with the runner, for a keeper that replaces us to see again.
            let written = (offset + bytes.len() as u64).saturating_sub(reader.held() as u64);
            handle.consumed(Place { written, shown: 0 });
        });
    }

    /// Acts once all output so far has been read.
    pub async fn with<T: Send + 'static>(&self, act: impl FnOnce(&mut Reader) -> T + Send + 'static) -> Result<T> {
        let ((sender, answer), asked) = (oneshot::channel(), Instant::now());
        self.send(move |reader| {
            reader.set_time(asked);
            let _ = sender.send(act(reader));
        });
        answer.await.map_err(|_| {
            self.stop.get().cloned().unwrap_or_else(|| Error::new("internal", "the output's reader failed"))
        })
    }

    /// Waits until all that has been sent so far is on the timeline.
    pub async fn catch_up(&self) {
        if self.jobs.get().is_some() {
            let _ = self.with(|_| ()).await;
        }
    }

    /// Writes out what is held back, now that nothing can follow it.
    pub async fn close(&self) {
        if self.jobs.get().is_some() {
            let _ = self.with(|reader| reader.finish(None, true)).await;
        }
    }
}
