//! The installed programs of agent presets, and the files that agents keep for each project. The files are encrypted,
//! and are only ever bytes to the host.

use prestage_model::{Result, Scope, Secret};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Catalog, Edit};
use crate::Store;
use crate::sql::{Conditions, Value, params};

/// Whose files they are.
#[derive(Debug, Clone, Copy)]
pub struct Shelf<'a> {
    /// The project.
    pub scope: &'a Scope,
    /// The preset's name.
    pub preset: &'a str,
}

impl<'a> Shelf<'a> {
    fn place(self, path: &'a str) -> [&'a str; 4] {
        ["agent file", self.scope.as_str(), self.preset, path]
    }
}

impl Store {
    /// Records a preset's program, in place of the one before.
    pub async fn put_agent_program(&self, preset: &str, program: &impl Serialize) -> Result<()> {
        let sql = "INSERT INTO agent_programs (preset, record) VALUES ($1, $2)
            ON CONFLICT (preset) DO UPDATE SET record = excluded.record";
        self.db.execute_durably(sql, params![preset, Value::json(program)?]).await.map(drop)
    }

    /// Every installed program.
    pub async fn agent_programs<T: DeserializeOwned>(&self) -> Result<Vec<T>> {
        let rows = self.db.query("SELECT record FROM agent_programs ORDER BY preset", params![]).await?;
        rows.iter().map(|row| row.json(0)).collect()
    }
}

impl Catalog {
    /// The agent that was chosen at exactly this scope.
    pub async fn agent<T: DeserializeOwned>(&self, scope: &Scope) -> Result<Option<T>> {
        let row = self.db.find("SELECT record FROM agents WHERE scope = $1", params![scope.as_str()]).await?;
        row.map(|row| row.json(0)).transpose()
    }

    /// Every choice of agent, or those within a scope, by scope.
    pub async fn agents<T: DeserializeOwned>(&self, within: Option<&Scope>) -> Result<Vec<(Scope, T)>> {
        let conditions = Conditions::within_any("scope", within);
        let sql = format!("SELECT scope, record FROM agents WHERE {} ORDER BY scope", conditions.sql());
        self.db.query(&sql, conditions.params).await?.iter().map(|row| Ok((row.parse(0)?, row.json(1)?))).collect()
    }

    /// The presets that keep files for this project.
    pub async fn agents_with_files(&self, scope: &Scope) -> Result<Vec<String>> {
        let sql = "SELECT DISTINCT preset FROM agent_files WHERE scope = $1 ORDER BY preset";
        self.db.query(sql, params![scope.as_str()]).await?.iter().map(|row| row.parse(0)).collect()
    }

    /// The path and the record of each file.
    pub async fn agent_files<T: DeserializeOwned>(&self, shelf: Shelf<'_>) -> Result<Vec<(String, T)>> {
        let sql = "SELECT path, record FROM agent_files WHERE scope = $1 AND preset = $2 ORDER BY path";
        let rows = self.db.query(sql, params![shelf.scope.as_str(), shelf.preset]).await?;
        rows.iter().map(|row| Ok((row.parse(0)?, row.json(1)?))).collect()
    }

    /// The record and the content of one file.
    pub async fn agent_file<T: DeserializeOwned>(&self, shelf: Shelf<'_>, path: &str) -> Result<Option<(T, Secret)>> {
        let sql = "SELECT record, content FROM agent_files WHERE scope = $1 AND preset = $2 AND path = $3";
        let row = self.db.find(sql, params![shelf.scope.as_str(), shelf.preset, path]).await?;
        row.map(|row| Ok((row.json(0)?, self.store.decrypt(&shelf.place(path), row.bytes(1)?)?))).transpose()
    }
}

impl Edit {
    /// Chooses a scope's agent. True if the scope is new.
    pub async fn set_agent(&self, scope: &Scope, agent: &impl Serialize) -> Result<bool> {
        let is_new = self.keep_scope(scope).await?;
        let sql = "INSERT INTO agents (scope, record) VALUES ($1, $2)
            ON CONFLICT (scope) DO UPDATE SET record = excluded.record";
        self.db.execute(sql, params![scope.as_str(), Value::json(agent)?]).await.map(|_| is_new)
    }

    /// Takes that choice back. False if there was none.
    pub async fn unset_agent(&self, scope: &Scope) -> Result<bool> {
        Ok(self.db.execute("DELETE FROM agents WHERE scope = $1", params![scope.as_str()]).await? == 1)
    }

    /// Stores a file, in place of any at its path.
    pub async fn put_agent_file(
        &self,
        shelf: Shelf<'_>,
        path: &str,
        record: &impl Serialize,
        content: &[u8],
    ) -> Result<()> {
        let content = self.store.encrypt(&shelf.place(path), content)?;
        self.keep_scope(shelf.scope).await?;
        let sql = "INSERT INTO agent_files (scope, preset, path, record, content) VALUES ($1, $2, $3, $4, $5)
            ON CONFLICT (scope, preset, path) DO UPDATE SET record = excluded.record, content = excluded.content";
        let params = params![shelf.scope.as_str(), shelf.preset, path, Value::json(record)?, content];
        self.db.execute(sql, params).await.map(drop)
    }

    /// Forgets a file.
    pub async fn remove_agent_file(&self, shelf: Shelf<'_>, path: &str) -> Result<()> {
        let sql = "DELETE FROM agent_files WHERE scope = $1 AND preset = $2 AND path = $3";
        self.db.execute(sql, params![shelf.scope.as_str(), shelf.preset, path]).await.map(drop)
    }
}
