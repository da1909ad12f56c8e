use std::time::Duration;

use jiff::Timestamp;
use prestage_model::{Error, Launch, LaunchId, Result, Scope};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Catalog, Edit};
use crate::Store;
use crate::db::Transaction;
use crate::sql::{Conditions, params};

/// How many live sandboxes a project may have when no limit is set on it.
pub const DEFAULT_LIVE_SANDBOXES: u32 = 1000;

/// Bounds what a caller that dies leaves reserved.
const RESERVATION: Duration = Duration::from_secs(60);

/// A limit on a scope's sandboxes.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Quota {
    /// It counts those in this scope and inside it.
    pub scope: Scope,
    /// How many may be starting or ready at once.
    pub sandboxes: u32,
}

impl Catalog {
    /// Every limit that has been set, by scope.
    pub async fn quotas(&self) -> Result<Vec<Quota>> {
        let rows = self.db.query("SELECT scope, sandboxes FROM quotas ORDER BY scope", params![]).await?;
        rows.iter().map(|row| Ok(Quota { scope: row.parse(0)?, sandboxes: row.integer(1)? })).collect()
    }
}

impl Edit {
    /// Sets a scope's limit, or takes it away.
    pub async fn set_quota(&self, scope: &Scope, sandboxes: Option<u32>) -> Result<()> {
        self.db.execute("DELETE FROM quotas WHERE scope = $1", params![scope.as_str()]).await?;
        let Some(sandboxes) = sandboxes else { return Ok(()) };
        self.keep_scope(scope).await?;
        let sql = "INSERT INTO quotas (scope, sandboxes) VALUES ($1, $2)";
        self.db.execute(sql, params![scope.as_str(), sandboxes]).await.map(drop)
    }
}

impl Store {
    /// Counts a stopped launch as live, if the quotas leave room, until [`Store::release_room`] or for a minute.
    pub async fn reserve_room(&self, launch: &Launch) -> Result<()> {
        let (transaction, id) = (self.db.begin().await?, launch.id.as_str());
        transaction.execute("DELETE FROM resuming WHERE launch = $1", params![id]).await?;
        check_room(&transaction, &launch.scope).await?;
        let sql = "INSERT INTO resuming (launch, expires) VALUES ($1, $2)";
        transaction.execute(sql, params![id, Timestamp::now() + RESERVATION]).await?;
        transaction.commit().await
    }

    /// Leaves a launch to count by its status alone.
    pub async fn release_room(&self, id: &LaunchId) -> Result<()> {
        self.db.execute("DELETE FROM resuming WHERE launch = $1", params![id.as_str()]).await.map(drop)
    }
}

/// Refuses one more live sandbox in `project`. Call it in the transaction that makes one live.
pub(crate) async fn check_room(db: &Transaction, project: &Scope) -> Result<()> {
    let chain = Conditions::at_or_above(project);
    let sql = format!("SELECT scope, sandboxes FROM quotas WHERE {}", chain.sql());
    let rows = db.query(&sql, chain.params).await?;
    let mut limits: Vec<(Scope, u32)> =
        rows.iter().map(|row| Ok((row.parse(0)?, row.integer(1)?))).collect::<Result<_>>()?;
    if limits.iter().all(|(scope, _)| scope != project) {
        limits.push((project.clone(), DEFAULT_LIVE_SANDBOXES));
    }
    for (scope, most) in limits {
        let mut within = Conditions::within_any("scope", Some(&scope));
        let (inside, now) = (within.sql(), within.bind(Timestamp::now()));
        let sql = format!(
            "SELECT (SELECT COUNT(*) FROM launches WHERE {inside} AND status IN ('starting', 'ready'))
                + (SELECT COUNT(*) FROM resuming CROSS JOIN launches
                    WHERE id = launch AND expires > {now} AND status = 'stopped' AND {inside})"
        );
        let live: u32 = db.find(&sql, within.params).await?.map_or(Ok(0), |row| row.integer(0))?;
        if live >= most {
            return Err(Error::new("quota.sandboxes", format!("{scope} is at its limit of live sandboxes: {most}"))
                .hint(format!(
                    "stop or remove one, or raise the limit with `prestage project limit {scope} --sandboxes N`"
                )));
        }
    }
    Ok(())
}
