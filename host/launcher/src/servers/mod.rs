//! Several machines, each with a state folder of its own, on one PostgreSQL store.
//!
//! The store says which machine keeps each launch. Any other reaches that keeper through the machine's server, or takes
//! the launch over once the machine's lease has ended, if its sandbox can be reached from elsewhere.

mod belongings;
mod keeping;
mod membership;
mod migrate;
mod peer;
mod relay;
mod turn;

use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

pub(crate) use keeping::{AWAY, Claim, can_move};
pub use membership::Membership;
pub use migrate::{Migrate, Migrated};
use prestage_model::{Context, Error, Result};
use prestage_store::{Machine, Store};
use tokio::sync::{Mutex, OnceCell};
pub(crate) use turn::Turn;

use crate::Launcher;

const URL: &str = "PRESTAGE_DATABASE_URL";
const DEFAULT_LEASE: Duration = Duration::from_secs(15);
/// The file that holds the state folder's name among the machines.
const ID_FILE: &str = "machine-id";
/// The file that says that the state folder belongs to a shared store.
const SHARED_FILE: &str = "uses-postgresql";

/// What one process knows of the machines.
#[derive(Default)]
pub(crate) struct Fleet {
    me: OnceCell<Machine>,
    tls: OnceCell<peer::Tls>,
    lease: Mutex<std::sync::Weak<membership::Lease>>,
    seen: Mutex<keeping::Seen>,
}

impl Launcher {
    /// Whether the store is one that other machines may use too.
    pub fn shares_store(&self) -> bool {
        self.settings().get(URL).is_some()
    }

    /// A state folder's layers and sandboxes make sense to one store only: with another, they would look like garbage.
    pub(crate) async fn open_store(&self) -> Result<Store> {
        let (home, is_shared) = (self.home().path(), self.home().path().join(SHARED_FILE).exists());
        match self.settings().get(URL) {
            None if is_shared => {
                let message = format!("the store of {} is in PostgreSQL, and {URL} is not set", home.display());
                Err(Error::new("store.url", message).hint("set it, or set PRESTAGE_HOME to another folder"))
            }
            None => Store::open(&self.home().dir("store")?, &self.key_file()).await,
            Some(_) if !is_shared && Store::exists(&home.join("store")) => {
                let message = format!("{URL} is set, but the store of {} is still in SQLite", home.display());
                Err(Error::new("store.url", message)
                    .hint("move it with `prestage migrate`, or set PRESTAGE_HOME to a new folder"))
            }
            Some(url) => {
                self.home().dir("")?;
                let store = Store::connect(&url, &self.key_file()).await?;
                self.keep_in_home(SHARED_FILE, "").map(|_| store)
            }
        }
    }

    pub(crate) fn key_file(&self) -> PathBuf {
        let named = self.settings().raw("PRESTAGE_KEY_FILE").filter(|path| !path.is_empty());
        named.map_or_else(|| self.home().path().join("store.key"), Into::into)
    }

    /// This state folder, as the other machines know it.
    async fn machine(&self) -> Result<&Machine> {
        let read = || async {
            let id = self.keep_in_home(ID_FILE, crate::launch::new_id()?.as_str())?;
            let name = rustix::system::uname().nodename().to_string_lossy().into_owned();
            Ok(Machine { id: id.trim().into(), name, address: None })
        };
        self.fleet().me.get_or_try_init(read).await
    }

    /// The text of a file that is written once, whole, by whoever comes first.
    fn keep_in_home(&self, name: &str, new: &str) -> Result<String> {
        let (home, path) = (self.home().path(), self.home().path().join(name));
        let keep = || {
            if !path.exists() {
                let mut draft = tempfile::NamedTempFile::new_in(home)?;
                draft.write_all(new.as_bytes()).and_then(|()| draft.as_file().sync_all())?;
                drop(draft.persist_noclobber(&path));
                std::fs::File::open(home)?.sync_all()?;
            }
            std::fs::read_to_string(&path)
        };
        keep().or_fail("home", format_args!("write {}", path.display()))
    }

    /// How long a lease lasts. It is renewed three times in that time.
    fn lease_time(&self) -> Result<Duration> {
        let Some(text) = self.settings().get("PRESTAGE_LEASE") else { return Ok(DEFAULT_LEASE) };
        let allowed = Duration::from_secs(1)..=Duration::from_secs(600);
        humantime::parse_duration(&text).ok().filter(|time| allowed.contains(time)).ok_or_else(|| {
            Error::new("setting.lease", format!("PRESTAGE_LEASE is {text:?}")).hint("write a time from 1s to 10m")
        })
    }
}
