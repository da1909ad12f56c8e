use prestage_model::{Automation, Name, Result, Scope};

use super::{Catalog, Edit};
use crate::sql::{Conditions, Value, params};

impl Catalog {
    /// The automation of this name at exactly this scope.
    pub async fn automation(&self, scope: &Scope, name: &Name) -> Result<Option<Automation>> {
        let sql = "SELECT record FROM automations WHERE scope = $1 AND name = $2";
        self.db.find(sql, params![scope.as_str(), name.as_str()]).await?.map(|row| row.json(0)).transpose()
    }

    /// Every automation, or those within a scope, by scope and name.
    pub async fn automations(&self, within: Option<&Scope>) -> Result<Vec<Automation>> {
        let conditions = Conditions::within_any("scope", within);
        self.select_automations(&conditions.sql(), conditions.params).await
    }

    /// The automations at exactly this scope, by name.
    pub async fn automations_at(&self, scope: &Scope) -> Result<Vec<Automation>> {
        self.select_automations("scope = $1", params![scope.as_str()]).await
    }

    async fn select_automations(&self, conditions: &str, params: Vec<Value>) -> Result<Vec<Automation>> {
        let sql = format!("SELECT record FROM automations WHERE {conditions} ORDER BY scope, name");
        self.db.query(&sql, params).await?.iter().map(|row| row.json(0)).collect()
    }
}

impl Edit {
    /// Stores an automation, in place of any of that name in its project. A new schedule counts from now.
    pub async fn set_automation(&self, automation: &Automation) -> Result<()> {
        let Automation { scope, name, .. } = automation;
        self.keep_scope(scope).await?;
        let sql = "INSERT INTO automations (scope, name, record, schedule, fired) VALUES ($1, $2, $3, $4, $5)
            ON CONFLICT (scope, name) DO UPDATE SET record = excluded.record, schedule = excluded.schedule,
            fired = CASE WHEN automations.schedule = excluded.schedule THEN automations.fired ELSE excluded.fired END";
        let (record, schedule) =
            (Value::json(automation)?, automation.schedule.as_ref().map_or(Ok("".into()), Value::json)?);
        self.db
            .execute(sql, params![scope.as_str(), name.as_str(), record, schedule, jiff::Timestamp::now()])
            .await
            .map(drop)
    }

    /// Forgets an automation. False if there was none.
    pub async fn remove_automation(&self, scope: &Scope, name: &Name) -> Result<bool> {
        let sql = "DELETE FROM automations WHERE scope = $1 AND name = $2";
        Ok(self.db.execute(sql, params![scope.as_str(), name.as_str()]).await? == 1)
    }
}
