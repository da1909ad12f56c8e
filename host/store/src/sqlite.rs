//! All that is particular to SQLite: one connection on a thread of its own, and the care of its write-ahead log.
//!
//! Processes here are short-lived and in a hurry, so opening, committing and closing never wait for the disk. The price
//! is that the first process to open the store reads the whole log, which [`Database::tidy`] therefore keeps short.

use std::fs::File;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use prestage_model::{Context, Error, Result};
use rusqlite::config::DbConfig;
use rusqlite::types::ValueRef;
use rusqlite::{ErrorCode, OpenFlags};
use tokio::sync::{Mutex, OwnedMutexGuard, oneshot};

use crate::db::Clock;
use crate::sql::{Row, Value};

pub const FILE: &str = "prestage.db";
const LOG: &str = "prestage.db-wal";
/// The size of log from which tidying is worth its wait for the disk.
const LOG_DUE_BYTES: u64 = 256 << 10;
/// The size of log at which a writer stops to tidy, since no one else has.
const LOG_OVERDUE_BYTES: u64 = 4 << 20;
/// Tries at another process's lock, which come to about a minute.
const LOCK_TRIES: i32 = 12_000;

type Job = Box<dyn FnOnce(&mut Worker) + Send>;

/// The database. A statement run on it directly is a transaction of its own.
#[derive(Clone)]
pub struct Database(Arc<Mutex<Connection>>);

impl Database {
    pub async fn open(dir: &Path) -> Result<Self> {
        let (jobs, queue) = mpsc::channel::<Job>();
        let (opened, outcome) = oneshot::channel();
        let dir = dir.to_owned();
        let work = move || match Worker::open(dir) {
            Ok(mut worker) => {
                let _ = opened.send(Ok(()));
                queue.into_iter().for_each(|job| job(&mut worker));
            }
            Err(error) => drop(opened.send(Err(error))),
        };
        std::thread::Builder::new().name("store".into()).spawn(work).or_fail("store", "start the store's thread")?;
        outcome.await.or_fail("store", "open the store")??;
        Ok(Self(Arc::new(Mutex::new(Connection(jobs)))))
    }

    /// Runs a statement and counts the rows that it changed.
    pub async fn execute(&self, sql: &str, params: Vec<Value>) -> Result<usize> {
        self.0.lock().await.execute(sql, params).await
    }

    pub async fn query(&self, sql: &str, params: Vec<Value>) -> Result<Vec<Row>> {
        self.0.lock().await.query(sql, params).await
    }

    pub fn clock(&self) -> Clock {
        Clock { now: "CAST(unixepoch('subsec') * 1000000 AS BIGINT)", up: "0" }
    }

    /// Takes the connection for a run of statements that only read.
    pub async fn reserve(&self) -> Transaction {
        Transaction { connection: self.0.clone().lock_owned().await, open: false }
    }

    /// Starts a transaction that writes. It has the connection to itself: until it ends, run statements only on it.
    pub async fn begin(&self) -> Result<Transaction> {
        let transaction = Transaction { connection: self.0.clone().lock_owned().await, open: true };
        transaction.execute("BEGIN IMMEDIATE", Vec::new()).await?;
        Ok(transaction)
    }

    pub async fn flush(&self) -> Result<()> {
        self.0.lock().await.call(|worker| worker.flush()).await
    }

    pub async fn tidy(&self) -> Result<()> {
        self.0.lock().await.call(|worker| worker.tidy(LOG_DUE_BYTES)).await
    }
}

/// Statements that take effect together or, if it is dropped, not at all.
pub struct Transaction {
    connection: OwnedMutexGuard<Connection>,
    open: bool,
}

impl Transaction {
    pub async fn commit(mut self) -> Result<()> {
        self.execute("COMMIT", Vec::new()).await?;
        self.open = false;
        Ok(())
    }

    /// Commits, and waits until that would survive a power cut.
    pub async fn commit_durably(mut self) -> Result<()> {
        self.execute("COMMIT", Vec::new()).await?;
        self.open = false;
        self.call(|worker| worker.flush().and_then(|()| worker.tidy(LOG_DUE_BYTES))).await
    }
}

impl Deref for Transaction {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        &self.connection
    }
}

impl Drop for Transaction {
    fn drop(&mut self) {
        if self.open {
            // It fails only when there is nothing left to roll back.
            let _ = self.connection.0.send(Box::new(|worker| drop(worker.db.execute_batch("ROLLBACK"))));
        }
    }
}

/// The way to the worker, which does jobs in the order that they were sent.
pub struct Connection(mpsc::Sender<Job>);

impl Connection {
    /// Runs a statement and counts the rows that it changed.
    pub async fn execute(&self, sql: &str, params: Vec<Value>) -> Result<usize> {
        let sql = sql.to_owned();
        self.call(move |worker| worker.execute(&sql, &params)).await
    }

    pub async fn query(&self, sql: &str, params: Vec<Value>) -> Result<Vec<Row>> {
        let sql = sql.to_owned();
        self.call(move |worker| worker.query(&sql, &params).map_err(|cause| explain(&worker.dir, &cause))).await
    }

    async fn call<T: Send + 'static>(&self, job: impl FnOnce(&mut Worker) -> Result<T> + Send + 'static) -> Result<T> {
        let (done, outcome) = oneshot::channel();
        // A job that cannot be sent is dropped, which the wait below reports.
        let _ = self.0.send(Box::new(move |worker| drop(done.send(job(worker)))));
        outcome.await.or_fail("store", "reach the store's thread")?
    }
}

struct Worker {
    db: rusqlite::Connection,
    dir: PathBuf,
}

impl Worker {
    fn open(dir: PathBuf) -> Result<Self> {
        let failed = |cause| explain(&dir, &cause);
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let mut db = rusqlite::Connection::open_with_flags(dir.join(FILE), flags).map_err(failed)?;
        db.busy_handler(Some(wait_for_lock)).map_err(failed)?;
        db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true).map_err(failed)?;
        db.set_prepared_statement_cache_capacity(64);
        db.execute_batch("PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON; PRAGMA wal_autocheckpoint = 0")
            .map_err(failed)?;
        if db.query_row("PRAGMA journal_mode", [], |row| row.get::<_, String>(0)).map_err(failed)? != "wal" {
            // Two processes that change the mode at once do not wait for each other: one would fail.
            let turn = File::open(&dir).and_then(|folder| folder.lock().map(|()| folder));
            let _turn = turn.or_fail("store", format_args!("lock {}", dir.display()))?;
            // Each commit logs whole pages, and rows are small.
            db.execute_batch("PRAGMA page_size = 2048; PRAGMA journal_mode = WAL").map_err(failed)?;
        }
        Ok(Self { db, dir })
    }

    fn prepare(&self, sql: &str, params: &[Value]) -> rusqlite::Result<rusqlite::CachedStatement<'_>> {
        let mut statement = self.db.prepare_cached(sql)?;
        // To SQLite `$2` is a name, and names are numbered in the order that they appear.
        for place in 1..=statement.parameter_count() {
            let name = statement.parameter_name(place).unwrap_or_default();
            let number = name.strip_prefix('$').and_then(|digits| digits.parse::<usize>().ok());
            let value = match number.and_then(|number| params.get(number.checked_sub(1)?)) {
                None => return Err(rusqlite::Error::InvalidParameterName(name.into())),
                Some(Value::Null) => ValueRef::Null,
                Some(Value::Integer(number)) => ValueRef::Integer(*number),
                Some(Value::Text(text)) => ValueRef::Text(text.as_bytes()),
                Some(Value::Bytes(bytes)) => ValueRef::Blob(bytes),
            };
            statement.raw_bind_parameter(place, value)?;
        }
        Ok(statement)
    }

    fn execute(&mut self, sql: &str, params: &[Value]) -> Result<usize> {
        let changed = self.prepare(sql, params).and_then(|mut statement| statement.raw_execute());
        let changed = changed.map_err(|cause| explain(&self.dir, &cause))?;
        if self.db.is_autocommit() {
            // The statement has taken effect whether or not this works.
            let _ = self.tidy(LOG_OVERDUE_BYTES);
        }
        Ok(changed)
    }

    fn query(&self, sql: &str, params: &[Value]) -> rusqlite::Result<Vec<Row>> {
        let mut statement = self.prepare(sql, params)?;
        let columns = statement.column_count();
        let value = |row: &rusqlite::Row<'_>, column: usize| match row.get_ref(column)? {
            ValueRef::Null => Ok(Value::Null),
            ValueRef::Text(_) => row.get(column).map(Value::Text),
            ValueRef::Blob(bytes) => Ok(Value::Bytes(bytes.into())),
            _ => row.get(column).map(Value::Integer),
        };
        let read = |row: &rusqlite::Row<'_>| (0..columns).map(|at| value(row, at)).collect::<Result<_, _>>().map(Row);
        statement.raw_query().mapped(read).collect()
    }

    /// Every commit is in the log, or else a checkpoint has already synced it. SQLite holds no lock on that file, so
    /// closing this second handle releases none.
    fn flush(&self) -> Result<()> {
        File::open(self.dir.join(LOG)).and_then(|log| log.sync_data()).or_fail("store", "write the store to disk")
    }

    /// Empties a log that has reached this size, unless another process is using it.
    fn tidy(&mut self, due: u64) -> Result<()> {
        if std::fs::metadata(self.dir.join(LOG)).is_ok_and(|log| log.len() < due) {
            return Ok(());
        }
        self.db.busy_timeout(Duration::from_millis(5)).map_err(|cause| explain(&self.dir, &cause))?;
        // The first pass does the slow part without holding up writers. The first write to an empty log waits for the
        // disk, so it is made here and not by the next launch.
        let emptied = self
            .db
            .execute_batch("PRAGMA wal_checkpoint(PASSIVE); PRAGMA wal_checkpoint(TRUNCATE); PRAGMA user_version = 0");
        let emptied = emptied.or_else(|cause| match cause.sqlite_error_code() {
            Some(ErrorCode::DatabaseBusy) => Ok(()),
            _ => Err(cause),
        });
        self.db.busy_handler(Some(wait_for_lock)).and(emptied).map_err(|cause| explain(&self.dir, &cause))
    }
}

/// Locks are held for microseconds, so the first pauses are far shorter than SQLite's own.
fn wait_for_lock(tries: i32) -> bool {
    std::thread::sleep(Duration::from_micros(50 * u64::from(tries.unsigned_abs() + 1).min(100)));
    tries < LOCK_TRIES
}

fn explain(dir: &Path, cause: &rusqlite::Error) -> Error {
    let error = |code| Error::new(code, format!("could not use the store {}: {cause}", dir.join(FILE).display()));
    match cause.sqlite_error_code() {
        Some(ErrorCode::DatabaseBusy) => {
            error("store.busy").hint("a process has held it for a minute: resume or end it")
        }
        Some(ErrorCode::DiskFull) => error("store.full").hint("free some space on that disk"),
        Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => {
            error("store.damaged").hint("restore its folder from a backup, or move the folder away to start afresh")
        }
        Some(ErrorCode::CannotOpen | ErrorCode::ReadOnly | ErrorCode::PermissionDenied) => {
            error("store").hint("set PRESTAGE_HOME to a folder on a local disk that you can write to")
        }
        _ => error("store"),
    }
}
