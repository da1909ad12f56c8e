//! What the store promises, checked on real files and on a real PostgreSQL server.

mod both;
#[cfg(feature = "postgres")]
mod connections;
#[cfg(feature = "postgres")]
mod machines;
#[path = "../../../../tests/cli/support/postgres.rs"]
mod postgres;
#[cfg(feature = "postgres")]
mod statements;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use postgres::Postgres;
use prestage_model::{Event, EventKind, Launch, LaunchId, Result, Status};
use prestage_store::Store;
use serde_json::json;

const MINUTE: Duration = Duration::from_secs(60);

/// Where a store is.
#[derive(Clone)]
struct Place {
    dir: Arc<tempfile::TempDir>,
    url: Option<String>,
}

impl Place {
    fn new(url: Option<String>) -> Self {
        Self { dir: Arc::new(tempfile::tempdir().unwrap()), url }
    }

    #[cfg(feature = "postgres")]
    fn on_postgres() -> Self {
        Self::new(Some(Postgres::shared().database()))
    }

    fn key(&self) -> PathBuf {
        self.dir.path().join("key")
    }

    async fn try_open(&self) -> Result<Store> {
        match &self.url {
            Some(url) => Store::connect(url, &self.key()).await,
            None => Store::open(self.dir.path(), &self.key()).await,
        }
    }

    async fn open(&self) -> Store {
        self.try_open().await.unwrap()
    }

    fn tamper(&self, sql: &str) {
        match &self.url {
            Some(url) => drop(Postgres::sql(url, sql)),
            None => {
                rusqlite::Connection::open(self.dir.path().join("prestage.db")).unwrap().execute_batch(sql).unwrap()
            }
        }
    }
}

fn launch(number: u64, scope: &str, status: Status) -> Launch {
    serde_json::from_value(json!({
        "id": LaunchId::from_random(number), "status": status, "scope": scope, "image": "debian", "warm": false,
        "created": Timestamp::from_second(number as i64).unwrap(), "warnings": [], "work": "none",
    }))
    .unwrap()
}

fn settings() -> prestage_model::ProfileSettings {
    serde_json::from_value(json!({ "script": "true", "timeout": MINUTE })).unwrap()
}

fn event(seq: u64) -> Event {
    Event { seq, time: Timestamp::UNIX_EPOCH, kind: EventKind::Warning { message: format!("number {seq}") } }
}
