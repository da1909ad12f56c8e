//! Leases: the right of one holder to do a named job, for as long as it keeps renewing.

use std::time::Duration;

use jiff::Timestamp;
use prestage_model::Result;

use crate::Store;
use crate::sql::params;

const TAKE: &str = "INSERT INTO leases (name, holder, expires) VALUES ($1, $2, $3)
    ON CONFLICT (name) DO UPDATE SET holder = excluded.holder, expires = excluded.expires";

impl Store {
    /// Takes or renews a lease. False means that another holder has it.
    pub async fn acquire_lease(&self, name: &str, holder: &str, ttl: Duration) -> Result<bool> {
        let sql = format!("{TAKE} WHERE leases.holder = excluded.holder OR leases.expires <= $4");
        Ok(self.db.execute(&sql, params![name, holder, expiry(ttl), Timestamp::now()]).await? == 1)
    }

    /// Takes a lease whoever has it, for when that holder is known to be dead.
    pub async fn take_lease(&self, name: &str, holder: &str, ttl: Duration) -> Result<()> {
        self.db.execute(TAKE, params![name, holder, expiry(ttl)]).await.map(drop)
    }

    /// Gives a lease up, if this holder still has it.
    pub async fn release_lease(&self, name: &str, holder: &str) -> Result<()> {
        self.db.execute("DELETE FROM leases WHERE name = $1 AND holder = $2", params![name, holder]).await.map(drop)
    }

    /// Who has a lease that has not run out.
    pub async fn lease_holder(&self, name: &str) -> Result<Option<String>> {
        let sql = "SELECT holder FROM leases WHERE name = $1 AND expires > $2";
        self.db.find(sql, params![name, Timestamp::now()]).await?.map(|row| row.parse(0)).transpose()
    }
}

pub(crate) fn expiry(ttl: Duration) -> Timestamp {
    Timestamp::now().checked_add(ttl).unwrap_or(Timestamp::MAX)
}
