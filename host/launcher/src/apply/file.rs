//! The shape of the file. The doc comments here are the descriptions in its JSON Schema.

use std::collections::BTreeMap;
use std::path::PathBuf;

use prestage_model::network::NetworkChanges;
use prestage_model::{BoundHost, FailurePolicy};
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::Deserialize;

/// The JSON Schema of the file, in the draft that TOML editors read.
pub fn schema() -> serde_json::Value {
    let mut schema = SchemaSettings::draft07().into_generator().into_root_schema_for::<File>().to_value();
    without_null(&mut schema);
    schema
}

/// TOML has no null: what is optional is left out.
fn without_null(schema: &mut serde_json::Value) {
    use serde_json::Value::{Array, Object};
    let Object(fields) = schema else { return };
    fields.retain(|_, value| !value.is_null());
    if let Some(Array(forms)) = fields.get_mut("anyOf") {
        forms.retain(|form| form["type"] != "null");
    }
    if let Some(Array(types)) = fields.get("type") {
        let only = types[0].clone();
        fields.insert("type".into(), only);
    }
    fields.values_mut().for_each(without_null);
}

/// What `prestage apply` makes the store match.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "Prestage settings")]
pub struct File {
    /// What each scope holds, by `ORG`, `ORG/WORKSPACE` or `ORG/WORKSPACE/PROJECT`.
    pub scopes: BTreeMap<String, ScopeEntry>,
}

/// All that one scope holds. What is not listed is archived or removed, except secrets with stored values.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ScopeEntry {
    /// Git URLs or folders whose checkouts launch in this project. Automations launch the first.
    #[serde(default)]
    pub repositories: Vec<String>,
    /// Profiles, by name.
    #[serde(default)]
    pub profiles: BTreeMap<String, ProfileEntry>,
    /// Secrets that a host command gives, by name.
    #[serde(default)]
    pub secrets: BTreeMap<String, SecretEntry>,
    /// Stored launches of this project, by name.
    #[serde(default)]
    pub automations: BTreeMap<String, AutomationEntry>,
    /// Plugins, which the scopes inside this one inherit.
    #[serde(default)]
    pub plugins: Vec<PluginEntry>,
    /// The most that any launch in this scope may reach, whatever its profile says.
    #[serde(default)]
    pub network_ceiling: NetworkChanges,
}

/// A setup script and its settings. It has exactly one of `script`, `inline` and `example`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(extend("oneOf" = [{"required": ["script"]}, {"required": ["inline"]}, {"required": ["example"]}]))]
pub struct ProfileEntry {
    /// The script's file, from the folder of this one.
    pub script: Option<PathBuf>,
    /// The script's text.
    pub inline: Option<String>,
    /// The name of a script from `prestage profile examples`.
    pub example: Option<String>,
    /// Whether it is marked as its level's default.
    #[serde(default)]
    pub default: bool,
    /// Secrets that the script gets, each as `NAME` or `NAME:VARIABLE`. With `@HOST,HOST` after that, it gets a
    /// placeholder, and only HTTPS requests to those hosts get the value.
    #[serde(default)]
    pub secrets: Vec<String>,
    /// How long the script may run, such as `90s` or `10m`: 5 minutes unless given, and 60 at most.
    pub timeout: Option<String>,
    /// Whether the agent starts after a failed script (`continue`, unless given) or the launch stops (`fail`).
    #[schemars(with = "Option<String>", extend("enum" = ["continue", "fail"]))]
    pub on_failure: Option<FailurePolicy>,
    /// Globs of files in which the script may leave a secret.
    #[serde(default)]
    pub allow_paths: Vec<String>,
    /// The file of a script that runs on every launch, warm or cold, from the folder of this one.
    pub start: Option<PathBuf>,
    /// Whether a successful setup is kept, for later launches to start from.
    #[serde(default)]
    pub snapshot: bool,
    /// Globs of the repository's files that the snapshot depends on: all of them unless given.
    #[serde(default)]
    pub watch: Vec<String>,
    /// The image, when not the default one.
    pub image: Option<String>,
    /// The sandbox's memory, such as `4GiB`.
    pub memory: Option<String>,
    /// The sandbox's processor time, in cores.
    pub cpus: Option<f64>,
    /// How many processes and threads the sandbox may have.
    pub processes: Option<u64>,
    /// Where setup and the agent may connect: anywhere, unless given.
    #[serde(default)]
    pub network: NetworkChanges,
}

/// A secret whose value is not stored.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SecretEntry {
    /// A shell command that prints the value. It runs on the host at each launch that needs it.
    pub command: String,
    /// The only hosts that the value may go to, in HTTPS requests. With any, no sandbox holds it.
    pub hosts: Option<Vec<BoundHost>>,
}

/// A stored launch.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AutomationEntry {
    /// The agent's program and arguments.
    pub agent: Vec<String>,
    /// The profile, as `NAME` or `SCOPE/NAME`, when not the default.
    pub profile: Option<String>,
    /// Whether to run no profile.
    #[serde(default)]
    pub no_profile: bool,
    /// A git URL or folder, when not the project's first repository.
    pub repository: Option<String>,
    /// The branch, tag or commit.
    #[serde(rename = "ref")]
    pub reference: Option<String>,
    /// When a server starts it: minute, hour, day, month and weekday, as in a crontab.
    pub schedule: Option<String>,
    /// The schedule's zone, such as `Europe/Paris`, in place of UTC.
    pub time_zone: Option<String>,
    /// The name of a secret of the project. A request that is signed with that makes a server start it.
    pub webhook_secret: Option<String>,
}

/// A plugin. Its name comes from its component.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PluginEntry {
    /// A component's file or a built plugin's folder, from the folder of this file; `oci://REFERENCE`; or `bundled:NAME`.
    pub source: String,
    /// The digest that its component must have, as `sha256:…`.
    pub digest: Option<String>,
    /// Values for its settings.
    #[serde(default)]
    pub settings: BTreeMap<String, String>,
}
