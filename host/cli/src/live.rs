//! Shows a launch while it is set up. On a terminal the current step, its clock and the latest output are live, and
//! a finished step folds to one line. Elsewhere everything is plain lines.

use std::collections::VecDeque;
use std::io::{self, IsTerminal};
use std::sync::Arc;
use std::time::Duration;

use console::{Term, style};
use indicatif::{MultiProgress, ProgressBar, ProgressStyle};
use parking_lot::Mutex;
use prestage::launch::{Update, Watcher};
use prestage::model::{EventKind, Outcome};
use prestage::{Launcher, Operation};

use crate::progress::ProgressView;
use crate::{events, output};

const LIVE_LINES: usize = 6;
const LINES_AFTER_FAILURE: usize = 20;

/// Runs an operation that sets a sandbox up, and shows it on stderr.
pub async fn shown<O: Operation>(launcher: &Launcher, operation: O) -> prestage::Result<O::Output> {
    let view = View { on_terminal: io::stderr().is_terminal(), ..View::default() };
    let (progress, view) = (ProgressView::among(view.bars.clone()), Arc::new(Mutex::new(view)));
    let drawn = view.clone();
    let watcher = Watcher::new(move |update| drawn.lock().show(update));
    let result = launcher.with_progress(progress.progress()).with_watcher(watcher).run(operation).await;
    view.lock().clear();
    result
}

/// Lines of output as a terminal would leave them: what a carriage return overwrote is gone.
pub fn readable_lines(bytes: &[u8]) -> Vec<String> {
    let last = |line: &str| output::plain(line.rsplit('\r').find(|part| !part.is_empty()).unwrap_or_default());
    String::from_utf8_lossy(bytes).lines().map(last).collect()
}

#[derive(Default)]
struct View {
    on_terminal: bool,
    /// Shared with the bar of a download or a build, so that neither draws over the other.
    bars: MultiProgress,
    bar: Option<ProgressBar>,
    step: String,
    recent: VecDeque<String>,
    /// Whether the last of `recent` will be overwritten.
    last_is_open: bool,
    /// The next line is the one that named the step.
    skip_line: bool,
    /// The script that runs or last ran, if any has.
    script: &'static str,
}

impl View {
    fn show(&mut self, update: Update<'_>) {
        match update {
            Update::Event(event) => self.event(&event.kind),
            Update::Lines(bytes) if self.on_terminal => self.remember(bytes, bytes.ends_with(b"\r")),
            Update::Partial(bytes) if self.on_terminal => self.remember(bytes, true),
            Update::Lines(bytes) => output::say(readable_lines(bytes).join("\n")),
            Update::Partial(_) => {}
            Update::Note(text) => {
                self.print(style(output::plain(text)).cyan().for_stderr());
                self.begin("Working");
            }
        }
    }

    fn event(&mut self, event: &EventKind) {
        let text = output::plain(&events::describe(event));
        match event {
            EventKind::SetupStarted { script, .. } => {
                self.script = events::title(*script);
                self.begin(self.script);
            }
            EventKind::StepStarted { name, .. } => {
                self.begin(name);
                self.recent.clear();
                (self.skip_line, self.last_is_open) = (true, false);
            }
            EventKind::Progress { label, done, total: Some(total), .. } => {
                self.bar
                    .iter()
                    .for_each(|bar| bar.set_prefix(self.fitted(&format!("{} · {label} {done}/{total}", self.step))));
            }
            EventKind::StepFinished { ok, .. } => {
                self.print(if *ok { style(text).green() } else { style(text).red() }.for_stderr());
                self.begin(self.script);
            }
            EventKind::SetupFinished { outcome, .. } => {
                self.clear();
                if *outcome != (Outcome::Exited { code: 0 }) {
                    self.recent.iter().for_each(|line| output::say(format_args!("  {line}")));
                }
                self.recent.clear();
                self.begin("Handing over");
            }
            EventKind::Warning { message } => self.print(output::warning(message)),
            EventKind::PluginFailed { .. } | EventKind::CredentialFound { .. } => self.print(output::warning(&text)),
            EventKind::Resumed { services_down } if !services_down.is_empty() => {
                let services = services_down.join(", ");
                self.print(output::warning(&format!(
                    "these services are down: {services}; `prestage restart` runs setup again"
                )));
            }
            EventKind::Annotation { .. } if self.on_terminal => self.print(text),
            EventKind::ProfileResolved { profile: Some(_), .. } | EventKind::Restarting { .. } => self.print(text),
            EventKind::SnapshotMissed { .. } | EventKind::SnapshotAwaited | EventKind::SnapshotSaved { .. } => {
                self.print(text)
            }
            EventKind::SnapshotSkipped { .. } | EventKind::ConnectionBlocked(_) => self.print(output::warning(&text)),
            EventKind::Ready { .. } if !self.script.is_empty() => self.print(style(text).bold().for_stderr()),
            _ => {}
        }
    }

    fn begin(&mut self, step: &str) {
        if !self.on_terminal {
            return;
        }
        self.step = step.into();
        let name = self.fitted(step);
        let bar = self.bar.get_or_insert_with(|| {
            let template = ProgressStyle::with_template("{spinner:.cyan} {prefix:.bold} {elapsed:.dim}{msg}");
            let bar = self.bars.add(ProgressBar::new_spinner().with_style(template.expect("a valid template")));
            bar.enable_steady_tick(Duration::from_millis(80));
            bar
        });
        bar.reset_elapsed();
        bar.set_prefix(name);
        bar.set_message("");
    }

    fn remember(&mut self, bytes: &[u8], is_open: bool) {
        if std::mem::replace(&mut self.last_is_open, is_open) {
            self.recent.pop_back();
        }
        let skipped = usize::from(std::mem::take(&mut self.skip_line));
        self.recent.extend(readable_lines(bytes).into_iter().skip(skipped));
        self.recent.drain(..self.recent.len().saturating_sub(LINES_AFTER_FAILURE));
        let latest = self.recent.iter().skip(self.recent.len().saturating_sub(LIVE_LINES));
        let message: String =
            latest.map(|line| format!("\n  {}", style(self.fitted(line)).dim().for_stderr())).collect();
        self.bar.iter().for_each(|bar| bar.set_message(message.clone()));
    }

    /// One line that leaves room for the spinner and the clock.
    fn fitted(&self, text: &str) -> String {
        let width = usize::from(Term::stderr().size().1).saturating_sub(8).max(10);
        console::truncate_str(&output::plain(text).replace(['\t', '\n'], " "), width, "…").into_owned()
    }

    fn print(&self, line: impl std::fmt::Display) {
        self.bars.suspend(|| output::say(line));
    }

    fn clear(&mut self) {
        self.bar.take().inspect(|bar| bar.finish_and_clear());
    }
}
