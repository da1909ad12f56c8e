//! The way out when the store's key is lost for good.

use prestage_model::{Error, LaunchId, Result};
pub use prestage_store::{LostValues, LostVariable};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::access::Needs;
use crate::keeper::record::Record;
use crate::{Launcher, Operation};

/// Gives the store a new key in place of one that is lost. Sandboxes are stopped and keep their work; every stored value
/// is given up. A store whose key is at hand is refused. Build a new [`Launcher`] afterwards.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct ResetKey {
    /// Without this, nothing changes, and the answer only says what would be lost.
    #[serde(default)]
    pub force: bool,
}

/// What [`ResetKey`] did, or would do.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct KeyReset {
    /// What has to be set again.
    pub lost: LostValues,
    /// The launches whose sandboxes were kept. Empty without `force`.
    pub kept: Vec<LaunchId>,
}

impl Operation for ResetKey {
    type Output = KeyReset;

    fn needs(&mut self) -> Needs<'_> {
        let needs = Needs::operator("replace the store's key");
        if self.force { needs.change("") } else { needs }
    }

    async fn run(self, launcher: &Launcher) -> Result<KeyReset> {
        let (store, key_file) = (launcher.store().await?, launcher.key_file());
        if store.check_key().is_ok() {
            return Err(Error::new("store.key_exists", format!("the key in {} opens this store", key_file.display()))
                .hint("there is nothing to reset; keep a copy of that file"));
        }
        let mut reset = KeyReset { lost: store.lost_values().await?, kept: Vec::new() };
        if !self.force {
            return Ok(reset);
        }
        for record in store.replace_key::<Record>(&key_file).await? {
            let Some(sandbox) = record.sandbox else { continue };
            // Nothing can mask what its services print any more. One that is missed is stopped by its next keeper.
            let stop = async { launcher.placed(&record.placement).backend()?.stop(&sandbox.id).await };
            if let Err(error) = stop.await {
                tracing::warn!(%error, "could not stop a sandbox");
            }
            reset.kept.push(sandbox.id.launch);
        }
        Ok(reset)
    }
}
