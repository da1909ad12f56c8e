//! Which secrets a script may have: those that its author could have set, and those that a wider level shares.

use std::collections::BTreeMap;

use prestage_model::{Error, Name, ProfileSettings, Result, Scope};
use prestage_store::{Catalog, Edit, SecretEntry};
use serde::{Deserialize, Serialize};

use super::Caller;

/// The code of the error for a secret that is not shared.
pub(crate) const WITHHELD: &str = "access.secret";

/// How far a script's author is trusted.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Trust {
    /// With every secret, and with the host's environment. The operator can read the store anyway.
    Operator,
    /// With the secrets within this scope or, with none, those of the whole server.
    Token(Option<Scope>),
}

impl Trust {
    /// For a script that is given with a launch.
    pub fn of(caller: &Caller) -> Self {
        caller.token().map_or(Self::Operator, |token| Self::Token(token.scope.clone()))
    }

    /// For a profile, which any admin of its scope can change.
    pub fn of_profile(scope: &Scope, by_token: bool) -> Self {
        if by_token { Self::Token(Some(scope.clone())) } else { Self::Operator }
    }

    /// For two scripts that run as one, and so can see each other's secrets.
    pub fn and(self, other: Self) -> Self {
        match (&self, &other) {
            (Self::Operator, _) | (Self::Token(None), Self::Token(_)) => other,
            (Self::Token(Some(ours)), Self::Token(Some(theirs))) if ours.contains(theirs) => other,
            _ => self,
        }
    }

    fn covers(&self, level: &Scope) -> bool {
        !matches!(self, Self::Token(Some(own)) if !own.contains(level))
    }

    fn reaches(&self, secret: &SecretEntry) -> bool {
        secret.shared || self.covers(&secret.scope)
    }

    /// Refuses this script the secret of this name at exactly this level, unless it may have that.
    pub async fn check(&self, catalog: &Catalog, level: &Scope, name: &str) -> Result<()> {
        if self.covers(level) || catalog.secrets_at(level).await?.iter().any(|it| it.name == name && it.shared) {
            return Ok(());
        }
        Err(Error::new(WITHHELD, format!("{level} keeps secret {name}, and does not share it"))
            .hint(format!("an admin of {level} can run `prestage secret share {name} --scope {level}`")))
    }

    /// The secrets that a project would get, and that this script may have.
    pub async fn secrets(&self, catalog: &Catalog, project: &Scope) -> Result<BTreeMap<String, SecretEntry>> {
        Ok(narrowest(catalog, project).await?.into_iter().filter(|(_, secret)| self.reaches(secret)).collect())
    }
}

async fn narrowest(catalog: &Catalog, project: &Scope) -> Result<BTreeMap<String, SecretEntry>> {
    let mut found = BTreeMap::new();
    for level in project.chain() {
        for secret in catalog.secrets_at(&level).await? {
            found.entry(secret.name.clone()).or_insert(secret);
        }
    }
    Ok(found)
}

impl Caller {
    /// Saves a revision as this caller's, unless it references a secret that is withheld from its scope.
    pub(crate) async fn revise(
        &self,
        edit: &Edit,
        scope: &Scope,
        name: &Name,
        settings: ProfileSettings,
    ) -> Result<()> {
        let by_token = !self.is_operator();
        let (trust, stored) = (Trust::of_profile(scope, by_token), narrowest(edit, scope).await?);
        for secret in settings.setup.secrets.iter().filter_map(|wanted| stored.get(&wanted.name)) {
            trust.check(edit, &secret.scope, &secret.name).await?;
        }
        edit.revise_profile(scope, name, settings, by_token).await.map(drop)
    }
}
