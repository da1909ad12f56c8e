use std::collections::{BTreeMap, BTreeSet};

use futures_util::future::join_all;
use prestage_model::{Result, Scope, Secret, SecretRef};
use prestage_store::SecretSource;

use super::command;
use crate::Launcher;

/// Why a secret has no value, in words that are safe to show.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Unresolved {
    /// Whether a secret of that name is stored, so that no other value may stand in for it.
    pub stored: bool,
    /// What went wrong and what to do.
    pub reason: String,
}

impl std::fmt::Display for Unresolved {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.reason)
    }
}

impl Launcher {
    /// The value of each reference for a launch of `project`, from the narrowest level that has its name.
    pub(crate) async fn look_up_secrets(
        &self,
        project: &Scope,
        references: &[SecretRef],
    ) -> Result<Vec<(SecretRef, Result<Secret, Unresolved>)>> {
        let names: BTreeSet<&str> = references.iter().map(|reference| reference.name.as_str()).collect();
        let values = join_all(names.iter().map(|name| self.value_of(project, name))).await;
        let values: BTreeMap<_, _> = names.into_iter().zip(values).collect();
        references.iter().map(|it| Ok((it.clone(), values[it.name.as_str()].clone()?))).collect()
    }

    async fn value_of(&self, project: &Scope, name: &str) -> Result<Result<Secret, Unresolved>> {
        Ok(match self.narrowest_secret(project, name).await? {
            Some((_, SecretSource::Value(value))) => Ok(value),
            Some((_, SecretSource::Command(text))) => command::run(&text, project, name).await.map_err(|failure| {
                let reason = format!("{}; see `prestage secret check {name} --scope {project}`", failure.reason);
                Unresolved { stored: true, reason }
            }),
            None => {
                let reason = format!("it is not stored; run `prestage secret set {name} --scope {project}`");
                Err(Unresolved { stored: false, reason })
            }
        })
    }

    pub(crate) async fn narrowest_secret(&self, project: &Scope, name: &str) -> Result<Option<(Scope, SecretSource)>> {
        let catalog = self.store().await?.catalog().await;
        for level in project.chain() {
            if let Some(source) = catalog.secret(&level, name).await? {
                return Ok(Some((level, source)));
            }
        }
        Ok(None)
    }
}
