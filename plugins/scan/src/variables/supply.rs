//! Sorts a variable by where its value can come from.

use std::collections::BTreeSet;

use manifests::Files;
use prestage_plugin_sdk::detector::{Supply, Variable};

use super::backends;
use super::names::{Name, is_placeholder, shout};
use crate::among;
use crate::compose::{Member, Stack};
use crate::dotenv::Entry;

pub const RANDOM: &str = "od -An -N32 -tx1 /dev/urandom | tr -d ' \\n'";
const LARAVEL_KEY: &str = "echo \"base64:$(head -c 32 /dev/urandom | base64)\"";

/// What else the repository says that bears on a variable.
pub struct Surroundings<'a> {
    services: Vec<&'a Member>,
    /// The first words of features that the file turns off.
    switched_off: BTreeSet<String>,
    /// The first words of settings that name an account, as `X_CLIENT_ID` does beside `X_SECRET`.
    with_account: BTreeSet<String>,
    /// The first words of connections that the file describes part by part.
    described: BTreeSet<String>,
    is_laravel: bool,
}

pub fn generated(mut variable: Variable, command: &str) -> Variable {
    variable.supply = Supply::Generate;
    variable.details = vec![("generate".into(), command.into())];
    variable
}

impl<'a> Surroundings<'a> {
    pub fn new(files: &Files, dir: &str, entries: &[Entry], stacks: &'a [Stack]) -> Self {
        let families = |test: fn(&Name, &str) -> bool| {
            let names = entries.iter().map(|entry| (Name::of(entry.name), entry.value.as_str()));
            names.filter(|(name, value)| test(name, value)).map(|(name, _)| name.family().into()).collect()
        };
        Self {
            services: stacks.iter().filter(|stack| stack.primary).flat_map(|stack| &stack.members).take(200).collect(),
            switched_off: families(|name, value| name.is_switch() && among("false 0 no off", value)),
            with_account: families(|name, _| name.ends("ID")),
            described: families(|name, value| {
                let is_local = name.ends("HOST HOSTNAME SERVER")
                    && !is_placeholder(value)
                    && (backends::is_local(value) || !value.contains('.'));
                is_local || (name.ends("CONNECTION CLIENT DRIVER MAILER") && among("sqlite sqlite3 log", value))
            }),
            is_laravel: files.has(dir, "composer.json"),
        }
    }

    pub fn judge(&self, entry: &Entry, kind: &str) -> Variable {
        let (name, value) = (Name::of(entry.name), entry.value.as_str());
        let mut variable = Variable::new(entry.name, kind, Supply::Preset, entry.evidence.clone());
        let blank = is_placeholder(value) || name.is_echoed_by(value);
        if let Some(backend) = backends::find(&self.services, &name, value, blank) {
            variable.supply = Supply::Service;
            variable.value = backend.value(&name).filter(|_| blank);
            variable.details.push(("service".into(), backend.member.name.clone()));
        } else if !blank {
            // An outside service issues nothing that an example could hold, short of a working test key.
            let is_issued = name.is_vendors()
                && name.is_credential()
                && !among("null false none", value)
                && !value.starts_with('$')
                && !Name::of(&shout(value)).has("MOCK FAKE DUMMY");
            let is_emulated = self.services.iter().any(|member| {
                member.node["image"].text().is_some_and(|image| image.contains("minio") || image.contains("localstack"))
            });
            let is_made_up = value.len() < 20 || value.split(['-', '_', ' ']).count() > 3;
            if is_issued
                && is_made_up
                && !value.contains("minio")
                && !(is_emulated && name.has("AWS S3"))
                && !self.is_optional(entry, &name)
            {
                variable.supply = Supply::Person;
            }
        } else if self.can_generate(entry, &name) {
            return generated(variable, if self.is_laravel && entry.name == "APP_KEY" { LARAVEL_KEY } else { RANDOM });
        } else {
            variable.supply = self.supply_of_blank(entry, &name);
        }
        variable
    }

    fn can_generate(&self, entry: &Entry, name: &Name) -> bool {
        let says_random = ["openssl rand", "random", "token_hex", "token_urlsafe", "uuidgen"]
            .iter()
            .any(|hint| entry.comment.contains(hint));
        let is_first_login = name.is_password() && name.has("ADMIN SUPERUSER ROOT") && !entry.value.is_empty();
        let has_account =
            self.with_account.contains(name.family()) && !among("AUTH JWT SESSION SECRET KEY", name.family());
        !name.is_vendors()
            && ((name.is_own_secret() && !has_account) || is_first_login || (says_random && name.is_credential()))
    }

    fn is_optional(&self, entry: &Entry, name: &Name) -> bool {
        let says_so = ["optional", "leave blank", "leave empty", "not required", "only needed", "only required"]
            .iter()
            .any(|hint| entry.comment.contains(hint));
        (says_so && !entry.comment.contains("not optional"))
            || self.switched_off.contains(name.family())
            || (name.is_observers() && !name.is_credential())
    }

    fn supply_of_blank(&self, entry: &Entry, name: &Name) -> Supply {
        let is_empty = entry.value.is_empty();
        let is_local = backends::is_local(backends::host_of(&entry.value)) || self.described.contains(name.family());
        if self.is_optional(entry, name) {
            Supply::Optional
        } else if !name.is_vendors() && (is_local || (name.is_data_stores() && !name.is_address())) {
            // A server of one's own takes whatever login it is set up with.
            if is_empty { Supply::Optional } else { Supply::Preset }
        } else if name.is_own_address() && !is_empty {
            Supply::Preset
        } else if name.is_credential()
            || (name.is_address() && (name.is_data_stores() || name.is_vendors()))
            || (name.is_vendors() && (name.ends("ID DOMAIN") || !is_empty))
            || (!is_empty && (name.is_address() || name.ends("ID HOST USER USERNAME")))
            || entry.comment.contains("required")
        {
            Supply::Person
        } else if is_empty {
            Supply::Optional
        } else {
            Supply::Preset
        }
    }
}
