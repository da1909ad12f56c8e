use std::io;

use bytesize::ByteSize;
use prestage::plugins::{Inspection, Triggers};

use crate::output;

pub fn show(Inspection { plugin, worlds, imports }: &Inspection) -> io::Result<()> {
    let manifest = &plugin.manifest;
    output::line(format!("{} {}: {}", manifest.name, manifest.version, manifest.description))?;
    section("Worlds", [super::kinds(worlds)])?;
    section("Size", [ByteSize(plugin.size).to_string()])?;
    section("Digest", [plugin.digest.clone()])?;

    let (wasi, own): (Vec<_>, Vec<_>) = imports.iter().cloned().partition(|name| name.starts_with("wasi:"));
    let wasi = (!wasi.is_empty()).then(|| format!("{} WASI interfaces, all empty (--json names them)", wasi.len()));
    section("Imports", own.into_iter().chain(wasi))?;

    let settings = manifest.settings.iter().map(|setting| {
        let default = setting.default.as_ref().map_or("required".into(), |value| format!("default: {value:?}"));
        format!("{}: {} ({default})", setting.name, setting.description)
    });
    section("Settings", settings)?;

    let mut woken = Vec::new();
    if plugin.detector {
        woken.push(if manifest.globs.is_empty() {
            "every repository".into()
        } else {
            format!("paths: {:?}", manifest.globs)
        });
    }
    if let Some(policy) = &plugin.policy {
        woken.extend(describe("output, to search", &policy.output));
        woken.extend(describe("hand-over values", &policy.hand_over));
        woken.extend((!policy.files.is_empty()).then(|| format!("changed files: {:?}", policy.files)));
        woken.push("any policy's finding, to judge".into());
    }
    if let Some(parser) = &plugin.parser {
        woken.extend(describe("output, to parse", &parser.output));
        woken.extend(parser.failure.then(|| "a failed script".into()));
    }
    section("Woken by", woken)
}

fn describe(place: &str, triggers: &Triggers) -> Option<String> {
    let needles: Vec<&str> = triggers.needles.iter().map(|needle| needle.text.as_str()).collect();
    match triggers.every_line {
        true => Some(format!("{place}: every line")),
        false => (!needles.is_empty()).then(|| format!("{place}: {needles:?}")),
    }
}

fn section(label: &str, lines: impl IntoIterator<Item = String>) -> io::Result<()> {
    let mut lines = lines.into_iter();
    output::line(format!("{label:10}{}", lines.next().unwrap_or("none".into())))?;
    lines.try_for_each(|line| output::line(format!("{:10}{line}", "")))
}
