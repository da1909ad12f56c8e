use prestage_model::{Result, Scope};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Catalog, Edit};
use crate::sql::{Conditions, Value, params};

impl Catalog {
    /// The records of the plugins at a scope and above it, or at every scope: widest scope first, then by name.
    pub async fn plugins<R: DeserializeOwned>(&self, reaching: Option<&Scope>) -> Result<Vec<R>> {
        let conditions = reaching.map(Conditions::at_or_above).unwrap_or_default();
        let sql = format!("SELECT record FROM plugins WHERE {} ORDER BY scope, name", conditions.sql());
        self.db.query(&sql, conditions.params).await?.iter().map(|row| row.json(0)).collect()
    }

    /// The component with this digest.
    pub async fn component(&self, digest: &str) -> Result<Option<Vec<u8>>> {
        let row = self.db.find("SELECT content FROM components WHERE digest = $1", params![digest]).await?;
        row.map(|row| row.bytes(0).map(Vec::from)).transpose()
    }
}

impl Edit {
    /// Stores a plugin with its component, in place of any of that name at that scope.
    pub async fn set_plugin(
        &self,
        scope: &Scope,
        name: &str,
        record: &impl Serialize,
        digest: &str,
        component: Vec<u8>,
    ) -> Result<()> {
        self.keep_scope(scope).await?;
        let sql = "INSERT INTO components (digest, content) VALUES ($1, $2)
            ON CONFLICT (digest) DO UPDATE SET content = excluded.content";
        self.db.execute(sql, params![digest, component]).await?;
        let sql = "INSERT INTO plugins (scope, name, digest, record) VALUES ($1, $2, $3, $4)
            ON CONFLICT (scope, name) DO UPDATE SET digest = excluded.digest, record = excluded.record";
        self.db.execute(sql, params![scope.as_str(), name, digest, Value::json(record)?]).await.map(drop)
    }

    /// Forgets a plugin. False if there was none.
    pub async fn remove_plugin(&self, scope: &Scope, name: &str) -> Result<bool> {
        let sql = "DELETE FROM plugins WHERE scope = $1 AND name = $2";
        Ok(self.db.execute(sql, params![scope.as_str(), name]).await? == 1)
    }

    /// Deletes the components that no scope has any more, and returns the digests of the rest.
    pub async fn prune_components(&self) -> Result<Vec<String>> {
        self.db.execute("DELETE FROM components WHERE digest NOT IN (SELECT digest FROM plugins)", params![]).await?;
        self.db.query("SELECT digest FROM components", params![]).await?.iter().map(|row| row.parse(0)).collect()
    }
}
