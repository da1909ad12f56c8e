//! What a lone machine keeps in files, such as logs, for stores that several machines share. All of it is encrypted.

use prestage_model::Result;

use crate::Store;
use crate::db::Transaction;
use crate::sql::{Row, params};

const PIECE_BYTES: usize = 1 << 20;
pub(crate) const READ: &str = "SELECT start, content FROM files WHERE owner = $1 AND name = $2
    AND (finish > $3 OR start = (SELECT MAX(start) FROM files WHERE owner = $1 AND name = $2)) ORDER BY start";

/// A change to one file.
#[derive(Debug, Clone, Copy)]
pub enum FileChange<'a> {
    /// Its whole content.
    Replace(&'a [u8]),
    /// Bytes that follow all those before.
    Append {
        /// Their place in the file.
        start: u64,
        /// The bytes.
        bytes: &'a [u8],
        /// What comes before this place need not be kept.
        keep_from: u64,
    },
}

/// The end of a file.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Stretch {
    /// The place of the first byte.
    pub start: u64,
    /// The bytes.
    pub bytes: Vec<u8>,
}

impl Stretch {
    /// The length of the file.
    pub fn end(&self) -> u64 {
        self.start + self.bytes.len() as u64
    }
}

impl Store {
    /// Changes files of one owner, such as a launch: all or none.
    pub async fn change_files(&self, owner: &str, changes: &[(&str, FileChange<'_>)]) -> Result<()> {
        let transaction = self.db.lane(owner).begin().await?;
        for (name, change) in changes {
            self.change_file(&transaction, owner, name, *change).await?;
        }
        transaction.commit().await
    }

    /// Stores a file unless there is one of that name, and gives the one that is stored.
    pub async fn file_or(&self, owner: &str, name: &str, new: &[u8]) -> Result<Vec<u8>> {
        let transaction = self.db.lane(owner).begin().await?;
        let mut stored = self.join_pieces(owner, name, &transaction.query(READ, params![owner, name, 0_i64]).await?)?;
        if stored.bytes.is_empty() {
            self.change_file(&transaction, owner, name, FileChange::Replace(new)).await?;
            stored.bytes = new.into();
        }
        transaction.commit().await.map(|()| stored.bytes)
    }

    /// All that is kept of a file from the place `after`, and perhaps some before. One that is missing is empty.
    pub async fn file(&self, owner: &str, name: &str, after: u64) -> Result<Stretch> {
        self.join_pieces(owner, name, &self.db.query(READ, params![owner, name, after]).await?)
    }

    /// The length of a file.
    pub async fn file_end(&self, owner: &str, name: &str) -> Result<u64> {
        let sql = "SELECT finish FROM files WHERE owner = $1 AND name = $2 ORDER BY start DESC LIMIT 1";
        self.db.find(sql, params![owner, name]).await?.map_or(Ok(0), |row| row.integer(0))
    }

    /// Bytes that change whenever one of these three files does.
    pub async fn files_stamp(&self, owner: &str, [a, b, c]: [&str; 3]) -> Result<Vec<u8>> {
        // Each piece starts with a random nonce.
        let latest = |name| {
            format!(
                "(SELECT SUBSTR(content, 1, 8) FROM files WHERE owner = $1 AND name = {name} ORDER BY start DESC LIMIT 1)"
            )
        };
        let sql = format!("SELECT {}", ["$2", "$3", "$4"].map(latest).join(", "));
        let rows = self.db.query(&sql, params![owner, a, b, c]).await?;
        Ok(rows.iter().flat_map(|row| (0..3).flat_map(|at| row.bytes(at).unwrap_or_default())).copied().collect())
    }

    /// Forgets an owner's files whose names start so.
    pub async fn remove_files(&self, owner: &str, prefix: &str) -> Result<()> {
        let sql = "DELETE FROM files WHERE owner = $1 AND SUBSTR(name, 1, LENGTH($2)) = $2";
        self.db.lane(owner).execute(sql, params![owner, prefix]).await.map(drop)
    }

    pub(crate) async fn change_file(
        &self,
        to: &Transaction,
        owner: &str,
        name: &str,
        change: FileChange<'_>,
    ) -> Result<()> {
        let (mut start, bytes, keep_from) = match change {
            FileChange::Replace(bytes) => (0, bytes, u64::MAX),
            FileChange::Append { start, bytes, keep_from } => (start, bytes, keep_from),
        };
        if keep_from > 0 {
            let sql = "DELETE FROM files WHERE owner = $1 AND name = $2 AND start < $3 AND finish <= $3";
            to.execute(sql, params![owner, name, keep_from]).await?;
        }
        for piece in bytes.chunks(PIECE_BYTES) {
            let content = self.encrypt(&["files", owner, name, &start.to_string()], piece)?;
            let sql = "INSERT INTO files (owner, name, start, finish, content) VALUES ($1, $2, $3, $4, $5)";
            to.execute(sql, params![owner, name, start, start + piece.len() as u64, content]).await?;
            start += piece.len() as u64;
        }
        Ok(())
    }

    /// What comes before a gap is left out.
    pub(crate) fn join_pieces(&self, owner: &str, name: &str, rows: &[Row]) -> Result<Stretch> {
        let mut stretch = Stretch::default();
        for row in rows {
            let start: u64 = row.integer(0)?;
            if start != stretch.end() {
                stretch = Stretch { start, bytes: Vec::new() };
            }
            stretch.bytes.extend(self.decrypt(&["files", owner, name, &start.to_string()], row.bytes(1)?)?.expose());
        }
        Ok(stretch)
    }
}
