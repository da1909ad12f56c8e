//! The values that only a person can give: which are there, who gets them, and which are missing.

use std::collections::{BTreeMap, BTreeSet};

use prestage_mask::{Secrets, weakness};
use prestage_model::handover::is_variable_name;
use prestage_model::scan::{Host, Scan, Variable};
use prestage_model::{BoundHost, Result, Scope, Secret, SecretRef};

use super::{Author, Need, Record, Storage};
use crate::Launcher;
use crate::access::Trust;
use crate::secrets::SecretEntry;

/// The project variable that holds the name with which to sign in to the app.
pub const LOGIN_USER: &str = "APP_LOGIN_USER";
/// The sensitive project variable that holds that login's password.
pub const LOGIN_PASSWORD: &str = "APP_LOGIN_PASSWORD";

/// The detail in which the scan lists the hosts to which a token is sent in a header, over HTTPS.
const SENT_TO: &str = "sent_to";

/// The stored secrets that a run's scripts get.
#[derive(Default)]
pub struct Grants {
    pub install: BTreeSet<String>,
    /// What the running app needs, and someone stored as a secret.
    app: BTreeSet<String>,
    /// Registry tokens that the run goes without.
    pub blank: BTreeSet<String>,
    /// The registries of the tokens that were stored with no hosts of their own.
    hosts: BTreeMap<String, Vec<BoundHost>>,
}

impl Grants {
    pub fn reference(&self, name: &str) -> SecretRef {
        SecretRef { name: name.into(), variable: name.into(), hosts: self.hosts.get(name).cloned().unwrap_or_default() }
    }

    /// None if a model wrote the commands that would get them.
    pub fn for_app<'a>(&'a self, record: &Record) -> impl Iterator<Item = &'a String> + use<'a> {
        let is_trusted = record.author != Author::Model;
        self.app.iter().filter(move |name| is_trusted && !self.install.contains(*name))
    }
}

/// What a project has been given.
pub struct Inputs {
    scope: Scope,
    trust: Trust,
    /// Each stored secret, from the narrowest level that has its name.
    stored: BTreeMap<String, SecretEntry>,
    /// What a sandbox holds for each variable, and whether that is sensitive.
    variables: BTreeMap<String, (Secret, bool)>,
    /// The values of the granted secrets.
    values: BTreeMap<String, Secret>,
    pub grants: Grants,
}

impl Inputs {
    pub async fn of(launcher: &Launcher, scope: &Scope) -> Result<Self> {
        let trust = Trust::of_profile(scope, !launcher.caller().is_operator());
        let stored = trust.secrets(&launcher.store().await?.catalog().await, scope).await?;
        let variables = launcher.variables(scope).await?;
        let variables = variables.iter().map(|it| (it.name.clone(), (Secret::new(it.text()), it.sensitive))).collect();
        Ok(Self { scope: scope.clone(), trust, stored, variables, values: BTreeMap::new(), grants: Grants::default() })
    }

    pub fn has(&self, name: &str) -> bool {
        self.stored.contains_key(name) || self.variables.contains_key(name)
    }

    pub fn need(&self, name: &str, store_as: Storage, found: impl ToString, optional: bool) -> Need {
        let scope = &self.scope;
        let command = match store_as {
            Storage::Secret => format!("prestage secret set {name} --scope {scope}"),
            Storage::Variable => format!("prestage env set {name} --sensitive --scope {scope}"),
        };
        Need { name: name.into(), store_as, found: found.to_string(), command, optional, hosts: Vec::new() }
    }

    /// All that the scan says only a person can give.
    pub fn wanted(&self, scan: &Scan) -> Vec<Need> {
        let asked: Vec<_> = scan.variables.iter().filter(|variable| variable.needs_person).collect();
        let is_covered = |variable: &&&Variable| {
            let stands_in = |other: &String| self.has(other) || asked.iter().any(|it| it.name == *other);
            !self.has(&variable.name) && variable.details.get("or").is_some_and(stands_in)
        };
        let need = |variable: &&Variable| {
            let store_as = if variable.kind == "registry" { Storage::Secret } else { Storage::Variable };
            let optional = variable.kind == "example" || variable.details.contains_key("try_without");
            for_hosts(self.need(&variable.name, store_as, &variable.place, optional), variable.details.get(SENT_TO))
        };
        let logins = self.logins(scan).into_iter().map(|(need, _)| need).filter(|need| self.has(&need.name));
        asked.iter().filter(|variable| !is_covered(variable)).map(need).chain(logins).collect()
    }

    /// The registries for which the repository names no token, each with the token that would do.
    pub fn logins<'a>(&self, scan: &'a Scan) -> Vec<(Need, &'a Host)> {
        let login = |host: &'a Host| {
            let name = host.details.get("token").filter(|name| is_variable_name(name))?;
            Some((for_hosts(self.need(name, Storage::Secret, &host.place, false), host.details.get(SENT_TO)), host))
        };
        scan.hosts.iter().filter_map(login).collect()
    }

    /// Lets the scripts have the stored secret that meets a need. Gives it, with the hosts that it will go to, if they
    /// did not have it before.
    pub async fn grant(&mut self, launcher: &Launcher, need: &Need) -> Result<Option<SecretEntry>> {
        let (name, is_variable) = (&need.name, self.variables.contains_key(&need.name));
        let reference = name.parse::<SecretRef>().ok().filter(|it| it.name == it.variable);
        let (Some(mut stored), Some(reference)) = (self.stored.get(name).cloned(), reference) else { return Ok(None) };
        let is_new = match need.store_as {
            Storage::Secret => self.grants.install.insert(name.clone()),
            // A registry's token stays with the install, whatever the app says that it wants.
            Storage::Variable => {
                !is_variable && !self.grants.install.contains(name) && self.grants.app.insert(name.clone())
            }
        };
        // Where whoever stored it has said where it goes, the repository has no say.
        if is_new && stored.hosts.is_none() {
            stored.hosts = Some(need.hosts.clone());
            self.grants.hosts.insert(name.clone(), need.hosts.clone());
        }
        if is_new {
            let found = launcher.look_up_secrets(&self.scope, &[reference], &self.trust).await?;
            self.values.extend(found.into_iter().filter_map(|found| Some((name.clone(), found.value.ok()?))));
        }
        Ok(is_new.then_some(stored))
    }

    pub fn login(&self) -> Option<(String, String)> {
        let text = |name| self.variables.get(name).map(|(value, _)| String::from_utf8_lossy(value.expose()).into());
        text(LOGIN_USER).zip(text(LOGIN_PASSWORD))
    }

    pub fn variable_names(&self) -> Vec<&str> {
        self.variables.keys().map(String::as_str).collect()
    }

    fn sensitive(&self) -> impl Iterator<Item = (&String, &Secret)> {
        let is_sensitive = |name: &str, marked: bool| marked || name == LOGIN_PASSWORD;
        self.variables.iter().filter(move |(name, (_, marked))| is_sensitive(name, *marked)).map(|(n, (v, _))| (n, v))
    }

    /// Every value that must not be written down.
    pub fn secrets(&self) -> Secrets {
        Secrets::new(self.sensitive().chain(&self.values).map(|(name, value)| (name.as_str(), value.expose())))
    }

    /// What to blot out of a page. It goes into the sandbox, so it is only what that record's app has anyway.
    pub fn hidden_on_pages(&self, record: &Record) -> Vec<String> {
        let is_held =
            |name: &&String| self.stored.get(*name).is_some_and(|it| it.hosts.as_ref().is_none_or(Vec::is_empty));
        let given = self.grants.for_app(record).filter(is_held).filter_map(|name| self.values.get(name));
        let values = self.sensitive().map(|(_, value)| value).chain(given).map(Secret::expose);
        values.filter(|value| weakness(value).is_none()).map(|value| String::from_utf8_lossy(value).into()).collect()
    }
}

/// The command names the hosts, so that whoever runs it sees where the token goes, and it goes nowhere else.
fn for_hosts(need: Need, hosts: Option<&String>) -> Need {
    let hosts = hosts.filter(|hosts| need.store_as == Storage::Secret && !hosts.contains('*'));
    let Some(hosts) = hosts.and_then(|hosts| BoundHost::parse_list(hosts).ok()) else { return need };
    Need { command: format!("{} --host {}", need.command, BoundHost::list(&hosts)), hosts, ..need }
}
