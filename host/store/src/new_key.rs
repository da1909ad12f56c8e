//! Goes on under a new key when the old one is lost for good. What only that key could read is given up.

use std::path::Path;

use jiff::Timestamp;
use prestage_model::{BoundHost, Error, Event, EventKind, Launch, Result, Scope, Status, Work};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::catalog::hosts;
use crate::db::Transaction;
use crate::key::Key;
use crate::launches::insert_events;
use crate::sql::{Row, Value, params};
use crate::{SecretEntry, Store};

/// With `launches.detail`, these cover every column that is encrypted.
const GIVE_UP: [&str; 11] = [
    "DELETE FROM agent_files",
    "DELETE FROM files",
    "DELETE FROM firings WHERE LENGTH(payload) > 0 AND open = 1",
    "UPDATE firings SET payload = SUBSTR(payload, 1, 0) WHERE LENGTH(payload) > 0",
    "DELETE FROM git_logins",
    "DELETE FROM launch_secrets",
    "DELETE FROM memos",
    "DELETE FROM secrets",
    "DELETE FROM setups",
    "DELETE FROM snapshots",
    "DELETE FROM variables",
];

const REASON: &str = "the store's key was lost";

/// The values that a person has to set again after the loss of the key.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct LostValues {
    /// Secrets.
    pub secrets: Vec<SecretEntry>,
    /// Variables, sensitive or not.
    pub variables: Vec<LostVariable>,
    /// Git credentials, each as its project and its repository's URL.
    pub git_credentials: Vec<(Scope, String)>,
}

/// What is known of a variable without the key.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct LostVariable {
    /// Where it was kept.
    pub scope: Scope,
    /// Its name.
    pub name: String,
    /// Whether it was masked.
    pub sensitive: bool,
    /// The hosts that it was bound to, where a choice was made.
    pub hosts: Option<Vec<BoundHost>>,
}

impl Store {
    /// What [`Store::replace_key`] would give up. This needs no key.
    pub async fn lost_values(&self) -> Result<LostValues> {
        let sql = "SELECT scope, name, sensitive, hosts FROM variables WHERE removed = 0 ORDER BY scope, name";
        let variable = |row: &Row| {
            let (sensitive, hosts) = (row.flag(2)?, hosts::decode(row.text(3)?)?);
            Ok(LostVariable { scope: row.parse(0)?, name: row.parse(1)?, sensitive, hosts })
        };
        let variables = self.db.query(sql, params![]).await?.iter().map(variable).collect::<Result<_>>()?;
        let logins = self.db.query("SELECT project, url FROM git_logins ORDER BY project, url", params![]).await?;
        let git_credentials = logins.iter().map(|row| Ok((row.parse(0)?, row.parse(1)?))).collect::<Result<_>>()?;
        Ok(LostValues { secrets: self.catalog().await.secrets(None).await?, variables, git_credentials })
    }

    /// Takes the key in `key_file`, which is made if it is missing, and forgets all that the old one encrypted: all or
    /// nothing. Each launch that has a spare detail is recorded as stopped and goes on with that, which is returned.
    /// Open the store again afterwards.
    pub async fn replace_key<T: DeserializeOwned>(&self, key_file: &Path) -> Result<Vec<T>> {
        // Whoever still has the old key in memory would go on writing with it.
        let is_served = self.db.is_shared() && !self.machines().await?.is_empty();
        let transaction = self.db.begin_alone().await?.filter(|_| !is_served).ok_or_else(|| {
            Error::new("store.in_use", "another process is using the store")
                .hint("end every `prestage serve`, and `prestage stop` each launch that is running")
        })?;
        let key = Key::read_or_create(key_file)?;
        transaction.execute("UPDATE about SET key_check = $1", params![key.check()?]).await?;
        for statement in GIVE_UP {
            transaction.execute(statement, params![]).await?;
        }
        transaction.execute("UPDATE launches SET detail = $1", params![Vec::<u8>::new()]).await?;
        let sql = "SELECT record, spare FROM launches WHERE status IN ('starting', 'ready', 'stopped')";
        let mut spares = Vec::new();
        for row in transaction.query(sql, params![]).await? {
            settle(&transaction, &key, row.json(0)?, row.text(1)?).await?;
            spares.extend((!row.text(1)?.is_empty()).then(|| row.json::<T>(1)).transpose()?);
        }
        transaction.commit_durably().await.map(|()| spares)
    }
}

/// A launch with no spare was never handed over, so it holds no work.
async fn settle(transaction: &Transaction, key: &Key, mut launch: Launch, spare: &str) -> Result<()> {
    let id = launch.id.clone();
    let (detail, kind) = if spare.is_empty() {
        let error = Error::new("launch.interrupted", REASON).hint("launch again");
        (launch.status, launch.error) = (Status::Failed, Some(error.clone()));
        (Vec::new(), EventKind::Failed { error })
    } else {
        launch.work = if launch.status == Status::Stopped { launch.work } else { Work::Unknown };
        launch.status = Status::Stopped;
        launch.warnings.push(format!("{REASON}, and with it the variables that setup handed over"));
        (key.encrypt(&["launches", id.as_str()], spare.as_bytes())?, EventKind::Stopped { reason: REASON.into() })
    };
    let sql = "UPDATE launches SET status = $2, record = $3, detail = $4 WHERE id = $1";
    transaction.execute(sql, params![id.as_str(), launch.status.as_str(), Value::json(&launch)?, detail]).await?;
    let sql = "SELECT COALESCE(MAX(seq), 0) + 1 FROM events WHERE launch = $1";
    let seq = transaction.find(sql, params![id.as_str()]).await?.map_or(Ok(1), |row| row.integer(0))?;
    insert_events(transaction, &id, &[Event { seq, time: Timestamp::now(), kind }]).await
}
