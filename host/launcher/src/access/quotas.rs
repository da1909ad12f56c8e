//! Limits on how many sandboxes a scope may have running. The store holds to them as it records a launch.

use prestage_model::{Result, Scope};
pub use prestage_store::{DEFAULT_LIVE_SANDBOXES, Quota};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Needs, Target};
use crate::{Launcher, Operation};

/// Limits the sandboxes that are starting or ready in a scope and those inside it. It takes an admin of a wider scope.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct SetQuota {
    /// The scope.
    pub scope: Scope,
    /// How many. With none, a project has the default and a wider scope no limit of its own.
    #[serde(default)]
    pub sandboxes: Option<u32>,
}

impl Operation for SetQuota {
    type Output = ();

    fn needs(&mut self) -> Needs<'_> {
        let limit = self.sandboxes.map_or("the default".into(), |most| format!("{most} sandboxes"));
        Needs::admin(Target::Scope(&self.scope)).change(limit)
    }

    async fn run(self, launcher: &Launcher) -> Result<()> {
        launcher.caller().require_scope(self.scope.above().last())?;
        let edit = launcher.store().await?.edit().await?;
        edit.set_quota(&self.scope, self.sandboxes).await?;
        edit.commit().await
    }
}

/// Lists the limits that have been set, widest scope first.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ListQuotas {
    /// Only those at this scope, above it or inside it.
    pub scope: Option<Scope>,
}

impl Operation for ListQuotas {
    type Output = Vec<Quota>;

    fn needs(&mut self) -> Needs<'_> {
        Needs::view(&mut self.scope)
    }

    async fn run(self, launcher: &Launcher) -> Result<Vec<Quota>> {
        let mut quotas = launcher.catalog_of(self.scope.as_ref()).await?.quotas().await?;
        quotas
            .retain(|it| self.scope.as_ref().is_none_or(|scope| scope.contains(&it.scope) || it.scope.contains(scope)));
        Ok(quotas)
    }
}
