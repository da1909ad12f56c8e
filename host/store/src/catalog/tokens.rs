use prestage_model::{Result, Scope};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Catalog, Edit};
use crate::sql::{Conditions, Value, params};

impl Catalog {
    /// Every token, or those for the scopes within one.
    pub async fn tokens<T: DeserializeOwned>(&self, within: Option<&Scope>) -> Result<Vec<T>> {
        let conditions = Conditions::within_any("scope", within);
        let sql = format!("SELECT record FROM tokens WHERE {}", conditions.sql());
        self.db.query(&sql, conditions.params).await?.iter().map(|row| row.json(0)).collect()
    }
}

impl Edit {
    /// Stores a token. It goes when its scope or its parent does.
    pub async fn add_token(
        &self,
        id: &str,
        hash: &str,
        scope: Option<&Scope>,
        parent: Option<&str>,
        token: &impl Serialize,
    ) -> Result<()> {
        if let Some(scope) = scope {
            self.keep_scope(scope).await?;
        }
        let sql = "INSERT INTO tokens (id, hash, scope, parent, record) VALUES ($1, $2, $3, $4, $5)";
        self.db.execute(sql, params![id, hash, scope.map(Scope::as_str), parent, Value::json(token)?]).await.map(drop)
    }

    /// Forgets a token and those that it made.
    pub async fn remove_token(&self, id: &str) -> Result<()> {
        self.db.execute("DELETE FROM tokens WHERE id = $1", params![id]).await.map(drop)
    }
}
