use std::collections::{BTreeMap, BTreeSet};

use futures_util::future::join_all;
use prestage_model::{BoundHost, Error, Result, Scope, Secret, SecretRef};
use prestage_store::{SecretSource, StoredSecret};

use super::command;
use crate::Launcher;
use crate::access::{Trust, WITHHELD};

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
    /// The value of each reference for a launch of `project`, from the narrowest level that has its name. A
    /// reference comes back with the hosts that it is bound to, by its own word or by the stored secret's.
    pub(crate) async fn look_up_secrets(
        &self,
        project: &Scope,
        references: &[SecretRef],
        trust: &Trust,
    ) -> Result<Vec<(SecretRef, Result<Secret, Unresolved>)>> {
        let names: BTreeSet<&str> = references.iter().map(|reference| reference.name.as_str()).collect();
        let values = join_all(names.iter().map(|name| self.value_of(project, name, trust))).await;
        let values: BTreeMap<_, _> = names.into_iter().zip(values).collect();
        let resolve = |reference: &SecretRef| {
            let (value, allowed) = values[reference.name.as_str()].clone()?;
            let is_allowed = |host: &&BoundHost| allowed.is_empty() || allowed.iter().any(|it| it.covers(host));
            if let Some(other) = reference.hosts.iter().find(|host| !is_allowed(host)) {
                let (name, allowed) = (&reference.name, BoundHost::list(&allowed));
                let reason = format!(
                    "it is stored for {allowed} alone; to send it to {other}, store it again with \
                     `prestage secret set {name} --scope {project} --host {other}`"
                );
                return Ok((reference.clone(), Err(Unresolved { stored: true, reason })));
            }
            let hosts = if reference.hosts.is_empty() { allowed } else { reference.hosts.clone() };
            Ok((SecretRef { hosts, ..reference.clone() }, value))
        };
        references.iter().map(resolve).collect()
    }

    async fn value_of(
        &self,
        project: &Scope,
        name: &str,
        trust: &Trust,
    ) -> Result<(Result<Secret, Unresolved>, Vec<BoundHost>)> {
        let (source, hosts) = match self.secret_for(trust, project, name).await {
            Err(Error { code, message, hint }) if code == WITHHELD => {
                let reason = format!("{message}; {}", hint.unwrap_or_default());
                return Ok((Err(Unresolved { stored: true, reason }), Vec::new()));
            }
            found => found?.map(|(_, it)| (it.source, it.hosts)).unzip(),
        };
        let value = match source {
            Some(SecretSource::Value(value)) => Ok(value),
            Some(SecretSource::Command(text)) => command::run(&text, project, name).await.map_err(|failure| {
                let reason = format!("{}; see `prestage secret check {name} --scope {project}`", failure.reason);
                Unresolved { stored: true, reason }
            }),
            None if let Some(provided) = self.provided_secret(project, name).await => provided,
            None => {
                let reason = format!("it is not stored; run `prestage secret set {name} --scope {project}`");
                Err(Unresolved { stored: false, reason })
            }
        };
        Ok((value, hosts.flatten().unwrap_or_default()))
    }

    /// The narrowest secret of this name. One that a script with this trust may not have is an error.
    pub(crate) async fn secret_for(
        &self,
        trust: &Trust,
        project: &Scope,
        name: &str,
    ) -> Result<Option<(Scope, StoredSecret)>> {
        let Some((level, secret)) = self.narrowest_secret(project, name).await? else { return Ok(None) };
        trust.check(&self.store().await?.catalog().await, &level, name).await.map(|()| Some((level, secret)))
    }

    pub(crate) async fn narrowest_secret(&self, project: &Scope, name: &str) -> Result<Option<(Scope, StoredSecret)>> {
        let catalog = self.store().await?.catalog().await;
        for level in project.chain() {
            if let Some(secret) = catalog.secret(&level, name).await? {
                return Ok(Some((level, secret)));
            }
        }
        Ok(None)
    }
}
