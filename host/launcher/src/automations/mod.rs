//! Automations: launches that are stored under a name, and that a schedule or a webhook can set off.

mod firings;
mod schedule;
mod signature;

use prestage_model::{Automation, Choice, Error, Name, Result, Scope, StartedBy, remote_without_credentials};
use prestage_store::Catalog;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::firings::{Delivered, Firings, MAX_PAYLOAD_BYTES, ReceiveWebhook, ShowFirings};
pub(crate) use self::schedule::Calendar;
use crate::access::Needs;
use crate::agents::AgentChoice;
use crate::launch::{NewLaunch, Repository};
use crate::profiles::pin_choice;
use crate::projects::find_repository;
use crate::remote::Remotely;
use crate::{Launcher, Operation};

/// Stores an automation. A profile that it names goes on meaning the same profile, whatever is added later.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct AddAutomation {
    /// The automation.
    pub automation: Automation,
    /// Whether it may take the place of one with its name.
    pub replace: bool,
}

impl Operation for AddAutomation {
    type Output = Automation;

    fn needs(&mut self) -> Needs<'_> {
        Needs::admin(&self.automation.scope).change(&self.automation.name)
    }

    fn remotely(&mut self) -> Remotely<'_> {
        Remotely::Origins(self.automation.repository.iter_mut().collect())
    }

    async fn run(self, launcher: &Launcher) -> Result<Automation> {
        let Automation { scope, name, repository, .. } = &self.automation;
        repository.iter().try_for_each(|repository| launcher.check_repository(repository))?;
        let edit = launcher.store().await?.edit().await?;
        if !self.replace && edit.automation(scope, name).await?.is_some() {
            return Err(Error::new("automation.exists", format!("{scope} already has an automation `{name}`"))
                .hint("choose another name, or give --replace"));
        }
        let automation = Automation { by_operator: launcher.caller().is_operator(), ..self.automation };
        let automation = check_automation(&edit, automation).await?;
        if let Some(secret) = &automation.webhook_secret {
            firings::webhook_secret(&edit, &automation.scope, secret).await??;
        }
        edit.set_automation(&automation).await?;
        edit.commit().await.map(|()| automation)
    }
}

/// An automation as it is stored, or the reason that it could never run.
pub(crate) async fn check_automation(catalog: &Catalog, automation: Automation) -> Result<Automation> {
    let Automation { scope, name, choice, agent, .. } = &automation;
    let invalid = |problem: &str| Error::new("automation.invalid", format!("automation `{name}` {problem}"));
    if !scope.is_project() {
        return Err(invalid(&format!("needs a project, and {scope} is not one")).hint("write ORG/WORKSPACE/PROJECT"));
    }
    if agent.first().is_none_or(String::is_empty) || agent.iter().any(|word| word.contains('\0')) {
        return Err(invalid("needs a command to run as its agent"));
    }
    if matches!(choice, Choice::Script(_)) {
        return Err(invalid("cannot keep a script of its own").hint("store the script as a profile, and name that"));
    }
    automation.schedule.as_ref().map(Calendar::new).transpose()?;
    automation.webhook_secret.as_deref().map(prestage_model::SecretRef::check_name).transpose()?;
    let choice = pin_choice(catalog, scope, choice).await?;
    automation.repository.as_deref().map(find_repository).transpose()?;
    let repository = automation.repository.as_deref().map(remote_without_credentials);
    Ok(Automation { choice, repository, ..automation })
}

/// Lists automations by project and name.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ListAutomations {
    /// Only those in this scope or one inside it.
    pub within: Option<Scope>,
}

impl Operation for ListAutomations {
    type Output = Vec<Automation>;

    fn needs(&mut self) -> Needs<'_> {
        Needs::view(&mut self.within)
    }

    async fn run(self, launcher: &Launcher) -> Result<Vec<Automation>> {
        let catalog = launcher.catalog_of(self.within.as_ref()).await?;
        catalog.automations(self.within.as_ref()).await
    }
}

/// Reads an automation as it would run now: with its project's repository, if it names none of its own.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ShowAutomation {
    /// Its project.
    pub scope: Scope,
    /// Its name.
    pub name: Name,
}

impl Operation for ShowAutomation {
    type Output = Automation;

    fn needs(&mut self) -> Needs<'_> {
        Needs::view(&self.scope)
    }

    async fn run(self, launcher: &Launcher) -> Result<Automation> {
        let Self { scope, name } = &self;
        let catalog = launcher.store().await?.catalog().await;
        let mut automation = catalog.automation(scope, name).await?.ok_or_else(|| unknown(scope, name))?;
        if automation.repository.is_none() {
            automation.repository = catalog.bindings(Some(scope)).await?.into_iter().next().map(|binding| binding.url);
        }
        Ok(automation)
    }
}

/// The launch that an automation from [`ShowAutomation`] stands for.
impl From<&Automation> for NewLaunch {
    fn from(automation: &Automation) -> Self {
        Self {
            repository: automation.repository.as_deref().map(Repository::parse),
            reference: automation.reference.clone(),
            scope: Some(automation.scope.clone()),
            choice: automation.choice.clone(),
            agent: automation
                .agent
                .first()
                .and_then(|it| it.parse().ok())
                .map_or(AgentChoice::None, AgentChoice::ProjectIf),
            started_by: StartedBy::Automation,
            ..Self::default()
        }
    }
}

/// Forgets an automation. Its launches stay.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct RemoveAutomation {
    /// Its project.
    pub scope: Scope,
    /// Its name.
    pub name: Name,
}

impl Operation for RemoveAutomation {
    type Output = ();

    fn needs(&mut self) -> Needs<'_> {
        Needs::admin(&self.scope).change(&self.name)
    }

    async fn run(self, launcher: &Launcher) -> Result<()> {
        let edit = launcher.store().await?.edit().await?;
        if !edit.remove_automation(&self.scope, &self.name).await? {
            return Err(unknown(&self.scope, &self.name));
        }
        edit.commit().await
    }
}

fn unknown(scope: &Scope, name: &Name) -> Error {
    Error::new("automation.unknown", format!("{scope} has no automation `{name}`"))
        .hint("`prestage automation list --all` shows each one's project, to give as --scope")
}
