//! Keeps a sandbox up to date with its project's variables, and knows which values to mask.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::sync::Arc;

use jiff::Timestamp;
use parking_lot::Mutex;
use prestage_mask::Secrets;
use prestage_model::{EventKind, Result, Secret};
use prestage_wire::NamedValue;
use prestage_wire::inside::{PROJECT_ENV, PROJECT_ENV_SCRIPT};
use tokio::sync::watch;

use super::environment::JAVA_OPTIONS;
use super::live::Live;
use super::{Keeper, brokering, reader};
use crate::util::quote;
use crate::variables::Resolved;

/// In the agent's environment, the stamp of the variables that it already has.
pub const VERSION_VARIABLE: &str = "PRESTAGE_ENV_VERSION";

/// Starts the name under which a sensitive value is kept with the launch, so that it stays masked once it is replaced.
pub const KEPT_AS: &str = "variable ";

type Pairs = Vec<(String, String)>;

#[derive(Default)]
pub struct Variables {
    current: Mutex<Arc<Resolved>>,
    masks: watch::Sender<Secrets>,
}

impl Variables {
    pub fn current(&self) -> Arc<Resolved> {
        self.current.lock().clone()
    }

    pub fn stamp(&self) -> i64 {
        self.current().stamp
    }

    /// Every sensitive value that the launch has had.
    pub fn masks(&self) -> watch::Receiver<Secrets> {
        self.masks.subscribe()
    }

    /// The variables that were saved by this time, and those saved since.
    pub fn split(&self, time: Timestamp) -> (Pairs, Pairs) {
        let (mut before, mut since) = (Vec::new(), Vec::new());
        for variable in &self.current().variables {
            let side = if variable.saved > time.as_microsecond() { &mut since } else { &mut before };
            side.push((variable.name.clone(), variable.text()));
        }
        (before, since)
    }
}

impl Keeper {
    /// The project's variables as they are now, and as this launch gets them.
    pub(super) async fn read_variables(&self) -> Result<Resolved> {
        let scope = self.state(|state| state.launch.scope.clone());
        Ok(Resolved::new(self.journal.store.catalog().await.variables_for(&scope).await?).for_agent(self.preset()))
    }

    /// Reads the project's variables, and returns all that the console must mask: their sensitive values, those that
    /// they had before, and the launch's secrets.
    pub(super) async fn values_to_mask(&self) -> Result<Vec<(String, Secret)>> {
        let (store, id) = (&self.journal.store, &self.journal.id);
        let resolved = self.read_variables().await?;
        let mut values = store.launch_secrets(id).await?;
        for variable in resolved.variables.iter().filter(|it| it.sensitive || it.bound_to().is_some()) {
            let kept_as = if variable.bound_to().is_some() { brokering::KEPT_AS } else { KEPT_AS };
            let value = (format!("{kept_as}{}", variable.name), variable.value.clone());
            if !values.contains(&value) {
                store.add_launch_secret(id, &value.0, &value.1).await?;
                values.push(value);
            }
        }
        let sensitive: Vec<_> = values.iter().filter(|(name, _)| name.starts_with(KEPT_AS)).cloned().collect();
        if !sensitive.is_empty() {
            self.variables.masks.send_replace(reader::compile(&sensitive));
        }
        *self.variables.current.lock() = Arc::new(resolved);
        Ok(values)
    }

    /// False if there is no running sandbox. One that is started later reads the variables then.
    pub(super) async fn push_variables(&self) -> Result<bool> {
        let Ok(live) = self.live() else { return Ok(false) };
        self.give_variables(&live).await.map(|()| true)
    }

    /// Comes before each command, so a push that never arrived costs nothing.
    pub(super) async fn give_variables(&self, live: &Live) -> Result<()> {
        let mut given = live.variables_given.lock().await;
        let (scope, created) = self.state(|state| (state.launch.scope.clone(), state.launch.created.as_microsecond()));
        let (before, stamp) =
            (self.variables.stamp(), self.journal.store.catalog().await.variables_stamp(&scope).await?);
        if stamp != before {
            live.console.mask(self.values_to_mask().await?);
        }
        let current = self.variables.current();
        if *given == Some(current.stamp) {
            return Ok(());
        }
        live.brokering.bind_variables(&current);
        self.note_bindings(live, given.unwrap_or(before));
        let env = self.environment(live, &self.handed_over());
        // A script that is not there is no error to bash.
        if current.stamp != 0 || given.is_some() || value_of(&env, "BASH_ENV").is_some() {
            let runner = live.runner().await?;
            let variables: BTreeMap<_, _> = current.variables.iter().map(|it| (&it.name, it.text())).collect();
            let json = serde_json::json!({ "version": current.stamp, "variables": variables });
            // The shells go by the second file, and then need the first.
            runner.write_file(PROJECT_ENV_SCRIPT, script(&current, created, &env)).await?;
            runner.write_file(PROJECT_ENV, format!("{json:#}\n")).await?;
        }
        let names: Vec<_> = current.changed_since(given.unwrap_or(before)).map(|(name, _)| name.clone()).collect();
        if !names.is_empty() {
            self.journal.record(EventKind::VariablesChanged { names });
        }
        *given = Some(current.stamp);
        Ok(())
    }
}

fn value_of(env: &[NamedValue], name: &str) -> Option<String> {
    env.iter().rfind(|variable| variable.name == name).map(|it| String::from_utf8_lossy(&it.value).into_owned())
}

/// Sets each variable that changed after the environment at hand was made, so what the agent set itself is kept.
fn script(current: &Resolved, launched: i64, env: &[NamedValue]) -> String {
    let mut script = String::from("{\n");
    let changes = current.changed_since(launched).map(|(name, changed)| (name.as_str(), changed));
    // Java is told to trust the broker only once there is a binding.
    let is_bound = |name: &str| current.bound().any(|(variable, _)| variable.name == name);
    let for_java =
        |(name, changed)| [(name, changed)].into_iter().chain(is_bound(name).then_some((JAVA_OPTIONS, changed)));
    for (name, changed) in changes.flat_map(for_java).filter(|(name, _)| *name != "BASH_ENV") {
        let change = match value_of(env, name) {
            Some(value) if name == "PATH" => format!("export PATH={0} PRESTAGE_PATH={0}", quote(&value)),
            Some(value) => format!("export {name}={}", quote(&value)),
            None => format!("unset -v {name}"),
        };
        let _ = writeln!(script, "((${{{VERSION_VARIABLE}:-0}} >= {changed})) || {change} || :");
    }
    let _ = writeln!(script, "export {VERSION_VARIABLE}={}\n}} 2>/dev/null", current.stamp);
    if let Some(own) = value_of(env, "BASH_ENV") {
        let _ = writeln!(script, "[[ ${{1-}} == only-variables || ! -r {0} ]] || . {0}", quote(&own));
    }
    script
}
