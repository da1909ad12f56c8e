//! Tells a sandbox's broker what is bound, and looks each value up when a request needs it.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use prestage_model::{BoundHost, Error, EventKind, Placeholder, Result, Scope, Secret};
use prestage_network::broker::{Binding, Broker, Values};
use prestage_store::SecretSource;
use prestage_wire::NamedValue;

use super::Keeper;
use super::journal::Journal;
use super::live::Live;
use super::protocol::{BoundSecret, Supplied};
use super::record::HandOver;
use crate::Launcher;
use crate::agents::Preset;
use crate::variables::Resolved;

/// Starts the name under which a bound value is kept with the launch, so that it stays masked in servers' answers.
pub const KEPT_AS: &str = "bound ";

/// A sandbox must not be able to fill the timeline.
const MAX_WARNINGS: usize = 20;

/// A sandbox's broker, and where that gets its values.
#[derive(Clone)]
pub struct Brokering {
    pub broker: Arc<Broker>,
    source: Arc<Source>,
}

struct Source {
    launcher: Launcher,
    journal: Arc<Journal>,
    scope: Scope,
    preset: Option<Preset>,
    variables: Mutex<Arc<Resolved>>,
    /// Those of the script that runs or has just run, by placeholder, each with the value that the launch began with.
    secrets: Mutex<BTreeMap<String, (BoundSecret, Secret)>>,
    warned: Mutex<HashSet<String>>,
}

#[async_trait]
impl Values for Source {
    async fn value(&self, placeholder: &str) -> Result<Option<(Secret, Vec<BoundHost>)>> {
        let secret = self.secrets.lock().get(placeholder).cloned();
        match secret {
            Some((bound, supplied)) => self.secret(bound, supplied).await,
            None => self.variable(placeholder).await,
        }
    }

    fn warn(&self, message: String) {
        let mut warned = self.warned.lock();
        if warned.len() < MAX_WARNINGS && warned.insert(message.clone()) {
            self.journal.record(EventKind::Warning { message });
        }
    }
}

impl Source {
    async fn secret(&self, bound: BoundSecret, supplied: Secret) -> Result<Option<(Secret, Vec<BoundHost>)>> {
        let Some(name) = &bound.stored_as else { return Ok(Some((supplied, bound.hosts))) };
        let found = match self.launcher.secret_for(&bound.trust, &self.scope, name).await {
            Err(error) if error.code == crate::access::WITHHELD => None,
            found => found?,
        };
        Ok(found.map(|(_, stored)| {
            // A command may need a person, so it runs once for a launch.
            let value = if let SecretSource::Value(value) = stored.source { value } else { supplied };
            (value, stored.hosts.filter(|hosts| !hosts.is_empty()).unwrap_or(bound.hosts))
        }))
    }

    async fn variable(&self, placeholder: &str) -> Result<Option<(Secret, Vec<BoundHost>)>> {
        let (catalog, mut known) = (self.journal.store.catalog().await, self.variables.lock().clone());
        if catalog.variables_stamp(&self.scope).await? != known.stamp {
            known = Arc::new(Resolved::new(catalog.variables_for(&self.scope).await?).for_agent(self.preset));
            *self.variables.lock() = known.clone();
        }
        let found = known.bound().find(|(variable, _)| variable.text() == placeholder);
        Ok(found.map(|(variable, hosts)| (variable.value.clone(), hosts.to_vec())))
    }
}

impl Brokering {
    /// Binds these variables in place of those before.
    pub fn bind_variables(&self, variables: &Resolved) {
        variables.bound().for_each(|(variable, _)| self.broker.hide(&variable.value));
        let bound = variables.bound().map(|(it, hosts)| Binding { placeholder: it.text(), hosts: hosts.into() });
        self.replace(Placeholder::Variable, bound);
    }

    /// Ends the bindings of the script's secrets, and with them every connection that has used one.
    pub fn end_secrets(&self) {
        self.bind_secrets(BTreeMap::new());
    }

    fn bind_secrets(&self, secrets: BTreeMap<String, (BoundSecret, Secret)>) {
        let bound =
            secrets.iter().map(|(text, (it, _))| Binding { placeholder: text.clone(), hosts: it.hosts.clone() });
        self.replace(Placeholder::Secret, bound);
        *self.source.secrets.lock() = secrets;
    }

    fn replace(&self, kind: Placeholder, bound: impl Iterator<Item = Binding>) {
        let start = kind.text("");
        self.broker.rebind(|bindings| {
            bindings.retain(|binding| !binding.placeholder.starts_with(&start));
            bindings.extend(bound);
        });
    }
}

impl Keeper {
    /// For a sandbox that is about to be attached, once the variables have been read. `kept` are all the values
    /// that the launch has had.
    pub(super) fn brokering(&self, kept: &[(String, Secret)]) -> Result<Brokering> {
        let variables = self.variables.current();
        let source = Arc::new(Source {
            launcher: self.launcher.clone(),
            journal: self.journal.clone(),
            scope: self.state(|state| state.launch.scope.clone()),
            preset: self.preset(),
            variables: Mutex::new(variables.clone()),
            secrets: Mutex::default(),
            warned: Mutex::default(),
        });
        let broker = Arc::new(Broker::new(self.launcher.layers()?.authority(), source.clone()));
        kept.iter().filter(|(name, _)| name.starts_with(KEPT_AS)).for_each(|(_, value)| broker.hide(value));
        let brokering = Brokering { broker, source };
        brokering.bind_variables(&variables);
        Ok(brokering)
    }

    /// Refuses a sandbox that has a bound value and no link on which to broker it.
    pub(super) fn check_brokering(&self, live: &Live, secrets: &Supplied) -> Result<()> {
        let variables = self.variables.current();
        let variables = variables.bound().map(|(variable, _)| variable.name.as_str());
        let names: Vec<_> = variables.chain(secrets.bound.keys().map(String::as_str)).collect();
        if live.has_link || names.is_empty() {
            return Ok(());
        }
        let (backend, names) = (self.placement().kind().as_str(), names.join(", "));
        Err(Error::new(
            "binding.backend",
            format!("the {backend} backend cannot broker what is bound to hosts: {names}"),
        )
        .hint(
            "use the native or the Docker backend; or, for a sandbox that may hold the value, \
            store it again with --unbound and reference it with no @HOST",
        ))
    }

    /// Gives a script's secrets that are bound to the broker, and returns what stands for them in its environment.
    pub(super) async fn bind_secrets(
        &self,
        live: &Live,
        all: &Supplied,
        given: &[NamedValue],
    ) -> Result<Vec<NamedValue>> {
        let (mut secrets, mut placeholders) = (BTreeMap::new(), Vec::new());
        for NamedValue { name, value } in given {
            let Some(bound) = all.bound.get(name) else { continue };
            let (value, placeholder) = (Secret::new(&value[..]), Placeholder::Secret.text(name));
            self.journal.store.add_launch_secret(&self.journal.id, &format!("{KEPT_AS}{name}"), &value).await?;
            live.brokering.broker.hide(&value);
            self.journal.record(EventKind::Brokered { name: name.clone(), hosts: bound.hosts.clone() });
            placeholders.push(NamedValue::new(name, placeholder.clone()));
            secrets.insert(placeholder, (bound.clone(), value));
        }
        live.brokering.bind_secrets(secrets);
        Ok(placeholders)
    }

    /// Records what is bound among the variables that changed after this stamp, and why a preset's key is not.
    pub(super) fn note_bindings(&self, live: &Live, since: i64) {
        let variables = self.variables.current();
        let is_new = |name: &str| variables.changed_since(since).any(|(changed, _)| changed == name);
        for (variable, hosts) in variables.bound().filter(|(variable, _)| is_new(&variable.name)) {
            self.journal.record(EventKind::Brokered { name: variable.name.clone(), hosts: hosts.into() });
            if !live.has_link {
                self.warn(format!("this backend cannot broker {}, so its placeholder will be refused", variable.name));
            }
        }
        // A launch that makes a snapshot starts two sandboxes.
        let is_said = |why: &String| since == 0 && self.launch().warnings.contains(why);
        let exposed = variables.exposed.iter().filter(|(name, why)| is_new(name) && !is_said(why));
        exposed.for_each(|(_, why)| self.warn(why.clone()));
    }

    /// A script's word does not move a key, since the repository's code can write to `$PS_ENV`.
    pub(super) fn note_ignored_base_urls(&self, hand_over: &HandOver) {
        let variables = self.variables.current();
        for key in self.preset().into_iter().flat_map(Preset::bound_keys) {
            let Some((_, url)) = hand_over.variables.iter().find(|(name, _)| name == key.base_url) else { continue };
            let Some((_, hosts)) = variables.bound().find(|(variable, _)| variable.name == key.name) else { continue };
            if !crate::variables::host_of(url).is_some_and(|host| hosts.iter().any(|bound| bound.covers(&host))) {
                self.warn(format!(
                    "setup handed over {0}, but {1} goes only to {2}; `prestage env set {0}=URL` moves it",
                    key.base_url,
                    key.name,
                    BoundHost::list(hosts)
                ));
            }
        }
    }
}
