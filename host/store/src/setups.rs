//! Runs of `prestage setup`.

use jiff::Timestamp;
use prestage_model::{Result, Scope};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Store;
use crate::sql::{Conditions, params};

impl Store {
    /// Adds or replaces a run. It is kept encrypted, since a repository's URL may hold credentials.
    pub async fn put_setup(&self, id: &str, project: &Scope, created: Timestamp, run: &impl Serialize) -> Result<()> {
        let sql = "INSERT INTO setups (id, project, created, record) VALUES ($1, $2, $3, $4)
            ON CONFLICT (id) DO UPDATE SET record = excluded.record";
        let record = self.encrypt_json(&["setups", id], run)?;
        self.db.execute(sql, params![id, project.as_str(), created, record]).await.map(drop)
    }

    /// One run.
    pub async fn setup<T: DeserializeOwned>(&self, id: &str) -> Result<Option<T>> {
        let row = self.db.find("SELECT record FROM setups WHERE id = $1", params![id]).await?;
        row.map(|row| self.decrypt_json(&["setups", id], row.bytes(0)?)).transpose()
    }

    /// The project of a setup run.
    pub async fn setup_project(&self, id: &str) -> Result<Option<Scope>> {
        self.db.find("SELECT project FROM setups WHERE id = $1", params![id]).await?.map(|row| row.parse(0)).transpose()
    }

    /// The runs in a scope or one inside it, newest first.
    pub async fn setups<T: DeserializeOwned>(&self, scope: &Scope) -> Result<Vec<T>> {
        let within = Conditions::within_any("project", Some(scope));
        let sql = format!("SELECT record, id FROM setups WHERE {} ORDER BY created DESC", within.sql());
        let found = self.db.query(&sql, within.params).await?;
        found.iter().map(|row| self.decrypt_json(&["setups", row.text(1)?], row.bytes(0)?)).collect()
    }

    /// The organizations that have runs.
    pub async fn setup_organizations(&self) -> Result<std::collections::BTreeSet<Scope>> {
        let rows = self.db.query("SELECT DISTINCT project FROM setups", params![]).await?;
        rows.iter().map(|row| row.text(0)?.split('/').next().unwrap_or_default().parse()).collect()
    }

    /// Forgets a run.
    pub async fn remove_setup(&self, id: &str) -> Result<()> {
        self.db.execute("DELETE FROM setups WHERE id = $1", params![id]).await.map(drop)
    }
}
