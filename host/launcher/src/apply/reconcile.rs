//! Compares each scope with what is wanted, and changes what differs.

use std::collections::BTreeMap;
use std::fmt::Display;

use prestage_model::network::Network;
use prestage_model::{Automation, Error, Name, ProfileSettings, Result, Scope};
use prestage_store::{Binding, Edit, SecretSource, StoredSecret};
use serde::Serialize;

use super::{Change, about};
use crate::Caller;
use crate::automations::check_automation;
use crate::plugins::Prepared;
use crate::profiles::revision;
use crate::projects::{bind, plugins_at};

/// What one scope is to hold, once all that needs no store has been checked.
pub struct Checked {
    pub scope: Scope,
    pub bindings: Vec<Binding>,
    pub profiles: BTreeMap<Name, ProfileSettings>,
    pub default: Option<Name>,
    pub secrets: BTreeMap<String, StoredSecret>,
    pub automations: Vec<Automation>,
    pub plugins: BTreeMap<String, Prepared>,
    pub ceiling: Network,
}

pub struct Reconciler<'a> {
    edit: &'a Edit,
    caller: &'a Caller,
    changes: Vec<Change>,
}

impl<'a> Reconciler<'a> {
    /// `scopes` are in order, so those above a project have their profiles before its automations name them.
    pub async fn run(edit: &'a Edit, caller: &'a Caller, scopes: Vec<Checked>) -> Result<Vec<Change>> {
        let mut this = Self { edit, caller, changes: Vec::new() };
        // Every repository is released before any is bound, so that one can move between projects.
        let mut were_bound = Vec::new();
        for Checked { scope, .. } in &scopes {
            let own = if scope.is_project() { edit.bindings(Some(scope)).await? } else { Vec::new() };
            for binding in &own {
                edit.unbind(&binding.identity).await?;
            }
            were_bound.push(own);
        }
        for (wanted, was_bound) in scopes.into_iter().zip(were_bound) {
            let scope = &wanted.scope;
            if edit.keep_scope(scope).await? {
                this.note("add", "scope", scope, scope);
            }
            this.repositories(scope, &was_bound, &wanted.bindings).await?;
            this.profiles(scope, wanted.profiles, wanted.default.as_ref()).await?;
            this.secrets(scope, &wanted.secrets).await?;
            this.automations(scope, wanted.automations).await?;
            this.plugins(scope, wanted.plugins).await?;
            this.ceiling(scope, &wanted.ceiling).await?;
        }
        Ok(this.changes)
    }

    async fn repositories(&mut self, scope: &Scope, old: &[Binding], new: &[Binding]) -> Result<()> {
        for gone in old.iter().filter(|binding| !new.contains(binding)) {
            self.note("remove", "repository", scope, &gone.url);
        }
        for (place, binding) in new.iter().enumerate() {
            bind(self.edit, self.caller, binding).await?;
            if !old.contains(binding) {
                self.note("add", "repository", scope, &binding.url);
            } else if place == 0 && old[0] != *binding {
                self.note("change", "repository", scope, &binding.url).fields.push("order".into());
            }
        }
        Ok(())
    }

    async fn profiles(
        &mut self,
        scope: &Scope,
        wanted: BTreeMap<Name, ProfileSettings>,
        default: Option<&Name>,
    ) -> Result<()> {
        let stored = self.edit.profiles_at(scope).await?;
        let stored: BTreeMap<_, _> = stored.iter().map(|profile| (&profile.name, profile)).collect();
        for (name, profile) in &stored {
            let archived = !wanted.contains_key(name);
            if profile.archived != archived {
                self.edit.archive_profile(scope, name, archived).await?;
                self.note(if archived { "archive" } else { "restore" }, "profile", scope, name);
            }
            if profile.marked && !archived && default != Some(name) {
                self.edit.mark_profile(scope, name, false).await?;
                self.note("unmark", "profile", scope, name);
            }
        }
        for (name, settings) in wanted {
            let old = match stored.get(&name) {
                Some(profile) => Some(revision(self.edit, &(*profile).into()).await?.settings),
                None => None,
            };
            if self.differs("profile", scope, &name, old.as_ref(), &settings) {
                self.caller.revise(self.edit, scope, &name, settings).await?;
            }
        }
        if let Some(name) = default.filter(|name| stored.get(name).is_none_or(|profile| !profile.marked)) {
            self.edit.mark_profile(scope, name, true).await?;
            self.note("mark", "profile", scope, name);
        }
        Ok(())
    }

    async fn secrets(&mut self, scope: &Scope, wanted: &BTreeMap<String, StoredSecret>) -> Result<()> {
        for stored in self.edit.secrets_at(scope).await? {
            // A token's file can list no command, so it has no say in them.
            if stored.from_command && self.caller.is_operator() && !wanted.contains_key(&stored.name) {
                self.edit.remove_secret(scope, &stored.name).await?;
                self.note("remove", "secret", scope, &stored.name);
            }
        }
        for (name, secret) in wanted {
            match self.edit.secret(scope, name).await? {
                Some(same) if same == *secret => continue,
                Some(StoredSecret { source: source @ SecretSource::Command(_), hosts }) => {
                    let fields = [("command", source != secret.source), ("hosts", hosts != secret.hosts)];
                    let changed = fields.into_iter().filter(|(_, differs)| *differs).map(|(field, _)| field.into());
                    self.note("change", "secret", scope, name).fields.extend(changed)
                }
                Some(_) => {
                    let message = format!("secret {name} of {scope} has a stored value, which a command would destroy");
                    return Err(Error::new("apply.conflict", message)
                        .hint(format!("if that is meant, run `prestage secret rm {name} --scope {scope}` first")));
                }
                None => _ = self.note("add", "secret", scope, name),
            }
            self.edit.set_secret(scope, name, secret).await?;
        }
        Ok(())
    }

    async fn automations(&mut self, scope: &Scope, wanted: Vec<Automation>) -> Result<()> {
        let stored = self.edit.automations_at(scope).await?;
        let mut stored: BTreeMap<_, _> = stored.into_iter().map(|it| (it.name.clone(), it)).collect();
        for automation in wanted {
            let name = automation.name.clone();
            let new = check_automation(self.edit, Automation { scope: scope.clone(), ..automation }).await;
            let new = new.map_err(about("automation", name.as_str(), scope))?;
            if self.differs("automation", scope, &name, stored.remove(&name).as_ref(), &new) {
                self.edit.set_automation(&new).await?;
            }
        }
        for name in stored.keys() {
            self.edit.remove_automation(scope, name).await?;
            self.note("remove", "automation", scope, name);
        }
        Ok(())
    }

    async fn plugins(&mut self, scope: &Scope, wanted: BTreeMap<String, Prepared>) -> Result<()> {
        let mut stored = plugins_at(self.edit, scope).await?;
        for (name, prepared) in wanted {
            if self.differs("plugin", scope, &name, stored.remove(&name).as_ref(), &prepared.installed.plugin) {
                prepared.store(self.edit).await?;
            }
        }
        for name in stored.keys() {
            self.edit.remove_plugin(scope, name).await?;
            self.note("remove", "plugin", scope, name);
        }
        Ok(())
    }

    async fn ceiling(&mut self, scope: &Scope, wanted: &Network) -> Result<()> {
        let stored = Some(self.edit.ceiling_at(scope).await?).filter(|stored| !stored.is_open());
        match (stored, wanted.is_open()) {
            (None, true) => return Ok(()),
            (Some(_), true) => _ = self.note("remove", "ceiling", scope, "network"),
            (stored, false) => _ = self.differs("ceiling", scope, "network", stored.as_ref(), wanted),
        }
        self.edit.set_ceiling(scope, wanted).await
    }

    /// Whether an entry is new or has changed, which is noted with the fields that differ.
    fn differs<T: Serialize + PartialEq>(
        &mut self,
        kind: &str,
        scope: &Scope,
        name: impl Display,
        old: Option<&T>,
        new: &T,
    ) -> bool {
        match old {
            Some(old) if old == new => return false,
            Some(old) => {
                let (old, new) = (serde_json::json!(old), serde_json::json!(new));
                let changed = new.as_object().into_iter().flatten().filter(|(field, value)| old[field] != **value);
                self.note("change", kind, scope, name).fields.extend(changed.map(|(field, _)| field.clone()));
            }
            None => _ = self.note("add", kind, scope, name),
        }
        true
    }

    fn note(&mut self, action: &str, kind: &str, scope: &Scope, name: impl Display) -> &mut Change {
        let (action, kind, name) = (action.into(), kind.into(), name.to_string());
        self.changes.push_mut(Change { action, kind, scope: scope.clone(), name, fields: Vec::new() })
    }
}
