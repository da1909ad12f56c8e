//! The cases in a project's tests/ folder: each is an input, and beside it what the plugin should make of it.

use std::fs;
use std::path::{Path, PathBuf};

use prestage_model::{Context, Error, Result};
use prestage_plugin::{Log, PluginHost, PluginSet, Settings};
use serde::{Deserialize, Serialize};

use super::transcript::Transcript;
use super::write;
use crate::plugins::source::read_component;
use crate::text::{read_text, unix_text};

pub(super) const CODE: &str = "plugin.test";
const MAX_TEXT_BYTES: usize = 64 << 20;

/// One input: `NAME.output`, `NAME.handover`, or a folder.
#[derive(Debug, Clone)]
pub struct Case(PathBuf);

/// How a case went.
#[derive(Debug, Clone, Serialize)]
pub struct CaseResult {
    /// The input's file name.
    pub name: String,
    /// Whether the plugin kept within its limits and gave what was expected.
    pub passed: bool,
    /// Whether the expected file was rewritten.
    pub updated: bool,
    /// From what was expected to what the plugin gave, as a unified diff; empty if they agree.
    pub diff: String,
    /// How the plugin failed, if it did.
    pub error: Option<Error>,
    /// What it logged and printed, with its panic message.
    pub log: String,
}

/// `INPUT.toml` beside an input, or else `defaults.toml`.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
struct Options {
    exit_code: i32,
    with_bundled: bool,
    settings: Settings,
}

/// A project's cases, by name.
pub fn cases(project: &Path) -> Result<Vec<Case>> {
    let folder = project.join("tests");
    let is_input = |path: &PathBuf| {
        (path.is_dir() && !path.ends_with("__pycache__"))
            || path.extension().is_some_and(|it| it == "output" || it == "handover")
    };
    let mut inputs: Vec<PathBuf> =
        fs::read_dir(&folder).into_iter().flatten().flatten().map(|entry| entry.path()).filter(is_input).collect();
    if inputs.is_empty() {
        return Err(Error::new(CODE, format!("{} holds no test case", folder.display()))
            .hint("add a script's output as NAME.output, NAME=value lines as NAME.handover, or a folder of files"));
    }
    inputs.sort();
    Ok(inputs.into_iter().map(Case).collect())
}

impl Case {
    /// Runs a component over the input. With `update`, what it gives becomes what is expected, unless it fails.
    pub fn run(&self, host: &PluginHost, component: &Path, update: bool) -> Result<CaseResult> {
        let Options { exit_code, with_bundled, settings } = self.options()?;
        let plugin =
            host.prepare(&component.display().to_string(), &read_component(component)?, settings).map_err(|error| {
                if error.code == "plugin.setting" {
                    error.hint("give settings under [settings] in tests/defaults.toml")
                } else {
                    error
                }
            })?;
        let bundled = with_bundled.then(PluginSet::bundled);
        let log = Log::default();
        let mut transcript = Transcript::new(host, &plugin, bundled, &log);
        match self.0.extension() {
            _ if self.0.is_dir() => transcript.add_folder(&self.0)?,
            Some(extension) if extension == "handover" => transcript.add_hand_over(&text_of(&self.0)?)?,
            _ => transcript
                .add_output(&fs::read(&self.0).or_fail(CODE, format_args!("read {}", self.0.display()))?, exit_code)?,
        }
        let (actual, error) = transcript.finish();

        let file = self.beside("expected");
        let expected = file.exists().then(|| text_of(&file)).transpose()?;
        let agrees = expected.as_ref().is_some_and(|expected| significant(expected).eq(significant(&actual)));
        let updated = update && !agrees && error.is_none();
        if updated {
            write(&file, actual.as_bytes())?;
        }
        let mut diff = String::new();
        if !agrees && error.is_none() {
            let before = format!("{}{}", file.display(), if expected.is_some() { "" } else { " (missing)" });
            let expected = expected.unwrap_or_default();
            diff = similar::TextDiff::from_lines(&expected, &actual)
                .unified_diff()
                .header(&before, "what the plugin gave")
                .to_string();
        }
        let name = self.0.file_name().unwrap_or_default().to_string_lossy().into();
        Ok(CaseResult { name, passed: error.is_none() && (agrees || updated), updated, diff, error, log: log.text() })
    }

    fn beside(&self, extension: &str) -> PathBuf {
        self.0.with_added_extension(extension)
    }

    fn options(&self) -> Result<Options> {
        let Some(file) =
            [self.beside("toml"), self.0.with_file_name("defaults.toml")].into_iter().find(|it| it.exists())
        else {
            return Ok(Options::default());
        };
        toml::from_str(&text_of(&file)?).or_fail(CODE, format_args!("read {}", file.display()))
    }
}

/// Editors add and remove spaces at the ends of lines, and empty lines.
fn significant(text: &str) -> impl Iterator<Item = &str> {
    text.lines().map(str::trim_end).filter(|line| !line.is_empty())
}

fn text_of(file: &Path) -> Result<String> {
    read_text(file, CODE, MAX_TEXT_BYTES).map(|text| unix_text(&text))
}
