//! What a plugin makes of one input, as text that reads well in a diff.

use std::fmt::Write;
use std::path::Path;

use prestage_model::{Context, Error, EventKind, Outcome, Result};
use prestage_plugin::{Inspector, Judgement, Log, Plugin, PluginHost, PluginSet, Repository, Seen, Verdict};
use serde::Serialize;
use serde_json::Value;

use super::fixtures::CODE;

pub(super) struct Transcript<'a> {
    host: &'a PluginHost,
    plugin: &'a Plugin,
    /// The plugins that run before this one.
    bundled: Option<PluginSet>,
    log: &'a Log,
    text: String,
    error: Option<Error>,
}

impl<'a> Transcript<'a> {
    pub(super) fn new(host: &'a PluginHost, plugin: &'a Plugin, bundled: Option<PluginSet>, log: &'a Log) -> Self {
        Self { host, plugin, bundled, log, text: String::new(), error: None }
    }

    /// The text, and the plugin's first failure.
    pub(super) fn finish(self) -> (String, Option<Error>) {
        (self.text, self.error)
    }

    fn plugins(&self) -> Vec<&Plugin> {
        self.bundled.iter().flat_map(PluginSet::iter).chain([self.plugin]).collect()
    }

    fn inspector(&self) -> Inspector {
        Inspector::for_author(self.host, &self.plugins(), self.log)
    }

    pub(super) fn add_output(&mut self, output: &[u8], code: i32) -> Result<()> {
        self.require(
            self.plugin.parser.is_some() || self.plugin.policy.is_some(),
            "an output parser or a leak policy",
        )?;
        let mut inspector = self.inspector();
        // As from a script that prints line by line.
        for line in output.strip_prefix("\u{feff}".as_bytes()).unwrap_or(output).split_inclusive(|byte| *byte == b'\n')
        {
            inspector.push(line, &mut |seen| self.add_seen(seen));
        }
        inspector.finish(&Outcome::Exited { code }, &mut |seen| self.add_seen(seen));
        Ok(())
    }

    fn add_seen(&mut self, seen: Seen) {
        match seen {
            Seen::Text(lines) => {
                for line in String::from_utf8_lossy(lines).replace("\r\n", "\n").split_terminator(['\n', '\r']) {
                    self.add_line(format!("| {line}").trim_end());
                }
            }
            Seen::Step { name, .. } => self.add_line(&format!("step: {name}")),
            Seen::StepEnd => self.add_line("end of step"),
            Seen::Stop(_) => self.add_line("the launch stops"),
            Seen::Event(EventKind::PluginFailed { error, .. }) => self.error = self.error.take().or(Some(error)),
            Seen::Event(event) => {
                let mut fields = pruned(&event);
                let kind = fields.as_object_mut().and_then(|fields| fields.remove("kind")).unwrap_or_default();
                self.add_line(&format!("{}: {fields}", kind.as_str().unwrap_or_default()));
            }
        }
    }

    pub(super) fn add_hand_over(&mut self, text: &str) -> Result<()> {
        self.require(self.plugin.policy.is_some(), "a leak policy")?;
        let mut inspector = self.inspector();
        for (index, line) in
            text.lines().enumerate().filter(|(_, line)| !line.trim().is_empty() && !line.starts_with('#'))
        {
            let (name, value) = line
                .split_once('=')
                .ok_or_else(|| Error::new(CODE, format!("line {} of a .handover file is not NAME=value", index + 1)))?;
            self.add_judgement(name, inspector.judge_handover(name, value, &[]));
        }
        Ok(())
    }

    /// To a detector the folder is a repository; to a policy, the files that setup changed.
    pub(super) fn add_folder(&mut self, folder: &Path) -> Result<()> {
        self.require(self.plugin.detector || self.plugin.policy.is_some(), "a detector or a leak policy")?;
        if self.plugin.detector {
            match self.host.try_detectors(&self.plugins(), Repository::walk(folder)?, self.log) {
                Ok(scan) => self.add_line(&format!("{:#}", pruned(&scan))),
                Err(error) => self.error = Some(error),
            }
        }
        if self.plugin.policy.is_some() {
            let mut inspector = self.inspector();
            for entry in walkdir::WalkDir::new(folder).sort_by_file_name() {
                let entry = entry.or_fail(CODE, format_args!("list {}", folder.display()))?;
                if entry.file_type().is_file() {
                    let content =
                        std::fs::read(entry.path()).or_fail(CODE, format_args!("read {}", entry.path().display()))?;
                    let path = format!("/{}", entry.path().strip_prefix(folder).unwrap_or(entry.path()).display());
                    self.add_judgement(&path, inspector.judge_file(&path, &String::from_utf8_lossy(&content), &[]));
                }
            }
        }
        Ok(())
    }

    fn add_judgement(&mut self, name: &str, Judgement { verdict, reason, failure, .. }: Judgement) {
        self.error = self.error.take().or(failure);
        self.add_line(&match verdict {
            Verdict::Allow => format!("{name}: allow"),
            Verdict::Redact(text) => format!("{name}: redact to {text}"),
            Verdict::Refuse => format!("{name}: refuse, since {reason}"),
            Verdict::Stop => format!("{name}: stop, since {reason}"),
        });
    }

    fn add_line(&mut self, line: &str) {
        let _ = writeln!(self.text, "{line}");
    }

    fn require(&self, fits: bool, kind: &str) -> Result<()> {
        let message = format!("a case in tests/ is for {kind}, which plugin {} is not", self.plugin);
        if fits { Ok(()) } else { Err(Error::new(CODE, message).hint("remove that case, or export its world")) }
    }
}

/// Leaves out empty fields, so that a field which a later Prestage adds breaks no one's tests.
fn pruned(value: &impl Serialize) -> Value {
    fn prune(value: &mut Value) -> bool {
        match value {
            Value::Object(fields) => {
                fields.retain(|_, field| prune(field));
                !fields.is_empty()
            }
            Value::Array(items) => {
                items.retain_mut(prune);
                !items.is_empty()
            }
            other => !other.is_null(),
        }
    }
    let mut value = serde_json::json!(value);
    prune(&mut value);
    value
}
