//! Draws long work on stderr: a bar on a terminal, and a few plain lines elsewhere.

use std::io::{self, IsTerminal};
use std::sync::Arc;
use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};
use parking_lot::Mutex;
use prestage::{Progress, ProgressUpdate};

use crate::output;

/// The place where progress shows. A bar goes away when its work ends, or when this is dropped.
pub struct ProgressView(Arc<Mutex<Shown>>);

impl ProgressView {
    /// Its bar goes under the others of `bars`.
    pub fn among(bars: MultiProgress) -> Self {
        Self(Arc::new(Mutex::new(Shown { bars, what: String::new(), bar: None, past_half: false })))
    }

    /// The callback that draws here.
    pub fn progress(&self) -> Progress {
        let shown = self.0.clone();
        Progress::new(move |update| shown.lock().show(update))
    }
}

impl Drop for ProgressView {
    fn drop(&mut self) {
        self.0.lock().clear();
    }
}

struct Shown {
    bars: MultiProgress,
    what: String,
    bar: Option<ProgressBar>,
    /// Whether the latest plain line said that half is done.
    past_half: bool,
}

impl Shown {
    fn show(&mut self, ProgressUpdate { what, done, total }: ProgressUpdate) {
        if total.is_some_and(|total| done >= total) {
            return self.clear();
        }
        let is_new = what != self.what;
        self.what = what;
        if io::stderr().is_terminal() {
            return self.draw(is_new, done, total);
        }
        let past_half = total.is_some_and(|total| done > total / 2);
        if is_new {
            output::note(&self.what);
        } else if past_half && !self.past_half {
            output::note(format!("{}: half done", self.what));
        }
        self.past_half = past_half;
    }

    fn draw(&mut self, is_new: bool, done: u64, total: Option<u64>) {
        let bar = self.bar.get_or_insert_with(|| self.bars.add(ProgressBar::no_length()));
        if is_new || bar.length() != total {
            let template = match total {
                Some(_) => "{spinner:.cyan} {bar:24.cyan/dim} {percent:>3}% {elapsed:>3.dim} {wide_msg}",
                None => "{spinner:.cyan} {elapsed:>3.dim} {wide_msg}",
            };
            bar.set_style(ProgressStyle::with_template(template).expect("a valid template").progress_chars("━╸─"));
            total.map_or_else(|| bar.unset_length(), |total| bar.set_length(total));
            bar.set_message(output::plain(&self.what));
            bar.enable_steady_tick(Duration::from_millis(100));
        }
        bar.set_position(done);
    }

    fn clear(&mut self) {
        (self.what, self.past_half) = (String::new(), false);
        self.bar.take().inspect(ProgressBar::finish_and_clear);
    }
}
