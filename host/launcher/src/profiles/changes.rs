use std::time::Duration;

use prestage_model::network::NetworkChanges;
use prestage_model::{Error, FailurePolicy, Limits, ProfileSettings, Result, SecretRef, Setup};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::check_setup;

/// Below these not even a shell starts, so the number is a slip, such as a size with no unit.
const MIN_MEMORY: u64 = 16 << 20;
const MIN_CPUS: f64 = 0.01;
const MIN_PROCESSES: u64 = 8;

/// What to change in a profile's settings. The rest stays as it is or, in a new profile, at its default.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ProfileChanges {
    /// Settings to put back to their defaults before the rest is applied.
    pub unset: Vec<Setting>,
    /// The bash text.
    pub script: Option<String>,
    /// Secrets to add, each in place of any that had its variable.
    pub secrets: Vec<SecretRef>,
    /// How long the script may run.
    pub timeout: Option<Duration>,
    /// What a failure of the script means.
    pub on_failure: Option<FailurePolicy>,
    /// Globs to add, of files in which the script may leave a secret.
    pub allow_paths: Vec<String>,
    /// The start script's text.
    pub start: Option<String>,
    /// Keep a successful setup as a snapshot.
    pub snapshot: bool,
    /// Globs to add, of files that the snapshot depends on.
    pub watch: Vec<String>,
    /// The image.
    pub image: Option<String>,
    /// Limits to set.
    pub limits: Limits,
    /// What to change in the network of setup and of the agent.
    pub network: NetworkChanges,
}

/// A setting that a profile may be without.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "ProfileSetting")]
pub enum Setting {
    /// All of its secrets.
    Secrets,
    /// All of its allowed paths.
    AllowPaths,
    /// Its start script.
    Start,
    /// Its snapshot, with the watched globs.
    Snapshot,
    /// All of its watched globs.
    Watch,
    /// Its image.
    Image,
    /// All of its limits.
    Limits,
}

impl ProfileChanges {
    /// The settings of a new profile.
    pub(crate) fn into_settings(self) -> Result<ProfileSettings> {
        if self.script.is_none() {
            return Err(Error::new("script", "a profile needs a script").hint("`prestage profile examples` lists some"));
        }
        self.applied_to(ProfileSettings { setup: Setup::default(), image: None, limits: Limits::default() })
    }

    /// These settings after the changes, checked.
    pub(crate) fn applied_to(self, settings: ProfileSettings) -> Result<ProfileSettings> {
        let ProfileSettings { mut setup, mut image, mut limits } = settings;
        for setting in self.unset {
            match setting {
                Setting::Secrets => setup.secrets.clear(),
                Setting::AllowPaths => setup.allow_paths.clear(),
                Setting::Start => setup.start = None,
                Setting::Snapshot => (setup.snapshot, setup.watch) = (false, Vec::new()),
                Setting::Watch => setup.watch.clear(),
                Setting::Image => image = None,
                Setting::Limits => limits = Limits::default(),
            }
        }
        setup.secrets.retain(|old| self.secrets.iter().all(|new| new == old || new.variable != old.variable));
        setup.secrets.extend(self.secrets);
        for (globs, added) in [(&mut setup.allow_paths, self.allow_paths), (&mut setup.watch, self.watch)] {
            for glob in added {
                if !globs.contains(&glob) {
                    globs.push(glob);
                }
            }
        }
        setup.start = self.start.or(setup.start);
        setup.network = self.network.applied_to(setup.network)?;
        setup.snapshot |= self.snapshot;
        setup.script = self.script.unwrap_or(setup.script);
        setup.timeout = self.timeout.unwrap_or(setup.timeout);
        setup.on_failure = self.on_failure.unwrap_or(setup.on_failure);
        let limits = self.limits.or(limits);
        let image = self.image.or(image);
        if image.as_ref().is_some_and(|name| name.is_empty() || name.contains(char::is_whitespace)) {
            return Err(Error::new("profile.image", "an image's name is one word").hint("see `prestage image list`"));
        }
        Ok(ProfileSettings { setup: check_setup(setup)?, image, limits: check_limits(limits)? })
    }
}

pub(crate) fn check_limits(limits: Limits) -> Result<Limits> {
    let problem = if limits.memory.is_some_and(|bytes| bytes < MIN_MEMORY) {
        format!("a memory limit is at least {} MiB, and is written with its unit, such as 4GiB", MIN_MEMORY >> 20)
    } else if limits.cpus.is_some_and(|cores| !cores.is_finite() || cores < MIN_CPUS) {
        format!("a CPU limit is a number of cores, at least {MIN_CPUS}")
    } else if limits.processes.is_some_and(|count| count < MIN_PROCESSES) {
        format!("a limit on processes is at least {MIN_PROCESSES}")
    } else {
        return Ok(limits);
    };
    Err(Error::new("profile.limits", problem))
}
