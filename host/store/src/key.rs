//! Encryption at rest, under one key that is kept outside the database.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use chacha20poly1305::aead::{Aead, KeyInit, Payload};
use chacha20poly1305::{XChaCha20Poly1305, XNonce};
use prestage_model::{Context, Error, Result, Secret};
use zeroize::Zeroizing;

const KEY_BYTES: usize = 32;
const NONCE_BYTES: usize = 24;
const CHECK_PLACE: &[&str] = &["key check"];
const RESTORE: &str = "put the store's key file back, or name it in PRESTAGE_KEY_FILE; if it is gone for good, \
    `prestage key reset` keeps the agents' work and lists the values to set again";

pub struct Key(XChaCha20Poly1305);

impl Key {
    /// The key for a new store.
    pub fn read_or_create(file: &Path) -> Result<Self> {
        if !file.exists() {
            create(file).or_fail("store.key", format_args!("make the key file {}", file.display()))?;
        }
        Self::read(file)
    }

    pub fn from_bytes(bytes: [u8; KEY_BYTES]) -> Self {
        Self(XChaCha20Poly1305::new(&bytes.into()))
    }

    /// The key of an existing store, which keeps the result of [`Key::check`].
    pub fn read_matching(file: &Path, check: &[u8]) -> Result<Self> {
        let key = Self::read(file).map_err(|error| error.hint(RESTORE))?;
        match key.decrypt(CHECK_PLACE, check) {
            Ok(_) => Ok(key),
            Err(_) => {
                Err(Error::new("store.key", format!("{} holds another store's key", file.display())).hint(RESTORE))
            }
        }
    }

    fn read(file: &Path) -> Result<Self> {
        let text = fs::read_to_string(file).or_fail("store.key", format_args!("read the key {}", file.display()))?;
        let text = Zeroizing::new(text);
        let bytes = BASE64_STANDARD.decode(text.trim_start_matches('\u{feff}').trim()).map(Zeroizing::new);
        bytes.ok().and_then(|bytes| XChaCha20Poly1305::new_from_slice(&bytes).ok()).map(Self).ok_or_else(|| {
            Error::new("store.key", format!("{} does not hold a key of {KEY_BYTES} bytes in base64", file.display()))
                .hint("`openssl rand -base64 32` makes one")
        })
    }

    /// A value by which this key can be recognized, and which does not give it away.
    pub fn check(&self) -> Result<Vec<u8>> {
        self.encrypt(CHECK_PLACE, &[])
    }

    pub fn encrypt(&self, place: &[&str], value: &[u8]) -> Result<Vec<u8>> {
        let mut nonce = [0; NONCE_BYTES];
        getrandom::fill(&mut nonce).or_fail("store.key", "get random bytes")?;
        let payload = Payload { msg: value, aad: &place.join("\0").into_bytes() };
        let encrypted = self.0.encrypt(&XNonce::from(nonce), payload).or_fail("store.key", "encrypt a value")?;
        Ok([&nonce[..], &encrypted].concat())
    }

    pub fn decrypt(&self, place: &[&str], stored: &[u8]) -> Result<Secret> {
        let aad = &place.join("\0").into_bytes();
        let parts = stored.split_first_chunk::<NONCE_BYTES>();
        let value = parts.and_then(|(nonce, msg)| self.0.decrypt(&XNonce::from(*nonce), Payload { msg, aad }).ok());
        value.map(Secret::new).ok_or_else(|| {
            Error::new("store.damaged", format!("the value of `{}` was changed outside Prestage", place.join(" ")))
                .hint("store it again, or restore the store from a backup")
        })
    }
}

/// Writes a new key whole or not at all, for its owner alone, and never over another.
fn create(file: &Path) -> std::io::Result<()> {
    let mut key = Zeroizing::new([0; KEY_BYTES]);
    getrandom::fill(&mut *key).map_err(|cause| std::io::Error::other(cause.to_string()))?;
    let file = std::path::absolute(file)?;
    let dir = file.parent().unwrap_or(&file);
    let mut draft = tempfile::NamedTempFile::new_in(dir)?;
    writeln!(draft, "{}", *Zeroizing::new(BASE64_STANDARD.encode(&key[..])))?;
    draft.as_file().sync_all()?;
    match draft.persist_noclobber(&file) {
        Err(failure) if failure.error.kind() != ErrorKind::AlreadyExists => Err(failure.error),
        _ => File::open(dir)?.sync_all(),
    }
}
