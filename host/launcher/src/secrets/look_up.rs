//! From a script's references to their values.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::future::join_all;
use prestage_model::{BoundHost, Error, Result, Scope, Secret, SecretRef};
use prestage_sandbox::LayerId;
use prestage_store::{SecretSource, StoredSecret};

use super::command;
use crate::Launcher;
use crate::access::{Trust, WITHHELD};

/// Why a secret has no value, in words that are safe to show.
#[derive(Clone)]
pub(crate) struct Unresolved {
    /// Whether a secret of that name is stored, so that no other value may stand in for it.
    pub stored: bool,
    /// What went wrong and what to do.
    pub reason: String,
}

/// What a secret's name leads to.
#[derive(Clone)]
pub(crate) struct Found {
    pub value: Result<Secret, Unresolved>,
    /// The hosts that it is bound to, by the reference's word or else by the stored secret's.
    pub hosts: Vec<BoundHost>,
    /// Changes when it is stored anew. A command that prints a new token every time is the same secret.
    pub version: Option<LayerId>,
}

impl Launcher {
    /// What each reference gives a launch of `project`, from the narrowest level that has its name.
    pub(crate) async fn look_up_secrets(
        &self,
        project: &Scope,
        references: &[SecretRef],
        trust: &Trust,
    ) -> Result<Vec<Found>> {
        let names: BTreeSet<&str> = references.iter().map(|reference| reference.name.as_str()).collect();
        let found = join_all(names.iter().map(|name| self.look_up(project, name, trust))).await;
        let found: BTreeMap<_, _> = names.into_iter().zip(found).collect();
        let resolve = |SecretRef { name, hosts, .. }: &SecretRef| {
            let mut found = found[name.as_str()].clone()?;
            let allowed = &found.hosts;
            let is_allowed = |host: &&BoundHost| allowed.is_empty() || allowed.iter().any(|it| it.covers(host));
            if let Some(other) = hosts.iter().find(|host| !is_allowed(host)) {
                let allowed = BoundHost::list(allowed);
                let reason = format!(
                    "it is stored for {allowed} alone; to send it to {other}, store it again with \
                     `prestage secret set {name} --scope {project} --host {other}`"
                );
                found.value = Err(Unresolved { stored: true, reason });
            }
            if !hosts.is_empty() {
                found.hosts.clone_from(hosts);
            }
            Ok(found)
        };
        references.iter().map(resolve).collect()
    }

    async fn look_up(&self, project: &Scope, name: &str, trust: &Trust) -> Result<Found> {
        let (source, hosts) = match self.secret_for(trust, project, name).await {
            Err(Error { code, message, hint }) if code == WITHHELD => {
                let reason = format!("{message}; {}", hint.unwrap_or_default());
                return Ok(Found { value: Err(Unresolved { stored: true, reason }), hosts: Vec::new(), version: None });
            }
            found => found?.map(|(_, it)| (it.source, it.hosts)).unzip(),
        };
        let version = source
            .as_ref()
            .map(|(SecretSource::Value(stored) | SecretSource::Command(stored))| LayerId::of(stored.expose()));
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
        Ok(Found { value, hosts: hosts.flatten().unwrap_or_default(), version })
    }

    /// The narrowest secret of this name. One that a script with this trust may not have is an error.
    pub(crate) async fn secret_for(
        &self,
        trust: &Trust,
        project: &Scope,
        name: &str,
    ) -> Result<Option<(Scope, StoredSecret)>> {
        let catalog = self.store().await?.catalog().await;
        for level in project.chain() {
            if let Some(secret) = catalog.secret(&level, name).await? {
                return trust.check(&catalog, &level, name).await.map(|()| Some((level, secret)));
            }
        }
        Ok(None)
    }
}
