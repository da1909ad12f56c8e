//! Memos: short-lived records that are found, and decrypted, by a name that is never stored.
//!
//! So a memo whose name holds a secret, such as a session's cookie, is closed even to one who has the store and its key.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use prestage_model::{Context, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};
use zeroize::Zeroizing;

use crate::Store;
use crate::key::Key;
use crate::sql::params;

const PLACE: &[&str] = &["memos"];

fn id_of(name: &str) -> String {
    BASE64_STANDARD.encode(Sha256::new_with_prefix("id ").chain_update(name).finalize())
}

fn key_of(name: &str) -> Key {
    Key::from_bytes(Sha256::new_with_prefix("key ").chain_update(name).finalize().into())
}

fn expiry(life: Duration) -> Timestamp {
    Timestamp::now().checked_add(life).unwrap_or(Timestamp::MAX)
}

impl Store {
    /// Adds or replaces a memo, and forgets those whose time is up.
    pub async fn put_memo(&self, name: &str, memo: &impl Serialize, life: Duration) -> Result<()> {
        let plain = Zeroizing::new(serde_json::to_vec(memo).or_fail("store", "encode a memo")?);
        let record = self.encrypt(PLACE, &key_of(name).encrypt(PLACE, &plain)?)?;
        let sql = "INSERT INTO memos (id, expires, record) VALUES ($1, $2, $3)
            ON CONFLICT (id) DO UPDATE SET expires = excluded.expires, record = excluded.record";
        self.db.lane(&id_of(name)).execute(sql, params![id_of(name), expiry(life), record]).await?;
        self.db
            .lane("memos")
            .execute("DELETE FROM memos WHERE expires <= $1", params![Timestamp::now()])
            .await
            .map(drop)
    }

    /// A memo whose time is not up.
    pub async fn memo<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        let sql = "SELECT record FROM memos WHERE id = $1 AND expires > $2";
        let Some(row) = self.db.find(sql, params![id_of(name), Timestamp::now()]).await? else { return Ok(None) };
        let plain = key_of(name).decrypt(PLACE, self.decrypt(PLACE, row.bytes(0)?)?.expose())?;
        // The parser's own message could quote a private value.
        let memo = serde_json::from_slice(plain.expose()).map_err(|_| "it has an unknown shape");
        memo.or_fail("store.damaged", "read a memo")
    }

    /// Forgets a memo.
    pub async fn remove_memo(&self, name: &str) -> Result<()> {
        self.db.execute("DELETE FROM memos WHERE id = $1", params![id_of(name)]).await.map(drop)
    }
}
