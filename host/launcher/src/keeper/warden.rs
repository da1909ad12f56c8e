//! Holds a sandbox's link to the policy of its phase, and puts what that refuses on the timeline.

use std::sync::Arc;

use parking_lot::Mutex;
use prestage_mask::Secrets;
use prestage_model::network::{Blocked, Ceiling, Phase, Protocol, Rule};
use prestage_model::{Error, EventKind, Result};
use prestage_network::{Cause, Config, MAX_REPORTED, Policy, Refusal};
use prestage_sandbox::SandboxId;

use super::Keeper;
use super::console::Console;
use super::journal::Journal;
use super::live::Live;
use super::reader::Reader;
use crate::network::OwnLimits;

/// The file in a launch's folder that says which names its sandbox has looked up.
pub const NAMES: &str = "names";
/// More than any host's name.
const MAX_SHOWN: usize = 300;

pub struct Warden {
    pub network: Config,
    journal: Arc<Journal>,
    console: Arc<Console>,
    own: OwnLimits,
    now: Mutex<(Phase, Vec<Ceiling>)>,
}

impl Keeper {
    /// Its policy is in force from the start. A sandbox that was ever handed over is the agent's, whatever runs in it.
    pub(super) async fn warden(&self, id: &SandboxId, console: Arc<Console>, takes_over: bool) -> Result<Warden> {
        let (scope, own, is_agents) = self.state(|state| {
            let is_agents = state.record.sandbox.as_ref().is_some_and(|sandbox| sandbox.id == *id);
            (state.launch.scope.clone(), state.record.recipe.network.clone(), is_agents)
        });
        let names = self.dir.join(NAMES);
        if !takes_over {
            _ = std::fs::remove_file(&names);
        }
        let phase = if is_agents { Phase::Agent } else { Phase::Setup };
        let now = Mutex::new((phase, self.launcher.ceilings_over(&scope).await?));
        let closed = self.launcher.backend()?.closed_to(id).await?;
        let network = Config::from_host(self.launcher.settings()).remembering(names).kept_from(closed);
        let warden = Warden { network, journal: self.journal.clone(), console, own, now };
        warden.change(!takes_over, |_, _| {});
        Ok(warden)
    }

    /// Applies the ceilings as they now are. A sandbox that cannot be held to them is stopped.
    pub(super) async fn read_ceilings(&self, live: &Live) -> Result<()> {
        let ceilings = self.launcher.ceilings_over(&self.launch().scope).await?;
        if live.warden.now.lock().1 != ceilings {
            live.warden.change(true, |_, old| *old = ceilings);
            if let Err(error) = live.warden.check_link(live.has_link) {
                _ = live.console.stop.set(error);
            }
        }
        Ok(())
    }

    pub(super) async fn ceilings_changed(&self) -> Result<()> {
        let _turn = self.lifecycle.lock().await;
        let Ok(live) = self.live() else { return Ok(()) };
        self.read_ceilings(&live).await
    }
}

impl Warden {
    /// From now on, also what setup left running has the agent's network.
    pub fn hand_over(&self) {
        self.change(true, |phase, _| *phase = Phase::Agent);
    }

    /// The one place that refuses a policy to a backend whose sandboxes' traffic does not pass the keeper.
    pub fn check_link(&self, has_link: bool) -> Result<()> {
        if has_link {
            return Ok(());
        }
        let limits = self.own.under(&self.now.lock().1);
        let Some(fence) = limits.iter().find_map(|limit| limit.fence(Phase::Setup).or(limit.fence(Phase::Agent)))
        else {
            return Ok(());
        };
        let message = format!("{} limits the network, and this backend cannot enforce that", fence.owner);
        Err(Error::new("network.unenforceable", message).hint("launch with --backend native or --backend docker"))
    }

    fn change(&self, is_news: bool, edit: impl FnOnce(&mut Phase, &mut Vec<Ceiling>)) {
        let (phase, ceilings) = &mut *self.now.lock();
        edit(phase, ceilings);
        let (phase, limits) = (*phase, self.own.under(ceilings));
        let described: Vec<_> = limits.iter().filter_map(|limit| limit.describe(phase)).collect();
        if is_news && !described.is_empty() {
            self.journal.record(EventKind::NetworkLimited { phase, limits: described });
        }
        let (journal, console) = (self.journal.clone(), self.console.clone());
        let report = move |refusal: Refusal<'_>| report(&journal, &console, phase, refusal);
        let policy = Policy::new(limits.iter().filter_map(|limit| limit.fence(phase)).collect(), report);
        self.network.enforce(policy.watchful(limits.iter().any(|limit| limit.describe(Phase::Agent).is_some())));
    }
}

/// By way of the console's reader, which knows every value to mask: a name may be made of one.
fn report(journal: &Arc<Journal>, console: &Console, phase: Phase, refusal: Refusal<'_>) {
    let Refusal { host, port, protocol, cause, is_last } = refusal;
    let (reason, commands) = match cause {
        Cause::Never(reason) => (reason.into(), Vec::new()),
        Cause::Unlisted(fences) => {
            let owners: Vec<_> = fences.iter().map(|fence| fence.owner.as_str()).collect();
            let reason = format!("not allowed for {} by {}", phase.as_str(), owners.join(" or by "));
            (reason, fences.iter().map(|fence| fence.widen_with.clone()).collect())
        }
    };
    let (journal, host) = (journal.clone(), host.to_owned());
    console.send(move |reader| {
        let host: String = masked(reader, &host).chars().take(MAX_SHOWN).collect();
        let allow_with = allow_with(&commands, &host, port, protocol);
        journal.record(EventKind::ConnectionBlocked(Blocked { host, port, protocol, phase, reason, allow_with }));
        if is_last {
            let message = format!("{MAX_REPORTED} destinations were blocked, and further ones are not listed");
            journal.record(EventKind::Warning { message });
        }
    });
}

/// Programs fold a name to lower case, so the values are looked for in that form too.
fn masked(reader: &Reader, host: &str) -> String {
    let folded = reader.values.iter().map(|(name, value)| (name.as_str(), value.expose().to_ascii_lowercase()));
    Secrets::new(folded).mask_str(&reader.secrets.mask_str(host).to_ascii_lowercase())
}

/// Only a valid entry goes into a command, so none needs quoting.
fn allow_with(commands: &[String], host: &str, port: Option<u16>, protocol: Protocol) -> Vec<String> {
    let Some(rule) = Rule::exactly(host, port, protocol) else { return Vec::new() };
    commands.iter().map(|command| format!("{command} {rule}")).collect()
}
