//! Where a launch may connect: what its profile and its own flags say, under the ceilings of its scopes.

mod ceilings;
mod mirrors;
mod proposal;

use prestage_model::network::{Ceiling, Network, Phase, Rule};
use prestage_model::{Result, Scope};
use prestage_network::Fence;
use serde::{Deserialize, Serialize};

pub use self::ceilings::{ListCeilings, SavedCeiling, SetCeiling};
pub(crate) use self::proposal::propose;
use crate::Launcher;
use crate::profiles::{Plan, first_of};

/// One say in a launch's network. A destination must be allowed by all of them.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Limit {
    owner: String,
    /// What the flags that change it follow.
    command: String,
    network: Network,
}

/// What a launch's network is held to, apart from the ceilings, which may change while it lives.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct OwnLimits {
    /// What the launch itself asked for, which a restart keeps.
    pub asked: Network,
    limits: Vec<Limit>,
}

impl OwnLimits {
    pub fn under(&self, ceilings: &[Ceiling]) -> Vec<Limit> {
        let limit = |Ceiling { scope, network }: &Ceiling| Limit {
            owner: format!("the ceiling of {scope}"),
            command: format!("prestage network ceiling --scope {scope}"),
            network: network.clone(),
        };
        ceilings.iter().map(limit).chain(self.limits.iter().cloned()).collect()
    }
}

impl Limit {
    pub fn fence(&self, phase: Phase) -> Option<Fence> {
        Some(Fence {
            hosts: self.network.of(phase).rules()?.iter().flat_map(Rule::hosts).collect(),
            owner: self.owner.clone(),
            widen_with: format!("{} --{}-allow", self.command, phase.as_str()),
        })
    }

    /// In words, unless it leaves that phase open.
    pub fn describe(&self, phase: Phase) -> Option<String> {
        let access = self.network.of(phase);
        access.rules().map(|_| format!("{access} ({})", self.owner))
    }
}

impl Launcher {
    pub(crate) async fn network_limits(&self, project: &Scope, plan: &Plan, asked: Network) -> Result<OwnLimits> {
        let of_profile = |name, scope, network| Limit {
            owner: format!("profile {scope}/{name}"),
            command: format!("prestage profile edit {name} --scope {scope}"),
            network,
        };
        let of_launch = |network| Limit { owner: "the launch".into(), command: "prestage launch".into(), network };
        let mut limits = Vec::new();
        if let Some(setup) = &plan.setup {
            if let Some(wanted) = &setup.first
                && let Some((first, settings)) = first_of(&self.store().await?.catalog().await, project, wanted).await?
            {
                limits.push(of_profile(first.name, first.scope, settings.setup.network));
            }
            limits.push(match plan.profile.clone() {
                Some(profile) => of_profile(profile.name, profile.scope, setup.network.clone()),
                None => of_launch(setup.network.clone()),
            });
        }
        limits.push(of_launch(asked.clone()));
        limits.retain(|limit| !limit.network.is_open());
        limits.iter_mut().for_each(|limit| mirrors::follow(&mut limit.network));
        Ok(OwnLimits { asked, limits })
    }

    pub(crate) async fn ceilings_over(&self, project: &Scope) -> Result<Vec<Ceiling>> {
        self.store().await?.catalog().await.ceilings_over(project).await
    }
}
