//! Runs a command for a client, with the agent's environment, and relays its input and output.

use std::sync::Arc;

use prestage_model::{EventKind, Outcome, Result};
use prestage_wire::{Answer, Command, Io, NamedValue, Task};
use rustix::process::Signal;

use super::Keeper;
use super::live::Live;
use super::protocol::{Control, Receiver, Reply, Sender};
use crate::launch::{Ended, Exec, Role};
use crate::runner::{Call, Handle, Report};

impl Keeper {
    pub(super) async fn exec(&self, exec: Exec, from: &mut Receiver, to: &mut Sender) -> Result<Ended> {
        let live = self.live()?;
        let (role, program) = (exec.role, exec.argv.first().cloned().unwrap_or_default());
        let command = self.command(&live, exec)?;
        let call = live.runner().await?.start(Task::Run(command));
        if role == Role::Command {
            return Ok(Ended { outcome: relay(call, from, to).await, launch: None });
        }

        let counts = usize::from(role == Role::LastAgent);
        self.state(|state| state.agents += counts);
        self.journal.record(EventKind::AgentStarted { program });
        let outcome = relay(call, from, to).await;
        self.journal.record(EventKind::AgentFinished { outcome: outcome.clone() });
        let is_last = self.state(|state| {
            state.agents -= counts;
            counts > 0 && state.agents == 0
        });
        if is_last {
            self.finish(&live).await?
        } else {
            self.journal.flush().await?
        }
        Ok(Ended { outcome, launch: Some(self.launch()) })
    }

    fn command(&self, live: &Arc<Live>, exec: Exec) -> Result<Command> {
        let hand_over =
            self.state(|state| state.record.sandbox.as_ref().map(|it| it.hand_over.clone())).unwrap_or_default();
        let mut env = self.environment(live, &hand_over);
        env.extend(exec.env.into_iter().map(|(name, value)| NamedValue::new(name, value)));
        let io = exec.terminal.map_or(Io::Pipes { input: exec.input }, Io::Terminal);
        Ok(Command {
            argv: exec.argv,
            env,
            dir: self.work_dir(),
            io,
            timeout: exec.timeout,
            confined: hand_over.confined,
        })
    }
}

async fn relay(mut call: Call, from: &mut Receiver, to: &mut Sender) -> Outcome {
    let handle = call.handle.clone();
    let outcome = tokio::select! {
        outcome = pass_output(&mut call, to) => outcome,
        () = pass_input(&handle, from) => None,
    };
    outcome.unwrap_or_else(|| {
        handle.signal(Signal::HUP.as_raw());
        Outcome::Unknown { reason: "its caller went away".into() }
    })
}

/// `None` if the client has gone.
async fn pass_output(call: &mut Call, to: &mut Sender) -> Option<Outcome> {
    loop {
        match call.next().await {
            Some(Report::Output { stream, offset, bytes }) => {
                to.send(&Reply::Output(stream), &bytes).await.ok()?;
                call.handle.consumed(offset + bytes.len() as u64);
            }
            Some(Report::InputTaken(bytes)) => to.send(&Reply::InputTaken(bytes), &[]).await.ok()?,
            Some(Report::Done(Ok(Answer::Exited(exit)))) if exit.timed_out => return Some(Outcome::TimedOut),
            Some(Report::Done(Ok(Answer::Exited(exit)))) => return Some(Outcome::Exited { code: exit.code }),
            Some(Report::Done(Err(reason))) => return Some(Outcome::DidNotRun { reason }),
            _ => return Some(Outcome::Unknown { reason: crate::runner::lost().message }),
        }
    }
}

async fn pass_input(handle: &Handle, from: &mut Receiver) {
    while let Ok((control, payload)) = from.receive().await {
        match control {
            Control::Input => handle.input(payload),
            Control::Resize(size) => handle.resize(size),
            Control::Signal(signal) => handle.signal(signal),
        }
    }
}
