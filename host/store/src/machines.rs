//! The state folders that share a store, and which of them keeps each launch that has not ended.
//!
//! A machine has one lease for all of its launches. The database's clock judges it, and the time for which the database
//! itself was down does not count.

use std::sync::Arc;
use std::time::Duration;

use prestage_model::{Context, Launch, LaunchId, Result};

use crate::Store;
use crate::db::Clock;
use crate::fence::{self, Fence};
use crate::sql::{Row, params};

/// One state folder.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Machine {
    /// Tells it from the others.
    pub id: String,
    /// Its host's name, for a person.
    pub name: String,
    /// Where its server listens for other servers, if it runs one.
    pub address: Option<String>,
}

fn machine(row: &Row) -> Result<Machine> {
    let address = Some(row.parse::<String>(2)?).filter(|address| !address.is_empty());
    Ok(Machine { id: row.parse(0)?, name: row.parse(1)?, address })
}

impl Store {
    /// The condition that a row of `machines` has its lease.
    fn alive(&self) -> String {
        let Clock { now, up } = self.db.clock();
        format!("(renewed + lasts > {now} OR {up} + lasts > {now})")
    }

    /// The address from which the database sees this process connect, unless that is through a socket file.
    pub async fn own_address(&self) -> Result<Option<std::net::IpAddr>> {
        let row = self.db.find("SELECT host(inet_client_addr())", params![]).await?;
        Ok(row.and_then(|row| row.parse(0).ok()))
    }

    /// Starts or renews a machine's lease. Without an address it keeps the one that it has.
    pub async fn renew_machine(&self, Machine { id, name, address }: &Machine, lasts: Duration) -> Result<()> {
        let now = self.db.clock().now;
        let sql = format!(
            "INSERT INTO machines (id, name, address, renewed, lasts) VALUES ($1, $2, COALESCE($3, ''), {now}, $4)
            ON CONFLICT (id) DO UPDATE
            SET name = $2, address = COALESCE($3, machines.address), renewed = excluded.renewed, lasts = $4"
        );
        let values = params![id.as_str(), name.as_str(), address.clone(), lasts.as_micros() as u64];
        self.db.urgent_lane(id).execute(&sql, values).await.map(drop)
    }

    /// Ends a machine's lease now, and forgets the machines that have had neither a lease nor a launch for a day.
    pub async fn leave(&self, machine: &str) -> Result<()> {
        let (db, now) = (self.db.urgent_lane(machine), self.db.clock().now);
        db.execute("UPDATE machines SET address = '', lasts = 0 WHERE id = $1", params![machine]).await?;
        let sql = format!(
            "DELETE FROM machines WHERE renewed + 86400000000 < {now}
            AND NOT EXISTS (SELECT 1 FROM keepers WHERE keepers.machine = machines.id)"
        );
        db.execute(&sql, params![]).await.map(drop)
    }

    /// The machines that have their lease.
    pub async fn machines(&self) -> Result<Vec<Machine>> {
        let sql = format!("SELECT id, name, address FROM machines WHERE {} ORDER BY id", self.alive());
        self.db.query(&sql, params![]).await?.iter().map(machine).collect()
    }

    /// The machine that keeps a launch, and whether it has its lease.
    pub async fn keeper_of(&self, launch: &LaunchId) -> Result<Option<(Machine, bool)>> {
        let alive = self.alive();
        let sql =
            format!("SELECT id, name, address, {alive} FROM keepers JOIN machines ON id = machine WHERE launch = $1");
        let row = self.db.find(&sql, params![launch.as_str()]).await?;
        row.map(|row| Ok((machine(&row)?, row.flag(3)?))).transpose()
    }

    /// The launches that any machine but this one keeps.
    pub async fn kept_elsewhere(&self, machine: &str) -> Result<Vec<LaunchId>> {
        let rows = self.db.query("SELECT launch FROM keepers WHERE machine <> $1", params![machine]).await?;
        rows.iter().map(|row| row.parse(0)).collect()
    }

    /// The launches that this machine keeps.
    pub async fn kept_by(&self, machine: &str) -> Result<Vec<Launch>> {
        let sql = "SELECT record FROM keepers JOIN launches ON id = launch WHERE machine = $1";
        self.db.query(sql, params![machine]).await?.iter().map(|row| row.json(0)).collect()
    }

    /// The launches that should be running, and whose machine's lease has ended.
    pub async fn orphans(&self) -> Result<Vec<Launch>> {
        let sql = format!(
            "SELECT record FROM machines JOIN keepers ON machine = machines.id JOIN launches ON launches.id = launch
            WHERE status IN ('starting', 'ready') AND NOT {}",
            self.alive()
        );
        self.db.query(&sql, params![]).await?.iter().map(|row| row.json(0)).collect()
    }

    /// Makes the caller a launch's keeper, and gives the store through which it must write. That takes no more writes
    /// once the launch is claimed again. `None` if another machine keeps the launch; with `may_move`, only if that
    /// still has its lease.
    pub async fn claim_launch(&self, launch: &LaunchId, by: &Machine, may_move: bool) -> Result<Option<Self>> {
        let term = getrandom::u64().or_fail("store", "get random bytes")? as i64;
        let transaction = self.db.lane(launch.as_str()).begin().await?;
        introduce(&transaction, by).await?;
        let sql = format!(
            "INSERT INTO keepers (launch, machine, term) VALUES ($1, $2, $3)
            ON CONFLICT (launch) DO UPDATE SET machine = $2, term = $3 WHERE keepers.machine = $2
            OR ($4 = 1 AND NOT EXISTS (SELECT 1 FROM machines WHERE id = keepers.machine AND {}))",
            self.alive()
        );
        let is_ours = transaction.execute(&sql, params![launch.as_str(), by.id.as_str(), term, may_move]).await? == 1;
        transaction.commit().await?;
        let fence = Arc::new(Fence { launch: launch.clone(), term, lost: Default::default() });
        Ok(is_ours.then(|| Self { db: self.db.fenced(fence.clone()), fence: Some(fence), ..self.clone() }))
    }

    /// For a store from [`Store::claim_launch`]: leaves a launch that has ended to whoever asks.
    pub async fn release_launch(&self) -> Result<()> {
        let Some(Fence { launch, .. }) = self.fence.as_deref() else { return Ok(()) };
        let sql = "DELETE FROM keepers WHERE launch = $1";
        self.db.lane(launch.as_str()).execute(sql, params![launch.as_str()]).await.map(drop)
    }

    /// Fails if this store's claim has ended. Do this before anything that another keeper would suffer from.
    pub async fn check_claim(&self) -> Result<()> {
        let Some(fence) = &self.fence else { return Ok(()) };
        let found = self.db.find(fence::HOLDS, params![fence.launch.as_str(), fence.term]).await?;
        found.map(drop).ok_or_else(|| fence.lose())
    }

    /// Whether a write or a check has found that this store's claim has ended.
    pub fn has_lost_claim(&self) -> bool {
        self.fence.as_ref().is_some_and(|fence| fence.lost.initialized())
    }

    /// Waits for that.
    pub async fn claim_lost(&self) {
        match &self.fence {
            Some(fence) => *fence.lost.wait().await,
            None => std::future::pending().await,
        }
    }
}

/// Puts a machine on record, without a lease.
pub(crate) async fn introduce(to: &crate::db::Transaction, machine: &Machine) -> Result<()> {
    let sql =
        "INSERT INTO machines (id, name, address, renewed, lasts) VALUES ($1, $2, '', 0, 0) ON CONFLICT DO NOTHING";
    to.execute(sql, params![machine.id.as_str(), machine.name.as_str()]).await.map(drop)
}
