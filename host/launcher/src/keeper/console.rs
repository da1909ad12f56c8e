//! The way of all that scripts and services print: masker, policies, parsers, and then the log and the timeline.
//! It has a thread of its own, which starts with the first output, so that plugins never hold up the keeper.

use std::path::PathBuf;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use prestage_mask::{MASK, Masker, Secrets};
use prestage_model::{Context, Diagnosis, Error, EventKind, Outcome, Result, Secret};
use prestage_plugin::{Inspector, PluginHost, PluginSet, Seen};
use prestage_wire::Place;
use tokio::sync::{Semaphore, SetOnce, oneshot};

use super::add_mask::{AddMask, Piece};
use super::journal::Journal;
use super::log::{self, Log};
use super::protocol::Reply;
use crate::runner::Handle;
use crate::util::lock;

/// How often the log's tail is written, and watchers get a sample of output that is past the log's head.
const REFRESH: Duration = Duration::from_millis(200);
const SAMPLE_BYTES: usize = 4 << 10;
const MAX_QUEUED_CHUNKS: usize = 64;
const MAX_STEPS: usize = 1000;
const MAX_ADDED_MASKS: usize = 500;
const ADDED_MASK: &str = "::add-mask::";

type Job = Box<dyn FnOnce(&mut Reader) + Send>;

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

/// What the output tells of a script that has ended.
#[derive(Default)]
pub struct Ending {
    pub step: Option<String>,
    pub diagnosis: Option<Diagnosis>,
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
            let (settings, stop) = (lock(&self.settings).take().expect("it is taken once"), self.stop.clone());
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
        if let Some(settings) = lock(&self.settings).as_mut() {
            settings.secrets = values;
            return;
        }
        self.send(move |reader| {
            let new: Vec<_> = values.into_iter().filter(|value| !reader.values.contains(value)).collect();
            if !new.is_empty() {
                reader.values.extend(new);
                reader.secrets = compile(&reader.values);
                reader.masker.replace_secrets(reader.secrets.clone());
            }
        });
    }

    /// The runner's window bounds how many bytes wait here, and this how many pieces.
    pub async fn push(&self, bytes: Vec<u8>, offset: u64, handle: Handle) {
        let (arrived, room) = (Instant::now(), self.room.clone().acquire_owned().await);
        self.send(move |reader| {
            let _room = room;
            reader.sink.now = arrived;
            reader.push(&bytes);
            // What may be the start of a secret stays with the runner, for a keeper that replaces us to see again.
            let written = (offset + bytes.len() as u64).saturating_sub(reader.masker.held() as u64);
            handle.consumed(Place { written, shown: 0 });
        });
    }

    /// Acts once all output so far has been read.
    pub async fn with<T: Send + 'static>(&self, act: impl FnOnce(&mut Reader) -> T + Send + 'static) -> Result<T> {
        let ((sender, answer), asked) = (oneshot::channel(), Instant::now());
        self.send(move |reader| {
            reader.sink.now = asked;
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

pub struct Reader {
    add_mask: AddMask,
    pub values: Vec<(String, Secret)>,
    pub secrets: Secrets,
    masker: Masker,
    masked: Vec<u8>,
    pub inspector: Inspector,
    sink: Sink,
    /// When there began to be output that the log's files lack.
    stale_since: Option<Instant>,
}

struct Sink {
    journal: Arc<Journal>,
    log: Log,
    stop: Arc<SetOnce<Error>>,
    step: Option<(String, Instant)>,
    steps: usize,
    /// When the output being read arrived, which a plugin that is still compiling does not move.
    now: Instant,
    diagnosis: Option<Diagnosis>,
}

pub fn compile(values: &[(String, Secret)]) -> Secrets {
    Secrets::new(values.iter().map(|(name, value)| (name.as_str(), value.expose())))
}

impl Reader {
    fn new(
        Settings { journal, dir, host, plugins, secrets: values }: Settings,
        stop: Arc<SetOnce<Error>>,
    ) -> Result<Self> {
        let secrets = compile(&values);
        let log = match dir {
            Some(dir) => Log::open(&dir).or_fail("home", "open the launch's log")?,
            None => Log::open_shared(journal.clone())?,
        };
        Ok(Self {
            add_mask: AddMask::new(),
            values,
            masker: secrets.masker(),
            secrets,
            masked: Vec::new(),
            inspector: Inspector::new(&host, &plugins)?,
            sink: Sink { journal, log, stop, step: None, steps: 0, now: Instant::now(), diagnosis: None },
            stale_since: None,
        })
    }

    fn run(mut self, jobs: &mpsc::Receiver<Job>) {
        loop {
            let job = match self.stale_since {
                Some(since) => jobs.recv_timeout(REFRESH.saturating_sub(since.elapsed())),
                None => jobs.recv().map_err(Into::into),
            };
            match job {
                Ok(job) => job(&mut self),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return,
            }
            if self.stale_since.is_some_and(|since| since.elapsed() >= REFRESH) {
                self.refresh();
            }
        }
    }

    fn push(&mut self, bytes: &[u8]) {
        let Self { add_mask, values, secrets, masker, masked, inspector, sink, .. } = self;
        add_mask.push(bytes, &mut |piece| match piece {
            Piece::Text(text) => masker.push(text, masked),
            Piece::Value(value) => {
                masker.push(MASK.as_bytes(), masked);
                let value = Secret::new(value);
                if values.iter().all(|(_, known)| *known != value) && sink.keep_mask(&value, values) {
                    values.push((ADDED_MASK.into(), value));
                    *secrets = compile(values);
                    masker.replace_secrets(secrets.clone());
                }
            }
        });
        if !sink.stop.initialized() {
            inspector.push(masked, &mut |seen| sink.take(seen));
        }
        masked.clear();
        self.stale_since.get_or_insert_with(Instant::now);
    }

    /// Lets a script that follows another have steps of its own.
    pub fn begin(&mut self) {
        self.sink.steps = 0;
    }

    /// Ends a script's output. While others may still write, what could be the start of a secret stays held back.
    pub fn finish(&mut self, outcome: Option<&Outcome>, is_last: bool) -> Ending {
        if is_last {
            self.masker.finish(&mut self.masked);
            self.push(&[]);
        }
        let sink = &mut self.sink;
        match outcome {
            Some(outcome) => self.inspector.finish(outcome, &mut |seen| sink.take(seen)),
            None => self.inspector.flush(&mut |seen| sink.take(seen)),
        }
        self.refresh();
        let step = self.sink.end_step(outcome == Some(&Outcome::Exited { code: 0 }));
        // What services print later starts no step.
        self.sink.steps = MAX_STEPS;
        Ending { step, diagnosis: self.sink.diagnosis.take() }
    }

    fn refresh(&mut self) {
        self.stale_since = None;
        let partial = self.inspector.partial();
        let partial = &partial[partial.len().saturating_sub(SAMPLE_BYTES)..];
        let (gained, latest) = self.sink.log.save(partial, SAMPLE_BYTES);
        if gained > latest.len() as u64 {
            let latest = log::from_a_line_start(latest);
            self.sink
                .journal
                .show(|| Reply::Lines, &[log::gap(gained - latest.len() as u64).as_bytes(), latest].concat());
        } else if gained > 0 {
            self.sink.journal.show(|| Reply::Lines, latest);
        }
        if !partial.is_empty() {
            self.sink.journal.show(|| Reply::Partial, partial);
        }
    }
}

impl Sink {
    fn take(&mut self, seen: Seen<'_>) {
        match seen {
            Seen::Text(lines) => match self.log.append(lines) {
                [] => {}
                in_head => self.journal.show(|| Reply::Lines, in_head),
            },
            Seen::Step { name, plugin } if self.steps < MAX_STEPS => {
                self.end_step(true);
                self.steps += 1;
                self.step = Some((name.clone(), self.now));
                self.journal.record(EventKind::StepStarted { name, plugin });
            }
            Seen::Step { .. } | Seen::StepEnd => drop(self.end_step(true)),
            Seen::Event(event) => {
                if let EventKind::Diagnosis(diagnosis) = &event {
                    self.diagnosis.get_or_insert_with(|| diagnosis.clone());
                }
                self.journal.record(event);
            }
            Seen::Stop(error) => drop(self.stop.set(error)),
        }
    }

    fn end_step(&mut self, ok: bool) -> Option<String> {
        let (name, began) = self.step.take()?;
        self.journal.record(EventKind::StepFinished {
            name: name.clone(),
            duration_ms: self.now.duration_since(began).as_millis() as u64,
            ok,
        });
        Some(name)
    }

    /// Stores a value for a keeper that replaces us. One that cannot be masked stops the launch.
    fn keep_mask(&self, value: &Secret, known: &[(String, Secret)]) -> bool {
        let Journal { store, id, runtime, .. } = &*self.journal;
        let kept = if known.iter().filter(|(name, _)| name == ADDED_MASK).count() < MAX_ADDED_MASKS {
            runtime.block_on(store.add_launch_secret(id, ADDED_MASK, value))
        } else {
            Err(Error::new("mask.limit", format!("the script used ::add-mask:: for over {MAX_ADDED_MASKS} values"))
                .hint("mask only the values that it prints"))
        };
        kept.map_err(|error| self.stop.set(error)).is_ok()
    }
}
