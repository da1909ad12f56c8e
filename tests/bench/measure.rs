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
    let start = Instant::now();
    let status = command.status().unwrap();
    let elapsed = start.elapsed();
    if !status.success() {
        command.stderr(Stdio::inherit()).status().unwrap();
        panic!("{:?} {:?}: {status}", command.get_program(), command.get_args());
    }
    elapsed.as_secs_f64() * 1000.0
}

/// Times commands in turns, so that a machine's drift falls on all alike, after a round that warms their caches.
pub fn in_turns<const N: usize>(runs: usize, mut commands: [Command; N]) -> [Samples; N] {
    commands.iter_mut().for_each(|command| _ = time(command));
    rustix::fs::sync();
    let rounds: Vec<[f64; N]> = (0..runs).map(|_| commands.each_mut().map(time)).collect();
    std::array::from_fn(|which| rounds.iter().map(|round| round[which]).collect())
}
