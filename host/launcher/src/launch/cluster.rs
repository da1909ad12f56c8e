//! Which Kubernetes cluster a launcher's backends use: a launch's own, or the one that the settings name.

use prestage_model::{BackendKind, Result};
use prestage_sandbox::{Backends, Cluster};

use crate::Launcher;

impl Launcher {
    /// The backends among which a new sandbox is placed.
    pub(crate) async fn backends_for(&self, wanted: Option<BackendKind>) -> Result<Backends> {
        if wanted != Some(BackendKind::Kubernetes) {
            return self.backends_on(None);
        }
        let setting = |name: &str| self.settings().get(name);
        self.backends_on(Some(Cluster::find(&setting, self.store().await?.identity().await?)?.into()))
    }

    /// Those of this machine, and those of the cluster if the settings name one.
    pub(crate) async fn all_backends(&self) -> Result<Vec<Backends>> {
        let mut all = vec![self.backends_on(None)?];
        if self.settings().get(Cluster::REGISTRY).is_some() {
            all.push(self.backends_for(Some(BackendKind::Kubernetes)).await?);
        }
        Ok(all)
    }
}
