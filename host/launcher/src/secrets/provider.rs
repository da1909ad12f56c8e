use async_trait::async_trait;
use prestage_model::{Result, Scope, Secret};

use super::{Unresolved, flaw};
use crate::Launcher;

/// A program's own source of secrets, such as its vault. It is asked, at each launch, for those that are not stored.
///
/// Its values get all the care of stored ones. A new value for a name does not make a snapshot stale.
#[async_trait]
pub trait SecretProvider: Send + Sync {
    /// The value of `name` for a launch of `project`, if that project may have one.
    ///
    /// An error leaves the secret without a value, and its message goes on the launch's timeline.
    async fn secret(&self, project: &Scope, name: &str) -> Result<Option<Secret>>;
}

impl Launcher {
    /// `None` if there is no provider, or it does not know the name.
    pub(super) async fn provided_secret(&self, project: &Scope, name: &str) -> Option<Result<Secret, Unresolved>> {
        let unresolved = |reason| Unresolved { stored: true, reason };
        Some(match self.secret_provider()?.secret(project, name).await.transpose()? {
            Ok(value) => flaw(&value).map_or(Ok(value), |flaw| Err(unresolved(format!("its value {flaw}")))),
            Err(error) => Err(unresolved(error.message)),
        })
    }
}
