//! All that is particular to PostgreSQL: connections that may break at any time, and values on the wire.

mod settings;
mod transaction;
mod values;

use std::error::Error as _;
use std::sync::Arc;
use std::time::{Duration, Instant};

use deadpool_postgres::{Object, Pool, PoolError};
use parking_lot::Mutex;
use prestage_model::{Error, Result};

pub use self::transaction::{Purpose, Transaction};
use self::values::Answer;
use crate::db::Clock;
use crate::fence::Fence;
use crate::sql::{Row, Value};

/// How long a statement waits for a database that is away.
const PATIENCE: Duration = Duration::from_secs(30);
/// A keeper has no one to hand a failure to, and its launch depends on the write.
const KEEPERS_PATIENCE: Duration = Duration::from_secs(15 * 60);
const FIRST_PAUSE: Duration = Duration::from_millis(2);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);

/// The classes and codes of failures that another connection may not meet: a broken connection, a shutdown, a
/// transaction that was idle too long, a deadlock, too many clients, and a primary that has become a standby.
const PASSING: [&str; 6] = ["08", "57P0", "25P03", "40", "53300", "25006"];

const CREATE_RECEIPTS: &str = "SELECT pg_advisory_xact_lock(hashtextextended('receipts', 0));
    CREATE TABLE IF NOT EXISTS receipts (writer BIGINT PRIMARY KEY, number BIGINT NOT NULL, written TIMESTAMPTZ NOT NULL)";

#[derive(Clone)]
pub struct Database {
    server: Arc<Server>,
    lane: Arc<str>,
    fence: Option<Arc<Fence>>,
    is_urgent: bool,
}

struct Server {
    /// Its name and place, for errors.
    shown: String,
    pool: Pool,
    urgent_pool: Pool,
    receipts: Mutex<Vec<transaction::Receipt>>,
}

enum Failure {
    /// Worth another try, on another connection.
    Passing(String),
    Final(Error),
}

struct Patience<'a> {
    db: &'a Database,
    since: Option<Instant>,
    pause: Duration,
}

impl Patience<'_> {
    /// Waits before another try, or gives the error to end with.
    async fn wait(&mut self, failure: Failure) -> Result<()> {
        let limit = if self.db.fence.is_some() { KEEPERS_PATIENCE } else { PATIENCE };
        if matches!(failure, Failure::Final(_)) || self.since.get_or_insert_with(Instant::now).elapsed() > limit {
            return Err(self.db.explain(failure));
        }
        tokio::time::sleep(self.pause).await;
        self.pause = LONGEST_PAUSE.min(self.pause * 2);
        Ok(())
    }
}

impl Database {
    /// A database that does not answer now is an error at once: its address may be wrong.
    pub async fn connect(url: &str) -> Result<Self> {
        let settings = settings::Settings::parse(url)?;
        let (pool, urgent_pool) = (settings.pool(settings.connections)?, settings.pool(2)?);
        let server = Arc::new(Server { shown: settings.shown(), pool, urgent_pool, receipts: Mutex::default() });
        let db = Self { server, lane: "prestage".into(), fence: None, is_urgent: false };
        let prepare = async {
            let client = db.client().await?;
            let found = db.send(&client, "SELECT to_regclass('receipts') IS NOT NULL", &[]).await?;
            if found.rows != [Row(vec![true.into()])] {
                client.batch_execute(CREATE_RECEIPTS).await.map_err(|cause| db.judge(&cause))?;
            }
            Ok(())
        };
        prepare.await.map_err(|failure| db.explain(failure))?;
        Ok(db)
    }

    pub fn with(&self, lane: Option<&str>, fence: Option<Arc<Fence>>, is_urgent: bool) -> Self {
        let (lane, fence) = (lane.map_or_else(|| self.lane.clone(), Into::into), fence.or_else(|| self.fence.clone()));
        Self { server: self.server.clone(), lane, fence, is_urgent }
    }

    pub fn clock(&self) -> Clock {
        Clock {
            now: "CAST(EXTRACT(EPOCH FROM clock_timestamp()) * 1000000 AS BIGINT)",
            up: "CAST(EXTRACT(EPOCH FROM pg_postmaster_start_time()) * 1000000 AS BIGINT)",
        }
    }

    pub fn transaction(&self, purpose: Purpose) -> Transaction {
        Transaction::new(self.clone(), purpose)
    }

    pub async fn execute(&self, sql: &str, params: Vec<Value>) -> Result<usize> {
        Ok(self.run(sql, params).await?.changed)
    }

    pub async fn query(&self, sql: &str, params: Vec<Value>) -> Result<Vec<Row>> {
        Ok(self.run(sql, params).await?.rows)
    }

    pub async fn tidy(&self) -> Result<()> {
        let sql = "DELETE FROM receipts WHERE writer IN
            (SELECT writer FROM receipts WHERE written < now() - INTERVAL '1 day' FOR UPDATE SKIP LOCKED)";
        self.repeat(sql, &[]).await.map(drop)
    }

    async fn run(&self, sql: &str, params: Vec<Value>) -> Result<Answer> {
        if sql.trim_start().starts_with("SELECT") {
            return self.repeat(sql, &params).await;
        }
        loop {
            let transaction = self.transaction(Purpose::Write);
            let answer = transaction.run(sql, params.clone()).await?;
            match transaction.commit().await {
                // No one has seen the first answer.
                Err(error) if error.code == crate::CONFLICT => {}
                committed => return committed.map(|()| answer),
            }
        }
    }

    /// Runs a statement that does no harm if it runs twice.
    async fn repeat(&self, sql: &str, params: &[Value]) -> Result<Answer> {
        let mut patience = self.patience();
        loop {
            let attempt = async {
                let client = self.client().await?;
                let answer = self.send(&client, sql, params).await;
                if let Err(Failure::Passing(_)) = answer {
                    drop(Object::take(client));
                }
                answer
            };
            match attempt.await {
                Ok(answer) => return Ok(answer),
                Err(failure) => patience.wait(failure).await?,
            }
        }
    }

    fn patience(&self) -> Patience<'_> {
        Patience { db: self, since: None, pause: FIRST_PAUSE }
    }

    async fn client(&self) -> Result<Object, Failure> {
        let pool = if self.is_urgent { &self.server.urgent_pool } else { &self.server.pool };
        pool.get().await.map_err(|cause| match cause {
            PoolError::Backend(cause) => self.judge(&cause),
            other => Failure::Passing(other.to_string()),
        })
    }

    async fn send(&self, client: &Object, sql: &str, params: &[Value]) -> Result<Answer, Failure> {
        let sent = async { values::run(client, &values::prepare(client, sql, params).await?, params).await };
        sent.await.map_err(|cause| self.judge(&cause))
    }

    /// The server's details are left out, since they quote rows.
    fn judge(&self, cause: &tokio_postgres::Error) -> Failure {
        let Some(refusal) = cause.as_db_error() else {
            let said = cause.source().map_or_else(|| cause.to_string(), |source| format!("{cause}: {source}"));
            let is_passing = cause.source().is_none_or(|source| source.is::<std::io::Error>());
            return if is_passing { Failure::Passing(said) } else { Failure::Final(self.error("store", &said)) };
        };
        let (code, error) = (refusal.code().code(), |code| self.error(code, refusal.message()));
        Failure::Final(match code {
            _ if PASSING.iter().any(|start| code.starts_with(start)) => {
                return Failure::Passing(refusal.message().into());
            }
            "28000" | "28P01" => error("store.login").hint("check the user and password in PRESTAGE_DATABASE_URL"),
            "3D000" => error("store.url").hint("make it with `createdb`, or correct PRESTAGE_DATABASE_URL"),
            "42501" => error("store.login").hint("make that user the database's owner"),
            "53100" => error("store.full").hint("free some space on the database's disk"),
            _ => error("store"),
        })
    }

    fn explain(&self, failure: Failure) -> Error {
        match failure {
            Failure::Final(error) => error,
            Failure::Passing(cause) => self.error("store.unreachable", &cause).hint(
                "check that PostgreSQL is running, and the address, sslmode and sslrootcert in PRESTAGE_DATABASE_URL",
            ),
        }
    }

    fn error(&self, code: &'static str, cause: &str) -> Error {
        Error::new(code, format!("could not use the database {}: {cause}", self.server.shown))
    }
}
