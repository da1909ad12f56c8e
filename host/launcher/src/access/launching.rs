//! What a token may ask of a launch, beyond its role and scope.

use jiff::Timestamp;
use prestage_model::{Choice, Error, Limits, Name, Result, Scope};

use super::{Caller, Role, Token};
use crate::Launcher;
use crate::launch::NewLaunch;
use crate::profiles::Plan;

impl Launcher {
    /// This launcher for an automation. It has the launch role in its project, and so borrows nothing of the host's.
    pub(crate) fn unattended(&self, project: &Scope, automation: &Name) -> Self {
        self.with_caller(Caller::Token(Token {
            id: "automation".into(),
            name: automation.clone(),
            scope: Some(project.clone()),
            role: Role::Launch,
            created: Timestamp::now(),
            expires: None,
            parent: None,
        }))
    }
}

impl NewLaunch {
    /// What can be judged before anything is fetched.
    pub(crate) fn check_rights(&self, launcher: &Launcher) -> Result<()> {
        let caller = launcher.caller();
        if matches!(self.choice, Choice::Script(_)) {
            caller.require_role(Role::Admin, "supply a script or name a secret")?;
        }
        if caller.is_operator() || self.backend.is_none() {
            return Ok(());
        }
        // The server's own choice may be what keeps its tenants apart.
        if launcher.wanted_backend(None)?.is_some_and(|chosen| Some(chosen) != self.backend) {
            caller.require_role(Role::Admin, "choose another backend than the server's")?;
            caller.require_scope(None).map_err(|error| error.hint("leave the backend to the server"))?;
        }
        Ok(())
    }

    /// Refuses the launch role more than the profile gives.
    pub(crate) fn check_against(&self, plan: &Plan, caller: &Caller) -> Result<()> {
        fn exceeds<T: PartialOrd>(asked: Option<T>, set: Option<T>) -> bool {
            asked.zip(set).is_some_and(|(asked, set)| asked > set)
        }
        let Limits { memory, cpus, processes } = self.limits;
        let widened = [
            ("image", self.image.is_some() && plan.image.is_some() && self.image != plan.image),
            ("memory limit", exceeds(memory, plan.limits.memory)),
            ("processor limit", exceeds(cpus, plan.limits.cpus)),
            ("process limit", exceeds(processes, plan.limits.processes)),
        ];
        let Some((what, _)) = widened.iter().find(|(_, is_wider)| *is_wider) else { return Ok(()) };
        let refusal = |error: Error| error.hint("leave it to the profile, or have an admin change that");
        caller.require_role(Role::Admin, &format!("go beyond the profile's {what}")).map_err(refusal)
    }
}
