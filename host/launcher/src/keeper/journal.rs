//! Numbers a launch's events, shows them to whoever is watching, and stores them in batches.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;
use prestage_model::{Event, EventKind, Launch, LaunchId, Result};
use prestage_store::Store;
use serde::Serialize;
use tokio::runtime::Handle;
use tokio::sync::mpsc;

use super::protocol::Reply;
use crate::launch::Followers;

/// How long an event waits for others, or for a change of status, to share a write with, if nobody follows.
const BATCH: Duration = Duration::from_millis(30);

/// A launch that is over by then never waits for the disk.
const SYNC_AFTER: Duration = Duration::from_secs(2);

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
    /// Whether a task is on its way to store them.
    is_due: bool,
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

    /// Syncs a new launch's record, without making the launch wait. A power cut that took the record and left the sandbox
    /// would leave files that no command reaches, and that `gc` must spare.
    pub fn sync_if_it_lasts(self: &Arc<Self>) {
        let journal = Arc::downgrade(self);
        self.runtime.spawn(async move {
            tokio::time::sleep(SYNC_AFTER).await;
            if let Some(store) = journal.upgrade().map(|journal| journal.store.clone()) {
                // A stop syncs too, and reports why it cannot.
                let _ = store.flush().await;
            }
        });
    }

    pub fn watch(&self) -> Watcher {
        let (sender, watcher) = mpsc::unbounded_channel();
        self.inner.lock().watchers.push(sender);
        watcher
    }

    /// Shows watchers something that is not an event.
    pub fn show(&self, reply: impl Fn() -> Reply, payload: &[u8]) {
        self.inner.lock().show(|| (reply(), payload.to_vec()));
    }

    /// Works from any thread.
    pub fn record(self: &Arc<Self>, kind: EventKind) {
        let mut inner = self.inner.lock();
        inner.seq += 1;
        let event = Event { seq: inner.seq, time: Timestamp::now(), kind };
        inner.show(|| (Reply::Event(Box::new(event.clone())), Vec::new()));
        inner.unsaved.push(event);
        if !std::mem::replace(&mut inner.is_due, true) {
            let journal = self.clone();
            self.runtime.spawn(async move {
                if !journal.followers.follow(&journal.id) {
                    tokio::time::sleep(BATCH).await;
                }
                // They stay unsaved for the next write, and a save reports why.
                let _ = journal.flush().await;
            });
        }
    }

    pub async fn flush(&self) -> Result<()> {
        let _turn = self.writing.lock().await;
        self.write(None::<(Launch, (), Option<()>)>).await
    }

    /// Stores the launch, its record and the spare. `current` is asked only at this write's turn, so an older state never
    /// replaces a newer. No other write can take `event`, so whoever reads that finds the state that it tells of.
    pub async fn save<R: Serialize>(
        self: &Arc<Self>,
        event: Option<EventKind>,
        current: impl FnOnce() -> (Launch, R, Option<R>),
    ) -> Result<()> {
        let _turn = self.writing.lock().await;
        if let Some(event) = event {
            self.record(event);
        }
        self.write(Some(current())).await
    }

    async fn write(&self, state: Option<(Launch, impl Serialize, Option<impl Serialize>)>) -> Result<()> {
        let events = {
            let mut inner = self.inner.lock();
            inner.is_due = false;
            std::mem::take(&mut inner.unsaved)
        };
        let written = match state {
            Some((launch, record, spare)) => {
                self.store.save_launch(&launch, Some(&record), spare.as_ref(), &events).await
            }
            None if events.is_empty() => Ok(()),
            None => self.store.append_events(&self.id, &events).await,
        };
        match written {
            Ok(()) => self.followers.tell(&self.id, &events),
            Err(_) => drop(self.inner.lock().unsaved.splice(..0, events)),
        }
        written
    }
}

#[cfg(test)]
mod tests {
    use std::pin::pin;

    use futures_util::FutureExt;
    use prestage_model::{BackendKind, Status, Work};

    use super::*;

    /// The journal of a launch that is not on record yet.
    async fn journal(dir: &tempfile::TempDir) -> (Arc<Journal>, Launch) {
        let store = Store::open(dir.path(), &dir.path().join("key")).await.unwrap();
        let launch = Launch {
            id: LaunchId::from_random(7),
            status: Status::Ready,
            scope: "acme/web/shop".parse().unwrap(),
            created: Timestamp::now(),
            repository: None,
            profile: None,
            image: "standard".into(),
            backend: BackendKind::default(),
            warm: false,
            warnings: Vec::new(),
            error: None,
            work: Work::None,
        };
        (Journal::new(store, launch.id.clone(), 0, Followers::default()), launch)
    }

    #[tokio::test]
    async fn the_event_of_a_change_of_status_is_never_stored_ahead_of_the_status() {
        let dir = tempfile::tempdir().unwrap();
        let (journal, launch) = journal(&dir).await;
        let (store, id) = (&journal.store, &journal.id);
        store.create_launch(&launch, &(), &[]).await.unwrap();

        let another_write = journal.writing.lock().await;
        let mut batch = pin!(journal.flush());
        let mut change =
            pin!(journal.save(Some(EventKind::Removed), || (Launch { status: Status::Removed, ..launch }, (), None)));
        assert!(batch.as_mut().now_or_never().is_none() && change.as_mut().now_or_never().is_none());
        drop(another_write);
        batch.await.unwrap();
        assert_eq!(store.last_seq(id).await.unwrap(), 0);

        change.await.unwrap();
        assert_eq!(store.last_seq(id).await.unwrap(), 1);
        assert_eq!(store.launch(id).await.unwrap().unwrap().status, Status::Removed);
    }

    #[tokio::test]
    async fn events_that_could_not_be_stored_go_with_the_next() {
        let dir = tempfile::tempdir().unwrap();
        let (journal, launch) = journal(&dir).await;
        let (store, id) = (&journal.store, &journal.id);
        // Recording it would start a task, which could store it later by chance.
        let event = Event { seq: 0, time: Timestamp::now(), kind: EventKind::RunnerStarted };
        *journal.inner.lock() = Inner { unsaved: vec![event], is_due: true, ..Inner::default() };
        journal.flush().await.unwrap_err();

        store.create_launch(&launch, &(), &[]).await.unwrap();
        journal.record(EventKind::SnapshotAwaited);
        let stored = async {
            while store.last_seq(id).await.unwrap() == 0 {
                tokio::time::sleep(BATCH).await;
            }
        };
        tokio::time::timeout(Duration::from_secs(120), stored).await.unwrap();
    }
}
