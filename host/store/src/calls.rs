//! The journal of each launch's shell calls.

use prestage_model::{Call, LaunchId, Result};

use crate::Store;
use crate::sql::{Row, Value, params};

const COLUMNS: &str = "record, digest, boot";

/// A call with what only its keeper needs.
#[derive(Debug, Clone)]
pub struct JournalledCall {
    /// The call.
    pub call: Call,
    /// Tells its text from any other.
    pub digest: String,
    /// Which start of a sandbox it was sent to.
    pub boot: i64,
}

fn journalled(row: &Row) -> Result<JournalledCall> {
    Ok(JournalledCall { call: row.json(0)?, digest: row.parse(1)?, boot: row.integer(2)? })
}

impl Store {
    /// Records a call that is about to run. False, with nothing changed, if its id is taken.
    pub async fn begin_call(&self, launch: &LaunchId, new: &JournalledCall) -> Result<bool> {
        let JournalledCall { call, digest, boot } = new;
        let sql = "INSERT INTO calls (launch, id, number, open, boot, digest, record, output)
            VALUES ($1, $2, $3, 1, $4, $5, $6, $7) ON CONFLICT (launch, id) DO NOTHING";
        let (id, record) = (call.id.as_str(), Value::json(call)?);
        let values = params![launch.as_str(), id, call.number, *boot, digest.as_str(), record, Vec::new()];
        Ok(self.db.lane(launch.as_str()).execute(sql, values).await? == 1)
    }

    /// Records a call's output so far, and its outcome once it has one.
    pub async fn save_call(&self, launch: &LaunchId, call: &Call, output: Vec<u8>) -> Result<()> {
        let sql = "UPDATE calls SET open = $3, record = $4, output = $5 WHERE launch = $1 AND id = $2";
        let values = params![launch.as_str(), call.id.as_str(), call.outcome.is_none(), Value::json(call)?, output];
        self.db.lane(launch.as_str()).execute(sql, values).await.map(drop)
    }

    /// One call, with its output.
    pub async fn call(&self, launch: &LaunchId, id: &str) -> Result<Option<(JournalledCall, Vec<u8>)>> {
        let sql = format!("SELECT {COLUMNS}, output FROM calls WHERE launch = $1 AND id = $2");
        let row = self.db.find(&sql, params![launch.as_str(), id]).await?;
        row.map(|row| Ok((journalled(&row)?, row.bytes(3)?.into()))).transpose()
    }

    /// The calls that follow `after_number`, in order.
    pub async fn calls(&self, launch: &LaunchId, after_number: u64, limit: u32) -> Result<Vec<JournalledCall>> {
        let sql = format!("SELECT {COLUMNS} FROM calls WHERE launch = $1 AND number > $2 ORDER BY number LIMIT $3");
        self.db.query(&sql, params![launch.as_str(), after_number, limit]).await?.iter().map(journalled).collect()
    }

    /// The calls that have no outcome, with their output.
    pub async fn open_calls(&self, launch: &LaunchId) -> Result<Vec<(JournalledCall, Vec<u8>)>> {
        let sql = format!("SELECT {COLUMNS}, output FROM calls WHERE launch = $1 AND open = 1");
        let rows = self.db.query(&sql, params![launch.as_str()]).await?;
        rows.iter().map(|row| Ok((journalled(row)?, row.bytes(3)?.into()))).collect()
    }

    /// The number of a launch's latest call, or 0.
    pub async fn last_call_number(&self, launch: &LaunchId) -> Result<u64> {
        let sql = "SELECT number FROM calls WHERE launch = $1 ORDER BY number DESC LIMIT 1";
        self.db.find(sql, params![launch.as_str()]).await?.map_or(Ok(0), |row| row.integer(0))
    }

    /// Forgets the output of the answered calls with these numbers. Their outcomes stay.
    pub async fn drop_call_output(&self, launch: &LaunchId, numbers: std::ops::Range<u64>) -> Result<()> {
        let sql = "UPDATE calls SET output = $4
            WHERE launch = $1 AND number >= $2 AND number < $3 AND open = 0 AND LENGTH(output) > 0";
        self.db
            .lane(launch.as_str())
            .execute(sql, params![launch.as_str(), numbers.start, numbers.end, Vec::new()])
            .await
            .map(drop)
    }
}
