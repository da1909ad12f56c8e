//! The credentials that private package registries need.

use std::collections::{BTreeMap, BTreeSet};

use manifests::{Files, path};
use prestage_plugin_sdk::detector::{Evidence, Remote, Supply, Variable};

use super::{backends, registry_files};
use crate::projects::Draft;
use crate::{among, dotenv};

/// The owners of registries and mirrors that ask for no login, by a label of their host names.
const PUBLIC: &str = "npmjs yarnpkg npmmirror jsr pythonhosted python pytorch nvidia pyg piwheels anaconda rubygems rails-assets
    crates rsproxy packagist wpackagist asset-packagist drupal nuget aliyun tencent huaweicloud edu googleapis mirror mirrors";

/// The detail that lists the HTTPS hosts to which a token goes in a header, as it is. Only such a token can be brokered.
const SENT_TO: &str = "sent_to";

const MAX_HOSTS: usize = 16;

/// Registry credentials as they are found.
#[derive(Default)]
pub struct Found {
    variables: Vec<Variable>,
    remotes: Vec<Remote>,
}

/// How a file refers to the environment.
#[derive(Clone, Copy, PartialEq)]
pub enum Syntax {
    /// `${NAME}`, which `?`, `-` or `:-` makes optional.
    Braces,
    /// `$NAME` as well.
    Dollar,
    /// `%NAME%`.
    Percent,
}

impl Found {
    pub fn need(&mut self, name: &str, needed: bool, evidence: &Evidence) {
        let supply = if needed { Supply::Person } else { Supply::Optional };
        self.variables.push(Variable::new(name, "registry", supply, evidence.clone()));
    }

    /// Says that the variable which was noted last is a whole credential for this URL.
    pub fn sent_to(&mut self, url: &str) {
        if let Some(variable) = self.variables.last_mut() {
            variable.details = sent_to(url).into_iter().collect();
        }
    }

    /// [`Found::references`], for a value that is a credential for this URL.
    pub fn credential(&mut self, text: &str, url: &str, insist: bool, evidence: &Evidence) {
        let before = self.variables.len();
        self.references(text, Syntax::Braces, insist, evidence);
        if self.variables.len() == before + 1 && is_one_reference(text.trim().trim_matches(['"', '\''])) {
            self.sent_to(url);
        }
    }

    /// Notes each variable that a value refers to. With `insist`, a fallback that is empty does not excuse it.
    pub fn references(&mut self, text: &str, syntax: Syntax, insist: bool, evidence: &Evidence) {
        let before = self.variables.len();
        self.note_references(text, syntax, insist, evidence);
        // The password of a URL, or else its user, goes in a basic login.
        let url = text.find("https://").and_then(|at| text[at..].split([' ', '"', '\'']).next()).unwrap_or_default();
        let login = url.split('/').nth(2).and_then(|authority| authority.rsplit_once('@')).unwrap_or_default().0;
        let token = login.rsplit_once(":$").map_or(login, |(user, _)| &login[user.len() + 1..]);
        if self.variables[before..].last().is_some_and(|last| is_one_reference(token) && token.contains(&last.name)) {
            self.sent_to(url);
        }
    }

    fn note_references(&mut self, text: &str, syntax: Syntax, insist: bool, evidence: &Evidence) {
        if syntax == Syntax::Percent {
            let names = text.split('%').skip(1).step_by(2).take(text.matches('%').count() / 2);
            return names.for_each(|name| self.need(name, true, evidence));
        }
        for (at, _) in text.match_indices('$').filter(|(at, _)| !text[..*at].ends_with('\\')) {
            let Some(rest) = text[at + 1..].strip_prefix('{').or((syntax == Syntax::Dollar).then_some(&text[at + 1..]))
            else {
                continue;
            };
            let rest = rest.strip_prefix("env.").unwrap_or(rest);
            let (name, after) =
                rest.split_at(rest.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(rest.len()));
            let is_braced = text[at..].starts_with("${");
            if !is_braced || after.starts_with('}') {
                self.need(name, true, evidence);
            } else if after.starts_with(['?', '-', ':']) {
                self.need(name, insist && ["?}", "-}", ":-}"].iter().any(|empty| after.starts_with(empty)), evidence);
            }
        }
    }

    /// Says how a token could reach npm for a registry whose users each keep theirs in their own settings.
    pub fn offer_npm_login(&mut self, url: &str) {
        let Some(remote) = self.remotes.last_mut().filter(|remote| url.contains(&remote.host)) else { return };
        // It is named after the host, so that no other registry's token is sent there.
        let token = format!("NPM_TOKEN_{}", super::names::shout(&remote.host));
        let address = url.split_once("://").map_or(url, |(_, address)| address).trim_end_matches('/');
        let setting = crate::quote(&format!("//{address}/:_authToken=${{{token}}}"));
        remote.details = vec![("login".into(), format!("echo {setting} >>~/.npmrc")), ("token".into(), token)];
        remote.details.extend(sent_to(url));
    }

    /// Notes a registry's host, and tells whether it may be private.
    pub fn registry(&mut self, url: &str, evidence: &Evidence) -> bool {
        let host = backends::host_of(url);
        let labels: Vec<&str> = host.split('.').collect();
        // The first label of `pypi.example.com` says nothing of who may read it.
        let is_public = labels.iter().rev().take(3).skip(1).enumerate().any(|(at, label)| {
            (at == 0 || label.starts_with("mirror"))
                && (among(PUBLIC, label) || (*label == "pypi" && host.ends_with(".org")))
        });
        let is_remote = url.contains("://") && !url.starts_with("file:") && !host.is_empty() && !is_public;
        if is_remote && host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-".contains(&byte)) {
            let port = url.split_once(&format!("{host}:")).map(|(_, rest)| rest.split('/').next().unwrap_or(rest));
            let host =
                port.and_then(|port| port.parse::<u16>().ok()).map_or(host.into(), |port| format!("{host}:{port}"));
            self.remotes.push(Remote { host, evidence: evidence.clone(), details: Vec::new() });
        }
        is_remote
    }
}

fn is_one_reference(text: &str) -> bool {
    let inside = text.strip_prefix("${").and_then(|rest| rest.strip_suffix('}'));
    inside.map_or(text.strip_prefix('$').is_some_and(dotenv::is_name), |inside| !inside.contains('}'))
}

fn sent_to(url: &str) -> Option<(String, String)> {
    let host = url.strip_prefix("https://")?.split('/').next()?.rsplit('@').next()?;
    // Yarn 1 sends the public registry's token to its own name for that registry.
    let alias = host.ends_with(".npmjs.org").then(|| format!(",{}", host.replace("npmjs.org", "yarnpkg.com")));
    Some((SENT_TO.into(), format!("{host}{}", alias.unwrap_or_default())))
}

/// Gives each token the hosts of all its uses, or none if any use needs the value itself.
fn join_uses(variables: &mut [Variable]) {
    let mut uses: BTreeMap<String, Option<BTreeSet<String>>> = BTreeMap::new();
    for variable in variables.iter_mut() {
        let hosts = uses.entry(variable.name.clone()).or_insert(Some(BTreeSet::new()));
        match (hosts.as_mut(), variable.details.pop()) {
            (Some(hosts), Some((_, host))) => _ = hosts.insert(host),
            _ => *hosts = None,
        }
    }
    let list = |hosts: BTreeSet<String>| Vec::from_iter(hosts.into_iter().take(MAX_HOSTS)).join(",");
    let lists: BTreeMap<_, _> = uses.into_iter().filter_map(|(name, hosts)| Some((name, list(hosts?)))).collect();
    for variable in variables {
        variable.details.extend(lists.get(&variable.name).map(|hosts| (SENT_TO.into(), hosts.clone())));
    }
}

pub fn find(files: &Files, drafts: &[Draft]) -> (Vec<Variable>, Vec<Remote>) {
    // Tools read their settings in a project's folder and above it.
    let dirs: BTreeSet<&str> = drafts.iter().flat_map(|draft| path::upward(draft.dir)).chain(["."]).collect();
    let mut found = Found::default();
    registry_files::read(files, &dirs, &mut found);
    let mut hosts = BTreeSet::new();
    found.remotes.retain(|remote| hosts.insert(remote.host.clone()));
    found.variables.retain(|variable| dotenv::is_name(&variable.name));
    join_uses(&mut found.variables);
    (found.variables, found.remotes)
}
