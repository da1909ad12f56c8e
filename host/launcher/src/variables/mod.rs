//! A project's variables. Setup scripts and the agent's commands get them, and a change reaches running sandboxes.
//!
//! A variable may be kept at any level of a scope, and the narrowest wins.

mod agent_keys;
pub(crate) mod dotenv;
mod manage;

use std::collections::BTreeMap;

pub(crate) use agent_keys::host_of;
pub use dotenv::MAX_DOTENV_BYTES;
pub use manage::{
    ChangedVariables, ImportVariables, ListVariables, NewVariable, RemoveVariables, SetVariables, VariableEntry,
};
use prestage_model::{BoundHost, Placeholder, Result, Scope, Secret};
use prestage_store::StoredVariable;

use crate::Launcher;

/// A variable as a project gets it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Variable {
    pub name: String,
    /// Its value, which is UTF-8.
    pub value: Secret,
    /// Whether it is masked in output.
    pub sensitive: bool,
    /// The hosts that it is bound to, where a choice was made.
    pub hosts: Option<Vec<BoundHost>>,
    /// Changes when the value does, and says nothing about it.
    pub version: i64,
    /// When it was last set, in microseconds since 1970.
    pub saved: i64,
}

impl Variable {
    /// The only hosts that get its value, if it is bound.
    pub fn bound_to(&self) -> Option<&[BoundHost]> {
        self.hosts.as_deref().filter(|hosts| !hosts.is_empty())
    }

    /// What a sandbox holds.
    pub(crate) fn text(&self) -> String {
        if self.bound_to().is_some() {
            return Placeholder::Variable.text(&self.name);
        }
        String::from_utf8_lossy(self.value.expose()).into_owned()
    }
}

/// What the levels of a scope come to.
#[derive(Default)]
pub(crate) struct Resolved {
    /// By name.
    pub variables: Vec<Variable>,
    /// When each name was last set or removed in a way that shows.
    changed: BTreeMap<String, i64>,
    /// When anything was last set or removed.
    pub stamp: i64,
    /// The names of a preset's keys that could not be bound, each with the warning that says why.
    pub exposed: Vec<(String, String)>,
}

impl Resolved {
    /// `stored` has the widest scope first.
    pub fn new(stored: Vec<StoredVariable>) -> Self {
        let (mut variables, mut changed, mut stamp) = (BTreeMap::new(), BTreeMap::<String, i64>::new(), 0);
        for StoredVariable { name, value, sensitive, hosts, version, saved, .. } in stored {
            stamp = saved.max(stamp);
            let before = changed.get(&name).copied().filter(|_| value.is_none());
            changed.insert(name.clone(), saved.max(before.unwrap_or(0)));
            if let Some(value) = value {
                variables.insert(name.clone(), Variable { name, value, sensitive, hosts, version, saved });
            }
        }
        Self { variables: variables.into_values().collect(), changed, stamp, exposed: Vec::new() }
    }

    pub fn bound(&self) -> impl Iterator<Item = (&Variable, &[BoundHost])> {
        self.variables.iter().filter_map(|variable| Some((variable, variable.bound_to()?)))
    }

    pub fn changed_since(&self, stamp: i64) -> impl Iterator<Item = (&String, &i64)> {
        self.changed.iter().filter(move |(_, changed)| **changed > stamp)
    }
}

impl Launcher {
    /// The variables that a launch in this scope gets, by name. It costs one query.
    pub(crate) async fn variables(&self, scope: &Scope) -> Result<Vec<Variable>> {
        Ok(Resolved::new(self.store().await?.catalog().await.variables_for(scope).await?).variables)
    }
}
