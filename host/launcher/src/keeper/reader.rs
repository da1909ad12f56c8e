//! The way of all that scripts and services print: masker, policies, parsers, and then the log and the timeline.

use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use prestage_mask::{MASK, Masker, Secrets};
use prestage_model::{Context, Diagnosis, Error, EventKind, Outcome, Result, Secret};
use prestage_plugin::{Inspector, Seen};
use tokio::sync::SetOnce;

use super::add_mask::{AddMask, Piece};
use super::console::Settings;
use super::journal::Journal;
use super::log::{self, Log};
use super::protocol::Reply;

/// How often the log's tail is written, and watchers get a sample of output that is past the log's head.
const REFRESH: Duration = Duration::from_millis(200);
const SAMPLE_BYTES: usize = 4 << 10;
const MAX_STEPS: usize = 1000;
const MAX_ADDED_MASKS: usize = 500;
const ADDED_MASK: &str = "::add-mask::";

pub type Job = Box<dyn FnOnce(&mut Reader) + Send>;

/// What the output tells of a script that has ended.
#[derive(Default)]
pub struct Ending {
    pub step: Option<String>,
    pub diagnosis: Option<Diagnosis>,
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
    pub fn new(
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

    pub fn run(mut self, jobs: &mpsc::Receiver<Job>) {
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

    /// Says when what comes next arrived.
    pub fn set_time(&mut self, now: Instant) {
        self.sink.now = now;
    }

    /// Masks these values too, from now on.
    pub fn mask(&mut self, mut values: Vec<(String, Secret)>) {
        values.retain(|value| !self.values.contains(value));
        if !values.is_empty() {
            self.values.extend(values);
            self.secrets = compile(&self.values);
            self.masker.replace_secrets(self.secrets.clone());
        }
    }

    /// How many of the last bytes may be the start of a secret.
    pub fn held(&self) -> usize {
        self.masker.held()
    }

    pub fn push(&mut self, bytes: &[u8]) {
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
