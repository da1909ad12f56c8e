//! Ends a session that is driven by calls, and never one that still owes an answer.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use prestage_model::{Error, EventKind, Outcome, Result, Session};
use prestage_store::JournalledCall;
use prestage_wire::{Answer, Task};

use crate::calls::Finished;
use crate::keeper::Keeper;
use crate::keeper::live::Live;
use crate::keeper::protocol::Receiver;
use crate::runner::lost;

const PAGE: u32 = 1000;

/// What a look found, or why the session may not end.
type Look = Result<Session, String>;

/// Waits for two clean looks in a row, a pause apart, with no call between them.
async fn settled<L: Future<Output = Look>, P: Future<Output = Result<()>>>(
    mut look: impl FnMut() -> L,
    mut pause: impl FnMut() -> P,
    mut held: impl FnMut(&str),
) -> Result<Session> {
    let mut before = None;
    loop {
        let now = look().await;
        match &now {
            Ok(session) if before.as_ref() == Some(&now) => return Ok(session.clone()),
            Err(reason) if before.as_ref() != Some(&now) => held(reason),
            _ => {}
        }
        before = Some(now);
        pause().await?;
    }
}

impl Keeper {
    pub(in crate::keeper) async fn finish_session(
        &self,
        timeout: Option<Duration>,
        client: &mut Receiver,
    ) -> Result<Finished> {
        let (live, recheck, last_reason) =
            (self.live()?, self.launcher.intervals()?.recheck, parking_lot::Mutex::default());
        let pause = || async {
            tokio::time::sleep(recheck).await;
            self.live().map(drop)
        };
        let held = |reason: &str| {
            *last_reason.lock() = format!(": {reason}");
            self.journal.record(EventKind::SessionHeld { reason: reason.into() });
        };
        let wait = async {
            loop {
                let session = settled(|| self.look(&live), &pause, &held).await?;
                let admission = self.calls.last_number.lock().await;
                if *admission == session.calls {
                    return Result::<_>::Ok((session, admission));
                }
            }
        };
        let not_ended = || {
            let reason: String = last_reason.lock().clone();
            Error::new("session.open", format!("the session has not ended{reason}"))
                .hint(format!("`prestage calls {}` lists its calls, and cancels one with --cancel", self.journal.id))
        };
        let (session, _admission) = tokio::select! {
            settled = tokio::time::timeout(timeout.unwrap_or(Duration::MAX), wait) => settled.map_err(|_| not_ended())??,
            _ = client.receive::<()>() => return Err(not_ended()),
        };
        self.journal.record(EventKind::SessionEnded(session.clone()));
        self.finish(&live).await?;
        Ok(Finished { session, launch: self.launch() })
    }

    /// When the agent inside has ended. False if the sandbox is left running, for calls that came from outside.
    pub(in crate::keeper) async fn finish_unless_calls_are_open(&self, live: &Arc<Live>) -> Result<bool> {
        let _admission = self.calls.last_number.lock().await;
        if self.calls.open.lock().values().any(|open| open.progress.borrow().answer.is_none()) {
            self.journal.record(EventKind::SessionHeld { reason: "a call has no answer yet".into() });
            return Ok(false);
        }
        self.finish(live).await.map(|()| true)
    }

    async fn look(&self, live: &Live) -> Look {
        let status = async { live.runner().await?.ask(Task::Status).await };
        match status.await.and_then(|answer| if let Answer::Open(open) = answer { Ok(open) } else { Err(lost()) }) {
            Ok(open) if open.is_empty() => self.walk_history().await,
            Ok(_) => Err("the runner has a call with no answer yet".into()),
            Err(error) => Err(format!("the runner's status cannot be read ({})", error.code)),
        }
    }

    async fn walk_history(&self) -> Look {
        let (mut calls, mut lost) = (0, HashMap::<String, Vec<(u64, String)>>::new());
        loop {
            let page = self.journal.store.calls(&self.journal.id, calls, PAGE).await;
            let page = page.map_err(|error| format!("the history of calls cannot be read: {error}"))?;
            if page.is_empty() {
                let mut lost: Vec<_> = lost.into_values().flatten().collect();
                lost.sort();
                let lost: Vec<_> = lost.into_iter().map(|(_, id)| id).collect();
                return Ok(Session { complete: lost.is_empty(), calls, lost });
            }
            for JournalledCall { call, digest, .. } in page {
                calls = call.number;
                match call.outcome {
                    None => return Err(format!("call {} has no answer yet", call.id)),
                    Some(Outcome::Exited { .. } | Outcome::TimedOut) => drop(lost.remove(&digest)),
                    Some(_) => lost.entry(digest).or_default().push((call.number, call.id)),
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;
    use std::future::ready;

    use super::*;
    use crate::calls::Intervals;

    fn clean(calls: u64) -> Look {
        Ok(Session { complete: true, calls, lost: Vec::new() })
    }

    /// The second, on a fake clock, at which a session with these looks ends, if that is within an hour.
    async fn ends_at(look: impl Fn(u64) -> Look) -> Option<u64> {
        let now = Cell::new(0);
        let pause = || {
            now.set(now.get() + Intervals::default().recheck.as_secs());
            ready(if now.get() < 3600 { Ok(()) } else { Err(lost()) })
        };
        settled(|| ready(look(now.get())), pause, |_| {}).await.ok().map(|_| now.get())
    }

    #[tokio::test]
    async fn a_session_ends_on_the_second_clean_look_five_seconds_after_the_first() {
        assert_eq!(ends_at(|_| clean(3)).await, Some(5));
        assert_eq!(ends_at(|now| if now == 5 { Err("open".into()) } else { clean(3) }).await, Some(15));
    }

    #[tokio::test]
    async fn a_call_between_two_clean_looks_starts_the_wait_again() {
        assert_eq!(ends_at(|now| clean(now.min(10))).await, Some(15));
    }

    #[tokio::test]
    async fn state_that_cannot_be_read_never_ends_a_session() {
        assert_eq!(ends_at(|_| Err("unreadable".into())).await, None);
        assert_eq!(ends_at(|now| if now % 10 == 0 { clean(3) } else { Err("unreadable".into()) }).await, None);
    }
}
