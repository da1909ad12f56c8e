//! Follows timelines as they grow. The store is the authority; the rest only says when to look, or spares the look.

use std::collections::{HashMap, VecDeque};
use std::fs::File;
use std::sync::Arc;
use std::time::Duration;

use futures_util::stream::{self, BoxStream, StreamExt};
use parking_lot::Mutex;
use prestage_model::{Event, EventKind, LaunchId, Result, Status};
use prestage_store::Store;
use tokio::sync::watch;
use tokio::task::JoinHandle;

use super::FindLaunch;
use crate::Launcher;

/// How soon an event that another process stored is seen.
const POLL: Duration = Duration::from_millis(200);
/// How soon a stream ends once the keeper of its ended launch has gone.
const LAST_POLL: Duration = Duration::from_millis(25);
/// The most events that a stream holds.
const PAGE: u32 = 256;
/// How many events are kept at hand for a launch's followers, who then need not each ask the store.
const RECENT: usize = 16;

/// The events of [`Launcher::events`].
pub type Events = BoxStream<'static, Result<Event>>;

impl Launcher {
    /// The launch's events with a `seq` above `after`: those on record, and then each as it is stored.
    ///
    /// None is lost or repeated, however slowly they are read, and a reader holds nobody up. The stream ends after the
    /// last event of a launch that has failed or been removed, or after an error. It goes on while a launch is stopped.
    pub async fn events(&self, id: &LaunchId, after: u64) -> Result<Events> {
        let store = self.store().await?.clone();
        let status = self.run(FindLaunch { id: id.to_string() }).await?.status;
        let reader = Reader {
            launcher: self.clone(),
            news: self.followers().subscribe(&store, id),
            store,
            id: id.clone(),
            after,
            page: VecDeque::new(),
            has_read: false,
            is_over: is_over(status),
        };
        let next = |mut reader: Reader| async move { Ok(reader.next().await?.map(|event| (event, reader))) };
        Ok(stream::try_unfold(reader, next).boxed())
    }

    /// Calls `observe`, which must return at once, with each event that a keeper in this process stores from now on.
    pub fn observe(&self, observe: impl Fn(&LaunchId, &Event) + Send + Sync + 'static) -> Result<()> {
        self.caller().require_operator("observe every launch")?;
        let observers = &mut self.followers().0.lock().observers;
        *observers = observers.iter().cloned().chain([Arc::new(observe) as Observer]).collect();
        Ok(())
    }

    /// How many streams from [`Launcher::events`] are open, for this launcher and its clones.
    pub fn open_streams(&self) -> usize {
        self.followers().0.lock().launches.values().map(watch::Sender::receiver_count).sum()
    }

    fn has_keeper_here(&self, id: &LaunchId) -> bool {
        File::open(self.launch_path(id)).is_ok_and(|dir| dir.try_lock_shared().is_err())
    }
}

fn is_over(status: Status) -> bool {
    matches!(status, Status::Failed | Status::Removed)
}

struct Reader {
    launcher: Launcher,
    store: Store,
    id: LaunchId,
    news: watch::Receiver<News>,
    /// The `seq` of the last event that was given out.
    after: u64,
    page: VecDeque<Event>,
    /// Whether all that was stored before `news` began has been read.
    has_read: bool,
    is_over: bool,
}

impl Reader {
    async fn next(&mut self) -> Result<Option<Event>> {
        while self.page.is_empty() {
            // A keeper may still have answers to record after the launch's end.
            let is_complete = self.is_over
                && !self.launcher.has_keeper_here(&self.id)
                && !self.launcher.is_winding_up_elsewhere(&self.id).await?;
            self.fill().await?;
            match self.page.is_empty() {
                true if is_complete => return Ok(None),
                true if self.is_over => tokio::time::sleep(LAST_POLL).await,
                true => drop(self.news.changed().await),
                false => {}
            }
        }
        let Some(event) = self.page.pop_front() else { return Ok(None) };
        self.after = event.seq;
        // A restart that fails leaves its launch stopped.
        if matches!(event.kind, EventKind::Failed { .. } | EventKind::Removed) {
            self.is_over = self.store.launch(&self.id).await?.is_none_or(|launch| is_over(launch.status));
        }
        Ok(Some(event))
    }

    async fn fill(&mut self) -> Result<()> {
        let at_hand = self.news.borrow_and_update().since(self.after).filter(|_| self.has_read && !self.is_over);
        self.page = match at_hand {
            Some(events) => events,
            None => {
                let events = self.store.events(&self.id, self.after, PAGE).await?;
                self.has_read |= events.len() < PAGE as usize;
                events.into()
            }
        };
        Ok(())
    }
}

/// What this process knows of a timeline's end.
#[derive(Default)]
struct News {
    last_seq: u64,
    /// The events that lead up to `last_seq` with no gap, if any are at hand.
    recent: VecDeque<Event>,
}

impl News {
    /// `None` if only the store has them.
    fn since(&self, after: u64) -> Option<VecDeque<Event>> {
        let wanted = usize::try_from(self.last_seq.saturating_sub(after)).ok()?;
        Some(self.recent.iter().skip(self.recent.len().checked_sub(wanted)?).cloned().collect())
    }

    /// Whether this is new. `events` end at `last_seq`.
    fn add(&mut self, last_seq: u64, events: &[Event]) -> bool {
        if last_seq <= self.last_seq {
            return false;
        }
        if last_seq - self.last_seq != events.len() as u64 {
            self.recent.clear();
        }
        self.recent.extend(events[events.len().saturating_sub(RECENT)..].iter().cloned());
        self.recent.drain(..self.recent.len().saturating_sub(RECENT));
        self.last_seq = last_seq;
        true
    }
}

/// The timelines that are being followed. However many there are, one task looks for what other processes store.
#[derive(Clone, Default)]
pub(crate) struct Followers(Arc<Mutex<Followed>>);

#[derive(Default)]
struct Followed {
    launches: HashMap<LaunchId, watch::Sender<News>>,
    poller: Option<JoinHandle<()>>,
    observers: Arc<[Observer]>,
}

type Observer = Arc<dyn Fn(&LaunchId, &Event) + Send + Sync>;

impl Followers {
    pub fn follow(&self, id: &LaunchId) -> bool {
        self.0.lock().launches.contains_key(id)
    }

    /// Says that these events have been stored.
    pub fn tell(&self, id: &LaunchId, events: &[Event]) {
        if let Some(last) = events.last() {
            self.announce(id, last.seq, events);
            let observers = self.0.lock().observers.clone();
            observers.iter().for_each(|observe| events.iter().for_each(|event| observe(id, event)));
        }
    }

    fn announce(&self, id: &LaunchId, last_seq: u64, events: &[Event]) {
        if let Some(news) = self.0.lock().launches.get(id) {
            news.send_if_modified(|news| news.add(last_seq, events));
        }
    }

    fn subscribe(&self, store: &Store, id: &LaunchId) -> watch::Receiver<News> {
        let mut followed = self.0.lock();
        if followed.poller.as_ref().is_none_or(JoinHandle::is_finished) {
            followed.poller = Some(tokio::spawn(self.clone().poll(store.clone())));
        }
        followed.launches.entry(id.clone()).or_default().subscribe()
    }

    async fn poll(self, store: Store) {
        loop {
            tokio::time::sleep(POLL).await;
            let ids: Vec<_> = {
                let mut followed = self.0.lock();
                followed.launches.retain(|_, news| !news.is_closed());
                if followed.launches.is_empty() {
                    followed.poller = None;
                    return;
                }
                followed.launches.keys().cloned().collect()
            };
            // After a failure the next look finds the same.
            for (id, last_seq) in store.last_seqs(&ids).await.unwrap_or_default() {
                self.announce(&id, last_seq, &[]);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn events_at_hand_are_given_only_when_none_is_missing() {
        let events = |seqs: std::ops::RangeInclusive<u64>| -> Vec<_> {
            seqs.map(|seq| Event { seq, time: jiff::Timestamp::UNIX_EPOCH, kind: EventKind::RunnerStarted }).collect()
        };
        let mut news = News::default();
        assert!(news.add(5, &events(4..=5)) && news.add(6, &events(6..=6)) && !news.add(6, &[]));
        assert_eq!(news.since(3).unwrap(), events(4..=6));
        assert_eq!(news.since(9).unwrap(), []);
        assert!(news.since(2).is_none());
        assert!(news.add(8, &[]) && news.add(9, &events(9..=9)));
        assert!(news.since(7).is_none());
        assert!(news.add(100, &events(10..=100)));
        assert_eq!(news.since(90).unwrap(), events(91..=100));
        assert!(news.since(9).is_none());
    }
}
