//! All that is particular to SQLite: one connection, and the care of its write-ahead log.
//!
//! Processes here are short-lived and in a hurry, so opening, committing and closing never wait for the disk. The price
//! is that the first process to open the store reads the whole log, which [`Database::tidy`] therefore keeps short.
//!
//! A statement runs on its caller's thread, since handing it to another costs more than most take. A wait for another
//! process's lock yields, and a wait for the disk goes to a thread that may block.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use prestage_model::{Context, Error, Result};
use rusqlite::config::DbConfig;
use rusqlite::types::ValueRef;
use rusqlite::{CachedStatement, ErrorCode, OpenFlags};
use tokio::sync::{Mutex, OwnedMutexGuard};

use crate::db::Clock;
use crate::sql::{Row, Value};

pub const FILE: &str = "prestage.db";
const LOG: &str = "prestage.db-wal";
/// The size of log from which tidying is worth its wait for the disk.
const LOG_DUE_BYTES: u64 = 256 << 10;
/// The size of log at which a writer stops to tidy, since no one else has.
const LOG_OVERDUE_BYTES: u64 = 4 << 20;
const LOCK_PATIENCE: Duration = Duration::from_secs(60);

/// The database. A statement run on it directly is a transaction of its own.
#[derive(Clone)]
pub struct Database(Arc<Mutex<Connection>>);

impl Database {
    pub async fn open(dir: &Path) -> Result<Self> {
        let db = patiently(dir, || connect(dir)).await?;
        Ok(Self(Arc::new(Mutex::new(Connection { db: db.into(), dir: dir.into() }))))
    }

    /// Runs a statement and counts the rows that it changed.
    pub async fn execute(&self, sql: &str, params: Vec<Value>) -> Result<usize> {
        let turn = self.reserve().await;
        let changed = turn.execute(sql, params).await?;
        turn.tidy_if_overdue().await;
        Ok(changed)
    }

    pub async fn query(&self, sql: &str, params: Vec<Value>) -> Result<Vec<Row>> {
        self.reserve().await.query(sql, params).await
    }

    pub fn clock(&self) -> Clock {
        Clock { now: "CAST(unixepoch('subsec') * 1000000 AS BIGINT)", up: "0" }
    }

    /// Takes the connection for a run of statements that only read.
    pub async fn reserve(&self) -> Transaction {
        Transaction(self.0.clone().lock_owned().await)
    }

    /// Starts a transaction that writes. It has the connection to itself: until it ends, run statements only on it.
    pub async fn begin(&self) -> Result<Transaction> {
        let transaction = self.reserve().await;
        transaction.execute("BEGIN IMMEDIATE", Vec::new()).await?;
        Ok(transaction)
    }

    /// The same; or `None` if another process has the database open, even without using it.
    pub async fn begin_alone(&self) -> Result<Option<Transaction>> {
        let transaction = self.reserve().await;
        // A keeper whose launch has just stopped needs a moment to end.
        for _ in 0..20 {
            let begun = transaction.0.db().execute_batch("PRAGMA locking_mode = EXCLUSIVE; BEGIN IMMEDIATE");
            // The lock lasts until the transaction ends.
            let restored = transaction.0.db().execute_batch("PRAGMA locking_mode = NORMAL");
            match restored.and(begun) {
                Ok(()) => return Ok(Some(transaction)),
                Err(cause) if is_busy(&cause) => {}
                Err(cause) => return Err(explain(&transaction.0.dir, &cause)),
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        Ok(None)
    }

    pub async fn flush(&self) -> Result<()> {
        self.reserve().await.on_disk(Connection::flush).await
    }

    pub async fn tidy(&self) -> Result<()> {
        self.reserve().await.tidy(LOG_DUE_BYTES).await
    }
}

/// Statements that take effect together or, if it is dropped, not at all.
pub struct Transaction(OwnedMutexGuard<Connection>);

impl Transaction {
    /// Runs a statement and counts the rows that it changed.
    pub async fn execute(&self, sql: &str, params: Vec<Value>) -> Result<usize> {
        patiently(&self.0.dir, || prepare(&self.0.db(), sql, &params)?.raw_execute()).await
    }

    pub async fn query(&self, sql: &str, params: Vec<Value>) -> Result<Vec<Row>> {
        patiently(&self.0.dir, || rows(&mut *prepare(&self.0.db(), sql, &params)?)).await
    }

    pub async fn commit(self) -> Result<()> {
        self.execute("COMMIT", Vec::new()).await?;
        self.tidy_if_overdue().await;
        Ok(())
    }

    /// Commits, and waits until that would survive a power cut.
    pub async fn commit_durably(self) -> Result<()> {
        self.execute("COMMIT", Vec::new()).await?;
        self.on_disk(|it| it.flush().and_then(|()| if it.has_log_of(LOG_DUE_BYTES) { it.empty_log() } else { Ok(()) }))
            .await
    }

    async fn tidy_if_overdue(self) {
        // What was written has taken effect whether or not this works.
        let _ = self.tidy(LOG_OVERDUE_BYTES).await;
    }

    async fn tidy(self, due: u64) -> Result<()> {
        if self.0.has_log_of(due) { self.on_disk(Connection::empty_log).await } else { Ok(()) }
    }

    /// The work keeps the connection until it is done, even if its caller leaves.
    async fn on_disk(self, work: fn(&Connection) -> Result<()>) -> Result<()> {
        tokio::task::spawn_blocking(move || work(&self.0)).await.or_fail("store", "write the store to disk")?
    }
}

impl Drop for Transaction {
    fn drop(&mut self) {
        let db = self.0.db();
        if !db.is_autocommit() {
            // It fails only when there is nothing left to roll back.
            let _ = db.execute_batch("ROLLBACK");
        }
    }
}

struct Connection {
    /// Nobody ever waits for this lock. It lets a future that borrows the connection move between threads.
    db: parking_lot::Mutex<rusqlite::Connection>,
    dir: PathBuf,
}

impl Connection {
    fn db(&self) -> parking_lot::MutexGuard<'_, rusqlite::Connection> {
        self.db.lock()
    }

    /// Every commit is in the log, or else a checkpoint has already synced it. SQLite holds no lock on that file, so
    /// closing this second handle releases none.
    fn flush(&self) -> Result<()> {
        File::open(self.dir.join(LOG)).and_then(|log| log.sync_data()).or_fail("store", "write the store to disk")
    }

    fn has_log_of(&self, bytes: u64) -> bool {
        std::fs::metadata(self.dir.join(LOG)).is_ok_and(|log| log.len() >= bytes)
    }

    /// Does nothing while another process is using the log.
    fn empty_log(&self) -> Result<()> {
        let mut db = self.db();
        // The first pass does the slow part without holding up writers. The first write to an empty log waits for the
        // disk, so it is made here and not by the next launch.
        let steps = "PRAGMA wal_checkpoint(PASSIVE); PRAGMA wal_checkpoint(TRUNCATE); PRAGMA user_version = 0";
        let emptied = db.busy_timeout(Duration::from_millis(5)).and_then(|()| db.execute_batch(steps));
        let emptied = emptied.or_else(|cause| if is_busy(&cause) { Ok(()) } else { Err(cause) });
        db.busy_handler(Some(wait_a_moment)).and(emptied).map_err(|cause| explain(&self.dir, &cause))
    }
}

fn connect(dir: &Path) -> rusqlite::Result<rusqlite::Connection> {
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let mut db = rusqlite::Connection::open_with_flags(dir.join(FILE), flags)?;
    db.busy_handler(Some(wait_a_moment))?;
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    db.set_prepared_statement_cache_capacity(64);
    db.execute_batch("PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON; PRAGMA wal_autocheckpoint = 0")?;
    if db.query_row("PRAGMA journal_mode", [], |row| row.get::<_, String>(0))? != "wal" {
        // Each commit logs whole pages, and rows are small.
        db.execute_batch("PRAGMA page_size = 2048; PRAGMA journal_mode = WAL")?;
    }
    Ok(db)
}

fn prepare<'a>(db: &'a rusqlite::Connection, sql: &str, params: &[Value]) -> rusqlite::Result<CachedStatement<'a>> {
    let mut statement = db.prepare_cached(sql)?;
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

fn rows(statement: &mut rusqlite::Statement<'_>) -> rusqlite::Result<Vec<Row>> {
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

/// Tries again while another process holds a lock. A statement that is refused one has done nothing.
async fn patiently<T>(dir: &Path, mut attempt: impl FnMut() -> rusqlite::Result<T>) -> Result<T> {
    let began = Instant::now();
    loop {
        match attempt() {
            Err(cause) if is_busy(&cause) && began.elapsed() < LOCK_PATIENCE => {}
            done => return done.map_err(|cause| explain(dir, &cause)),
        }
        tokio::time::sleep((began.elapsed() / 2).min(Duration::from_millis(10))).await;
    }
}

/// Locks are held for microseconds, which is less than tokio's timer can count.
fn wait_a_moment(tries: i32) -> bool {
    (tries < 3).then(|| std::thread::sleep(Duration::from_micros(50 << tries))).is_some()
}

fn is_busy(cause: &rusqlite::Error) -> bool {
    cause.sqlite_error_code() == Some(ErrorCode::DatabaseBusy)
}

fn explain(dir: &Path, cause: &rusqlite::Error) -> Error {
    let error = |code| Error::new(code, format!("could not use the store {}: {cause}", dir.join(FILE).display()));
    match cause.sqlite_error_code() {
        Some(ErrorCode::DatabaseBusy) => {
            error("store.busy").hint("a process has held it for a minute: resume or end it")
        }
        Some(ErrorCode::DiskFull) => {
            error(crate::FULL).hint("free some space on that disk, such as with `prestage gc` or `prestage rm`")
        }
        Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => {
            error("store.damaged").hint("restore its folder from a backup, or move the folder away to start afresh")
        }
        Some(ErrorCode::CannotOpen | ErrorCode::ReadOnly | ErrorCode::PermissionDenied) => {
            error("store").hint("set PRESTAGE_HOME to a folder on a local disk that you can write to")
        }
        _ => error("store"),
    }
}
