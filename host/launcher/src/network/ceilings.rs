//! The most that any launch in a scope may reach.

use std::time::Duration;

use prestage_model::network::{Ceiling, NetworkChanges};
use prestage_model::{Result, Scope};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::access::Needs;
use crate::keeper::protocol::Request;
use crate::{Launcher, Operation};

const PATIENCE: Duration = Duration::from_secs(10);

/// Changes a scope's ceiling, which also binds the sandboxes that are running. One that is open in both phases is gone.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct SetCeiling {
    /// Whose it is.
    pub scope: Scope,
    /// What to change.
    pub changes: NetworkChanges,
}

/// A ceiling after a change.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct SavedCeiling {
    /// As it now is.
    pub ceiling: Ceiling,
    /// Whether this brought its scope into being.
    pub new_scope: bool,
    /// The running sandboxes that have not confirmed it, in words.
    pub warnings: Vec<String>,
}

impl Operation for SetCeiling {
    type Output = SavedCeiling;

    fn needs(&mut self) -> Needs<'_> {
        Needs::admin(&self.scope).change("network ceiling")
    }

    async fn run(self, launcher: &Launcher) -> Result<SavedCeiling> {
        let Self { scope, changes } = self;
        let edit = launcher.store().await?.edit().await?;
        let network = changes.applied_to(edit.ceiling_at(&scope).await?)?;
        let new_scope = !network.is_open() && edit.keep_scope(&scope).await?;
        edit.set_ceiling(&scope, &network).await?;
        edit.commit().await?;
        let warnings = launcher.spread_ceiling(&scope).await?;
        Ok(SavedCeiling { ceiling: Ceiling { scope, network }, new_scope, warnings })
    }
}

/// Lists the ceilings at a scope, above it and inside it.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ListCeilings {
    /// With none, those of every scope.
    pub scope: Option<Scope>,
}

impl Operation for ListCeilings {
    type Output = Vec<Ceiling>;

    fn needs(&mut self) -> Needs<'_> {
        Needs::view(&mut self.scope)
    }

    async fn run(self, launcher: &Launcher) -> Result<Vec<Ceiling>> {
        let catalog = launcher.catalog_of(self.scope.as_ref()).await?;
        let mut ceilings = match self.scope.as_ref().and_then(|scope| scope.above().pop()) {
            Some(parent) => catalog.ceilings_over(&parent).await?,
            None => Vec::new(),
        };
        ceilings.extend(catalog.ceilings(self.scope.as_ref()).await?);
        Ok(ceilings)
    }
}

impl Launcher {
    /// Has the keepers of a scope's running sandboxes read the ceilings again, and warns of each that does not answer.
    pub(crate) async fn spread_ceiling(&self, scope: &Scope) -> Result<Vec<String>> {
        let answers = self.ask_all::<()>(scope, || Request::Ceilings, PATIENCE).await?;
        let warning = |id| format!("launch {id} has not confirmed the ceiling: run `prestage stop {id}` to be sure");
        Ok(answers.into_iter().filter(|(_, answer)| answer.is_none()).map(|(id, _)| warning(id)).collect())
    }
}
