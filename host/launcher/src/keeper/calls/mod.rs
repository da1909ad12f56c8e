//! Shell calls. Each is journalled before it runs and has one answer, which any number of clients can come for.

mod drive;
mod session;
mod transcript;

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;
use prestage_model::{Call, Error, Result};
use prestage_store::JournalledCall;
use prestage_wire::{ShellText, Task, ToRunner};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tokio_util::task::task_tracker::TaskTrackerToken;

use super::Keeper;
use super::activity::Activity;
use super::journal::Journal;
use super::live::Live;
use super::protocol::{Receiver, Reply, Sender};
use crate::calls::{MAX_OPEN_CALLS, ShellCall, unknown_call};
use crate::runner::{self, Runner, SHELL_CALL};
use drive::Driver;
use transcript::Transcript;

const JOURNALLED_COMMAND_CHARS: usize = 1000;

/// A client that has stopped reading holds its answer back, and must not keep the launch from stopping.
const ANSWER_PATIENCE: Duration = Duration::from_secs(5);

pub struct Calls {
    journal: Arc<Journal>,
    /// The calls whose answer the journal does not have yet, by id.
    open: Mutex<HashMap<String, Arc<Open>>>,
    /// Held while a call is admitted.
    last_number: tokio::sync::Mutex<u64>,
    /// The runner that has been told to forget the calls that are not open.
    swept: Mutex<Weak<Runner>>,
    drivers: TaskTracker,
    pub(super) activity: Activity,
}

struct Open {
    number: u64,
    digest: String,
    progress: watch::Sender<Progress>,
    followers: watch::Sender<Followers>,
    cancel: CancellationToken,
}

struct Progress {
    transcript: Transcript,
    answer: Option<Call>,
}

/// No output is dropped that the quickest follower has not been sent.
#[derive(Default)]
struct Followers {
    count: usize,
    furthest: u64,
}

struct Follower(Arc<Open>);

impl Open {
    fn new(journalled: &JournalledCall, output: &[u8]) -> Arc<Self> {
        let answer = Some(journalled.call.clone()).filter(|call| call.outcome.is_some());
        Arc::new(Self {
            number: journalled.call.number,
            digest: journalled.digest.clone(),
            progress: watch::Sender::new(Progress { transcript: Transcript::decode(output), answer }),
            followers: watch::Sender::default(),
            cancel: CancellationToken::new(),
        })
    }
}

impl Follower {
    fn new(open: Arc<Open>) -> Self {
        open.followers.send_modify(|followers| followers.count += 1);
        Self(open)
    }

    /// `None` if the client has gone.
    async fn follow(&self, mut shown: u64, to: &mut Sender) -> Option<Call> {
        let mut progress = self.0.progress.subscribe();
        loop {
            self.0.followers.send_modify(|followers| followers.furthest = followers.furthest.max(shown));
            let piece = {
                let now = progress.wait_for(|now| now.transcript.end > shown || now.answer.is_some()).await.ok()?;
                let Some(piece) = now.transcript.since(shown) else { return now.answer.clone() };
                piece
            };
            to.send(&Reply::Output(piece.stream, piece.at), &piece.bytes).await.ok()?;
            shown = piece.end();
        }
    }
}

impl Drop for Follower {
    fn drop(&mut self) {
        self.0.followers.send_modify(|followers| followers.count -= 1);
    }
}

impl Calls {
    pub fn new(journal: Arc<Journal>) -> Arc<Self> {
        let (open, last_number, swept) = Default::default();
        Arc::new(Self { journal, open, last_number, swept, drivers: TaskTracker::new(), activity: Activity::default() })
    }

    /// Waits until the journal has every answer. The sandbox must have stopped.
    pub async fn answered(&self) {
        self.drivers.close();
        self.drivers.wait().await;
    }

    /// Lets what has just been killed go on the timeline, ahead of the event that says why.
    pub async fn answered_soon(&self) {
        let _ = tokio::time::timeout(ANSWER_PATIENCE, self.answered()).await;
    }

    /// Counts as an answer that the journal lacks, until it is dropped.
    pub fn owe_answer(&self) -> TaskTrackerToken {
        self.drivers.token()
    }

    pub fn owes_answers(&self) -> bool {
        !self.drivers.is_empty()
    }

    fn close(&self, id: &str) {
        self.open.lock().remove(id);
    }

    async fn find(&self, id: &str) -> Result<Option<Arc<Open>>> {
        // A call is in the journal a moment before it is among the open ones.
        let _admission = self.last_number.lock().await;
        if let Some(open) = self.open.lock().get(id) {
            return Ok(Some(open.clone()));
        }
        let stored = self.journal.store.call(&self.journal.id, id).await?;
        Ok(stored.map(|(journalled, output)| Open::new(&journalled, &output)))
    }

    /// A keeper or a worker that died may have left a call that is answered unforgotten.
    fn sweep(&self, runner: &Arc<Runner>) {
        if std::mem::replace(&mut *self.swept.lock(), Arc::downgrade(runner)).as_ptr() == Arc::as_ptr(runner) {
            return;
        }
        let open: Vec<_> = self.open.lock().values().map(|open| SHELL_CALL | open.number).collect();
        let known = runner.orphans().into_iter().chain(runner.greeting.begun.iter().copied());
        known.filter(|id| *id >= SHELL_CALL && !open.contains(id)).for_each(|id| runner.tell(ToRunner::Forget(id)));
    }
}

impl Keeper {
    /// Goes on with the calls that a keeper before us left open, unless that is under way.
    pub(super) async fn adopt_calls(&self) -> Result<()> {
        if self.calls.owes_answers() {
            return Ok(());
        }
        let (store, id) = (&self.journal.store, &self.journal.id);
        *self.calls.last_number.lock().await = store.last_call_number(id).await?;
        for (journalled, output) in store.open_calls(id).await? {
            self.drive(Open::new(&journalled, &output), journalled, self.live().ok(), None);
        }
        Ok(())
    }

    fn drive(
        &self,
        open: Arc<Open>,
        journalled: JournalledCall,
        live: Option<Arc<Live>>,
        running: Option<runner::Call>,
    ) {
        let JournalledCall { call, boot, .. } = journalled;
        self.calls.open.lock().insert(call.id.clone(), open.clone());
        let driver = Driver { calls: self.calls.clone(), open, live, masks: self.variables.masks(), call, boot };
        let busy = self.calls.activity.busy();
        self.calls.drivers.spawn(async move {
            let _busy = busy;
            driver.drive(running).await;
        });
    }

    pub(super) async fn call(&self, call: ShellCall, shown: u64, from: &mut Receiver, to: &mut Sender) -> Result<Call> {
        let (id, shell) = (call.call.clone().unwrap_or_default(), call.shell_name()?);
        let digest = crate::util::short_digest(format!("{shell}\0{}", call.command));
        let follower = match self.admit(call, &digest).await {
            Ok(Some(follower)) => follower,
            // A call that is known has its answer even where no new one could run.
            refused => match self.calls.find(&id).await? {
                Some(open) => Follower::new(open),
                None => return Err(refused.err().unwrap_or_else(|| unknown_call(&id))),
            },
        };
        if follower.0.digest != digest {
            return Err(Error::new(
                "call.id",
                format!("the id {id} belongs to a call with other text or another shell"),
            )
            .hint("give each call an id of its own, and repeat one only to get the same call's answer"));
        }
        let answer = tokio::select! {
            answer = follower.follow(shown, to) => answer,
            _ = from.receive::<()>() => None,
        };
        answer.ok_or_else(|| Error::new("call.left", "its caller went away"))
    }

    /// Journals a call and starts it. `None` if its id is known.
    async fn admit(&self, new: ShellCall, digest: &str) -> Result<Option<Follower>> {
        let (shell, ShellCall { command, call: id, timeout, .. }) = (new.shell_name()?, new);
        let id = id.unwrap_or_default();
        if self.calls.open.lock().contains_key(&id) {
            return Ok(None);
        }
        let live = self.live()?;
        self.give_variables(&live).await?;
        let mut last_number = self.calls.last_number.lock().await;
        let runner = self.live().map(|_| &live)?.runner().await?;
        if self.calls.open.lock().len() >= MAX_OPEN_CALLS {
            return Err(Error::new("call.limit", format!("{MAX_OPEN_CALLS} calls are open, so this one did not run"))
                .hint("wait for an answer, or cancel a call"));
        }
        let call = Call {
            id,
            number: *last_number + 1,
            shell: shell.clone(),
            command: self
                .variables
                .masks()
                .borrow()
                .mask_str(&command)
                .chars()
                .take(JOURNALLED_COMMAND_CHARS)
                .collect(),
            started: Timestamp::now(),
            outcome: None,
            duration_ms: 0,
            output_bytes: 0,
            notes: Vec::new(),
        };
        let journalled = JournalledCall { call, digest: digest.into(), boot: runner.greeting.boot as i64 };
        if !self.journal.store.begin_call(&self.journal.id, &journalled).await? {
            return Ok(None);
        }
        *last_number += 1;
        self.calls.sweep(&runner);
        let hand_over = self.handed_over();
        let (env, dir, confined) = (self.agents_environment(&live, &hand_over), self.work_dir(), hand_over.confined);
        let text = ShellText { shell: shell.into(), text: command, timeout, env, dir, confined };
        let running = runner.start_as(SHELL_CALL | *last_number, Task::Shell(text));
        let follower = Follower::new(Open::new(&journalled, &[]));
        self.drive(follower.0.clone(), journalled, Some(live), Some(running));
        Ok(Some(follower))
    }

    /// Returns the call once it has its answer.
    pub(super) async fn cancel_call(&self, id: &str) -> Result<Call> {
        let open = self.calls.find(id).await?.ok_or_else(|| unknown_call(id))?;
        open.cancel.cancel();
        let mut progress = open.progress.subscribe();
        let answer = progress.wait_for(|now| now.answer.is_some()).await.ok().and_then(|now| now.answer.clone());
        answer.ok_or_else(|| unknown_call(id))
    }
}
