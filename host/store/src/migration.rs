//! Copies an SQLite store into PostgreSQL, in one transaction that reads back all that it wrote.

use std::collections::BTreeMap;

use prestage_model::{Error, Result};
use sha2::{Digest, Sha256};

use crate::db::Transaction;
use crate::files::READ;
use crate::sql::{Conditions, Value, params};
use crate::{FileChange, Machine, Store};

/// Few, since one row may hold a megabyte of a call's output.
const BATCH_ROWS: usize = 64;
/// The owner of the note that a migration leaves, by which a second run knows the first.
const NOTES: &str = "migrations";

/// A migration under way. Nothing can write to the source meanwhile, and dropping this leaves the target as it was.
pub struct Migration {
    from: Transaction,
    to: Transaction,
    target: Store,
    machine: Machine,
}

/// Stands for a set of rows, whatever their order.
#[derive(Debug, Default, PartialEq)]
struct Tally {
    rows: u64,
    sum: u128,
}

impl Tally {
    fn add(&mut self, row: &[Value]) {
        let mut hash = Sha256::new();
        for value in row {
            let (kind, bytes): (u8, &[u8]) = match value {
                Value::Null => (0, &[]),
                Value::Integer(number) => (1, &number.to_le_bytes()),
                Value::Text(text) => (2, text.as_bytes()),
                Value::Bytes(bytes) => (3, bytes),
            };
            hash.update([kind]);
            hash.update(bytes.len().to_le_bytes());
            hash.update(bytes);
        }
        let start = hash.finalize().iter().fold(0, |number, byte| (number << 8) | u128::from(*byte));
        (self.rows, self.sum) = (self.rows + 1, self.sum.wrapping_add(start));
    }
}

impl Store {
    /// Starts to move this store into `target`. Its launches will be kept by `machine`.
    pub async fn migrate(&self, target: &Self, machine: Machine) -> Result<Migration> {
        self.check_key().and(target.check_key())?;
        Ok(Migration {
            from: self.db.begin().await?,
            to: target.db.begin_bulk().await?,
            target: target.clone(),
            machine,
        })
    }
}

impl Migration {
    /// Copies every table that the source has, and counts the rows of each. `None` if an earlier run has done so.
    pub async fn copy_tables(&self) -> Result<Option<BTreeMap<String, u64>>> {
        let note = self.read_file(NOTES, &self.machine.id).await?;
        // In the order of their making, a table follows those that it refers to.
        let sql = "SELECT name FROM sqlite_schema WHERE type = 'table' AND name <> 'about' AND name NOT LIKE 'sqlite%'
            ORDER BY rowid";
        let mut tallies = BTreeMap::new();
        for table in self.from.query(sql, params![]).await? {
            tallies.insert(table.parse::<String>(0)?, self.copy(table.text(0)?, note.is_empty()).await?);
        }
        let summary = format!("{tallies:?}").into_bytes();
        if note == summary {
            return Ok(None);
        }
        if !note.is_empty() {
            return Err(Error::new(
                "migrate.changed",
                "the SQLite store has changed since it was moved to this database",
            )
            .hint("go on with the database as it is, or migrate to a new, empty one"));
        }
        crate::machines::introduce(&self.to, &self.machine).await?;
        let sql = "INSERT INTO keepers (launch, machine, term)
            SELECT id, $1, 0 FROM launches WHERE status IN ('starting', 'ready', 'stopped')";
        self.to.execute(sql, params![self.machine.id.as_str()]).await?;
        self.add_file(NOTES, &self.machine.id, 0, &summary).await?;
        Ok(Some(tallies.into_iter().map(|(table, tally)| (table, tally.rows)).collect()))
    }

    /// Adds a file, or its end from the place `start`.
    pub async fn add_file(&self, owner: &str, name: &str, start: u64, bytes: &[u8]) -> Result<()> {
        self.target.change_file(&self.to, owner, name, FileChange::Append { start, bytes, keep_from: 0 }).await?;
        if self.read_file(owner, name).await? == bytes { Ok(()) } else { Err(differs(&format!("{owner}/{name}"))) }
    }

    /// Makes all of it take effect.
    pub async fn commit(self) -> Result<()> {
        self.to.commit_durably().await
    }

    async fn read_file(&self, owner: &str, name: &str) -> Result<Vec<u8>> {
        let rows = self.to.query(READ, params![owner, name, 0_i64]).await?;
        Ok(self.target.join_pieces(owner, name, &rows)?.bytes)
    }

    /// Without `writes`, this only reads the source.
    async fn copy(&self, name: &str, writes: bool) -> Result<Tally> {
        let quoted = |name: &str| format!("\"{}\"", name.replace('"', "\"\""));
        let columns = self.from.query("SELECT name FROM pragma_table_info($1)", params![name]).await?;
        let columns = columns.iter().map(|row| row.text(0).map(quoted)).collect::<Result<Vec<_>>>()?.join(", ");
        let table = quoted(name);
        if writes && self.to.find(&format!("SELECT 1 FROM {table} LIMIT 1"), params![]).await?.is_some() {
            return Err(Error::new("migrate.target", format!("the database is in use already: it has {name}"))
                .hint("name a new, empty database in PRESTAGE_DATABASE_URL"));
        }
        let (mut read, mut after) = (Tally::default(), i64::MIN);
        let next = format!("SELECT rowid, {columns} FROM {table} WHERE rowid > $1 ORDER BY rowid LIMIT {BATCH_ROWS}");
        loop {
            let (mut values, mut rows) = (Conditions::default(), Vec::new());
            for row in self.from.query(&next, params![after]).await? {
                after = row.integer(0)?;
                read.add(&row.0[1..]);
                rows.push(row.0.into_iter().skip(1).map(|value| values.bind(value)).collect::<Vec<_>>().join(", "));
            }
            if rows.is_empty() {
                break;
            }
            if writes {
                let sql = format!("INSERT INTO {table} ({columns}) VALUES ({})", rows.join("), ("));
                self.to.execute(&sql, values.params).await?;
            }
        }
        if writes && self.read_back(&table, &columns).await? != read {
            return Err(differs(name));
        }
        Ok(read)
    }

    async fn read_back(&self, table: &str, columns: &str) -> Result<Tally> {
        self.to.execute(&format!("DECLARE {table} CURSOR FOR SELECT {columns} FROM {table}"), params![]).await?;
        let (mut tally, next) = (Tally::default(), format!("FETCH {BATCH_ROWS} FROM {table}"));
        loop {
            let rows = self.to.query(&next, params![]).await?;
            if rows.is_empty() {
                return Ok(tally);
            }
            rows.iter().for_each(|row| tally.add(&row.0));
        }
    }
}

fn differs(what: &str) -> Error {
    Error::new("migrate.verify", format!("the database gave back something else than was written to {what}"))
        .hint("nothing was moved; use a database with the encoding UTF8 that nothing else writes to")
}
