//! Compose's `${NAME}` and its operators.

use std::collections::BTreeMap;

use manifests::{Files, Node, Value};
use prestage_plugin_sdk::detector::Evidence;

use crate::{dotenv, variables};

const MAX_NESTING: usize = 16;
/// Values may refer to one another, so without a limit each line of an env file could double them.
const MAX_VALUE_BYTES: usize = 4096;

/// A use of a variable that nothing sets and that has no default.
pub struct Reference {
    pub name: String,
    /// Whether Compose refuses to go on without it.
    pub required: bool,
    /// The service in whose own text it stands.
    pub service: Option<String>,
    pub evidence: Evidence,
}

/// The values of a project's env files.
#[derive(Clone, Default)]
pub struct Environment(BTreeMap<&'static str, String>);

impl Environment {
    /// Adds a file's values, under those that are set already.
    pub fn with_file(&self, files: &Files, file: &str) -> Self {
        let mut all = self.clone();
        for entry in dotenv::parse(files.source(".", file)).into_iter().filter(|entry| !self.0.contains_key(entry.name))
        {
            let value = if entry.literal { entry.value } else { all.expand(&entry.value, 0, &mut |_, _| {}) };
            // A credential counts as set, but wherever it is used its name stands for it, so it cannot be shown.
            let hidden = variables::could_be_secret(entry.name, &value);
            all.0.insert(entry.name, if hidden { hide(entry.name, &value) } else { value });
        }
        all
    }

    /// The same variables, each standing for itself. A service's own settings hold logins under any name.
    fn by_name_only(&self) -> Self {
        Self(self.0.iter().map(|(name, value)| (*name, hide(name, value))).collect())
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    /// Interpolates every value below a node.
    pub fn apply(&self, node: &mut Node, service: Option<&str>, references: &mut Vec<Reference>) {
        let evidence = || Evidence::new(node.file, node.line);
        match &mut node.value {
            Value::Text(text) if text.contains('$') => {
                let mut note = |name: &str, required| {
                    references.push(Reference {
                        name: name.into(),
                        required,
                        service: service.map(Into::into),
                        evidence: evidence(),
                    });
                };
                *text = self.expand(text, 0, &mut note);
            }
            Value::List(items) => items.iter_mut().for_each(|item| self.apply(item, service, references)),
            Value::Map(entries) => {
                for (key, item) in entries {
                    let hidden = (key == "environment" && !self.0.is_empty()).then(|| self.by_name_only());
                    hidden.as_ref().unwrap_or(self).apply(item, service, references);
                }
            }
            _ => {}
        }
    }

    fn expand(&self, text: &str, depth: usize, unset: &mut dyn FnMut(&str, bool)) -> String {
        let (mut out, mut rest) = (String::new(), text);
        while let Some((before, after)) = rest.split_once('$').filter(|_| depth < MAX_NESTING) {
            out += before;
            let (inner, length) = match after.strip_prefix('{') {
                Some(braced) => match closing(braced) {
                    Some(end) => (&braced[..end], end + 2),
                    None => return out + "$" + after,
                },
                None => (name_of(after), name_of(after).len()),
            };
            rest = &after[length..];
            if inner.is_empty() {
                out.push('$');
                rest = rest.strip_prefix('$').unwrap_or(rest);
                continue;
            }
            let (name, operation) = inner.split_at(name_of(inner).len());
            let (value, operation) = match operation.strip_prefix(':') {
                Some(operation) => (self.get(name).filter(|value| !value.is_empty()), operation),
                None => (self.get(name), operation),
            };
            let result = match (operation.chars().next(), value) {
                (Some('-'), None) | (Some('+'), Some(_)) => self.expand(&operation[1..], depth + 1, unset),
                (Some('+'), None) => String::new(),
                (_, Some(value)) => value.into(),
                (operator, None) => {
                    unset(name, operator == Some('?'));
                    String::new()
                }
            };
            if out.len() + result.len() <= MAX_VALUE_BYTES {
                out += &result;
            }
        }
        out + rest
    }
}

fn hide(name: &str, value: &str) -> String {
    if value.is_empty() { String::new() } else { format!("${{{name}}}") }
}

fn name_of(text: &str) -> &str {
    let end = text.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(text.len());
    if dotenv::is_name(&text[..end]) { &text[..end] } else { "" }
}

fn closing(text: &str) -> Option<usize> {
    let mut open = 1;
    text.bytes().position(|byte| {
        open += i32::from(byte == b'{') - i32::from(byte == b'}');
        open == 0
    })
}
