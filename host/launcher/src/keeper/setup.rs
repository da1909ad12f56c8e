//! Runs a setup script, makes sure that its secrets stay behind, and applies the failure policy.

use std::time::{Duration, Instant};

use prestage_mask::weakness;
use prestage_model::{Error, EventKind, FailurePolicy, Outcome, Result, Script, Setup};
use prestage_wire::{Answer, Command, Io, NamedValue, Process, Task};

use super::Keeper;
use super::hand_over::{ENV_FILE, PATH_FILE};
use super::live::Live;
use super::protocol::Supplied;
use super::reader::{Ending, Reader};
use super::record::HandOver;
use crate::profiles::shebang_options;
use crate::util::millis_since;

/// In memory, and gone before the hand-over.
const DIR: &str = "/run/prestage/setup";
const SCRIPT_FILE: &str = "/run/prestage/setup/script.sh";

/// One run of a script.
pub struct Run<'a> {
    pub script: Script,
    pub setup: &'a Setup,
    pub secrets: &'a Supplied,
    /// Whether a snapshot should follow, if one can.
    pub for_snapshot: bool,
}

/// A sandbox in which nothing runs, swept and tidied.
pub struct Capturable {
    pub bytes: u64,
    /// When its services were down.
    pub since: Instant,
}

impl Keeper {
    /// Runs a script with what has been handed over so far, and adds to that.
    pub(super) async fn run_script(
        &self,
        live: &Live,
        run: Run<'_>,
        hand_over: &mut HandOver,
    ) -> Result<Option<Capturable>> {
        let Run { script, setup, secrets, for_snapshot } = run;
        let Some(text) = (if script == Script::Setup { Some(&setup.script) } else { setup.start.as_ref() }) else {
            return Ok(None);
        };
        if !secrets.unresolved.is_empty() {
            let reason = secrets.unresolved.join("; ");
            let outcome = Outcome::DidNotRun { reason: reason.clone() };
            self.journal.record(EventKind::SetupFinished { script, outcome, duration_ms: 0 });
            let failure = Error::new("setup.secret", format!("{} did not run: {reason}", script.name()));
            return self.apply_policy(setup, failure).map(|()| None);
        }
        let is_given = |secret: &&NamedValue| script == Script::Setup || !setup.setup_only.contains(&secret.name);
        let given = Vec::from_iter(secrets.values.iter().filter(is_given).cloned());
        let placeholders = self.bind_secrets(live, secrets, &given).await?;
        // Not even the runner is told a bound value, so the sweep and the seal are for the others.
        let secrets = &Vec::from_iter(given.iter().filter(|it| !secrets.bound.contains_key(&it.name)).cloned());
        let weak = secrets
            .iter()
            .filter(|_| script == Script::Setup)
            .filter_map(|secret| Some((&secret.name, weakness(&secret.value)?)));
        weak.for_each(|(name, why)| {
            self.warn(format!("secret {name} is not searched for in files, since it is {why}"))
        });

        let began = Instant::now();
        self.journal.record(EventKind::SetupStarted {
            script,
            secrets: given.iter().map(|secret| secret.name.clone()).collect(),
        });
        if script == Script::Start {
            live.console.with(Reader::begin).await?;
        }
        let outcome =
            self.execute(live, text, setup.timeout, &[secrets, &placeholders[..]].concat(), hand_over).await?;
        let duration_ms = millis_since(began);
        let runner = live.runner().await?;
        let mut survivors = runner.processes().await?;
        let (ended, is_last) = (outcome.clone(), survivors.is_empty());
        let ending = live.console.with(move |reader| reader.finish(Some(&ended), is_last)).await?;
        self.journal.record(EventKind::SetupFinished { script, outcome: outcome.clone(), duration_ms });
        let mut failure = self.explain(script, &outcome, ending, setup);
        hand_over.extend(self.read_hand_over(live, secrets).await?);
        runner.remove([DIR]).await?;

        let for_snapshot = for_snapshot && self.may_snapshot(setup, failure.is_some(), &survivors);
        if for_snapshot && !std::mem::take(&mut survivors).is_empty() {
            self.end_processes(live).await?;
        }
        hand_over.services = service_names(&survivors);
        if !secrets.is_empty() && !survivors.is_empty() {
            failure = failure.or(self.seal(live, secrets, hand_over).await?);
        }
        let since = Instant::now();
        let bytes = self.sweep(live, setup, secrets, for_snapshot).await?;
        failure.map_or(Ok(()), |failure| self.apply_policy(setup, failure))?;
        Ok(match bytes {
            Some(bytes) if self.fits_quota(bytes)? => Some(Capturable { bytes, since }),
            _ => None,
        })
    }

    /// If not, the timeline says why.
    fn may_snapshot(&self, setup: &Setup, has_failed: bool, survivors: &[Process]) -> bool {
        let reason = match service_names(survivors).join(", ") {
            _ if has_failed => "setup failed".into(),
            services if !services.is_empty() && (setup.start.is_none() || setup.start_is_partial) => {
                format!(
                    "setup left services running ({services}), which a warm launch would lack; start them in a --start script"
                )
            }
            _ => return true,
        };
        self.journal.record(EventKind::SnapshotSkipped { reason });
        false
    }

    /// Puts the secrets out of reach in what still runs, or else ends that and returns the failure.
    async fn seal(&self, live: &Live, secrets: &[NamedValue], hand_over: &mut HandOver) -> Result<Option<Error>> {
        if let Ok(Answer::Sealed { confine }) = live.runner().await?.ask(Task::Seal(secrets.to_vec())).await {
            hand_over.confined = confine;
            self.journal.record(EventKind::ServicesSealed { services: hand_over.services.clone() });
            return Ok(None);
        }
        self.end_processes(live).await?;
        let services = std::mem::take(&mut hand_over.services).join(", ");
        let message =
            format!("setup's services ({services}) were stopped, because their secrets could not be put out of reach");
        Ok(Some(Error::new("setup.services", message).hint("start them with `env -u NAME`, or with sudo")))
    }

    async fn execute(
        &self,
        live: &Live,
        text: &str,
        timeout: Duration,
        secrets: &[NamedValue],
        hand_over: &HandOver,
    ) -> Result<Outcome> {
        let runner = live.runner().await?;
        runner.write_file(SCRIPT_FILE, text).await?;
        tokio::try_join!(runner.write_file(ENV_FILE, ""), runner.write_file(PATH_FILE, ""))?;
        let mut env = self.environment(live, hand_over);
        env.extend([NamedValue::new("PS_ENV", ENV_FILE), NamedValue::new("PS_PATH", PATH_FILE)]);
        env.extend_from_slice(secrets);
        let argv = ["bash"].into_iter().chain(shebang_options(text)).chain([SCRIPT_FILE]).map(Into::into).collect();
        let command =
            Command { argv, env, dir: self.work_dir(), io: Io::Console, timeout: Some(timeout), confined: false };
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

    fn explain(
        &self,
        script: Script,
        outcome: &Outcome,
        Ending { step, diagnosis }: Ending,
        setup: &Setup,
    ) -> Option<Error> {
        let name = script.name();
        let place = step.map(|step| format!(" in step \"{step}\"")).unwrap_or_default();
        let mut failure = match outcome {
            Outcome::Exited { code: 0 } => return None,
            Outcome::Exited { code } => {
                Error::new("setup.failed", format!("{name} failed{place} with exit code {code}"))
            }
            Outcome::TimedOut => Error::new(
                "setup.timeout",
                format!("{name} timed out{place} after {}", humantime::format_duration(setup.timeout)),
            ),
            Outcome::DidNotRun { reason } => Error::new("setup.failed", format!("{name} did not run: {reason}")),
            Outcome::Unknown { reason } => Error::new("setup.failed", format!("{name} was cut off{place}: {reason}")),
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
