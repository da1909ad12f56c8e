//! Agents that run inside the sandbox: a command, or a preset that Prestage installs and keeps a memory for.

mod install;
mod manage;
pub(crate) mod memory;
mod merge;
mod presets;

use std::fmt;
use std::str::FromStr;

pub use install::{Program, UpdateAgent};
pub use manage::{ChosenAgent, ForgetAgent, LaunchAgent, ListAgents, SetAgent, ShowAgent, ShownAgent, UnsetAgent};
pub use presets::Preset;
use prestage_model::{Error, Result, Scope};
use prestage_sandbox::{Hold, LayerId};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Launcher;

/// A program and its arguments. If the program is a [`Preset`]'s, Prestage provides it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "Vec<String>", into = "Vec<String>")]
pub struct Agent(Vec<String>);

impl Agent {
    /// The preset that it names, if any.
    pub fn preset(&self) -> Option<Preset> {
        self.0[0].parse().ok()
    }

    /// Its command line with these arguments added. They may repeat the program's name.
    pub fn command(&self, arguments: &[String]) -> Vec<String> {
        [&self.0, arguments.strip_prefix(&self.0[..1]).unwrap_or(arguments)].concat()
    }
}

impl TryFrom<Vec<String>> for Agent {
    type Error = Error;

    fn try_from(mut words: Vec<String>) -> Result<Self> {
        if words.first().is_none_or(String::is_empty) || words.iter().any(|word| word.contains('\0')) {
            return Err(Error::new("agent.invalid", "an agent needs a program to run")
                .hint("name a preset (claude, codex or gemini) or a command"));
        }
        if let Ok(preset) = words[0].parse::<Preset>() {
            words[0] = preset.name().into();
        }
        Ok(Self(words))
    }
}

impl From<Agent> for Vec<String> {
    fn from(agent: Agent) -> Self {
        agent.0
    }
}

/// Splits words as a shell would, and expands nothing.
impl FromStr for Agent {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let words = shlex::split(text).ok_or_else(|| Error::new("agent.invalid", "a quote in the agent is not closed"));
        words?.try_into()
    }
}

impl fmt::Display for Agent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&shlex::try_join(self.0.iter().map(String::as_str)).map_err(|_| fmt::Error)?)
    }
}

/// Which agent a launch is to be made ready for.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum AgentChoice {
    /// None: it is outside the sandbox, or needs nothing.
    #[default]
    None,
    /// The project's, if it has one.
    Project,
    /// The project's, if that is this preset.
    ProjectIf(Preset),
    /// This one.
    Given(Agent),
}

/// A launch's agent, as its keeper records it.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Resident {
    pub agent: Agent,
    /// The layer with a preset's program.
    pub layer: Option<LayerId>,
    pub known: memory::Known,
    /// Whether the store has all that the agent saved, and nothing has run since.
    pub is_saved: bool,
    /// Whether a token launched it.
    pub is_tokens: bool,
}

impl Launcher {
    /// The launch's agent, installed if it is a preset's first use. Keep the hold until the launch is on record.
    pub(crate) async fn resident(
        &self,
        scope: &Scope,
        choice: AgentChoice,
    ) -> Result<(Option<Resident>, Option<Hold>)> {
        let projects = async || self.agent_of(scope).await.map(|chosen| chosen.map(|chosen| chosen.agent));
        let agent = match choice {
            AgentChoice::None => None,
            AgentChoice::Project => projects().await?,
            AgentChoice::ProjectIf(preset) => projects().await?.filter(|agent| agent.preset() == Some(preset)),
            AgentChoice::Given(agent) => Some(agent),
        };
        let (layer, hold) = match agent.as_ref().and_then(Agent::preset) {
            Some(preset) => Some(self.program_layer(preset).await?).unzip(),
            None => (None, None),
        };
        let resident = |agent| Resident {
            agent,
            layer,
            known: memory::Known::new(),
            is_saved: true,
            is_tokens: !self.caller().is_operator(),
        };
        Ok((agent.map(resident), hold))
    }
}
