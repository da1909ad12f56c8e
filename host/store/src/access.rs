//! Tokens and the audit log.

use jiff::Timestamp;
use prestage_model::{Result, Scope};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Store;
use crate::sql::{Conditions, Value, params};

impl Store {
    /// The token with this hash.
    pub async fn token_by_hash<T: DeserializeOwned>(&self, hash: &str) -> Result<Option<T>> {
        self.db
            .find("SELECT record FROM tokens WHERE hash = $1", params![hash])
            .await?
            .map(|row| row.json(0))
            .transpose()
    }

    /// The token with this id.
    pub async fn token<T: DeserializeOwned>(&self, id: &str) -> Result<Option<T>> {
        self.db.find("SELECT record FROM tokens WHERE id = $1", params![id]).await?.map(|row| row.json(0)).transpose()
    }

    /// Adds an entry to the audit log, or replaces it.
    pub async fn put_audit(
        &self,
        id: &str,
        scope: Option<&Scope>,
        time: Timestamp,
        entry: &impl Serialize,
    ) -> Result<()> {
        let sql = "INSERT INTO audit (id, scope, created, record) VALUES ($1, $2, $3, $4)
            ON CONFLICT (id) DO UPDATE SET scope = excluded.scope, record = excluded.record";
        self.db
            .lane(id)
            .execute(sql, params![id, scope.map_or("", Scope::as_str), time, Value::json(entry)?])
            .await
            .map(drop)
    }

    /// The entries within a scope that come before an id, newest first.
    pub async fn audit<T: DeserializeOwned>(
        &self,
        scope: Option<&Scope>,
        before: Option<&str>,
        limit: u32,
    ) -> Result<Vec<T>> {
        let mut conditions = Conditions::within_any("scope", scope);
        if let Some(before) = before {
            let before = conditions.bind(before);
            conditions.require(format!("id < {before}"));
        }
        let limit = conditions.bind(limit);
        let sql = format!("SELECT record FROM audit WHERE {} ORDER BY id DESC LIMIT {limit}", conditions.sql());
        self.db.query(&sql, conditions.params).await?.iter().map(|row| row.json(0)).collect()
    }

    /// Forgets the entries of the audit log that are older.
    pub async fn prune_audit(&self, before: Timestamp) -> Result<()> {
        self.db.execute("DELETE FROM audit WHERE created < $1", params![before]).await.map(drop)
    }
}
