use prestage_model::network::{Ceiling, Network};
use prestage_model::{Result, Scope};

use super::{Catalog, Edit};
use crate::sql::{Conditions, Value, params};

impl Catalog {
    /// The ceilings that bind a scope: its own and those above it, widest scope first.
    pub async fn ceilings_over(&self, scope: &Scope) -> Result<Vec<Ceiling>> {
        let conditions = Conditions::at_or_above(scope);
        self.select_ceilings(&conditions.sql(), conditions.params).await
    }

    /// Every ceiling, or those within a scope, by scope.
    pub async fn ceilings(&self, within: Option<&Scope>) -> Result<Vec<Ceiling>> {
        let conditions = Conditions::within_any("scope", within);
        self.select_ceilings(&conditions.sql(), conditions.params).await
    }

    /// The ceiling at exactly this scope, which is open if there is none.
    pub async fn ceiling_at(&self, scope: &Scope) -> Result<Network> {
        let found = self.select_ceilings("scope = $1", params![scope.as_str()]).await?.pop();
        Ok(found.map(|ceiling| ceiling.network).unwrap_or_default())
    }

    async fn select_ceilings(&self, conditions: &str, params: Vec<Value>) -> Result<Vec<Ceiling>> {
        let sql = format!("SELECT scope, record FROM ceilings WHERE {conditions} ORDER BY scope");
        let rows = self.db.query(&sql, params).await?;
        rows.iter().map(|row| Ok(Ceiling { scope: row.parse(0)?, network: row.json(1)? })).collect()
    }
}

impl Edit {
    /// Stores a scope's ceiling. An open one is no ceiling.
    pub async fn set_ceiling(&self, scope: &Scope, network: &Network) -> Result<()> {
        if network.is_open() {
            return self.db.execute("DELETE FROM ceilings WHERE scope = $1", params![scope.as_str()]).await.map(drop);
        }
        self.keep_scope(scope).await?;
        let sql = "INSERT INTO ceilings (scope, record) VALUES ($1, $2)
            ON CONFLICT (scope) DO UPDATE SET record = excluded.record";
        self.db.execute(sql, params![scope.as_str(), Value::json(network)?]).await.map(drop)
    }
}
