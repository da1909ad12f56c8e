//! Leases: the right of one holder to do a named job, for as long as it keeps renewing. The database's
//! clock judges them, so the holders' need not agree.

use std::time::Duration;

use prestage_model::Result;

use crate::Store;
use crate::sql::params;

impl Store {
    /// Takes or renews a lease. False means that another holder has it.
    pub async fn acquire_lease(&self, name: &str, holder: &str, ttl: Duration) -> Result<bool> {
        self.set_lease(name, holder, ttl, false).await
    }

    /// Takes a lease whoever has it, for when that holder is known to be dead.
    pub async fn take_lease(&self, name: &str, holder: &str, ttl: Duration) -> Result<()> {
        self.set_lease(name, holder, ttl, true).await.map(drop)
    }

    async fn set_lease(&self, name: &str, holder: &str, ttl: Duration, by_force: bool) -> Result<bool> {
        let now = self.db.clock().now;
        let sql = format!(
            "INSERT INTO leases (name, holder, expires) VALUES ($1, $2, {now} + $3)
            ON CONFLICT (name) DO UPDATE SET holder = excluded.holder, expires = excluded.expires
            WHERE $4 = 1 OR leases.holder = excluded.holder OR leases.expires <= {now}"
        );
        let ttl = ttl.as_micros().min(1 << 62) as u64;
        Ok(self.db.lane(name).execute(&sql, params![name, holder, ttl, by_force]).await? == 1)
    }

    /// Gives a lease up, if this holder still has it.
    pub async fn release_lease(&self, name: &str, holder: &str) -> Result<()> {
        let sql = "DELETE FROM leases WHERE name = $1 AND holder = $2";
        self.db.lane(name).execute(sql, params![name, holder]).await.map(drop)
    }

    /// Who has a lease that has not run out.
    pub async fn lease_holder(&self, name: &str) -> Result<Option<String>> {
        let sql = format!("SELECT holder FROM leases WHERE name = $1 AND expires > {}", self.db.clock().now);
        self.db.find(&sql, params![name]).await?.map(|row| row.parse(0)).transpose()
    }
}
