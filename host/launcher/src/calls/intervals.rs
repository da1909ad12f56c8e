use std::time::Duration;

use prestage_model::{Error, Result, Settings};
use serde::{Deserialize, Serialize};

const NAMES: [&str; 3] = ["PRESTAGE_WORKER_SILENCE", "PRESTAGE_RUNNER_PAUSE", "PRESTAGE_SESSION_RECHECK"];

/// Less than this would take a busy machine for a silent worker.
const MIN_SILENCE: Duration = Duration::from_millis(100);

/// The times that supervision goes by.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Intervals {
    /// How long a worker may give no sign of life before it is replaced: `PRESTAGE_WORKER_SILENCE`.
    pub silence: Duration,
    /// The least time between two runners that the host starts in one sandbox: `PRESTAGE_RUNNER_PAUSE`.
    pub runner_pause: Duration,
    /// The time between the two looks that a session's end needs: `PRESTAGE_SESSION_RECHECK`.
    pub recheck: Duration,
}

impl Default for Intervals {
    fn default() -> Self {
        Self {
            silence: prestage_wire::SILENCE,
            runner_pause: Duration::from_secs(180),
            recheck: Duration::from_secs(5),
        }
    }
}

impl Intervals {
    /// The defaults, less those that the settings name.
    pub(crate) fn from_settings(settings: &Settings) -> Result<Self> {
        let mut intervals = Self::default();
        let Self { silence, runner_pause, recheck } = &mut intervals;
        for (name, interval) in NAMES.into_iter().zip([silence, runner_pause, recheck]) {
            if let Some(text) = settings.get(name) {
                *interval = humantime::parse_duration(&text).map_err(|cause| {
                    Error::new("setting", format!("{name} is not a duration: {cause}")).hint("write it as 90s or 3m")
                })?;
            }
        }
        Ok(Self { silence: intervals.silence.max(MIN_SILENCE), ..intervals })
    }

    pub(crate) fn to_env(self) -> impl Iterator<Item = (&'static str, String)> {
        let values = [self.silence, self.runner_pause, self.recheck];
        NAMES.into_iter().zip(values.map(|value| humantime::format_duration(value).to_string()))
    }

    /// How long a sandbox must stay without a runner, given how long ago the host last started one in it.
    pub(crate) fn wait_to_revive(&self, since_revival: Option<Duration>) -> Option<Duration> {
        self.runner_pause.checked_sub(since_revival?).filter(|wait| !wait.is_zero())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_runner_that_dies_every_second_is_started_once_in_three_minutes() {
        let mut starts: Vec<u64> = Vec::new();
        for now in 7..600 {
            let since = starts.last().map(|last| Duration::from_secs(now - last));
            match Intervals::default().wait_to_revive(since) {
                None => starts.push(now),
                Some(wait) => assert_eq!(now + wait.as_secs(), starts.last().unwrap() + 180),
            }
        }
        assert_eq!(starts, [7, 187, 367, 547]);
    }
}
