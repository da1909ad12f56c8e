//! Automations' firings. Each is stored once, however many servers try, and that makes it happen once.

use jiff::Timestamp;
use prestage_model::{Automation, Firing, Name, Result, Scope, Secret};

use crate::Store;
use crate::sql::{Value, params};

impl Store {
    /// The automations that have a schedule, each with the time up to which its firings are on record.
    pub async fn scheduled_automations(&self) -> Result<Vec<(Automation, Timestamp)>> {
        let sql = "SELECT record, fired FROM automations WHERE schedule <> ''";
        self.db.query(sql, params![]).await?.iter().map(|row| Ok((row.json(0)?, row.time(1)?))).collect()
    }

    /// Moves that time on and stores the firings between, unless someone else has moved it. Tells whether it did.
    pub async fn advance_schedule(
        &self,
        automation: &Automation,
        (from, to): (Timestamp, Timestamp),
        firings: &[Firing],
    ) -> Result<bool> {
        let sql = "UPDATE automations SET fired = $4 WHERE scope = $1 AND name = $2 AND fired = $3";
        let transaction = self.db.begin().await?;
        if transaction.execute(sql, params![automation.scope.as_str(), automation.name.as_str(), from, to]).await? == 0
        {
            return Ok(false);
        }
        for firing in firings {
            transaction.execute(INSERT, self.new_row(firing, &[])?).await?;
        }
        transaction.commit_durably().await.map(|()| true)
    }

    /// Stores a firing, and its payload encrypted. False if the automation has had one with this id.
    pub async fn add_firing(&self, firing: &Firing, payload: &[u8]) -> Result<bool> {
        Ok(self.db.execute_durably(INSERT, self.new_row(firing, payload)?).await? == 1)
    }

    /// Replaces a firing's record, if that is still `old`. One that has ended loses its payload.
    pub async fn replace_firing(&self, old: &Firing, firing: &Firing) -> Result<bool> {
        let Firing { scope, automation, id, status, .. } = firing;
        let sql = "UPDATE firings SET open = $4, record = $5, payload = COALESCE($6, payload)
            WHERE scope = $1 AND name = $2 AND id = $3 AND record = $7";
        let (record, payload) = (Value::json(firing)?, (!status.is_open()).then(Vec::<u8>::new));
        let values = params![
            scope.as_str(),
            automation.as_str(),
            id.as_str(),
            status.is_open(),
            record,
            payload,
            Value::json(old)?
        ];
        Ok(self.db.execute(sql, values).await? == 1)
    }

    /// What was delivered with a firing that has yet to end.
    pub async fn firing_payload(&self, firing: &Firing) -> Result<Secret> {
        let [_, scope, name, id] = place(firing);
        let sql = "SELECT payload FROM firings WHERE scope = $1 AND name = $2 AND id = $3";
        match self.db.find(sql, params![scope, name, id]).await? {
            Some(row) if !row.bytes(0)?.is_empty() => self.decrypt(&place(firing), row.bytes(0)?),
            _ => Ok(Secret::new("")),
        }
    }

    /// The automations that have firings which have yet to end, those that have waited longest first.
    pub async fn automations_with_open_firings(&self) -> Result<Vec<(Scope, Name)>> {
        let sql = "SELECT scope, name FROM firings WHERE open = 1 GROUP BY scope, name ORDER BY MIN(created)";
        self.db.query(sql, params![]).await?.iter().map(|row| Ok((row.parse(0)?, row.parse(1)?))).collect()
    }

    /// An automation's firings that have yet to end, oldest first.
    pub async fn open_firings(&self, scope: &Scope, name: &Name) -> Result<Vec<Firing>> {
        let sql = "SELECT record FROM firings WHERE open = 1 AND scope = $1 AND name = $2 ORDER BY created";
        self.db.query(sql, params![scope.as_str(), name.as_str()]).await?.iter().map(|row| row.json(0)).collect()
    }

    /// An automation's latest firings, newest first.
    pub async fn firings(&self, scope: &Scope, name: &Name, limit: u32) -> Result<Vec<Firing>> {
        let sql = "SELECT record FROM firings WHERE scope = $1 AND name = $2 ORDER BY created DESC LIMIT $3";
        self.db.query(sql, params![scope.as_str(), name.as_str(), limit]).await?.iter().map(|row| row.json(0)).collect()
    }

    /// Forgets schedules' old firings. A webhook's stay, since they are how a replay is known.
    pub async fn forget_firings(&self, before: Timestamp) -> Result<()> {
        let sql = "DELETE FROM firings WHERE open = 0 AND cause = 'schedule' AND created < $1";
        self.db.execute(sql, params![before]).await.map(drop)
    }

    fn new_row(&self, firing: &Firing, payload: &[u8]) -> Result<Vec<Value>> {
        let ([_, scope, name, id], Firing { trigger, time, status, .. }) = (place(firing), firing);
        let payload = if payload.is_empty() { Vec::new() } else { self.encrypt(&place(firing), payload)? };
        Ok(params![scope, name, id, trigger.as_str(), *time, status.is_open(), Value::json(firing)?, payload])
    }
}

const INSERT: &str = "INSERT INTO firings (scope, name, id, cause, created, open, record, payload)
    VALUES ($1, $2, $3, $4, $5, $6, $7, $8) ON CONFLICT DO NOTHING";

fn place(firing: &Firing) -> [&str; 4] {
    ["firings", firing.scope.as_str(), firing.automation.as_str(), &firing.id]
}
