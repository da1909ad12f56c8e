use std::fmt;
use std::str::FromStr;

use jiff::Timestamp;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use crate::text::stored_as_text;
use crate::{Error, Result, Scope};

const ID_ALPHABET: &[u8] = b"0123456789abcdefghjkmnpqrstvwxyz";
const ID_LENGTH: usize = 10;

/// The name of a launch. It is safe to use in a path or a branch name.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct LaunchId(String);

impl LaunchId {
    /// A new id made from 50 of these random bits.
    pub fn from_random(bits: u64) -> Self {
        Self((0..ID_LENGTH).map(|place| char::from(ID_ALPHABET[(bits >> (5 * place)) as usize % 32])).collect())
    }

    /// The id as it is written.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl JsonSchema for LaunchId {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "LaunchId".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "type": "string",
            "description": "The name of a launch.",
            "pattern": "^[0-9a-hjkmnp-tv-z]{10}$",
        })
    }
}

impl FromStr for LaunchId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if text.len() == ID_LENGTH && text.bytes().all(|byte| ID_ALPHABET.contains(&byte)) {
            return Ok(Self(text.into()));
        }
        Err(Error::new("launch.unknown", format!("there is no launch {text:?}")).hint("`prestage ls` lists them"))
    }
}

stored_as_text!(LaunchId);

impl fmt::Display for LaunchId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// One sandbox brought from nothing to ready, as users see it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Launch {
    /// Its name.
    pub id: LaunchId,
    /// Where it stands.
    pub status: Status,
    /// The project that it belongs to.
    pub scope: Scope,
    /// When it began.
    #[schemars(with = "crate::Time")]
    pub created: Timestamp,
    /// The folder or URL that it was launched from, without credentials.
    pub repository: Option<String>,
    /// The profile that it ran.
    pub profile: Option<String>,
    /// The image's name.
    pub image: String,
    /// Where its sandboxes run.
    #[serde(default)]
    pub backend: BackendKind,
    /// Whether it started from a snapshot.
    pub warm: bool,
    /// What went wrong without stopping it.
    pub warnings: Vec<String>,
    /// Why it failed.
    pub error: Option<Error>,
    /// Whether its sandbox holds work that is nowhere else.
    pub work: Work,
}

/// Somewhere to run sandboxes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum BackendKind {
    /// Namespaces and an overlay on this machine, with no daemon.
    #[default]
    Native,
    /// Containers of Docker or Podman.
    Docker,
    /// Pods of a Kubernetes cluster.
    Kubernetes,
    /// That of a program which embeds Prestage.
    Custom,
}

impl BackendKind {
    /// The name that `--backend` takes.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Native => "native",
            Self::Docker => "docker",
            Self::Kubernetes => "kubernetes",
            Self::Custom => "custom",
        }
    }
}

impl FromStr for BackendKind {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let named = [Self::Native, Self::Docker, Self::Kubernetes, Self::Custom]
            .into_iter()
            .find(|kind| text.trim().eq_ignore_ascii_case(kind.as_str()));
        named.ok_or_else(|| {
            Error::new("backend.unknown", format!("there is no backend {text:?}"))
                .hint("use native, docker or kubernetes")
        })
    }
}

/// Where a launch stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// On its way to ready.
    Starting,
    /// Running, and open to the agent.
    Ready,
    /// Not running; its files are kept.
    Stopped,
    /// It never became ready. Only its timeline and log are left.
    Failed,
    /// Its sandbox is gone. Only its timeline and log are left.
    Removed,
}

impl Status {
    /// The name used in JSON and tables.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Starting => "starting",
            Self::Ready => "ready",
            Self::Stopped => "stopped",
            Self::Failed => "failed",
            Self::Removed => "removed",
        }
    }
}

/// Whether a sandbox holds work that is nowhere else.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Work {
    /// Nothing differs from the hand-over.
    None,
    /// All that differs has been pulled.
    Pulled,
    /// Some of it is only in the sandbox.
    Unpulled,
    /// It has not been looked at since the agent last could change it.
    Unknown,
}

impl Work {
    /// Whether the sandbox can go without losing anything.
    pub fn is_safe_to_remove(self) -> bool {
        matches!(self, Self::None | Self::Pulled)
    }
}
