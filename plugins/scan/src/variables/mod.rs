//! The variables that a repository needs, and who can supply each.

mod backends;
mod dotenvx;
mod names;
mod registries;
mod registry_files;
mod supply;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use manifests::{Files, path};
pub use names::could_be_secret;
use prestage_plugin_sdk::detector::{Remote, Supply, Variable};
use supply::Surroundings;

use crate::compose::Stack;
use crate::projects::Draft;
use crate::{among, dotenv, layout};

/// What any shell or CI system sets.
const AMBIENT: &str =
    "HOME PWD USER PATH SHELL TMPDIR TEMP UID GID HOSTNAME CI APPDATA USERPROFILE PROJECT_ROOT PROJECT_CWD
    XDG_CACHE_HOME XDG_CONFIG_HOME XDG_DATA_HOME XDG_RUNTIME_DIR COMPOSE_PROJECT_NAME";

/// How many folders' examples are read.
const MAX_FOLDERS: usize = 200;

pub fn find(files: &Files, drafts: &[Draft], stacks: &[Stack]) -> (Vec<Variable>, Vec<Remote>) {
    let (mut found, remotes) = registries::find(files, drafts);
    let encrypted = dotenvx::find(files);
    found.extend(encrypted.iter().map(|file| file.key.clone()));
    found.extend(examples(files, stacks, &encrypted));
    found.extend(required_by_compose(files, stacks));

    // A name is reported once: where it was first found, unless a later use needs more.
    let (mut variables, mut places): (Vec<Variable>, BTreeMap<String, usize>) = Default::default();
    for variable in found.into_iter().filter(|variable| dotenv::is_name(&variable.name)) {
        if variable.kind != "example" && among(AMBIENT, &variable.name) {
            continue;
        }
        let place = *places.entry(variable.name.clone()).or_insert(variables.len());
        match variables.get_mut(place) {
            Some(earlier) if earlier.supply == Supply::Optional && variable.supply != Supply::Optional => {
                *earlier = variable
            }
            Some(_) => {}
            None => variables.push(variable),
        }
    }
    (variables, remotes)
}

fn examples(files: &Files, stacks: &[Stack], encrypted: &[dotenvx::Encrypted]) -> Vec<Variable> {
    let mut seen = BTreeSet::new();
    let mut dirs: Vec<&str> = files.matching(&dotenv::is_example).into_iter().map(path::dir).collect();
    let is_used = |dir: &str| {
        (!layout::is_aside(dir) && !layout::is_hidden(dir))
            || stacks.iter().any(|stack| stack.primary && stack.dir == dir)
    };
    dirs.retain(|dir| is_used(dir) && seen.insert(*dir));
    dirs.truncate(MAX_FOLDERS);
    files.fetch(&dirs.iter().flat_map(|dir| dotenv::examples_in(files, dir)).collect::<Vec<_>>());

    let services: BTreeSet<&str> =
        stacks.iter().flat_map(|stack| &stack.members).map(|member| member.name.as_str()).collect();
    let mut variables = Vec::new();
    for dir in dirs {
        let own: Vec<dotenv::Entry> =
            files.get(dir, ".env").map_or(Vec::new(), |file| dotenv::parse(files.source(".", file)));
        let given: BTreeSet<&str> = own
            .iter()
            .filter(|entry| !names::is_placeholder(&entry.value) && !dotenvx::is_encrypted(entry))
            .map(|entry| entry.name)
            .collect();
        let (mut copied, mut listed) = (BTreeSet::new(), BTreeSet::new());
        let mut examples: Vec<_> = dotenv::examples_in(files, dir)
            .into_iter()
            .map(|file| (file, dotenv::parse(files.source(".", file))))
            .collect();
        // Of alternatives, the one that names the most services goes with the Compose file.
        let is_service = |entry: &&dotenv::Entry| services.contains(backends::host_of(&entry.value));
        examples.sort_by_cached_key(|(file, entries)| {
            (!file.ends_with(".env.example"), Reverse(entries.iter().filter(is_service).count()))
        });
        for (file, entries) in examples {
            let surroundings = Surroundings::new(files, dir, &entries, stacks);
            let real = path::join(dir, &dotenv::real_name(path::name(file)));
            let is_copied = !files.has(".", &real) && copied.insert(real.clone());
            // The last assignment of a name is the one that counts.
            let last: BTreeMap<&str, u32> = entries.iter().map(|entry| (entry.name, entry.evidence.line)).collect();
            for entry in
                entries.iter().filter(|entry| last[entry.name] == entry.evidence.line && listed.insert(entry.name))
            {
                let mut variable = match given.contains(entry.name) {
                    true => Variable::new(entry.name, "example", Supply::Preset, entry.evidence.clone()),
                    false => surroundings.judge(entry, "example"),
                };
                let holder = encrypted
                    .iter()
                    .find(|file| path::dir(&file.key.evidence.file) == dir && file.names.contains(entry.name));
                variable.details.extend(holder.map(|file| ("or".into(), file.key.name.clone())));
                variable.details.extend(is_copied.then(|| ("copy_to".into(), real.clone())));
                variables.push(variable);
            }
        }
    }
    variables
}

fn required_by_compose(files: &Files, stacks: &[Stack]) -> Vec<Variable> {
    let mut variables = Vec::new();
    for stack in stacks.iter().filter(|stack| stack.primary) {
        let surroundings = Surroundings::new(files, stack.dir, &[], &[]);
        let off: BTreeSet<&str> =
            stack.members.iter().filter(|member| !member.active).map(|member| member.name.as_str()).collect();
        for reference in &stack.references {
            let name = reference.name.clone().leak();
            let entry = dotenv::Entry {
                name,
                value: String::new(),
                literal: false,
                comment: String::new(),
                evidence: reference.evidence.clone(),
            };
            let mut variable = surroundings.judge(&entry, "compose");
            // Compose interpolates every service before it applies profiles, so `:?` holds in all of them.
            if !reference.required && reference.service.as_deref().is_some_and(|service| off.contains(service)) {
                variable = Variable::new(name, "compose", Supply::Optional, entry.evidence);
            } else if names::Name::of(name).is_backend_password() {
                variable = supply::generated(variable, supply::RANDOM);
            } else if reference.required && variable.supply == Supply::Optional {
                variable.supply = Supply::Person;
            }
            variables.push(variable);
        }
    }
    variables
}
