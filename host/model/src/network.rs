//! Where a sandbox may connect.

mod presets;
mod rule;

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::presets::{PRESETS, Preset};
pub use self::rule::{Destination, Hosts, Protocol, Rule, WEB_PORTS, is_host_name};
use crate::{Error, Result, Scope};

/// The most entries in one allowlist.
pub const MAX_RULES: usize = 1000;

/// The two times of a launch that have a network of their own.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    /// Until the hand-over.
    Setup,
    /// From the hand-over on, also after a resumption.
    Agent,
}

impl Phase {
    /// The word in flags and JSON.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Setup => "setup",
            Self::Agent => "agent",
        }
    }
}

/// The network of one phase.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "mode", rename_all = "snake_case")]
pub enum Access {
    /// All that the host reaches, except the host itself and link-local addresses.
    #[default]
    Open,
    /// Only what is listed.
    Allowlist {
        /// Host names, wildcards, addresses and presets.
        allow: Vec<Rule>,
    },
    /// Nothing.
    None,
}

impl Access {
    /// All that it allows, unless it is open.
    pub fn rules(&self) -> Option<&[Rule]> {
        match self {
            Self::Open => None,
            Self::Allowlist { allow } => Some(allow),
            Self::None => Some(&[]),
        }
    }
}

impl fmt::Display for Access {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.rules() {
            None => f.write_str("open"),
            Some([]) => f.write_str("none"),
            Some(rules) => write!(f, "only {}", rules.iter().map(Rule::to_string).collect::<Vec<_>>().join(", ")),
        }
    }
}

/// The network of each phase, as a profile, a launch or a ceiling sets it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Network {
    /// For the setup script, and the start script that follows it.
    pub setup: Access,
    /// For the agent, and for what setup left running.
    pub agent: Access,
}

impl Network {
    /// The network of one phase.
    pub fn of(&self, phase: Phase) -> &Access {
        match phase {
            Phase::Setup => &self.setup,
            Phase::Agent => &self.agent,
        }
    }

    /// Whether it limits neither phase.
    pub fn is_open(&self) -> bool {
        *self == Self::default()
    }

    /// This one, with `other`'s setting for a phase that it leaves open.
    #[must_use]
    pub fn or(self, other: Self) -> Self {
        let pick = |own, other| if own == Access::Open { other } else { own };
        Self { setup: pick(self.setup, other.setup), agent: pick(self.agent, other.agent) }
    }
}

/// The most that any launch in a scope may reach, whatever its profile says.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Ceiling {
    /// Whose it is.
    pub scope: Scope,
    /// What it allows.
    pub network: Network,
}

/// The kinds of [`Access`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "NetworkMode")]
pub enum Mode {
    /// All that the host reaches, except the host itself and link-local addresses.
    Open,
    /// Only what is listed.
    Allowlist,
    /// Nothing.
    None,
}

/// What to change in the network of one phase.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct AccessChange {
    /// The mode, which starts the list afresh. With entries in `allow` it is `allowlist` unless given.
    pub mode: Option<Mode>,
    /// Entries to add: `NAME`, `*.NAME`, an IPv4 address or range, each with an optional `:PORT`, or a preset.
    pub allow: Vec<Rule>,
}

impl AccessChange {
    fn applied_to(self, access: Access) -> Result<Access> {
        let mut allow = match (self.mode, access) {
            (Some(Mode::Open | Mode::None), _) if !self.allow.is_empty() => {
                return Err(Error::new("network.mode", "only an allowlist has entries")
                    .hint("leave out the mode, or the entries"));
            }
            (Some(Mode::Open), _) => return Ok(Access::Open),
            (Some(Mode::None), _) => return Ok(Access::None),
            (None, access) if self.allow.is_empty() => return Ok(access),
            (None, Access::Allowlist { allow }) => allow,
            _ => Vec::new(),
        };
        for rule in self.allow {
            if !allow.contains(&rule) {
                allow.push(rule);
            }
            if allow.len() > MAX_RULES {
                return Err(Error::new("network.rule", format!("an allowlist has at most {MAX_RULES} entries"))
                    .hint("cover several hosts with a wildcard, such as *.example.com"));
            }
        }
        Ok(Access::Allowlist { allow })
    }
}

/// What to change in a [`Network`].
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct NetworkChanges {
    /// For the setup script, and the start script that follows it.
    pub setup: AccessChange,
    /// For the agent, and for what setup left running.
    pub agent: AccessChange,
}

impl NetworkChanges {
    /// That network after the changes, checked.
    pub fn applied_to(self, network: Network) -> Result<Network> {
        Ok(Network { setup: self.setup.applied_to(network.setup)?, agent: self.agent.applied_to(network.agent)? })
    }
}

/// A connection or a lookup that a sandbox was refused.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Blocked {
    /// The name that was asked for, or else the address.
    pub host: String,
    /// The port, which a lookup does not have.
    pub port: Option<u16>,
    /// How it was asked for.
    pub protocol: Protocol,
    /// Whose network refused it.
    pub phase: Phase,
    /// Why, in words.
    pub reason: String,
    /// The commands or flags that together would allow it. None, if nothing would.
    pub allow_with: Vec<String>,
}

impl fmt::Display for Blocked {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Blocked {}", self.host)?;
        self.port.map_or(Ok(()), |port| write!(f, ":{port}"))?;
        write!(f, "{}: {}", if self.protocol == Protocol::Udp { "/udp" } else { "" }, self.reason)?;
        if self.allow_with.is_empty() { Ok(()) } else { write!(f, "; to allow it: {}", self.allow_with.join(" and ")) }
    }
}
