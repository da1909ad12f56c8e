use jiff::Timestamp;
use prestage_model::{BoundHost, Result, Scope, Secret};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Catalog, Edit, hosts};
use crate::sql::{Conditions, Value, params};

/// Where a secret's value comes from. Both kinds are kept encrypted, so that whoever can write to the database but has
/// no key cannot make the host run a command.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum SecretSource {
    /// The value itself.
    Value(Secret),
    /// A shell command on the host that prints it.
    Command(Secret),
}

/// A secret as it is kept.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct StoredSecret {
    /// Where its value comes from.
    pub source: SecretSource,
    /// With any, no sandbox gets the value, and no reference can send it to another host.
    pub hosts: Option<Vec<BoundHost>>,
}

/// All that may be shown of a secret.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SecretEntry {
    /// Its name.
    pub name: String,
    /// Where it is kept.
    pub scope: Scope,
    /// Whether a host command gives its value.
    pub from_command: bool,
    /// The only hosts that it may go to, where a choice was made. An empty list keeps `setup` from binding it.
    pub hosts: Option<Vec<BoundHost>>,
    /// Whether the profiles and scripts of the scopes inside its own may reference it.
    pub shared: bool,
    /// When it was last set.
    #[schemars(with = "prestage_model::Time")]
    pub updated: Timestamp,
}

impl Catalog {
    /// The secret of this name at exactly this scope.
    pub async fn secret(&self, scope: &Scope, name: &str) -> Result<Option<StoredSecret>> {
        let sql = "SELECT from_command, value, hosts FROM secrets WHERE scope = $1 AND name = $2";
        let Some(row) = self.db.find(sql, params![scope.as_str(), name]).await? else { return Ok(None) };
        let from_command = row.flag(0)?;
        let content = self.store.decrypt(&place(scope, name, from_command, row.text(2)?), row.bytes(1)?)?;
        let source = if from_command { SecretSource::Command(content) } else { SecretSource::Value(content) };
        Ok(Some(StoredSecret { source, hosts: hosts::decode(row.text(2)?)? }))
    }

    /// The secrets at exactly this scope, by name.
    pub async fn secrets_at(&self, scope: &Scope) -> Result<Vec<SecretEntry>> {
        self.select_secrets("scope = $1", params![scope.as_str()]).await
    }

    /// Every secret, or those within a scope, by scope and name.
    pub async fn secrets(&self, within: Option<&Scope>) -> Result<Vec<SecretEntry>> {
        let conditions = Conditions::within_any("scope", within);
        self.select_secrets(&conditions.sql(), conditions.params).await
    }

    async fn select_secrets(&self, conditions: &str, params: Vec<Value>) -> Result<Vec<SecretEntry>> {
        let sql = format!(
            "SELECT name, scope, from_command, updated, hosts, shared FROM secrets WHERE {conditions} ORDER BY scope, name"
        );
        let rows = self.db.query(&sql, params).await?;
        rows.iter()
            .map(|row| {
                let (from_command, hosts) = (row.flag(2)?, hosts::decode(row.text(4)?)?);
                Ok(SecretEntry {
                    name: row.parse(0)?,
                    scope: row.parse(1)?,
                    from_command,
                    hosts,
                    shared: row.flag(5)?,
                    updated: row.time(3)?,
                })
            })
            .collect()
    }
}

impl Edit {
    /// Stores a secret, in place of any of that name at that scope.
    pub async fn set_secret(&self, scope: &Scope, name: &str, secret: &StoredSecret) -> Result<()> {
        let (source, hosts) = (&secret.source, hosts::encode(secret.hosts.as_deref()));
        let (SecretSource::Value(content) | SecretSource::Command(content)) = source;
        let from_command = matches!(source, SecretSource::Command(_));
        let value = self.store.encrypt(&place(scope, name, from_command, &hosts), content.expose())?;
        self.keep_scope(scope).await?;
        let sql =
            "INSERT INTO secrets (scope, name, from_command, value, updated, hosts) VALUES ($1, $2, $3, $4, $5, $6)
            ON CONFLICT (scope, name) DO UPDATE
            SET from_command = $3, value = $4, updated = $5, hosts = $6";
        self.db
            .execute(sql, params![scope.as_str(), name, from_command, value, Timestamp::now(), hosts.as_str()])
            .await
            .map(drop)
    }

    /// Shares a secret with the scopes inside its own, or withdraws that. False if there is none.
    pub async fn share_secret(&self, scope: &Scope, name: &str, shared: bool) -> Result<bool> {
        let sql = "UPDATE secrets SET shared = $3 WHERE scope = $1 AND name = $2";
        Ok(self.db.execute(sql, params![scope.as_str(), name, shared]).await? == 1)
    }

    /// Forgets a secret. False if there was none.
    pub async fn remove_secret(&self, scope: &Scope, name: &str) -> Result<bool> {
        let sql = "DELETE FROM secrets WHERE scope = $1 AND name = $2";
        Ok(self.db.execute(sql, params![scope.as_str(), name]).await? == 1)
    }
}

fn place<'a>(scope: &'a Scope, name: &'a str, from_command: bool, hosts: &'a str) -> Vec<&'a str> {
    hosts::place([if from_command { "secret command" } else { "secret" }, scope.as_str(), name], hosts)
}
