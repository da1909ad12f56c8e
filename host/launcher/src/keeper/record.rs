//! What a keeper stores for its successors. It is kept encrypted, since it holds handed-over values.

use prestage_model::{Choice, Limits};
use prestage_plugin::PluginSet;
use prestage_sandbox::{LayerId, Placement, SandboxId, Spec};
use serde::{Deserialize, Serialize};

use crate::images::{Image, Pinned};
use crate::network::OwnLimits;
use crate::profiles::Plan;
use crate::repo::{Author, Source};
use crate::tree;

#[derive(Clone, Serialize, Deserialize)]
pub struct Record {
    pub source: Option<Source>,
    pub author: Author,
    pub placement: Placement,
    pub resident: Option<crate::agents::Resident>,
    /// The layers that hold the source's clean checkout, once they are made. A warm launch may have none.
    pub checkout: Vec<LayerId>,
    /// What the launch was last set up with.
    pub recipe: Recipe,
    /// The layers of a sandbox that is being set up.
    pub setting_up: Vec<LayerId>,
    pub unfinished: Option<super::second_try::Unfinished>,
    pub sandbox: Option<Sandbox>,
    /// The work as it was last seen in a sandbox in which nothing has run since.
    pub seen: Option<Vec<tree::State>>,
    /// The work as it was last pulled.
    pub pulled: Option<Vec<tree::State>>,
    /// What setup handed over, where its sandbox became a layer.
    pub captured: Option<HandOver>,
}

impl Record {
    /// Forgets what only a launch with a sandbox needs.
    pub fn retire(&mut self) {
        (self.sandbox, self.seen, self.pulled, self.source) = (None, None, None, None);
        (self.checkout, self.setting_up, self.unfinished) = (Vec::new(), Vec::new(), None);
    }

    /// What is stored unencrypted, so that a sandbox and its work outlive the store's key: this record without its
    /// private values. Nothing reads it until the operator resets the key.
    pub fn spare(&self) -> Option<Self> {
        let mut spare = self.sandbox.is_some().then(|| self.clone())?;
        spare.sandbox.iter_mut().for_each(|sandbox| sandbox.hand_over.variables.clear());
        spare.source.iter_mut().for_each(|source| source.login = None);
        (spare.captured, spare.unfinished, spare.setting_up) = (None, None, Vec::new());
        let plan = &mut spare.recipe.plan;
        if matches!(plan.choice, Choice::Script(_)) {
            (plan.choice, plan.setup) = (Choice::None, None);
        }
        // The store's copy of the agent's files goes with the key, so the sandbox's own must count as unsaved.
        if let Some(resident) = &mut spare.resident {
            resident.known.clear();
            resident.is_saved = false;
        }
        Some(spare)
    }

    /// Every layer that the launch needs, now or for a restart.
    pub fn layers(&self) -> impl Iterator<Item = &LayerId> {
        let sandbox = self.sandbox.iter().flat_map(|sandbox| &sandbox.spec.layers);
        sandbox.chain(&self.setting_up).chain(&self.checkout)
    }
}

/// The folder in a launch's own that holds the user's edits. With it, git can read that as an object folder.
pub const EDITS: &str = "pack";

/// The file in a launch's folder that holds the user's edits to one part of the source.
pub fn edits_pack(part: usize) -> String {
    format!("{EDITS}/edits-{part}.pack")
}

/// How to set a sandbox up.
#[derive(Clone, Serialize, Deserialize)]
pub struct Recipe {
    pub plan: Plan,
    pub image: Image,
    /// The image's digest before any runtime was added.
    pub named_digest: String,
    pub renews: Option<crate::snapshots::Renews>,
    pub limits: Limits,
    pub network: OwnLimits,
    pub plugins: PluginSet,
    /// The image and limits that the launch itself named, which a restart keeps.
    pub asked: (Option<String>, Limits),
    /// In place of a hand-over, keep what setup made as this layer.
    pub capture: Option<LayerId>,
    pub pinned: Pinned,
}

/// A sandbox that has been handed over.
#[derive(Clone, Serialize, Deserialize)]
pub struct Sandbox {
    pub id: SandboxId,
    pub spec: Spec,
    pub hand_over: HandOver,
    pub baseline: Baseline,
    /// When it was last opened to the agent.
    pub ready: jiff::Timestamp,
}

/// What setup left for the agent.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct HandOver {
    pub variables: Vec<(String, String)>,
    /// In the order in which they go on `PATH`.
    pub path: Vec<String>,
    /// The names of the services that setup left running.
    pub services: Vec<String>,
    /// Whether the agent's commands must be kept out of those services' memory.
    pub confined: bool,
}

impl HandOver {
    /// Adds what a later script handed over, which wins.
    pub fn extend(&mut self, later: Self) {
        self.variables.retain(|(name, _)| later.variables.iter().all(|(other, _)| other != name));
        self.variables.extend(later.variables);
        self.path.retain(|dir| !later.path.contains(dir));
        self.path.splice(..0, later.path);
    }
}

/// The state at the hand-over, from which work differs.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Baseline {
    pub fingerprint: u64,
    /// One for each part of the source.
    pub parts: Vec<tree::State>,
}
