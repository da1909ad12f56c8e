//! Sees one call to its answer, whether or not a client is listening and whatever dies.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use prestage_mask::Secrets;
use prestage_model::{Call, EventKind, Outcome};
use prestage_wire::{Answer, CallId, Called, Place, ToRunner};
use tokio::sync::watch;

use super::{Calls, Open};
use crate::calls::CALLS_WITH_OUTPUT;
use crate::keeper::live::{Live, Reach};
use crate::keeper::screen::{STREAMS, Screen};
use crate::runner::{self, Report, SHELL_CALL};

/// How long the client of a keeper that died has to come back before output that it has not seen may be dropped.
const RETURN: Duration = Duration::from_secs(5);
const STORE_RETRY: Duration = Duration::from_secs(1);
const STORE_TRIES: usize = 60;
const MAX_REASON_CHARS: usize = 500;
const EVENT_COMMAND_CHARS: usize = 200;
const DROP_OUTPUT_EVERY: u64 = 100;

pub struct Driver {
    pub calls: Arc<Calls>,
    pub open: Arc<Open>,
    /// None if the sandbox is not running.
    pub live: Option<Arc<Live>>,
    pub masks: watch::Receiver<Secrets>,
    pub call: Call,
    pub boot: i64,
}

impl Driver {
    fn id(&self) -> CallId {
        SHELL_CALL | self.call.number
    }

    /// Without `running`, the call was made by a keeper before us.
    pub async fn drive(mut self, mut running: Option<runner::Call>) {
        let (mut screen, mut is_adopted, mut saved) = (None, running.is_none(), 0);
        let outcome = loop {
            let mut call = match running.take() {
                Some(call) => call,
                None => match self.find_again().await {
                    Ok(call) => call,
                    Err(outcome) => break outcome,
                },
            };
            let screen = screen.get_or_insert_with(|| Screen::new(self.masks.clone(), call.from));
            if call.from.written < screen.confirmed.written {
                call.handle.consumed(screen.confirmed);
            }
            let (handle, cancel) = (call.handle.clone(), self.open.cancel.clone());
            let pass_on_cancel = async {
                cancel.cancelled().await;
                handle.cancel();
                std::future::pending().await
            };
            let result = tokio::select! {
                result = self.read(&mut call, screen, &mut is_adopted, &mut saved) => result,
                never = pass_on_cancel => never,
            };
            match result {
                Some(Ok(Answer::Called(called))) => break self.explain(called),
                Some(Ok(_)) => break Outcome::Unknown { reason: "the runner's answer made no sense".into() },
                Some(Err(reason)) => {
                    let reason = self.masks.borrow().mask_str(&reason).chars().take(MAX_REASON_CHARS).collect();
                    break Outcome::DidNotRun { reason };
                }
                None => {}
            }
        };
        let rest = screen.map(|mut screen| STREAMS.map(|stream| screen.release(stream)));
        self.call.outcome = Some(outcome.clone());
        self.call.duration_ms = Timestamp::now().duration_since(self.call.started).as_millis().max(0) as u64;
        self.open.progress.send_modify(|progress| {
            rest.into_iter().flatten().for_each(|piece| progress.transcript.push(piece));
            self.call.output_bytes = progress.transcript.end;
        });
        let output_bytes = self.call.output_bytes;
        self.record(outcome).await;
        crate::util::shrink_after(output_bytes);
    }

    /// `None` if the connection has ended.
    async fn read(
        &self,
        call: &mut runner::Call,
        screen: &mut Screen,
        is_adopted: &mut bool,
        saved: &mut u64,
    ) -> Option<Result<Answer, String>> {
        let Open { progress, followers, .. } = &*self.open;
        loop {
            let (stream, offset, bytes) = match call.next().await? {
                Report::Output { stream, offset, bytes } => (stream, offset, bytes),
                Report::InputTaken(_) => continue,
                Report::Done(result) => return Some(result),
            };
            let piece = screen.push(stream, offset, bytes);
            progress.send_modify(|progress| progress.transcript.push(piece));
            let surplus = progress.borrow().transcript.surplus();
            if let Some(until) = surplus {
                let mut followers = followers.subscribe();
                if std::mem::take(is_adopted) {
                    let _ = tokio::time::timeout(RETURN, followers.wait_for(|it| it.count > 0)).await.map(drop);
                }
                let _ = followers.wait_for(|it| it.count == 0 || it.furthest >= until).await.map(drop);
                progress.send_modify(|progress| progress.transcript.trim(until));
            }
            // The runner keeps the end of the output for a keeper after us, and the journal the start.
            if let Some(place @ Place { shown, .. }) = screen.confirm(surplus.unwrap_or(0)) {
                let head_end = progress.borrow().transcript.head_end();
                if *saved < shown.min(head_end) {
                    let output = progress.borrow().transcript.encode();
                    // Without it, only the death of this keeper costs output, and that is reported as a gap.
                    let _ = self.calls.journal.store.save_call(&self.calls.journal.id, &self.call, output).await;
                    *saved = head_end;
                }
                call.handle.consumed(place);
            }
        }
    }

    /// The call on a new connection or, if its worker is gone, all that can be said of it.
    async fn find_again(&self) -> Result<runner::Call, Outcome> {
        let unknown = |reason: &str| Outcome::Unknown { reason: reason.into() };
        let reach = match &self.live {
            Some(live) => live.reach().await,
            None => Reach::Nothing,
        };
        let greeting = match &reach {
            Reach::Runner(runner) => &runner.greeting,
            Reach::Init(greeting, _) => greeting,
            Reach::Nothing => return Err(unknown("the sandbox stopped while the call was open")),
        };
        if greeting.boot as i64 != self.boot {
            return Err(unknown("the sandbox was started again while the call was open"));
        }
        if let Reach::Runner(runner) = &reach
            && let Some(call) = runner.resume(self.id())
        {
            return Ok(call);
        }
        Err(match greeting.begun.contains(&self.id()) {
            true => {
                unknown("the runner was lost after the command had started; check its effects before you repeat it")
            }
            false => {
                Outcome::DidNotRun { reason: "it was lost before it started; issue it again, under a new id".into() }
            }
        })
    }

    fn explain(&mut self, called: Called) -> Outcome {
        let notes = [
            (called.shell_was_lost, "the shell had ended, so this ran in a new one with its folder and exports"),
            (
                called.variables_changed,
                "the project's variables changed, so this ran in a new shell with its folder and exports",
            ),
            (called.cancelled, "it was cancelled"),
            (called.shell_ended, "the shell ended; the next call gets a new one with its folder and exports"),
        ];
        self.call.notes = notes.into_iter().filter(|(holds, _)| *holds).map(|(_, note)| note.into()).collect();
        if called.timed_out { Outcome::TimedOut } else { Outcome::Exited { code: called.code } }
    }

    async fn record(self, outcome: Outcome) {
        let (journal, Call { id, number, command, duration_ms, notes, .. }) = (&self.calls.journal, self.call.clone());
        let save = || {
            let output = self.open.progress.borrow().transcript.encode();
            journal.store.save_call(&journal.id, &self.call, output)
        };
        // The journal hears first: were we and the runner to die now, the caller would know what the journal never can.
        let mut is_saved = save().await.is_ok();
        if journal.store.has_lost_claim() {
            return;
        }
        let answer = || self.open.progress.send_modify(|progress| progress.answer = Some(self.call.clone()));
        for _ in 0..STORE_TRIES {
            if is_saved {
                break;
            }
            // A store that is failing does not hold the caller up.
            answer();
            tokio::time::sleep(STORE_RETRY).await;
            is_saved = save().await.is_ok();
        }
        if !is_saved {
            // It stays open, here and in the runner, and so holds the session open too.
            return;
        }
        let command = command.chars().take(EVENT_COMMAND_CHARS).collect();
        journal.record(EventKind::CallFinished { call: id.clone(), command, outcome, duration_ms, notes });
        self.calls.close(&id);
        answer();
        if let Some(live) = &self.live
            && let Ok(runner) = live.runner().await
        {
            runner.tell(ToRunner::Forget(self.id()));
        }
        if number.is_multiple_of(DROP_OUTPUT_EVERY) && number > CALLS_WITH_OUTPUT {
            let kept_from = number - CALLS_WITH_OUTPUT;
            // The next sweep covers these again.
            let _ = journal
                .store
                .drop_call_output(&journal.id, kept_from.saturating_sub(2 * DROP_OUTPUT_EVERY)..kept_from)
                .await;
        }
    }
}
