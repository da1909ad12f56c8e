//! The private keys of env files that dotenvx encrypted.

use std::collections::BTreeSet;

use manifests::{Files, path};
use prestage_plugin_sdk::detector::{Supply, Variable};

use crate::dotenv::{self, Entry};

pub struct Encrypted {
    pub key: Variable,
    /// The variables that the key unlocks.
    pub names: BTreeSet<&'static str>,
}

pub fn is_encrypted(entry: &Entry) -> bool {
    entry.value.starts_with("encrypted:")
}

pub fn find(files: &Files) -> Vec<Encrypted> {
    let is_env_file = |name: &str| {
        (name.starts_with(".env") || name.ends_with(".env")) && name != ".env.keys" && !dotenv::is_example(name)
    };
    let candidates = files.matching(&is_env_file);
    files.fetch(&candidates);
    let encrypted = candidates.into_iter().filter_map(|file| {
        let entries = dotenv::parse(files.source(".", file));
        let first = entries.iter().find(|entry| is_encrypted(entry))?;
        let public = entries.iter().find(|entry| entry.name.starts_with("DOTENV_PUBLIC_KEY"));
        let name = public
            .map_or_else(|| by_file_name(path::name(file)), |public| public.name.replacen("PUBLIC", "PRIVATE", 1));
        let mut key = Variable::new(&name, "dotenvx", Supply::Person, public.unwrap_or(first).evidence.clone());
        let is_for_elsewhere = name.split('_').any(|word| crate::among("PRODUCTION PROD STAGING PREVIEW CI", word));
        key.details.extend(is_for_elsewhere.then(|| ("try_without".into(), "true".into())));
        Some(Encrypted {
            key,
            names: entries.iter().filter(|entry| is_encrypted(entry)).map(|entry| entry.name).collect(),
        })
    });
    encrypted.collect()
}

/// The key's name for a file with no public key.
fn by_file_name(name: &str) -> String {
    let name = name.to_ascii_lowercase();
    let environment = match name.trim_end_matches(".txt") {
        ".env" => return "DOTENV_PRIVATE_KEY".into(),
        name if name.matches('.').count() < 2 => name.replacen(".env", "development", 1),
        name => name.split('.').skip(2).take(2).collect::<Vec<_>>().join("_"),
    };
    format!("DOTENV_PRIVATE_KEY_{}", super::names::shout(&environment))
}
