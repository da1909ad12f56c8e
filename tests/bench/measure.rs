//! Timing commands.

use std::fs::File;
use std::process::{Command, Stdio};
use std::time::Instant;

/// Measurements of one thing. There is at least one.
pub struct Samples(Vec<f64>);

impl Samples {
    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn median(&self) -> f64 {
        (self.0[(self.0.len() - 1) / 2] + self.0[self.0.len() / 2]) / 2.0
    }

    /// By nearest rank, so of fewer than 20 samples it is the largest.
    pub fn percentile_95(&self) -> f64 {
        self.0[(self.0.len() * 95).div_ceil(100) - 1]
    }

    /// The median and the 95th percentile, as one cell of a table.
    pub fn cell(&self) -> String {
        format!("{:.1} / {:.1}", self.median(), self.percentile_95())
    }
}

impl FromIterator<f64> for Samples {
    fn from_iter<I: IntoIterator<Item = f64>>(values: I) -> Self {
        let mut values: Vec<f64> = values.into_iter().collect();
        values.sort_by(f64::total_cmp);
        Self(values)
    }
}

/// Milliseconds from start to exit of a command that must succeed. Its output is thrown away.
pub fn time(command: &mut Command) -> f64 {
    let discard = || File::create("/dev/null").unwrap();
    command.stdin(Stdio::null()).stdout(discard()).stderr(discard());
    let (elapsed, status) = milliseconds(|| command.status().unwrap());
    if !status.success() {
        command.stderr(Stdio::inherit()).status().unwrap();
        panic!("{:?} {:?}: {status}", command.get_program(), command.get_args());
    }
    elapsed
}

/// How long `work` took, and what it gave.
pub fn milliseconds<T>(work: impl FnOnce() -> T) -> (f64, T) {
    let start = Instant::now();
    let made = work();
    (start.elapsed().as_secs_f64() * 1000.0, made)
}

/// Measures things in turns, so that a machine's drift falls on all alike, after a round that warms their caches.
pub fn rounds<const N: usize>(count: usize, mut round: impl FnMut() -> [f64; N]) -> [Samples; N] {
    round();
    rustix::fs::sync();
    let rounds: Vec<_> = (0..count).map(|_| round()).collect();
    std::array::from_fn(|which| rounds.iter().map(|round| round[which]).collect())
}

pub fn in_turns<const N: usize>(runs: usize, mut commands: [Command; N]) -> [Samples; N] {
    rounds(runs, || commands.each_mut().map(time))
}
