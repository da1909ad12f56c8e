//! Numbers a launch's events, shows them to whoever is watching, and stores them in batches.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use jiff::Timestamp;
use prestage_model::{Event, EventKind, Launch, LaunchId, Result};
use prestage_store::Store;
use tokio::runtime::Handle;
use tokio::sync::mpsc;

use super::protocol::Reply;
use super::record::Record;
use crate::launch::Followers;
use crate::util::lock;

/// How long an event waits for others, or for a change of status, to share a write with, if nobody follows.
const BATCH: Duration = Duration::from_millis(30);

pub type Watcher = mpsc::UnboundedReceiver<(Reply, Vec<u8>)>;

pub struct Journal {
    pub store: Store,
    pub id: LaunchId,
    pub runtime: Handle,
    followers: Followers,
    inner: Mutex<Inner>,
    writing: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct Inner {
    seq: u64,
    unsaved: Vec<Event>,
    watchers: Vec<mpsc::UnboundedSender<(Reply, Vec<u8>)>>,
}

impl Inner {
    fn show(&mut self, reply: impl Fn() -> (Reply, Vec<u8>)) {
        self.watchers.retain(|watcher| watcher.send(reply()).is_ok());
    }
}

impl Journal {
    pub fn new(store: Store, id: LaunchId, seq: u64, followers: Followers) -> Arc<Self> {
        let inner = Mutex::new(Inner { seq, ..Inner::default() });
        Arc::new(Self { store, id, runtime: Handle::current(), followers, inner, writing: tokio::sync::Mutex::new(()) })
    }

    pub fn watch(&self) -> Watcher {
        let (sender, watcher) = mpsc::unbounded_channel();
        lock(&self.inner).watchers.push(sender);
        watcher
    }

    /// Shows watchers something that is not an event.
    pub fn show(&self, reply: impl Fn() -> Reply, payload: &[u8]) {
        lock(&self.inner).show(|| (reply(), payload.to_vec()));
    }

    /// Works from any thread.
    pub fn record(self: &Arc<Self>, kind: EventKind) {
        let mut inner = lock(&self.inner);
        inner.seq += 1;
        let event = Event { seq: inner.seq, time: Timestamp::now(), kind };
        inner.show(|| (Reply::Event(Box::new(event.clone())), Vec::new()));
        inner.unsaved.push(event);
        if inner.unsaved.len() == 1 {
            let journal = self.clone();
            self.runtime.spawn(async move {
                if !journal.followers.follow(&journal.id) {
                    tokio::time::sleep(BATCH).await;
                }
                // They stay unsaved, and the next save reports why.
                let _ = journal.flush().await;
            });
        }
    }

    pub async fn flush(&self) -> Result<()> {
        self.write(None::<fn() -> _>).await
    }

    /// `current` is asked only when it is this write's turn, so an older state never replaces a newer.
    pub async fn save(&self, current: impl FnOnce() -> (Launch, Record)) -> Result<()> {
        self.write(Some(current)).await
    }

    async fn write(&self, current: Option<impl FnOnce() -> (Launch, Record)>) -> Result<()> {
        let _turn = self.writing.lock().await;
        let events = std::mem::take(&mut lock(&self.inner).unsaved);
        let written = match current.map(|current| current()) {
            Some((launch, record)) => self.store.save_launch(&launch, Some(&record), &events).await,
            None if events.is_empty() => Ok(()),
            None => self.store.append_events(&self.id, &events).await,
        };
        match written {
            Ok(()) => self.followers.tell(&self.id, &events),
            Err(_) => drop(lock(&self.inner).unsaved.splice(..0, events)),
        }
        written
    }
}
