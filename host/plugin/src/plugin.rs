//! What is known of a plugin without running it.

use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The values of a plugin's settings, by name.
pub type Settings = BTreeMap<String, String>;

/// A component with its settings. It is asked about itself once, so a launch loads it only when something wakes it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Plugin {
    /// The component's SHA-256, as `sha256:…`.
    pub digest: String,
    /// The component's size in bytes.
    pub size: u64,
    /// Who it is.
    pub manifest: Manifest,
    /// The value of each setting, defaults included.
    pub settings: Settings,
    /// Whether it is a detector.
    pub detector: bool,
    /// What wakes it, if it is an output parser.
    pub parser: Option<ParserInterests>,
    /// What wakes it, if it is a leak policy.
    pub policy: Option<PolicyInterests>,
}

impl Plugin {
    /// The worlds that it exports.
    pub fn worlds(&self) -> Vec<World> {
        let exported = [self.detector, self.parser.is_some(), self.policy.is_some()];
        World::ALL.into_iter().zip(exported).filter_map(|(world, exported)| exported.then_some(world)).collect()
    }
}

/// The way that messages name a plugin.
impl fmt::Display for Plugin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` {}", self.manifest.name, self.manifest.version)
    }
}

/// A kind of plugin.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum World {
    /// Reads a repository and says how to run it.
    Detector,
    /// Turns a script's output into events.
    OutputParser,
    /// Finds and judges credentials.
    LeakPolicy,
}

impl World {
    /// Every kind.
    pub const ALL: [Self; 3] = [Self::Detector, Self::OutputParser, Self::LeakPolicy];

    /// Its name in WIT.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Detector => "detector",
            Self::OutputParser => "output-parser",
            Self::LeakPolicy => "leak-policy",
        }
    }

    /// The interface that a plugin of this kind exports.
    pub(crate) fn interface(self) -> &'static str {
        match self {
            Self::Detector => "prestage:plugin/detect@0.1.0",
            Self::OutputParser => "prestage:plugin/parser@0.1.0",
            Self::LeakPolicy => "prestage:plugin/policy@0.1.0",
        }
    }
}

/// What a plugin says of itself.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Manifest {
    /// Lower-case letters, digits and `-`.
    pub name: String,
    /// Its author's version.
    pub version: String,
    /// One sentence.
    pub description: String,
    /// What a team can choose.
    pub settings: Vec<Setting>,
    /// A detector runs only if a path matches one of these, or if there are none.
    pub globs: Vec<String>,
}

/// Something that a team can choose when it adds a plugin.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "PluginSetting")]
pub struct Setting {
    /// Its name.
    pub name: String,
    /// What it does.
    pub description: String,
    /// Its value when none is given; without one it is required.
    pub default: Option<String>,
}

/// What wakes an output parser.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ParserInterests {
    /// Lines of output.
    pub output: Triggers,
    /// Whether it reads the end of a failed script's output.
    pub failure: bool,
}

/// What wakes a leak policy, besides a finding to judge.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PolicyInterests {
    /// Lines of output.
    pub output: Triggers,
    /// Lines of hand-over values.
    pub hand_over: Triggers,
    /// Literals in changed files.
    pub files: Vec<String>,
}

/// Which lines a plugin gets.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Triggers {
    /// All of them.
    pub every_line: bool,
    /// Those that hold one of these.
    pub needles: Vec<Needle>,
}

/// Literal text that wakes a plugin.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Needle {
    /// The text.
    pub text: String,
    /// Other text that the line must also hold.
    pub also: Option<String>,
    /// How many of the next lines the plugin gets too.
    pub following: u32,
}

/// Whether this may name a plugin, a setting, or a kind of credential or problem.
pub fn is_word(text: &str) -> bool {
    (1..=64).contains(&text.len())
        && !text.starts_with('-')
        && text.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-')
}
