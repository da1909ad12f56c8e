//! Runs a setup script, makes sure that its secrets stay behind, and applies the failure policy.

use std::time::{Duration, Instant};

use prestage_mask::weakness;
use prestage_model::{Error, EventKind, FailurePolicy, Outcome, Result, Setup};
use prestage_wire::{Answer, Command, Io, NamedValue, Process, Task};

use super::Keeper;
use super::console::Ending;
use super::hand_over::{ENV_FILE, PATH_FILE};
use super::live::Live;
use super::protocol::Supplied;
use super::record::HandOver;
use crate::util::millis_since;

/// In memory, and gone before the hand-over.
const DIR: &str = "/run/prestage/setup";
const SCRIPT_FILE: &str = "/run/prestage/setup/script.sh";

impl Keeper {
    pub(super) async fn set_up(&self, live: &Live, setup: &Setup, secrets: &Supplied) -> Result<HandOver> {
        if !secrets.unresolved.is_empty() {
            let reason = secrets.unresolved.join("; ");
            self.journal.record(EventKind::SetupFinished {
                outcome: Outcome::DidNotRun { reason: reason.clone() },
                duration_ms: 0,
            });
            let failure = Error::new("setup.secret", format!("setup did not run: {reason}"));
            return self.apply_policy(setup, failure).map(|()| HandOver::default());
        }
        let secrets = &secrets.values;
        for (name, why) in secrets.iter().filter_map(|secret| Some((&secret.name, weakness(&secret.value)?))) {
            self.warn(format!("secret {name} is not searched for in files, since it is {why}"));
        }

        let began = Instant::now();
        self.journal
            .record(EventKind::SetupStarted { secrets: secrets.iter().map(|secret| secret.name.clone()).collect() });
        let outcome = self.run_script(live, setup, secrets).await?;
        let duration_ms = millis_since(began);
        let runner = live.runner().await?;
        let survivors = runner.processes().await?;
        let (ended, is_last) = (outcome.clone(), survivors.is_empty());
        let ending = live.console.with(move |reader| reader.finish(Some(&ended), is_last)).await?;
        self.journal.record(EventKind::SetupFinished { outcome: outcome.clone(), duration_ms });
        let mut failure = self.explain(&outcome, ending, setup);

        let mut hand_over = self.read_hand_over(live, secrets).await?;
        runner.remove([DIR]).await?;
        hand_over.services = service_names(&survivors);
        if !secrets.is_empty() && !survivors.is_empty() {
            if let Answer::Sealed { confine } = runner.ask(Task::Seal(secrets.clone())).await.unwrap_or(Answer::Nothing)
            {
                hand_over.confined = confine;
                self.journal.record(EventKind::ServicesSealed { services: hand_over.services.clone() });
            } else {
                self.end_processes(live).await?;
                let services = std::mem::take(&mut hand_over.services).join(", ");
                let message = format!(
                    "setup's services ({services}) were stopped, because their secrets could not be put out of reach"
                );
                failure.get_or_insert(
                    Error::new("setup.services", message).hint("start them with `env -u NAME`, or with sudo"),
                );
            }
        }
        self.sweep(live, setup, secrets).await?;
        failure.map_or(Ok(()), |failure| self.apply_policy(setup, failure))?;

        let variables = hand_over.variables.iter().map(|(name, _)| name.clone()).collect();
        self.journal.record(EventKind::HandedOver { variables, path_entries: hand_over.path.len() });
        Ok(hand_over)
    }

    async fn run_script(&self, live: &Live, setup: &Setup, secrets: &[NamedValue]) -> Result<Outcome> {
        let runner = live.runner().await?;
        runner.write_file(SCRIPT_FILE, setup.script.as_str()).await?;
        tokio::try_join!(runner.write_file(ENV_FILE, ""), runner.write_file(PATH_FILE, ""))?;
        let mut env = self.environment(live, &HandOver::default());
        env.extend([NamedValue::new("PS_ENV", ENV_FILE), NamedValue::new("PS_PATH", PATH_FILE)]);
        env.extend_from_slice(secrets);
        let argv =
            ["bash"].into_iter().chain(shebang_options(&setup.script)).chain([SCRIPT_FILE]).map(Into::into).collect();
        let command =
            Command { argv, env, dir: self.work_dir(), io: Io::Console, timeout: Some(setup.timeout), confined: false };
        Ok(match runner.ask(Task::Run(command)).await {
            Ok(Answer::Exited(exit)) => {
                live.read_up_to(&runner, exit.console_end).await;
                if exit.timed_out { Outcome::TimedOut } else { Outcome::Exited { code: exit.code } }
            }
            Err(error) if !runner.is_closed() => Outcome::DidNotRun { reason: error.message },
            _ => {
                // It may still be running, with its secrets and no deadline.
                live.runner().await?.ask(Task::EndProcesses(Duration::ZERO)).await?;
                Outcome::Unknown { reason: crate::runner::lost().message }
            }
        })
    }

    fn explain(&self, outcome: &Outcome, Ending { step, diagnosis }: Ending, setup: &Setup) -> Option<Error> {
        let place = step.map(|step| format!(" in step \"{step}\"")).unwrap_or_default();
        let mut failure = match outcome {
            Outcome::Exited { code: 0 } => return None,
            Outcome::Exited { code } => {
                Error::new("setup.failed", format!("setup failed{place} with exit code {code}"))
            }
            Outcome::TimedOut => Error::new(
                "setup.timeout",
                format!("setup timed out{place} after {}", humantime::format_duration(setup.timeout)),
            ),
            Outcome::DidNotRun { reason } => Error::new("setup.failed", format!("setup did not run: {reason}")),
            Outcome::Unknown { reason } => Error::new("setup.failed", format!("setup was cut off{place}: {reason}")),
        };
        let logs = format!("`prestage logs {}` shows its output", self.journal.id);
        let Some(diagnosis) = diagnosis else { return Some(failure.hint(logs)) };
        failure.message += &format!(": {}", diagnosis.cause);
        Some(failure.hint(format!("{}; {logs}", diagnosis.fix.trim_end_matches('.'))))
    }

    fn apply_policy(&self, setup: &Setup, failure: Error) -> Result<()> {
        if setup.on_failure == FailurePolicy::Fail {
            return Err(failure);
        }
        self.warn(failure.hint.map_or(failure.message.clone(), |hint| format!("{} ({hint})", failure.message)));
        Ok(())
    }
}

/// The options of a first line such as `#!/bin/bash -eu`, which bash itself takes for a comment.
fn shebang_options(script: &str) -> Option<&str> {
    let words: Vec<_> = script.lines().next()?.strip_prefix("#!")?.split_whitespace().collect();
    let [.., shell, options] = words[..] else { return None };
    let flags = options.strip_prefix('-')?;
    (shell.ends_with("sh") && !flags.is_empty() && flags.chars().all(|flag| "aeuvxE".contains(flag))).then_some(options)
}

/// The programs at the top of each tree of processes. A shell that only wraps others is named by them.
fn service_names(processes: &[Process]) -> Vec<String> {
    let is_wrapper = |process: &Process| {
        ["bash", "sh", "sudo"].contains(&process.name.as_str())
            && processes.iter().any(|child| child.parent == process.pid)
    };
    let is_top = |process: &&Process| {
        !is_wrapper(process) && processes.iter().find(|parent| parent.pid == process.parent).is_none_or(is_wrapper)
    };
    // Docker's daemon comes back by itself on the next call; its containers do not.
    let name = |process: &Process| match process.name.as_str() {
        "containerd-shim" => Some("Docker containers".into()),
        name => (is_top(&process) && name != prestage_wire::inside::DOCKER_HELPER).then(|| name.to_owned()),
    };
    let names: std::collections::BTreeSet<_> = processes.iter().filter_map(name).collect();
    names.into_iter().collect()
}
