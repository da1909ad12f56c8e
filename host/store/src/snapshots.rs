//! Warm snapshots. Their layers are files, which the store does not keep.

use prestage_model::{Result, Scope};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Store;
use crate::sql::{Conditions, params};

impl Store {
    /// Adds or replaces a snapshot's record. It is kept encrypted, since it holds handed-over values.
    pub async fn put_snapshot(&self, id: &str, project: &Scope, record: &impl Serialize) -> Result<()> {
        let sql = "INSERT INTO snapshots (id, project, record) VALUES ($1, $2, $3)
            ON CONFLICT (id) DO UPDATE SET record = excluded.record";
        let record = self.encrypt_json(&["snapshots", id], record)?;
        self.db.execute(sql, params![id, project.as_str(), record]).await.map(drop)
    }

    /// The snapshots in a scope or one inside it, or all of them.
    pub async fn snapshots<T: DeserializeOwned>(&self, scope: Option<&Scope>) -> Result<Vec<T>> {
        let conditions = Conditions::within_any("project", scope);
        let sql = format!("SELECT id, record FROM snapshots WHERE {}", conditions.sql());
        let rows = self.db.query(&sql, conditions.params).await?;
        rows.iter().map(|row| self.decrypt_json(&["snapshots", row.text(0)?], row.bytes(1)?)).collect()
    }

    /// Forgets a snapshot.
    pub async fn remove_snapshot(&self, id: &str) -> Result<()> {
        self.db.execute("DELETE FROM snapshots WHERE id = $1", params![id]).await.map(drop)
    }
}
