//! `.prestage/env-setup.json`: how to install, start and test a project.

use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use prestage_model::handover::is_variable_name;
use prestage_model::{Context, Error, Result, Setup};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::{Host, Url};

use crate::text::{read_text, unix_text};

/// Where the record is kept in a checkout.
pub const RECORD_FILE: &str = ".prestage/env-setup.json";

pub(super) const VERSION: u32 = 1;
const CODE: &str = "setup.record";

/// How to install, start and test a project. It holds no secret's value.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Record {
    /// For editors.
    #[serde(rename = "$schema", default, skip_serializing_if = "Option::is_none")]
    pub schema: Option<String>,
    /// The version of this format.
    #[schemars(range(min = 1, max = 1))]
    pub version: u32,
    /// Who wrote the commands. A model's never run beside a secret.
    #[serde(default)]
    pub author: Author,
    /// Tells the scan that this came from. Once a scan gives another plan, that is tried first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scan: Option<String>,
    /// Debian packages to install first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub packages: Vec<String>,
    /// Gets the tools that the other steps need.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub prepare: Vec<Step>,
    /// Files to make from their examples.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub env_files: Vec<EnvFile>,
    /// Defaults and generated values. A project variable of the same name wins.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub variables: Vec<Setting>,
    /// Installs dependencies. Only these steps get registry tokens.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub install: Vec<Step>,
    /// Whatever else belongs in the snapshot.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub after_install: Vec<Step>,
    /// Brings services up and waits until they are healthy, on every launch.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub services: Vec<Step>,
    /// Builds, on every launch.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub build: Vec<Step>,
    /// Brings databases up to date, on every launch.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub migrate: Vec<Step>,
    /// The servers to leave running. With none, the tests are the proof.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub start: Vec<App>,
    /// Runs the tests.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub test: Vec<Step>,
    /// Where the app was proven.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    /// The names of the secrets that it was proven with. This list grants none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub secrets: Vec<String>,
    /// The names of the keys that it was proven without, which are not asked for again.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub without: Vec<String>,
    /// Globs of the files that the snapshot depends on. With none, it depends on all.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub watch: Vec<String>,
}

/// Where a record's commands come from.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Author {
    /// The detectors and the parsers.
    #[default]
    Scan,
    /// A model, for all but `prepare` and `install`.
    Model,
}

/// One command.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Step {
    /// Its folder, if not the project's root.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dir: Option<String>,
    /// Bash text.
    pub run: String,
    /// A folder within its own to put on the PATH. An install step hands it over.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
}

/// One server.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct App {
    /// Its folder, if not the project's root.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dir: Option<String>,
    /// Bash text that stays in the foreground.
    pub run: String,
    /// Where it answers, on localhost.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
}

/// A file that is copied from its example unless it exists.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct EnvFile {
    /// The example.
    pub from: String,
    /// The real file.
    pub to: String,
}

/// A variable to hand over.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Setting {
    /// Its name.
    pub name: String,
    /// A value that is no secret.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
    /// Bash text that prints a value, in place of that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub generate: Option<String>,
}

impl Step {
    pub(super) fn at_root(run: impl Into<String>) -> Self {
        Self { run: run.into(), ..Self::default() }
    }
}

/// The URL, if it is that of a web server in the sandbox.
pub(super) fn local_url(text: &str) -> Option<Url> {
    let url = Url::parse(text).ok().filter(|url| ["http", "https"].contains(&url.scheme()))?;
    let is_local = match url.host()? {
        Host::Domain(name) => name == "localhost" || name.ends_with(".localhost"),
        Host::Ipv4(address) => address.is_loopback(),
        Host::Ipv6(address) => address.is_loopback(),
    };
    is_local.then_some(url)
}

impl Record {
    /// The JSON Schema of the file.
    pub fn schema() -> serde_json::Value {
        schemars::schema_for!(Self).into()
    }

    pub(super) fn text(&self) -> String {
        serde_json::to_string_pretty(self).unwrap_or_default() + "\n"
    }

    pub(super) fn parse(text: &str) -> Result<Self> {
        let refusal = |problem: String| {
            Error::new(CODE, format!("{RECORD_FILE}: {problem}")).hint("mend the file, or add --fresh to write it anew")
        };
        let text = unix_text(text);
        let document: serde_json::Value = serde_json::from_str(&text).map_err(|error| refusal(error.to_string()))?;
        if let Some(version) = document["version"].as_u64().filter(|version| *version != u64::from(VERSION)) {
            return Err(refusal(format!("it has version {version}, and this Prestage reads version {VERSION}")));
        }
        let record: Self = serde_json::from_str(&text).map_err(|error| refusal(error.to_string()))?;
        record.flaw().map_or(Ok(record), |flaw| Err(refusal(flaw)))
    }

    /// What the types alone do not rule out.
    pub(super) fn flaw(&self) -> Option<String> {
        let is_package = |name: &str| {
            name.starts_with(|c: char| c.is_ascii_alphanumeric())
                && name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || "+-.".contains(c))
                && !name.ends_with(".deb")
        };
        let mut names = self.variables.iter().map(|it| &it.name).chain(&self.without);
        let mut urls = self.start.iter().flat_map(|app| &app.url).chain(&self.url);
        let unclear = self.variables.iter().find(|it| it.value.is_some() == it.generate.is_some());
        let bad_glob = self.watch.iter().find(|glob| globset::Glob::new(glob).is_err());
        (names.find(|name| !is_variable_name(name)).map(|name| format!("{name:?} cannot name a variable")))
            .or(unclear.map(|it| format!("variable {} needs one of `value` and `generate`", it.name)))
            .or(self.packages.iter().find(|name| !is_package(name)).map(|name| format!("{name:?} names no package")))
            .or(urls.find(|url| local_url(url).is_none()).map(|url| format!("{url:?} is no HTTP URL on localhost")))
            .or(bad_glob.map(|glob| format!("{glob:?} is no glob")))
            .or(self.text().contains("\\u0000").then(|| "it holds a NUL character".into()))
    }
}

/// The record's place in a checkout.
pub(super) struct RecordFile(pub PathBuf);

impl RecordFile {
    /// A link would let a repository have any file of the host read or overwritten.
    pub fn within(dir: &Path) -> Result<Self> {
        let file = dir.join(RECORD_FILE);
        match file.ancestors().take(2).find(|path| path.is_symlink()) {
            Some(link) => {
                Err(Error::new(CODE, format!("{} is a link, which Prestage does not follow", link.display()))
                    .hint("remove it"))
            }
            None => Ok(Self(file)),
        }
    }

    pub fn read(&self) -> Result<Option<String>> {
        self.0.is_file().then(|| read_text(&self.0, CODE, Setup::MAX_SCRIPT_BYTES)).transpose()
    }

    /// Replaces the file whole, or removes it.
    pub fn write(&self, text: Option<&str>) -> Result<()> {
        let dir = self.0.parent().unwrap_or(&self.0);
        let write = || -> io::Result<()> {
            let Some(text) = text else { return fs::remove_file(&self.0).map(|()| drop(fs::remove_dir(dir))) };
            fs::create_dir_all(dir)?;
            let mut file = tempfile::Builder::new().permissions(fs::Permissions::from_mode(0o666)).tempfile_in(dir)?;
            file.write_all(text.as_bytes())?;
            file.persist(&self.0).map(drop).map_err(|error| error.error)
        };
        write().or_fail(CODE, format_args!("write {}", self.0.display()))
    }
}
