//! Prestage's state in a SQL database, with values encrypted at rest.
//!
//! Any number of processes may use one [`Store`] at once. Each file here holds the queries of one subject, in SQL that
//! SQLite and PostgreSQL both accept; `db.rs` says what they may count on, and alone knows which is underneath.
//!
//! What a person stores is on disk when its method returns. What a launch records survives the death of any process at
//! once, and a power cut after the next [`Store::flush`].

mod access;
mod calls;
mod catalog;
mod db;
mod fence;
mod files;
mod firings;
mod heads;
mod identity;
mod images;
mod key;
mod launches;
mod leases;
mod machines;
mod memos;
mod migration;
mod new_key;
#[cfg(feature = "postgres")]
mod postgres;
mod schema;
mod setups;
mod snapshots;
mod sql;
mod sqlite;

use std::path::Path;
use std::sync::Arc;

use prestage_model::{Result, Secret};

pub use crate::calls::JournalledCall;
pub use crate::catalog::quotas::{DEFAULT_LIVE_SANDBOXES, Quota};
pub use crate::catalog::{Binding, Catalog, Edit, SecretEntry, SecretSource, Shelf, StoredSecret, StoredVariable};
use crate::db::Database;
pub use crate::files::{FileChange, Stretch};
use crate::key::Key;
pub use crate::launches::LaunchFilter;
pub use crate::machines::Machine;
pub use crate::migration::Migration;
pub use crate::new_key::{LostValues, LostVariable};

/// The code for a change that a broken connection undid, and that cannot be replayed to the same effect.
const CONFLICT: &str = "store.conflict";

/// The code for a change that found no room on the disk.
pub const FULL: &str = "store.full";

/// The code for a launch that had ended when the key was replaced, and of which only the history is left.
pub const FORGOTTEN: &str = "launch.forgotten";

/// The database and its key. Clones share their connections.
#[derive(Clone)]
pub struct Store {
    db: Database,
    /// A key that is lost or wrong fails only what needs it.
    key: Arc<Result<Key>>,
    fence: Option<Arc<fence::Fence>>,
}

impl Store {
    /// Opens the store in this folder. A new store takes the key in `key_file`, which is made if it is missing.
    pub async fn open(dir: &Path, key_file: &Path) -> Result<Self> {
        Self::on(Database::Sqlite(sqlite::Database::open(dir).await?), key_file).await
    }

    /// The same, for the PostgreSQL database at this URL. No error quotes the URL.
    pub async fn connect(url: &str, key_file: &Path) -> Result<Self> {
        Self::on(Database::connect(url).await?, key_file).await
    }

    /// Whether this folder holds a store.
    pub fn exists(dir: &Path) -> bool {
        dir.join(sqlite::FILE).exists()
    }

    async fn on(db: Database, key_file: &Path) -> Result<Self> {
        let key_check = schema::prepare(&db, || Key::read_or_create(key_file)?.check()).await?;
        Ok(Self { db, key: Arc::new(Key::read_matching(key_file, &key_check)), fence: None })
    }

    /// Fails if the key is lost or wrong.
    pub fn check_key(&self) -> Result<()> {
        self.key().map(drop)
    }

    /// Makes all that has been written so far survive a power cut.
    pub async fn flush(&self) -> Result<()> {
        self.db.flush().await
    }

    /// Does the upkeep that keeps opening quick, if any is due. It may wait for the disk, so call it when no one is
    /// waiting for this process, such as when a keeper ends.
    pub async fn tidy(&self) -> Result<()> {
        self.db.tidy().await
    }

    /// Encrypts a value for one place, such as `["secrets", scope, name]`. It decrypts for no other place.
    fn encrypt(&self, place: &[&str], value: &[u8]) -> Result<Vec<u8>> {
        self.key()?.encrypt(place, value)
    }

    fn decrypt(&self, place: &[&str], stored: &[u8]) -> Result<Secret> {
        self.key()?.decrypt(place, stored)
    }

    fn encrypt_json(&self, place: &[&str], value: &impl serde::Serialize) -> Result<Vec<u8>> {
        use prestage_model::Context;
        self.encrypt(place, &zeroize::Zeroizing::new(serde_json::to_vec(value).or_fail("store", "encode a record")?))
    }

    fn decrypt_json<T: serde::de::DeserializeOwned>(&self, place: &[&str], stored: &[u8]) -> Result<T> {
        // The parser's own message could quote a private value.
        serde_json::from_slice(self.decrypt(place, stored)?.expose()).map_err(|_| {
            prestage_model::Error::new("store.damaged", format!("the record {} has an unknown shape", place.join("/")))
        })
    }

    fn key(&self) -> Result<&Key> {
        self.key.as_ref().as_ref().map_err(Clone::clone)
    }
}
