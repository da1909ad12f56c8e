//! Launches, with their timelines and the private values that their keepers need.

use prestage_model::{Error, Event, Launch, LaunchId, Result, Scope, Secret, Status};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Store;
use crate::catalog::quotas::check_room;
use crate::db::Transaction;
use crate::sql::{Conditions, Value, params};

const EVERY_STATUS: &[Status] = &[Status::Starting, Status::Ready, Status::Stopped, Status::Failed, Status::Removed];

/// Which launches to list. The default is all of them.
#[derive(Debug, Clone)]
pub struct LaunchFilter {
    /// Those with one of these statuses, or with any when it is empty.
    pub statuses: Vec<Status>,
    /// Those in this scope or one inside it.
    pub scope: Option<Scope>,
    /// Those whose id starts so.
    pub id_prefix: Option<String>,
    /// Those that a list has after the launch with this time and id.
    pub before: Option<(jiff::Timestamp, LaunchId)>,
    /// At most this many.
    pub limit: u32,
}

impl Default for LaunchFilter {
    fn default() -> Self {
        Self { statuses: Vec::new(), scope: None, id_prefix: None, before: None, limit: u32::MAX }
    }
}

impl Store {
    /// Records a new launch, if the quotas leave room.
    ///
    /// Its keeper's private `detail` and its secrets are kept encrypted.
    pub async fn create_launch(
        &self,
        launch: &Launch,
        detail: &impl Serialize,
        secrets: &[(String, Secret)],
    ) -> Result<()> {
        loop {
            match self.try_launch(launch, detail, secrets).await {
                // The database restarted, and others were counted against the quota meanwhile. Nothing was stored.
                Err(error) if error.code == crate::CONFLICT => {}
                created => return created,
            }
        }
    }

    async fn try_launch(&self, launch: &Launch, detail: &impl Serialize, secrets: &[(String, Secret)]) -> Result<()> {
        let Launch { id, scope, status, created, .. } = launch;
        let (record, detail) = (Value::json(launch)?, self.encrypt_detail(id, detail)?);
        let sql = "INSERT INTO launches (id, scope, status, created, record, detail) VALUES ($1, $2, $3, $4, $5, $6)";
        let transaction = self.db.begin().await?;
        check_room(&transaction, scope).await?;
        transaction
            .execute(sql, params![id.as_str(), scope.as_str(), status.as_str(), *created, record, detail])
            .await?;
        for (name, value) in secrets {
            self.insert_launch_secret(&transaction, id, name, value).await?;
        }
        transaction.commit().await
    }

    /// Replaces a launch's record, and its detail if one is given, and adds to its timeline: all or none.
    ///
    /// `spare` is stored unencrypted, and becomes the detail if the key is ever [replaced](Store::replace_key).
    pub async fn save_launch(
        &self,
        launch: &Launch,
        detail: Option<&impl Serialize>,
        spare: Option<&impl Serialize>,
        events: &[Event],
    ) -> Result<()> {
        let (Launch { id, status, .. }, spare) = (launch, spare.map_or(Ok("".into()), Value::json)?);
        let (record, detail) = (Value::json(launch)?, detail.map(|it| self.encrypt_detail(id, it)).transpose()?);
        let sql =
            "UPDATE launches SET status = $2, record = $3, detail = COALESCE($4, detail), spare = $5 WHERE id = $1";
        let transaction = self.db.lane(id.as_str()).begin().await?;
        if transaction.execute(sql, params![id.as_str(), status.as_str(), record, detail, spare]).await? == 0 {
            return Err(
                Error::new("launch.unknown", format!("there is no launch {id}")).hint("`prestage ls` lists them")
            );
        }
        insert_events(&transaction, id, events).await?;
        transaction.commit().await
    }

    /// One launch.
    pub async fn launch(&self, id: &LaunchId) -> Result<Option<Launch>> {
        let row = self.db.find("SELECT record FROM launches WHERE id = $1", params![id.as_str()]).await?;
        row.map(|row| row.json(0)).transpose()
    }

    /// The private document of a launch's keeper.
    pub async fn launch_detail<T: DeserializeOwned>(&self, id: &LaunchId) -> Result<Option<T>> {
        let Some(row) = self.db.find("SELECT detail FROM launches WHERE id = $1", params![id.as_str()]).await? else {
            return Ok(None);
        };
        if row.bytes(0)?.is_empty() {
            return Err(Error::new(crate::FORGOTTEN, format!("launch {id} ended before the store's key was replaced"))
                .hint(format!("`prestage timeline {id}` shows its history")));
        }
        self.decrypt_json(&["launches", id.as_str()], row.bytes(0)?).map(Some)
    }

    /// Launches, newest first.
    pub async fn launches(&self, filter: LaunchFilter) -> Result<Vec<Launch>> {
        let mut conditions = Conditions::within_any("scope", filter.scope.as_ref());
        // Both indexes have the status ahead of the time, so naming every status lets them serve any filter.
        let statuses = if filter.statuses.is_empty() { EVERY_STATUS } else { &filter.statuses };
        let statuses = statuses.iter().map(|status| conditions.bind(status.as_str())).collect::<Vec<_>>().join(", ");
        let mut status = "status";
        if let Some(prefix) = &filter.id_prefix {
            let (from, to) = (conditions.bind(prefix.as_str()), conditions.bind(format!("{prefix}{}", "z".repeat(32))));
            conditions.require(format!("id BETWEEN {from} AND {to}"));
            // An expression has no index, which leaves the planner the better one on the id.
            status = "status || ''";
        }
        conditions.require(format!("{status} IN ({statuses})"));
        if let Some((created, id)) = &filter.before {
            let (created, id) = (conditions.bind(*created), conditions.bind(id.as_str()));
            conditions.require(format!("(created, id) < ({created}, {id})"));
        }
        let limit = conditions.bind(filter.limit);
        let sql = format!(
            "SELECT record FROM launches WHERE {} ORDER BY created DESC, id DESC LIMIT {limit}",
            conditions.sql()
        );
        self.db.query(&sql, conditions.params).await?.iter().map(|row| row.json(0)).collect()
    }

    /// Forgets a launch, its timeline and its secrets.
    pub async fn delete_launch(&self, id: &LaunchId) -> Result<()> {
        self.remove_files(id.as_str(), "").await?;
        self.db.execute("DELETE FROM launches WHERE id = $1", params![id.as_str()]).await.map(drop)
    }

    /// The values that a launch's output is masked for, oldest first. A name that was rotated appears once a value.
    pub async fn launch_secrets(&self, id: &LaunchId) -> Result<Vec<(String, Secret)>> {
        let sql = "SELECT name, value FROM launch_secrets WHERE launch = $1 ORDER BY place";
        let rows = self.db.query(sql, params![id.as_str()]).await?;
        rows.iter()
            .map(|row| {
                Ok((row.parse(0)?, self.decrypt(&["launch_secrets", id.as_str(), row.text(0)?], row.bytes(1)?)?))
            })
            .collect()
    }

    /// Keeps one more value for a launch, beside any earlier one of that name.
    pub async fn add_launch_secret(&self, id: &LaunchId, name: &str, value: &Secret) -> Result<()> {
        let transaction = self.db.lane(id.as_str()).begin().await?;
        self.insert_launch_secret(&transaction, id, name, value).await?;
        transaction.commit().await
    }

    /// Forgets a launch's secrets.
    pub async fn drop_launch_secrets(&self, id: &LaunchId) -> Result<()> {
        self.db
            .lane(id.as_str())
            .execute("DELETE FROM launch_secrets WHERE launch = $1", params![id.as_str()])
            .await
            .map(drop)
    }

    /// Adds to a launch's timeline. If a `seq` is taken, nothing is added.
    pub async fn append_events(&self, id: &LaunchId, events: &[Event]) -> Result<()> {
        let transaction = self.db.lane(id.as_str()).begin().await?;
        insert_events(&transaction, id, events).await?;
        transaction.commit().await
    }

    /// The events that follow `after_seq`, in order.
    pub async fn events(&self, id: &LaunchId, after_seq: u64, limit: u32) -> Result<Vec<Event>> {
        let sql = "SELECT record FROM events WHERE launch = $1 AND seq > $2 ORDER BY seq LIMIT $3";
        self.db.query(sql, params![id.as_str(), after_seq, limit]).await?.iter().map(|row| row.json(0)).collect()
    }

    /// The `seq` of a launch's latest event, or 0.
    pub async fn last_seq(&self, id: &LaunchId) -> Result<u64> {
        let sql = "SELECT seq FROM events WHERE launch = $1 ORDER BY seq DESC LIMIT 1";
        self.db.find(sql, params![id.as_str()]).await?.map_or(Ok(0), |row| row.integer(0))
    }

    fn encrypt_detail(&self, id: &LaunchId, detail: &impl Serialize) -> Result<Vec<u8>> {
        self.encrypt_json(&["launches", id.as_str()], detail)
    }

    async fn insert_launch_secret(&self, to: &Transaction, id: &LaunchId, name: &str, value: &Secret) -> Result<()> {
        let value = self.encrypt(&["launch_secrets", id.as_str(), name], value.expose())?;
        let sql = "INSERT INTO launch_secrets (launch, place, name, value)
            SELECT $1, COALESCE(MAX(place), 0) + 1, $2, $3 FROM launch_secrets WHERE launch = $1";
        to.execute(sql, params![id.as_str(), name, value]).await.map(drop)
    }
}

pub(crate) async fn insert_events(to: &Transaction, id: &LaunchId, events: &[Event]) -> Result<()> {
    for event in events {
        let sql = "INSERT INTO events (launch, seq, record) VALUES ($1, $2, $3)";
        to.execute(sql, params![id.as_str(), event.seq, Value::json(event)?]).await?;
    }
    Ok(())
}
