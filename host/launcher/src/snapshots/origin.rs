//! How a snapshot was made, so that it can be made again with nobody there.

use jiff::Timestamp;
use prestage_model::network::Network;
use prestage_model::scan::Pin;
use prestage_model::{BackendKind, Limits};
use serde::{Deserialize, Serialize};

use super::Stored;
use crate::keeper::record::{Recipe, Record};
use crate::repo::{Part, Source};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Origin {
    pub image: String,
    /// The image's own, before any runtime was added.
    pub digest: String,
    pub backend: BackendKind,
    pub limits: Limits,
    /// What its launch narrowed the network to.
    pub network: Network,
    pins: Option<Vec<Pin>>,
    /// Without its parts, which the snapshot has.
    source: Option<Source>,
}

/// Marks a launch that only makes a snapshot, in place of this one.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Renews {
    pub id: String,
    /// The new one inherits this, so that a snapshot which nobody uses is not renewed for ever.
    pub used: Timestamp,
}

impl Origin {
    /// Local edits are not kept, so there is none where the snapshot depends on all of them.
    pub fn of(Record { recipe, source, placement, .. }: &Record) -> Option<Self> {
        let watches = recipe.plan.setup.as_ref().is_some_and(|setup| !setup.watch.is_empty());
        let can_repeat = |part: &Part| !part.has_edits || (watches && part.clean.commit.is_some());
        source.iter().flat_map(|source| &source.parts).all(can_repeat).then(|| Self {
            image: recipe.image.name.clone(),
            digest: recipe.named_digest.clone(),
            backend: placement.kind(),
            limits: recipe.asked.1,
            network: recipe.network.asked.clone(),
            pins: recipe.pinned.pins.clone(),
            source: source.clone().map(|source| Source { parts: Vec::new(), ..source }),
        })
    }
}

impl Stored {
    /// The commits that it was made from. Nothing is fetched, and nothing that a checkout has gained since goes in.
    pub fn committed_source(&self) -> Option<Source> {
        let parts = self.parts.iter().map(|part| Part { has_edits: false, edited_tree: None, ..part.clone() });
        Some(Source { parts: parts.collect(), checkout: None, ..self.origin.as_ref()?.source.clone()? })
    }

    pub fn renew_by(&self, recipe: &mut Recipe) {
        recipe.renews = Some(Renews { id: self.shown.id.clone(), used: self.shown.used });
        recipe.pinned.pins = self.origin.as_ref().and_then(|origin| origin.pins.clone());
    }
}
