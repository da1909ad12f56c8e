use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Error, LaunchId, Name, Outcome, Scope};

/// When an automation starts by itself.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Schedule {
    /// Minute, hour, day, month and weekday, as in a crontab; or a name such as `@daily`.
    pub cron: String,
    /// A zone such as `Europe/Paris`, in place of UTC.
    #[serde(default)]
    pub time_zone: Option<String>,
}

/// One time that an automation was set off by its schedule or its webhook.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Firing {
    /// What tells it from the automation's others: the time that it was due, or a digest of the delivery.
    pub id: String,
    /// The automation's project.
    pub scope: Scope,
    /// The automation's name.
    pub automation: Name,
    /// What set it off.
    pub trigger: Trigger,
    /// When it was due, or was delivered.
    #[schemars(with = "crate::Time")]
    pub time: Timestamp,
    /// Where it stands.
    pub status: FiringStatus,
    /// Its launch, in which the agent is the call `agent`.
    pub launch: Option<LaunchId>,
    /// How the agent ended.
    pub outcome: Option<Outcome>,
    /// Why it failed or was skipped.
    pub error: Option<Error>,
}

/// What sets an automation off.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Trigger {
    /// Its schedule.
    Schedule,
    /// A signed request.
    Webhook,
}

/// Where a firing stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FiringStatus {
    /// It waits for a server, or for the firing before it.
    Waiting,
    /// Its launch or its agent is under way.
    Running,
    /// Its agent exited with 0.
    Succeeded,
    /// Its launch failed, or its agent ended in any other way.
    Failed,
    /// It was not run.
    Skipped,
}

impl Trigger {
    /// The name used in JSON and tables.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Schedule => "schedule",
            Self::Webhook => "webhook",
        }
    }
}

impl FiringStatus {
    /// The name used in JSON and tables.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Waiting => "waiting",
            Self::Running => "running",
            Self::Succeeded => "succeeded",
            Self::Failed => "failed",
            Self::Skipped => "skipped",
        }
    }

    /// Whether it has yet to end.
    pub fn is_open(self) -> bool {
        matches!(self, Self::Waiting | Self::Running)
    }
}
