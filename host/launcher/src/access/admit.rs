//! Holds a caller to what an operation needs.

use std::collections::HashMap;

use parking_lot::Mutex;
use prestage_model::{LaunchId, Result, Scope};

use super::audit::Audited;
use super::{Needs, Role, Target};
use crate::Launcher;
use crate::launch::unknown_launch;
use crate::setup::unknown_setup;

const MAX_REMEMBERED: usize = 10_000;

/// A launch never changes its project, so calls need not ask the store for it each time.
#[derive(Default)]
pub(crate) struct LaunchScopes(Mutex<HashMap<LaunchId, Scope>>);

impl Launcher {
    /// Refuses a caller who lacks what is needed. For work that is no operation, such as following a launch's events.
    pub async fn permit(&self, mut needs: Needs<'_>) -> Result<()> {
        self.check(&mut needs, "do this").await
    }

    /// The same for the operation of this name. A change is put into the audit log before it is made, or as refused.
    pub(crate) async fn admit(&self, action: &str, mut needs: Needs<'_>) -> Result<Option<Audited>> {
        let verdict = self.check(&mut needs, action).await;
        // The operator's own launches have their timelines, and are not to wait for a second record.
        let is_routine = self.caller().is_operator() && needs.role < Role::Admin;
        let Some(subject) = needs.change.take().filter(|_| !is_routine && !self.is_audited()) else {
            return verdict.map(|()| None);
        };
        let scope = match (&verdict, &needs.target) {
            (Ok(()), Target::Scopes(scopes)) => Scope::around(scopes.iter().copied()),
            (Ok(()), Target::Scope(scope)) => Some((*scope).clone()),
            (Ok(()), Target::Launch(id)) => self.scope_of_launch(id).await?,
            (Ok(()), Target::Setup(id)) => self.store().await?.setup_project(id).await?,
            _ => None,
        };
        match self.audit(action, scope, subject, verdict.as_ref().err()).await {
            // Making room must not need room.
            Err(error) if error.code == prestage_store::FULL && action == "Gc" && self.caller().is_operator() => {
                verdict.map(|()| None)
            }
            audited => audited.and_then(|audited| verdict.map(|()| Some(audited))),
        }
    }

    async fn check(&self, needs: &mut Needs<'_>, action: &str) -> Result<()> {
        let caller = self.caller();
        match &mut needs.target {
            Target::Host(doing) => caller.require_operator(doing)?,
            _ if caller.scope().is_none() => {}
            Target::Found => {}
            Target::Server => caller.require_scope(None)?,
            Target::Scope(scope) => caller.require_scope(Some(scope))?,
            Target::Scopes(scopes) => scopes.iter().try_for_each(|scope| caller.require_scope(Some(scope)))?,
            Target::Within(Some(scope)) => caller.require_scope(Some(scope))?,
            Target::Within(empty) => **empty = caller.scope().cloned(),
            Target::Launch(id) => {
                let scope = self.scope_of_launch(id).await?;
                scope.filter(|scope| caller.covers(scope)).ok_or_else(|| unknown_launch(id.as_str()))?;
            }
            Target::Setup(id) => {
                let scope = self.store().await?.setup_project(id).await?;
                scope.filter(|scope| caller.covers(scope)).ok_or_else(|| unknown_setup(id))?;
            }
        }
        caller.require_role(needs.role, &in_words(action))
    }

    async fn scope_of_launch(&self, id: &LaunchId) -> Result<Option<Scope>> {
        let known = &self.launch_scopes().0;
        if let Some(scope) = known.lock().get(id) {
            return Ok(Some(scope.clone()));
        }
        let Some(launch) = self.store().await?.launch(id).await? else { return Ok(None) };
        let mut known = known.lock();
        if known.len() >= MAX_REMEMBERED {
            known.clear();
        }
        known.insert(launch.id, launch.scope.clone());
        Ok(Some(launch.scope))
    }
}

fn in_words(action: &str) -> String {
    if action.contains(' ') { action.into() } else { format!("ask for {action}") }
}
