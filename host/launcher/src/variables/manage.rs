//! The operations on variables. None of them returns a sensitive value.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use prestage_model::handover::{MAX_ENV_BYTES, is_variable_name};
use prestage_model::{BoundHost, Error, LaunchId, Result, Scope, Secret};
use prestage_store::{Edit, StoredVariable};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Resolved, dotenv};
use crate::access::Needs;
use crate::keeper::protocol::Request;
use crate::secrets::MAX_SECRET_BYTES;
use crate::{Launcher, Operation};

/// How long a sandbox gets to take a change. One that misses it catches up before its next command.
const PUSH_PATIENCE: Duration = Duration::from_secs(5);
const MAX_NAME_BYTES: usize = 256;
/// What the kernel adds to a variable: `=`, a NUL and a pointer.
const OVERHEAD: usize = 10;

/// Prestage or bash sets these itself.
const RESERVED: [&str; 11] =
    ["PS_ENV", "PS_PATH", "PWD", "OLDPWD", "SHLVL", "UID", "EUID", "PPID", "BASHOPTS", "SHELLOPTS", "BASH_VERSINFO"];

/// A variable to save.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct NewVariable {
    /// Its name.
    pub name: String,
    /// Its value.
    pub value: String,
    /// Mask it in output, and never list it. It is so anyway if the value that it replaces or overrides is.
    #[serde(default)]
    pub sensitive: bool,
    /// With any, it is sensitive, sandboxes hold a placeholder, and only HTTPS requests to these hosts get the value.
    /// An empty list means no binding, not even a preset's. Unless given, they are those of the value that it
    /// replaces or overrides.
    #[serde(default)]
    pub hosts: Option<Vec<BoundHost>>,
}

/// What came of a change.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct ChangedVariables {
    /// The variables that were set or removed.
    pub names: Vec<String>,
    /// Those of them that are sensitive.
    pub sensitive: Vec<String>,
    /// Those of them that are bound, with their hosts.
    pub hosts: BTreeMap<String, Vec<BoundHost>>,
    /// The running sandboxes that have the change.
    pub reached: Vec<LaunchId>,
    /// Those that did not answer, and get it before their next command.
    pub unreached: Vec<LaunchId>,
    /// Whether this brought its scope into being.
    pub new_scope: bool,
    /// What their owner should know.
    pub warnings: Vec<String>,
}

/// Saves variables, all or none, and pushes them into every running sandbox within the scope.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct SetVariables {
    /// Where to keep them.
    pub scope: Scope,
    /// The variables. Of two with one name, the later wins.
    pub variables: Vec<NewVariable>,
}

pub(super) fn is_reserved(name: &str) -> bool {
    RESERVED.contains(&name) || name.starts_with("PRESTAGE_")
}

/// It does not repeat a bad name, which may be a value typed by mistake.
fn check_name(name: &str) -> Result<()> {
    if !is_variable_name(name) || name.len() > MAX_NAME_BYTES {
        let rule = format!("a variable's name is up to {MAX_NAME_BYTES} letters, digits and `_`, with no digit first");
        return Err(Error::new("variable.name", rule));
    }
    if is_reserved(name) {
        return Err(
            Error::new("variable.name", format!("Prestage or bash sets {name} itself")).hint("use another name")
        );
    }
    Ok(())
}

fn loggable<'a>(names: impl Iterator<Item = &'a String>) -> String {
    names.map(String::as_str).filter(|name| check_name(name).is_ok()).collect::<Vec<_>>().join(" ")
}

impl NewVariable {
    fn check(&self) -> Result<()> {
        check_name(&self.name)?;
        let flaw = match &self.value {
            value if value.len() > MAX_SECRET_BYTES => format!("is larger than {} KiB", MAX_SECRET_BYTES >> 10),
            value if value.contains('\0') => "holds a NUL byte, which no environment variable can".into(),
            _ => return Ok(()),
        };
        Err(Error::new("variable.value", format!("the value of {} {flaw}, so nothing was saved", self.name))
            .hint("copy it in as a file with `prestage cp`, or have the setup script fetch it"))
    }
}

async fn kept_at(edit: &Edit, scope: &Scope) -> Result<BTreeMap<String, StoredVariable>> {
    let stored = edit.variables_for(scope).await?.into_iter().filter(|it| it.scope == *scope && it.value.is_some());
    Ok(stored.map(|it| (it.name.clone(), it)).collect())
}

impl Operation for SetVariables {
    type Output = ChangedVariables;

    fn needs(&mut self) -> Needs<'_> {
        Needs::admin(&self.scope).change(loggable(self.variables.iter().map(|variable| &variable.name)))
    }

    async fn run(self, launcher: &Launcher) -> Result<ChangedVariables> {
        let Self { scope, variables } = self;
        variables.iter().try_for_each(NewVariable::check)?;
        let variables: BTreeMap<_, _> = variables.into_iter().map(|it| (it.name.clone(), it)).collect();
        let edit = launcher.store().await?.edit().await?;
        let mut changed = ChangedVariables { new_scope: edit.keep_scope(&scope).await?, ..Default::default() };
        let (before, saved) = (kept_at(&edit, &scope).await?, edit.next_variable_stamp().await?);
        let in_force = Resolved::new(edit.variables_for(&scope).await?).variables;
        let in_force: BTreeMap<_, _> = in_force.iter().map(|it| (&it.name, it)).collect();
        for NewVariable { name, value, sensitive, hosts } in variables.into_values() {
            // A value is as well guarded as the one that it replaces, also where that is a wider level's.
            let (value, before, replaced) = (Secret::new(value), before.get(&name), in_force.get(&name));
            let hosts = hosts.map(BoundHost::checked).transpose()?.or_else(|| before?.hosts.clone());
            let hosts = hosts.or_else(|| replaced?.bound_to().map(Into::into));
            let bound_to = hosts.clone().filter(|hosts| !hosts.is_empty());
            changed.hosts.extend(bound_to.clone().map(|hosts| (name.clone(), hosts)));
            let sensitive = sensitive || bound_to.is_some() || replaced.is_some_and(|it| it.sensitive);
            if sensitive {
                changed.sensitive.push(name.clone());
                changed.warnings.extend(prestage_mask::weakness(value.expose()).map(|reason| {
                    format!("the value of {name} is {reason}, so ordinary text that looks like it is masked too")
                }));
            }
            changed.names.push(name.clone());
            let version = before.filter(|before| before.value.as_ref() == Some(&value)).map_or(saved, |it| it.version);
            edit.put_variable(&StoredVariable {
                scope: scope.clone(),
                name,
                value: Some(value),
                sensitive,
                hosts,
                version,
                saved,
            })
            .await?;
        }
        let all = Resolved::new(edit.variables_for(&scope).await?).variables;
        if all.iter().map(|it| it.name.len() + it.value.expose().len() + OVERHEAD).sum::<usize>() > MAX_ENV_BYTES / 2 {
            let limit = MAX_ENV_BYTES >> 11;
            return Err(Error::new(
                "variable.limit",
                format!("the variables of {scope} would take over {limit} KiB, so nothing was saved"),
            )
            .hint("remove some with `prestage env rm`"));
        }
        edit.commit().await?;
        launcher.push_variables(scope, changed).await
    }
}

/// Saves the variables of a dotenv file, as [`SetVariables`] does. Nothing in it is expanded.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct ImportVariables {
    /// Where to keep them.
    pub scope: Scope,
    /// The file's content.
    #[serde(with = "crate::bytes")]
    #[schemars(with = "crate::bytes::Bytes")]
    pub content: Vec<u8>,
    /// Make all of them sensitive, and not only those that look like credentials.
    #[serde(default)]
    pub sensitive: bool,
}

impl Operation for ImportVariables {
    type Output = ChangedVariables;

    fn needs(&mut self) -> Needs<'_> {
        Needs::admin(&self.scope).change("a dotenv file")
    }

    async fn run(self, launcher: &Launcher) -> Result<ChangedVariables> {
        let (mut variables, mut warnings) = dotenv::parse(&self.content)?;
        variables.iter_mut().for_each(|variable| variable.sensitive |= self.sensitive && !variable.value.is_empty());
        let mut changed = launcher.run(SetVariables { scope: self.scope, variables }).await?;
        changed.warnings.append(&mut warnings);
        Ok(changed)
    }
}

/// Removes variables, all or none, also from every running sandbox within the scope.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct RemoveVariables {
    /// Where they are kept.
    pub scope: Scope,
    /// Their names.
    pub names: Vec<String>,
}

impl Operation for RemoveVariables {
    type Output = ChangedVariables;

    fn needs(&mut self) -> Needs<'_> {
        Needs::admin(&self.scope).change(loggable(self.names.iter()))
    }

    async fn run(self, launcher: &Launcher) -> Result<ChangedVariables> {
        let Self { scope, names } = self;
        let edit = launcher.store().await?.edit().await?;
        let (before, saved) = (kept_at(&edit, &scope).await?, edit.next_variable_stamp().await?);
        for name in &names {
            check_name(name)?;
            let before = before.get(name).ok_or_else(|| {
                Error::new("variable.unknown", format!("{scope} keeps no variable {name}"))
                    .hint("`prestage env list --all` shows where each is kept")
            })?;
            edit.put_variable(&StoredVariable { value: None, saved, ..before.clone() }).await?;
        }
        edit.commit().await?;
        launcher.push_variables(scope, ChangedVariables { names, ..Default::default() }).await
    }
}

impl Launcher {
    async fn push_variables(&self, scope: Scope, mut changed: ChangedVariables) -> Result<ChangedVariables> {
        for (id, pushed) in self.ask_all(&scope, || Request::Variables, PUSH_PATIENCE).await? {
            match pushed {
                Some(true) => changed.reached.push(id),
                Some(false) => {}
                None => changed.unreached.push(id),
            }
        }
        Ok(changed)
    }
}

/// Lists variables, widest scope first.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ListVariables {
    /// Only those at this scope, above it or inside it.
    pub scope: Option<Scope>,
}

/// All that may be shown of a variable.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct VariableEntry {
    /// Its name.
    pub name: String,
    /// Where it is kept.
    pub scope: Scope,
    /// Its value, unless it is sensitive.
    pub value: Option<String>,
    /// Whether it is masked in output.
    pub sensitive: bool,
    /// The only hosts that get its value, if it was stored with any.
    pub hosts: Vec<BoundHost>,
    /// When it was last set.
    #[schemars(with = "prestage_model::Time")]
    pub updated: Timestamp,
}

impl Operation for ListVariables {
    type Output = Vec<VariableEntry>;

    fn needs(&mut self) -> Needs<'_> {
        Needs::view(&mut self.scope)
    }

    async fn run(self, launcher: &Launcher) -> Result<Vec<VariableEntry>> {
        let catalog = launcher.catalog_of(self.scope.as_ref()).await?;
        let mut stored = match self.scope.iter().flat_map(Scope::above).next_back() {
            Some(above) => catalog.variables_for(&above).await?,
            None => Vec::new(),
        };
        stored.extend(catalog.variables(self.scope.as_ref()).await?);
        let entry = |StoredVariable { scope, name, value, sensitive, hosts, saved, .. }| {
            let hosts = hosts.unwrap_or_default();
            let value = Some(String::from_utf8_lossy(value?.expose()).into_owned()).filter(|_| !sensitive);
            Some(VariableEntry {
                name,
                scope,
                value,
                sensitive,
                hosts,
                updated: Timestamp::from_microsecond(saved).ok()?,
            })
        };
        Ok(stored.into_iter().filter_map(entry).collect())
    }
}
