use prestage_model::{Result, Scope};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Catalog, Edit};
use crate::sql::params;

impl Catalog {
    /// A project's git credentials.
    pub async fn git_logins<T: DeserializeOwned>(&self, project: &Scope) -> Result<Vec<T>> {
        let sql = "SELECT identity, record FROM git_logins WHERE project = $1";
        let rows = self.db.query(sql, params![project.as_str()]).await?;
        rows.iter().map(|row| self.store.decrypt_json(&place(project, row.text(0)?), row.bytes(1)?)).collect()
    }

    /// The URLs that they are for.
    pub async fn git_login_urls(&self, project: &Scope) -> Result<Vec<String>> {
        let sql = "SELECT url FROM git_logins WHERE project = $1 ORDER BY url";
        self.db.query(sql, params![project.as_str()]).await?.iter().map(|row| row.parse(0)).collect()
    }
}

impl Edit {
    /// Stores a project's git credential for one repository, encrypted, in place of any other.
    pub async fn set_git_login(
        &self,
        project: &Scope,
        identity: &str,
        url: &str,
        login: &impl Serialize,
    ) -> Result<()> {
        let record = self.store.encrypt_json(&place(project, identity), login)?;
        self.keep_scope(project).await?;
        let sql = "INSERT INTO git_logins (project, identity, url, record) VALUES ($1, $2, $3, $4)
            ON CONFLICT (project, identity) DO UPDATE SET url = excluded.url, record = excluded.record";
        self.db.execute(sql, params![project.as_str(), identity, url, record]).await.map(drop)
    }

    /// Forgets one. False if there was none.
    pub async fn remove_git_login(&self, project: &Scope, identity: &str) -> Result<bool> {
        let sql = "DELETE FROM git_logins WHERE project = $1 AND identity = $2";
        Ok(self.db.execute(sql, params![project.as_str(), identity]).await? == 1)
    }
}

fn place<'a>(project: &'a Scope, identity: &'a str) -> [&'a str; 3] {
    ["git_logins", project.as_str(), identity]
}
