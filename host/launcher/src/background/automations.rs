//! Turns schedules into firings, and runs firings: one at a time for each automation, oldest first.

use std::collections::HashSet;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use jiff::Timestamp;
use prestage_model::{
    Automation, Context, Error, Firing, FiringStatus, LaunchId, Name, Outcome, Result, Scope, Status, Trigger,
};

use super::Background;
use crate::Launcher;
use crate::automations::{Calendar, ShowAutomation};
use crate::calls::{FinishSession, ShellCall, WriteFile};
use crate::launch::{FindLaunch, NewLaunch, new_id};

/// The agent is a journalled call with this id, so it outlives a server, and its answer and output are kept.
const AGENT: &str = "agent";
const PAYLOAD_FILE: &str = "/tmp/prestage-payload";
const LOOK_EVERY: Duration = Duration::from_millis(500);
/// How many automations one process runs at once.
const AT_ONCE: usize = 16;
/// After this, a sandbox in which someone else is making calls is left to them.
const FINISH_PATIENCE: Duration = Duration::from_secs(60);

impl Background {
    /// One round: stores a firing for each schedule that has come due by `now`.
    pub async fn fire_schedules(&self, now: Timestamp) -> Result<()> {
        let (store, mut result) = (self.launcher.store().await?, Ok(()));
        for (automation, since) in store.scheduled_automations().await? {
            let Automation { scope, name, schedule: Some(schedule), .. } = &automation else { continue };
            let fire = async {
                let calendar = Calendar::new(schedule)?;
                if calendar.next(since).is_none_or(|next| next > now) {
                    return Ok(());
                }
                let is_busy = store.open_firings(scope, name).await?.iter().any(|it| it.trigger == Trigger::Schedule);
                let firings = calendar.firings(&automation, since, now, is_busy);
                if store.advance_schedule(&automation, (since, now), &firings).await? {
                    firings.iter().for_each(log);
                }
                Ok(())
            };
            result = result.and(fire.await);
        }
        result
    }

    /// One round: runs the firings that are waiting or were cut off, and returns when they have ended.
    pub async fn run_firings(&self) -> Result<()> {
        for automation in self.launcher.store().await?.automations_with_open_firings().await? {
            while self.run_next_firing(&automation).await? {}
        }
        Ok(())
    }

    pub(super) async fn keep_running_firings(&self) {
        let places = &tokio::sync::Semaphore::new(AT_ONCE);
        let (mut busy, mut running) = (HashSet::new(), FuturesUnordered::new());
        loop {
            let look = async {
                tokio::time::sleep(LOOK_EVERY).await;
                self.launcher.store().await?.automations_with_open_firings().await
            };
            // The firings go on meanwhile, since one of them may be using the store.
            let mut look = std::pin::pin!(look);
            let open = loop {
                tokio::select! {
                    open = &mut look => break open,
                    Some(ended) = running.next() => {
                        let (automation, result): (_, Result<bool>) = ended;
                        busy.remove(&automation);
                        self.note("firings", result.map(drop));
                    }
                }
            };
            for automation in open.inspect_err(|error| self.note("firings", Err(error.clone()))).unwrap_or_default() {
                if busy.insert(automation.clone()) {
                    running.push(async move {
                        let _place = places.acquire().await;
                        let result = self.run_next_firing(&automation).await;
                        (automation, result)
                    });
                }
            }
        }
    }

    /// False if there was none, or another process has the automation's turn.
    async fn run_next_firing(&self, (scope, name): &(Scope, Name)) -> Result<bool> {
        let (launcher, store) = (&self.launcher, self.launcher.store().await?);
        let Some(_turn) = self.try_turn(&format!("automation/{scope}/{name}")).await? else { return Ok(false) };
        let Some(mut firing) = store.open_firings(scope, name).await?.into_iter().next() else { return Ok(false) };
        let is_new = firing.status == FiringStatus::Waiting;
        if is_new {
            let started = Firing { status: FiringStatus::Running, launch: Some(new_id()?), ..firing.clone() };
            // A server that stalled until its lease ran out must not start it as well.
            if !store.replace_firing(&firing, &started).await? {
                return Ok(false);
            }
            firing = started;
        }
        let mut ended = firing.clone();
        let outcome = Box::pin(launcher.run_firing(&mut ended, is_new)).await;
        if let Some(id) = ended.launch.clone().filter(|_| outcome.is_ok()) {
            let _ = launcher.run(FinishSession { id, timeout: Some(FINISH_PATIENCE) }).await;
        }
        let is_good = outcome == Ok(Outcome::Exited { code: 0 });
        ended.status = if is_good { FiringStatus::Succeeded } else { FiringStatus::Failed };
        (ended.outcome, ended.error) = (outcome.clone().ok(), outcome.err());
        log(&ended);
        store.replace_firing(&firing, &ended).await
    }
}

impl Launcher {
    /// What a token stored must not get the host's paths or credentials by waiting for the server to run it. That
    /// includes a project's repository, which its admins can change.
    async fn acting_for(&self, shown: &Automation) -> Result<Self> {
        let stored = self.store().await?.catalog().await.automation(&shown.scope, &shown.name).await?;
        let is_all_the_operators = shown.by_operator && stored.as_ref() == Some(shown);
        Ok(if is_all_the_operators { self.clone() } else { self.unattended(&shown.scope, &shown.name) })
    }

    /// Takes a firing from wherever it stands to its agent's end. The agent never runs twice.
    async fn run_firing(&self, firing: &mut Firing, is_new: bool) -> Result<Outcome> {
        let store = self.store().await?;
        let automation =
            self.run(ShowAutomation { scope: firing.scope.clone(), name: firing.automation.clone() }).await;
        let cut_off = || Error::new("automation.interrupted", "its server ended before its launch began");
        // The firing names its launch only if that is on record.
        let id = firing.launch.take().ok_or_else(cut_off)?;
        let launch = if is_new {
            let automation = automation.as_ref().map_err(Error::clone)?;
            self.acting_for(automation).await?.run(NewLaunch { id: Some(id), ..automation.into() }).await?
        } else {
            store.launch(&id).await?.ok_or_else(cut_off)?;
            self.after_setup(&id).await?
        };
        firing.launch = Some(launch.id.clone());
        let id = &launch.id;
        if store.call(id, AGENT).await?.is_some() {
            return self.outcome_of_agent(id).await;
        }
        launch.error.filter(|_| launch.status != Status::Ready).map_or(Ok(()), Err)?;
        let mut variables = format!("PRESTAGE_TRIGGER={}", firing.trigger.as_str());
        if firing.trigger == Trigger::Webhook {
            let content = store.firing_payload(firing).await?.expose().to_vec();
            self.run(WriteFile { id: id.clone(), path: PAYLOAD_FILE.into(), content }).await?;
            variables += &format!(" PRESTAGE_PAYLOAD={PAYLOAD_FILE}");
        }
        let agent = shlex::try_join(automation?.agent.iter().map(String::as_str));
        let text = format!("(export {variables}; exec -- {})", agent.or_fail("automation.invalid", "quote the agent")?);
        let call = ShellCall { call: Some(AGENT.into()), max_output: Some(0), ..ShellCall::new(id, text) };
        Ok(self.run(call).await?.outcome)
    }

    async fn outcome_of_agent(&self, id: &LaunchId) -> Result<Outcome> {
        loop {
            let status = self.run(FindLaunch { id: id.to_string() }).await?.status;
            match self.store().await?.call(id, AGENT).await?.and_then(|(journalled, _)| journalled.call.outcome) {
                Some(outcome) => return Ok(outcome),
                None if status == Status::Ready => tokio::time::sleep(LOOK_EVERY).await,
                None => return Ok(Outcome::Unknown { reason: "its sandbox stopped before it ended".into() }),
            }
        }
    }
}

fn log(firing: &Firing) {
    tracing::info!(
        scope = %firing.scope,
        automation = %firing.automation,
        trigger = firing.trigger.as_str(),
        status = firing.status.as_str(),
        launch = firing.launch.as_ref().map(LaunchId::as_str),
        code = firing.error.as_ref().map(|error| &*error.code),
        "firing"
    );
}
