//! The parts of the file that carry over, and the names of those that do not.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

/// Properties that would give the repository something of the host's.
const PRIVILEGES: [&str; 8] =
    ["capAdd", "initializeCommand", "mounts", "privileged", "runArgs", "secrets", "securityOpt", "workspaceMount"];

/// Properties that ask for nothing, or for what every sandbox has.
const HARMLESS: [&str; 4] = ["$schema", "init", "name", "overrideCommand"];

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Config {
    pub image: Option<String>,
    pub build: Build,
    /// The spelling from before `build`, with `context`.
    docker_file: Option<String>,
    context: Option<String>,
    pub container_env: BTreeMap<String, Value>,
    pub remote_env: BTreeMap<String, Value>,
    pub on_create_command: Option<Command>,
    pub update_content_command: Option<Command>,
    pub post_create_command: Option<Command>,
    pub post_start_command: Option<Command>,
    pub post_attach_command: Option<Command>,
    pub forward_ports: Vec<Value>,
    #[serde(flatten)]
    others: BTreeMap<String, Value>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Build {
    dockerfile: Option<String>,
    context: Option<String>,
    pub target: Option<String>,
    pub args: BTreeMap<String, Value>,
    #[serde(flatten)]
    others: BTreeMap<String, Value>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "a command is text, a list of words, or an object of those")]
pub enum Command {
    Shell(String),
    Words(Vec<String>),
    SideBySide(BTreeMap<String, Command>),
}

impl Config {
    pub fn parse(text: &str) -> Result<Self, String> {
        // A missing comma may be a missing value.
        let options = jsonc_parser::ParseOptions { allow_missing_commas: false, ..Default::default() };
        let config = jsonc_parser::parse_to_serde_value::<Option<Self>>(text, &options);
        config.map_err(|error| error.to_string())?.ok_or_else(|| "it is empty".into())
    }

    /// The Dockerfile and its context, from the folder of this file.
    pub fn dockerfile(&self) -> Option<(&str, &str)> {
        let context = self.build.context.as_deref().or(self.context.as_deref()).unwrap_or(".");
        Some((self.build.dockerfile.as_deref().or(self.docker_file.as_deref())?, context))
    }

    pub fn left_out(&self) -> Vec<String> {
        let asks = |(name, value): &(&String, &Value)| {
            let is_empty = value.is_null() || value.as_array().is_some_and(Vec::is_empty);
            !is_empty && value.as_object().is_none_or(|it| !it.is_empty()) && !HARMLESS.contains(&name.as_str())
        };
        let explain = |(name, value): (&String, &Value)| match (name.as_str(), value) {
            ("features", Value::Object(features)) => {
                let names: Vec<_> = features.keys().map(String::as_str).collect();
                format!(
                    "features ({}): install them in the Dockerfile, or with `prestage profile edit`",
                    names.join(", ")
                )
            }
            ("dockerComposeFile", _) => {
                format!("{name}: the sandbox has the default image, where `docker compose up` works")
            }
            ("containerUser" | "remoteUser", _) => format!("{name}: commands run as `sandbox`, who may use sudo"),
            ("workspaceFolder", _) => format!("{name}: the repository is under /workspace"),
            ("appPort", _) => format!("{name}: it would open a port of the host; list it in forwardPorts"),
            (name, _) if PRIVILEGES.contains(&name) => format!("{name}: a repository gets nothing of the host's"),
            _ => format!("{name}: not supported"),
        };
        let build = self.build.others.iter().filter(asks).map(|(name, _)| format!("build.{name}: not supported"));
        self.others.iter().filter(asks).map(explain).chain(build).collect()
    }
}
