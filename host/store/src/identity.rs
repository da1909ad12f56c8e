//! A name for the store itself, the same for every process and machine that shares it.

use prestage_model::Result;

use crate::Store;
use crate::sql::params;

impl Store {
    /// Random, and chosen on first use. It marks what the store owns where other stores keep things too.
    pub async fn identity(&self) -> Result<String> {
        loop {
            if let Some(row) = self.db.find("SELECT name FROM identity", params![]).await? {
                return row.text(0).map(Into::into);
            }
            let sql = "INSERT INTO identity (one, name) VALUES (1, $1) ON CONFLICT (one) DO NOTHING";
            self.db.execute_durably(sql, params![format!("{:016x}", fastrand::u64(..))]).await?;
        }
    }
}
