//! How far many timelines have come, and how many launches there are, for those who watch.

use prestage_model::{LaunchId, Result, Status};

use crate::Store;
use crate::sql::{Conditions, params};

/// Every statement asks about this many launches, so that it is prepared once.
const AT_ONCE: usize = 64;

impl Store {
    /// How many launches have each of the statuses that come with a sandbox.
    pub async fn count_launches(&self) -> Result<Vec<(Status, i64)>> {
        let mut counts = Vec::new();
        for status in [Status::Starting, Status::Ready, Status::Stopped] {
            let row = self.db.find("SELECT COUNT(*) FROM launches WHERE status = $1", params![status.as_str()]).await?;
            counts.push((status, row.map_or(Ok(0), |row| row.integer(0))?));
        }
        Ok(counts)
    }

    /// The latest `seq` of each of these launches that is on record.
    pub async fn last_seqs(&self, ids: &[LaunchId]) -> Result<Vec<(LaunchId, u64)>> {
        let mut found = Vec::with_capacity(ids.len());
        for ids in ids.chunks(AT_ONCE) {
            let mut bound = Conditions::default();
            let places: Vec<_> = ids.iter().cycle().take(AT_ONCE).map(|id| bound.bind(id.as_str())).collect();
            let sql = format!(
                "SELECT id, COALESCE((SELECT MAX(seq) FROM events WHERE launch = id), 0) FROM launches WHERE id IN ({})",
                places.join(", ")
            );
            for row in self.db.query(&sql, bound.params).await? {
                found.push((row.parse(0)?, row.integer(1)?));
            }
        }
        Ok(found)
    }
}
