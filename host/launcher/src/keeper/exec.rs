//! Runs a command for a client, with the agent's environment, and relays its input and output.

use std::time::Duration;

use prestage_model::{Error, EventKind, Outcome, Result};
use prestage_wire::inside::PROJECT_ENV_SCRIPT;
use prestage_wire::{Answer, Command, Io, NamedValue, Task};
use rustix::process::Signal;

use super::Keeper;
use super::live::Live;
use super::protocol::{Attach, Control, REATTACH, Receiver, Reply, Sender};
use super::screen::{Piece, STREAMS, Screen};
use crate::launch::{Ended, Exec, Role};
use crate::runner::{Call, Handle, Report, lost};

/// How long a terminal's output may be held back as the possible start of a value. Typing must be echoed.
const ECHO_DELAY: Duration = Duration::from_millis(15);

enum End {
    Seen(Outcome),
    RunnerLost,
    ClientGone,
}

impl Keeper {
    pub(super) async fn exec(&self, attach: Attach, from: &mut Receiver, to: &mut Sender) -> Result<Ended> {
        let Attach { exec, call: id, shown, masked } = attach;
        let (live, role, on_terminal) = (self.live()?, exec.role, exec.terminal.is_some());
        let started = EventKind::AgentStarted { program: exec.argv.first().cloned().unwrap_or_default() };
        let mut call = match shown {
            Some(_) => live.runner().await.ok().and_then(|runner| runner.resume(id)),
            None => {
                self.give_variables(&live).await?;
                Some(live.runner().await?.start_as(id, Task::Run(self.command(&live, exec))))
            }
        };
        if role != Role::Command && shown.is_none() {
            self.journal.record(started);
        }

        let owed = (role != Role::Command).then(|| self.calls.owe_answer());
        let counts = usize::from(role == Role::LastAgent);
        self.state(|state| state.agents += counts);
        let end = match &mut call {
            Some(call) => {
                let masks =
                    if masked { self.variables.masks() } else { tokio::sync::watch::channel(Default::default()).1 };
                let (screen, handle) = (Screen::new(masks, call.from), call.handle.clone());
                let mut relay = Relay { screen, shown: shown.unwrap_or(0), on_terminal, to };
                let end = tokio::select! {
                    end = relay.pass_output(call) => end.unwrap_or(End::ClientGone),
                    () = pass_input(&handle, from) => End::ClientGone,
                };
                crate::util::shrink_after(relay.screen.confirmed.written);
                end
            }
            None => End::RunnerLost,
        };
        let is_last = self.state(|state| {
            state.agents -= counts;
            counts > 0 && state.agents == 0
        });
        let outcome = match end {
            End::Seen(outcome) => outcome,
            End::RunnerLost if live.runner().await.is_ok_and(|runner| runner.orphans().contains(&id)) => {
                return Err(Error::new(REATTACH, "the stream to the sandbox's runner keeps breaking"));
            }
            End::RunnerLost => Outcome::Unknown { reason: lost().message },
            End::ClientGone => {
                call.iter().for_each(|call| call.handle.signal(Signal::HUP.as_raw()));
                Outcome::Unknown { reason: "its caller went away".into() }
            }
        };
        // The runner forgets the outcome only once the client has it.
        let _ = to.send(&Reply::Outcome(outcome.clone()), &[]).await;
        drop(call);
        if role == Role::Command {
            return Ok(Ended { outcome, launch: None });
        }

        self.journal.record(EventKind::AgentFinished { outcome: outcome.clone() });
        drop(owed);
        let is_held = is_last && !Box::pin(self.finish_unless_calls_are_open(&live)).await?;
        self.journal.flush().await?;
        Ok(Ended { outcome, launch: (!is_held).then(|| self.launch()) })
    }

    fn command(&self, live: &Live, exec: Exec) -> Command {
        let hand_over = self.handed_over();
        let mut env = self.agents_environment(live, &hand_over);
        if exec.terminal.is_some() && env.iter().all(|variable| variable.name != "PROMPT_COMMAND") {
            // An interactive bash does not read BASH_ENV.
            let catch_up = format!("[[ ! -r {PROJECT_ENV_SCRIPT} ]] || . {PROJECT_ENV_SCRIPT} only-variables");
            env.push(NamedValue::new("PROMPT_COMMAND", catch_up));
        }
        env.extend(exec.env.into_iter().map(|(name, value)| NamedValue::new(name, value)));
        let io = exec.terminal.map_or(Io::Pipes { input: exec.input }, Io::Terminal);
        Command { argv: exec.argv, env, dir: self.work_dir(), io, timeout: exec.timeout, confined: hand_over.confined }
    }
}

struct Relay<'a> {
    screen: Screen,
    /// How much the client got from keepers before us.
    shown: u64,
    on_terminal: bool,
    to: &'a mut Sender,
}

impl Relay<'_> {
    /// `None` if the client has gone.
    async fn pass_output(&mut self, call: &mut Call) -> Option<End> {
        let outcome = loop {
            let report = match self.on_terminal && self.screen.holds_back() {
                true => tokio::time::timeout(ECHO_DELAY, call.next()).await,
                false => Ok(call.next().await),
            };
            match report {
                Err(_) => self.release().await?,
                Ok(Some(Report::Output { stream, offset, bytes })) => {
                    let piece = self.screen.push(stream, offset, bytes);
                    self.send(piece).await?;
                    self.screen.confirm(u64::MAX).into_iter().for_each(|place| call.handle.consumed(place));
                }
                Ok(Some(Report::InputTaken(offset))) => self.to.send(&Reply::InputTaken(offset), &[]).await.ok()?,
                Ok(Some(Report::Done(Ok(Answer::Exited(exit))))) if exit.timed_out => break Outcome::TimedOut,
                Ok(Some(Report::Done(Ok(Answer::Exited(exit))))) => break Outcome::Exited { code: exit.code },
                Ok(Some(Report::Done(Err(reason)))) => break Outcome::DidNotRun { reason },
                Ok(_) => return Some(End::RunnerLost),
            }
        };
        self.release().await.map(|()| End::Seen(outcome))
    }

    async fn release(&mut self) -> Option<()> {
        for stream in STREAMS {
            let piece = self.screen.release(stream);
            self.send(piece).await?;
        }
        Some(())
    }

    async fn send(&mut self, piece: Piece) -> Option<()> {
        let Some(Piece { stream, at, bytes }) = piece.since(self.shown) else { return Some(()) };
        self.to.send(&Reply::Output(stream, at), &bytes).await.ok()
    }
}

async fn pass_input(handle: &Handle, from: &mut Receiver) {
    while let Ok((control, payload)) = from.receive().await {
        match control {
            Control::Input(offset) => handle.input(offset, payload),
            Control::Resize(size) => handle.resize(size),
            Control::Signal(signal) => handle.signal(signal),
        }
    }
}
