use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::network::Network;
use crate::{BoundHost, Error, Name, Result};

/// Variables that a script needs for what they usually mean.
const RESERVED_VARIABLES: &[&str] = &["PS_ENV", "PS_PATH", "PATH", "HOME"];

/// A setup script with its settings: what a profile keeps and a launch runs.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Setup {
    /// The bash text.
    pub script: String,
    /// The secrets that the script gets.
    #[serde(default)]
    pub secrets: Vec<SecretRef>,
    /// How long the script may run.
    pub timeout: Duration,
    /// What a failure of the script means for the launch.
    #[serde(default)]
    pub on_failure: FailurePolicy,
    /// Globs of files in which the script may leave a secret.
    #[serde(default)]
    pub allow_paths: Vec<String>,
    /// Bash text that runs after the script on every launch, warm or cold, and when a stopped sandbox is resumed.
    #[serde(default)]
    pub start: Option<String>,
    /// Whether a profile's successful setup is kept, for later launches to start from.
    #[serde(default)]
    pub snapshot: bool,
    /// Globs of the repository's files that a snapshot depends on. With none, it depends on all of them.
    #[serde(default)]
    pub watch: Vec<String>,
    /// The variables of the secrets that the start script does not get.
    #[serde(default)]
    pub setup_only: Vec<String>,
    /// A profile, as `SCOPE/NAME`, whose scripts run ahead of these.
    #[serde(default)]
    pub first: Option<String>,
    /// Whether the start script knows nothing of the services that setup leaves, which then rule a snapshot out.
    #[serde(default)]
    pub start_is_partial: bool,
    /// Where the scripts and the agent may connect.
    #[serde(default)]
    pub network: Network,
}

impl Default for Setup {
    fn default() -> Self {
        Self {
            script: String::new(),
            secrets: Vec::new(),
            timeout: Self::DEFAULT_TIMEOUT,
            on_failure: FailurePolicy::default(),
            allow_paths: Vec::new(),
            start: None,
            snapshot: false,
            watch: Vec::new(),
            setup_only: Vec::new(),
            first: None,
            start_is_partial: false,
            network: Network::default(),
        }
    }
}

impl Setup {
    /// The timeout when none is given.
    pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(5 * 60);
    /// The longest timeout that may be given.
    pub const MAX_TIMEOUT: Duration = Duration::from_secs(60 * 60);
    /// The largest script, in bytes.
    pub const MAX_SCRIPT_BYTES: usize = 1 << 20;
}

/// A script's use of a secret.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SecretRef {
    /// The name under which the value is stored.
    pub name: String,
    /// The environment variable in which the script finds it.
    pub variable: String,
    /// With any, the script finds a placeholder there, and only HTTPS requests to these hosts get the value.
    #[serde(default)]
    pub hosts: Vec<BoundHost>,
}

impl SecretRef {
    /// Refuses what cannot be a secret's name. It does not repeat the text, which may be a value typed by mistake.
    pub fn check_name(name: &str) -> Result<()> {
        let allowed = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
        if (1..=Name::MAX_LENGTH).contains(&name.len()) && name.chars().all(allowed) {
            return Ok(());
        }
        let rule = format!("a secret's name is up to {} letters, digits, `.`, `_` and `-`", Name::MAX_LENGTH);
        Err(Error::new("secret.name", rule)
            .hint("a value never goes on the command line: `prestage secret set NAME` asks for it, or reads stdin"))
    }

    /// Refuses a reference that no script could be given.
    pub fn check(&self) -> Result<()> {
        let Self { name, variable, hosts } = self;
        Self::check_name(name)?;
        BoundHost::checked(hosts.clone())?;
        let problem = if RESERVED_VARIABLES.contains(&variable.as_str()) {
            "the script needs that variable as it is"
        } else if !crate::handover::is_variable_name(variable) {
            "a variable's name is letters, digits and `_`, with no digit first"
        } else {
            return Ok(());
        };
        Err(Error::new("secret.reference", format!("secret {name} cannot go in the variable that it names: {problem}"))
            .hint(format!("give it another, as {name}:VARIABLE")))
    }
}

/// Reads `NAME`, or `NAME:VARIABLE` to give the script another variable. `@HOST,HOST` after either binds it.
impl FromStr for SecretRef {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (text, hosts) = text.split_once('@').map_or((text, None), |(text, hosts)| (text, Some(hosts)));
        let hosts = hosts.map(BoundHost::parse_list).transpose()?.unwrap_or_default();
        let (name, variable) = text.split_once(':').unwrap_or((text, text));
        let reference = Self { name: name.into(), variable: variable.into(), hosts };
        reference.check().map(|()| reference)
    }
}

impl fmt::Display for SecretRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, variable, hosts } = self;
        if name == variable { f.write_str(name) } else { write!(f, "{name}:{variable}") }?;
        if hosts.is_empty() { Ok(()) } else { write!(f, "@{}", BoundHost::list(hosts)) }
    }
}

/// What a failing script, a timeout or an unresolved secret means for a launch.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FailurePolicy {
    /// Start the agent anyway, with a warning.
    #[default]
    Continue,
    /// Stop the launch.
    Fail,
}

/// Resource limits that were asked for. A backend refuses one that it cannot enforce, and has defaults for the rest.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Limits {
    /// Memory, in bytes.
    pub memory: Option<u64>,
    /// Processor time, in cores.
    pub cpus: Option<f64>,
    /// Processes and threads.
    pub processes: Option<u64>,
}

impl Limits {
    /// These, with each that is not set taken from `others`.
    #[must_use]
    pub fn or(self, others: Self) -> Self {
        Self {
            memory: self.memory.or(others.memory),
            cpus: self.cpus.or(others.cpus),
            processes: self.processes.or(others.processes),
        }
    }
}
