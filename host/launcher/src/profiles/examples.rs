//! The example profiles that ship inside the program.

use prestage_model::{Error, Result};
use serde::Serialize;

macro_rules! embedded {
    ($($name:literal),*) => { &[$(($name, include_str!(concat!("../../../../examples/profiles/", $name, ".sh")))),*] };
}

const SCRIPTS: &[(&str, &str)] =
    embedded!["starter", "node", "python", "system-packages", "services", "private-registry", "go-rust"];

/// A script to start from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, schemars::JsonSchema)]
pub struct Example {
    /// Its name.
    pub name: &'static str,
    /// What it does, in a line.
    pub description: &'static str,
    /// The bash text.
    pub script: &'static str,
}

/// Every example, simplest first.
pub fn examples() -> impl Iterator<Item = Example> {
    SCRIPTS.iter().map(|&(name, script)| {
        let description = script.lines().find_map(|line| line.strip_prefix("# ")).unwrap_or_default();
        Example { name, description, script }
    })
}

/// The example of this name.
pub fn example(name: &str) -> Result<Example> {
    examples().find(|example| example.name.eq_ignore_ascii_case(name)).ok_or_else(|| {
        let names: Vec<_> = examples().map(|example| example.name).collect();
        Error::new("profile.example", format!("there is no example {name:?}"))
            .hint(format!("choose one of {}", names.join(", ")))
    })
}
