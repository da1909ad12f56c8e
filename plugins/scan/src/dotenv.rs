//! Env files: their syntax, and which of them are examples.

use manifests::{Files, Source, path};
use prestage_plugin_sdk::detector::Evidence;

use crate::among;

/// One assignment.
pub struct Entry {
    pub name: &'static str,
    /// Without quotes. It may be a real secret, so it never goes into a finding or a warning.
    pub value: String,
    /// Whether single quotes keep `$` from being expanded.
    pub literal: bool,
    /// The comments just above it and beside it, in lower case.
    pub comment: String,
    pub evidence: Evidence,
}

pub fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && text.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_')
}

/// The assignments of a file. Lines that are none are passed over, as dotenv libraries do.
pub fn parse(source: Source) -> Vec<Entry> {
    let (mut entries, mut above) = (Vec::new(), String::new());
    let (mut rest, mut number) = (source.text, 1);
    while !rest.is_empty() {
        let mut end = rest.find('\n').unwrap_or(rest.len());
        let line = rest[..end].trim();
        match (line.strip_prefix('#'), assignment(&rest[..end])) {
            (Some(comment), _) if above.len() < 1000 => above.extend([comment, "\n"]),
            (None, Some((name, start))) => {
                let (value, length) = value(&rest[start..], end - start);
                end = rest[start + length..].find('\n').map_or(rest.len(), |at| start + length + at);
                let comment = (std::mem::take(&mut above) + &rest[start + length..end]).to_ascii_lowercase();
                let literal = rest[start..].starts_with('\'');
                entries.push(Entry { name, value, literal, comment, evidence: Evidence::new(source.file, number) });
            }
            _ => above.clear(),
        }
        number += 1 + rest[..end].matches('\n').count() as u32;
        rest = rest.get(end + 1..).unwrap_or_default();
    }
    entries
}

/// The name that a line assigns, and where its value begins.
fn assignment(line: &'static str) -> Option<(&'static str, usize)> {
    let (left, right) =
        line.split_once('=').filter(|(left, _)| !left.contains(':')).or_else(|| line.split_once(": "))?;
    let name = left.trim().strip_prefix("export").filter(|name| name.starts_with([' ', '\t'])).unwrap_or(left).trim();
    let is_setting = line[left.len()..].starts_with('=') || !name.contains(|c: char| c.is_ascii_lowercase());
    (is_name(name) && is_setting).then_some((name, line.len() - right.trim_start().len()))
}

/// A value and the bytes that it takes. A quoted one may run past `line`, the length of its first line.
fn value(text: &str, line: usize) -> (String, usize) {
    if let Some(quote) = text[..line].chars().next().filter(|c| "\"'`".contains(*c)) {
        let mut closings = text.match_indices(quote).skip(1).filter(|(at, _)| !text[..*at].ends_with('\\'));
        let ends_line = |at: usize| {
            let after = text[at + 1..].split('\n').next().unwrap_or_default().trim();
            at < line || after.is_empty() || after.starts_with('#')
        };
        if let Some((at, _)) = closings.next().filter(|(at, _)| ends_line(*at)) {
            return (text[1..at].into(), at + 1);
        }
    }
    let is_comment = |at: &usize| *at == 0 || text[..*at].ends_with([' ', '\t']);
    let length = text[..line].match_indices('#').map(|(at, _)| at).find(is_comment).unwrap_or(line);
    (text[..length].trim().into(), length)
}

fn parts(name: &str) -> impl Iterator<Item = &str> {
    name.split(['.', '-', '_']).filter(|part| !part.is_empty())
}

fn is_marker(part: &str) -> bool {
    among("example examples sample template tpl tmpl dist default defaults", part)
}

/// Whether a file's name is one of the many for an env example: `.env.example`, `sample.env`, `env-example-sql`.
pub fn is_example(name: &str) -> bool {
    let is_code = among(
        "js mjs cjs ts py rb go php json yml yaml toml md sh erb j2 xml",
        name.rsplit('.').next().unwrap_or(name),
    );
    parts(name).any(|part| among("env envrc dotenv", part)) && parts(name).any(is_marker) && !is_code
}

/// The name of the real file that an example stands for, where its own name tells.
pub fn real_name(example: &str) -> String {
    let kept: Vec<&str> = parts(example).filter(|part| !is_marker(part)).collect();
    if kept[..] == ["envrc"] || (example.starts_with(".env.") && kept.len() > 1) {
        format!(".{}", kept.join("."))
    } else {
        ".env".into()
    }
}

/// A folder's examples, the likeliest first. Those for deployment count only where there is no other.
pub fn examples_in(files: &Files, dir: &str) -> Vec<&'static str> {
    let mut found = files.in_folder(dir);
    found.retain(|file| is_example(path::name(file)));
    let deploys =
        |file: &&str| parts(path::name(file)).any(|part| among("production prod staging ci test testing e2e", part));
    if !found.iter().all(deploys) {
        found.retain(|file| !deploys(file));
    }
    found.sort_by_key(|file| (parts(path::name(file)).count(), !file.ends_with(".env.example")));
    found
}
