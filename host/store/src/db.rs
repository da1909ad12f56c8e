//! The database under the store's queries, whichever it is.
//!
//! Queries may count on what SQLite gives: writers take turns, so what a transaction has read stays true until it
//! commits, and text is compared byte by byte. [`Database::lane`] is for writers that need not wait for the rest.

use std::sync::Arc;

use prestage_model::Result;

use crate::fence::Fence;
#[cfg(feature = "postgres")]
use crate::postgres;
use crate::sql::{Row, Value};
use crate::sqlite;

macro_rules! either {
    ($this:expr, async $it:ident => $act:expr) => {
        match $this {
            Self::Sqlite($it) => $act.await,
            // Unboxed, it would add kilobytes to every future that touches the store.
            #[cfg(feature = "postgres")]
            Self::Postgres($it) => (Box::pin($act) as futures_util::future::BoxFuture<'_, _>).await,
        }
    };
    ($this:expr, $it:ident => $act:expr) => {
        match $this {
            Self::Sqlite($it) => $act,
            #[cfg(feature = "postgres")]
            Self::Postgres($it) => $act,
        }
    };
}

/// A statement run on it directly is a transaction of its own.
#[derive(Clone)]
pub enum Database {
    Sqlite(sqlite::Database),
    #[cfg(feature = "postgres")]
    Postgres(postgres::Database),
}

/// Statements that take effect together or, if it is dropped, not at all.
pub enum Transaction {
    Sqlite(sqlite::Transaction),
    #[cfg(feature = "postgres")]
    Postgres(Box<postgres::Transaction>),
}

/// SQL expressions for times by the database's clock, in microseconds.
pub struct Clock {
    pub now: &'static str,
    /// Since when the database has been up, and leases could be renewed.
    pub up: &'static str,
}

impl Database {
    #[cfg(feature = "postgres")]
    pub async fn connect(url: &str) -> Result<Self> {
        postgres::Database::connect(url).await.map(Self::Postgres)
    }

    #[cfg(not(feature = "postgres"))]
    pub async fn connect(_url: &str) -> Result<Self> {
        Err(prestage_model::Error::new("store.url", "this Prestage was built without PostgreSQL")
            .hint("build it with the feature `postgres`, or unset PRESTAGE_DATABASE_URL"))
    }

    /// This database, for writes that take turns only with others of this name.
    pub fn lane(&self, name: &str) -> Self {
        self.with(Some(name), None, false)
    }

    /// The same, on connections that other work cannot use up.
    pub fn urgent_lane(&self, name: &str) -> Self {
        self.with(Some(name), None, true)
    }

    /// This database, taking no write once the fence's launch has another keeper.
    pub fn fenced(&self, fence: Arc<Fence>) -> Self {
        self.with(None, Some(fence), false)
    }

    #[cfg_attr(not(feature = "postgres"), expect(unused_variables))]
    fn with(&self, lane: Option<&str>, fence: Option<Arc<Fence>>, is_urgent: bool) -> Self {
        match self {
            Self::Sqlite(_) => self.clone(),
            #[cfg(feature = "postgres")]
            Self::Postgres(db) => Self::Postgres(db.with(lane, fence, is_urgent)),
        }
    }

    pub fn is_shared(&self) -> bool {
        !matches!(self, Self::Sqlite(_))
    }

    pub fn clock(&self) -> Clock {
        either!(self, db => db.clock())
    }

    /// A statement of the schema, as this database must be given it.
    pub fn definition(&self, sql: &str) -> String {
        if self.is_shared() { sql.replace(" TEXT", " TEXT COLLATE \"C\"") } else { sql.into() }
    }

    /// Runs a statement and counts the rows that it changed.
    pub async fn execute(&self, sql: &str, params: Vec<Value>) -> Result<usize> {
        either!(self, async db => db.execute(sql, params))
    }

    /// The same, and waits until that would survive a power cut.
    pub async fn execute_durably(&self, sql: &str, params: Vec<Value>) -> Result<usize> {
        let transaction = self.begin().await?;
        let changed = transaction.execute(sql, params).await?;
        transaction.commit_durably().await.map(|()| changed)
    }

    pub async fn query(&self, sql: &str, params: Vec<Value>) -> Result<Vec<Row>> {
        either!(self, async db => db.query(sql, params))
    }

    /// The row of a query that finds at most one.
    pub async fn find(&self, sql: &str, params: Vec<Value>) -> Result<Option<Row>> {
        Ok(self.query(sql, params).await?.pop())
    }

    /// Takes the connection for a run of statements that only read.
    pub async fn reserve(&self) -> Transaction {
        match self {
            Self::Sqlite(db) => Transaction::Sqlite(db.reserve().await),
            #[cfg(feature = "postgres")]
            Self::Postgres(db) => Transaction::Postgres(db.transaction(postgres::Purpose::Read).into()),
        }
    }

    /// Starts a transaction that writes. Until it ends, run statements only on it.
    pub async fn begin(&self) -> Result<Transaction> {
        match self {
            Self::Sqlite(db) => db.begin().await.map(Transaction::Sqlite),
            #[cfg(feature = "postgres")]
            Self::Postgres(db) => Ok(Transaction::Postgres(db.transaction(postgres::Purpose::Write).into())),
        }
    }

    /// The same, for one that is too large to be run again if its connection breaks.
    pub async fn begin_bulk(&self) -> Result<Transaction> {
        match self {
            Self::Sqlite(_) => self.begin().await,
            #[cfg(feature = "postgres")]
            Self::Postgres(db) => Ok(Transaction::Postgres(db.transaction(postgres::Purpose::Bulk).into())),
        }
    }

    /// The same; or `None` if another process has the database open, which only SQLite can tell.
    pub async fn begin_alone(&self) -> Result<Option<Transaction>> {
        match self {
            Self::Sqlite(db) => Ok(db.begin_alone().await?.map(Transaction::Sqlite)),
            #[cfg(feature = "postgres")]
            Self::Postgres(_) => self.begin_bulk().await.map(Some),
        }
    }

    pub async fn flush(&self) -> Result<()> {
        match self {
            Self::Sqlite(db) => db.flush().await,
            #[cfg(feature = "postgres")]
            Self::Postgres(_) => Ok(()),
        }
    }

    pub async fn tidy(&self) -> Result<()> {
        either!(self, async db => db.tidy())
    }
}

impl Transaction {
    /// Runs a statement and counts the rows that it changed.
    pub async fn execute(&self, sql: &str, params: Vec<Value>) -> Result<usize> {
        either!(self, async it => it.execute(sql, params))
    }

    pub async fn query(&self, sql: &str, params: Vec<Value>) -> Result<Vec<Row>> {
        either!(self, async it => it.query(sql, params))
    }

    /// The row of a query that finds at most one.
    pub async fn find(&self, sql: &str, params: Vec<Value>) -> Result<Option<Row>> {
        Ok(self.query(sql, params).await?.pop())
    }

    pub async fn commit(self) -> Result<()> {
        either!(self, async it => it.commit())
    }

    /// Commits, and waits until that would survive a power cut.
    pub async fn commit_durably(self) -> Result<()> {
        match self {
            Self::Sqlite(it) => it.commit_durably().await,
            #[cfg(feature = "postgres")]
            Self::Postgres(it) => it.commit().await,
        }
    }
}
