use prestage_model::{Result, Scope};

use super::{Catalog, Edit};
use crate::sql::{Conditions, Row, params};

/// A repository's tie to its project.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Binding {
    /// The normalized remote, or a folder's full path.
    pub identity: String,
    /// Where to get it, without credentials.
    pub url: String,
    /// The project.
    pub project: Scope,
}

impl Catalog {
    /// Whether something was kept in this scope or one inside it.
    pub async fn has_scope(&self, scope: &Scope) -> Result<bool> {
        Ok(self.db.find("SELECT 1 FROM scopes WHERE name = $1", params![scope.as_str()]).await?.is_some())
    }

    /// Every scope, or those within one, in order.
    pub async fn scopes(&self, within: Option<&Scope>) -> Result<Vec<Scope>> {
        let conditions = Conditions::within_any("name", within);
        let sql = format!("SELECT name FROM scopes WHERE {} ORDER BY name", conditions.sql());
        self.db.query(&sql, conditions.params).await?.iter().map(|row| row.parse(0)).collect()
    }

    /// The binding of one repository.
    pub async fn binding(&self, identity: &str) -> Result<Option<Binding>> {
        let sql = "SELECT identity, url, project FROM repositories WHERE identity = $1";
        self.db.find(sql, params![identity]).await?.as_ref().map(binding).transpose()
    }

    /// Every binding, or those within a scope, with each project's in the order that they were bound.
    pub async fn bindings(&self, within: Option<&Scope>) -> Result<Vec<Binding>> {
        let conditions = Conditions::within_any("project", within);
        let sql = format!("SELECT identity, url, project FROM repositories WHERE {} ORDER BY place", conditions.sql());
        self.db.query(&sql, conditions.params).await?.iter().map(binding).collect()
    }
}

impl Edit {
    /// Brings a scope and those above it into being. True if it is new.
    pub async fn keep_scope(&self, scope: &Scope) -> Result<bool> {
        let mut added = 0;
        for level in scope.chain() {
            let sql = "INSERT INTO scopes (name) VALUES ($1) ON CONFLICT DO NOTHING";
            added += self.db.execute(sql, params![level.as_str()]).await?;
        }
        Ok(added > 0)
    }

    /// Forgets one scope and all that is kept in it.
    pub async fn remove_scope(&self, scope: &Scope) -> Result<()> {
        self.db.execute("DELETE FROM scopes WHERE name = $1", params![scope.as_str()]).await.map(drop)
    }

    /// Ties a repository to a project, in place of any other.
    pub async fn bind(&self, Binding { identity, url, project }: &Binding) -> Result<()> {
        self.keep_scope(project).await?;
        let sql = "INSERT INTO repositories (identity, url, project, place)
            SELECT $1, $2, $3, COALESCE(MAX(place), 0) + 1 FROM repositories WHERE project = $3
            ON CONFLICT (identity) DO UPDATE SET url = excluded.url, project = excluded.project";
        let params = params![identity.as_str(), url.as_str(), project.as_str()];
        self.db.execute(sql, params).await.map(drop)
    }

    /// Unties a repository.
    pub async fn unbind(&self, identity: &str) -> Result<()> {
        self.db.execute("DELETE FROM repositories WHERE identity = $1", params![identity]).await.map(drop)
    }
}

fn binding(row: &Row) -> Result<Binding> {
    Ok(Binding { identity: row.parse(0)?, url: row.parse(1)?, project: row.parse(2)? })
}
