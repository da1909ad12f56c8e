//! Which machine keeps a launch: claiming it, and finding the way to it.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use prestage_model::{BackendKind, Context, Error, Event, EventKind, Launch, LaunchId, Result, Status, Work};
use prestage_store::{LaunchFilter, Machine, Store};
use tokio::net::UnixStream;
use tokio::sync::OnceCell;

use super::membership::Lease;
use super::peer::Wanted;
use super::relay::splice;
use crate::Launcher;
use crate::keeper::protocol::Request;
use crate::keeper::record::Record;
use crate::launch::{KEPT, unknown_launch};

/// The code of the error for a launch that only a machine without a server can reach.
pub const AWAY: &str = "machine.away";
const RETRY: Duration = Duration::from_millis(100);

/// When the machines that have their lease were last asked for, and their ids.
pub(super) type Seen = Option<(Instant, BTreeSet<String>)>;

/// Whether a launch's sandbox can be reached from any machine.
pub fn can_move(launch: &Launch) -> bool {
    launch.backend == BackendKind::Kubernetes
}

/// A keeper's right to write to its launch.
pub struct Claim {
    /// It takes no write once another keeper has claimed the launch.
    pub store: Store,
    id: LaunchId,
    lease: OnceCell<Arc<Lease>>,
}

impl Claim {
    /// Keeps the machine's lease up, if others would take this launch over without it.
    pub async fn defend(&self, launcher: &Launcher, launch: &Launch) -> Result<()> {
        if can_move(launch) {
            self.lease.get_or_try_init(|| launcher.hold_lease()).await?;
        }
        Ok(())
    }

    /// A launch that still has a sandbox stays with this machine.
    pub async fn end(&self) -> Result<()> {
        match self.store.launch(&self.id).await?.map(|launch| launch.status) {
            None | Some(Status::Failed | Status::Removed) => self.store.release_launch().await,
            Some(_) => Ok(()),
        }
    }
}

impl Launcher {
    /// For a keeper that has the launch's lock on this machine. `None` if another machine keeps the launch.
    pub(crate) async fn claim(&self, id: &LaunchId) -> Result<Option<Claim>> {
        let store = self.store().await?;
        let may_move = store.launch(id).await?.as_ref().is_some_and(can_move);
        let lease = OnceCell::new_with(if may_move { Some(self.hold_lease().await?) } else { None });
        let claimed = store.claim_launch(id, self.machine().await?, may_move).await?;
        Ok(claimed.map(|store| Claim { store, id: id.clone(), lease }))
    }

    /// The other machine that keeps a launch, and whether that has its lease.
    async fn other_keeper(&self, id: &LaunchId) -> Result<Option<(Machine, bool)>> {
        if !self.shares_store() {
            return Ok(None);
        }
        let (me, keeper) = (self.machine().await?, self.store().await?.keeper_of(id).await?);
        Ok(keeper.filter(|(machine, _)| machine.id != me.id))
    }

    /// Whether it is for another machine to keep the launch's record true.
    pub(crate) async fn is_left_to_another(&self, launch: &Launch) -> Result<bool> {
        Ok(self.other_keeper(&launch.id).await?.is_some_and(|(_, has_lease)| has_lease || !can_move(launch)))
    }

    /// Whether a keeper on another machine may still add to an ended launch's timeline.
    pub(crate) async fn is_winding_up_elsewhere(&self, id: &LaunchId) -> Result<bool> {
        // Asking gives it a new keeper, which then lets go, if the last one died first.
        let is_kept = self.other_keeper(id).await?.is_some_and(|(_, has_lease)| has_lease);
        Ok(is_kept && self.ask::<Launch>(id, Request::Describe).await.is_ok())
    }

    /// The launches that have a sandbox, and that this machine keeps.
    pub(crate) async fn kept_here(&self) -> Result<Vec<Launch>> {
        let store = self.store().await?;
        if !self.shares_store() {
            return store.launches(LaunchFilter { statuses: KEPT.into(), ..LaunchFilter::default() }).await;
        }
        let mut kept = store.kept_by(&self.machine().await?.id).await?;
        kept.retain(|launch| KEPT.contains(&launch.status));
        Ok(kept)
    }

    /// The launches that other machines keep.
    pub(crate) async fn kept_elsewhere(&self) -> Result<BTreeSet<LaunchId>> {
        if !self.shares_store() {
            return Ok(BTreeSet::new());
        }
        Ok(self.store().await?.kept_elsewhere(&self.machine().await?.id).await?.into_iter().collect())
    }

    /// A connection to the launch's keeper on another machine. `None` if the keeper is to run on this one.
    pub(crate) async fn dial_elsewhere(&self, id: &LaunchId) -> Result<Option<UnixStream>> {
        let began = Instant::now();
        while let Some((machine, has_lease)) = self.other_keeper(id).await? {
            let launch = self.store().await?.launch(id).await?.ok_or_else(|| unknown_launch(id.as_str()))?;
            let moves = can_move(&launch);
            if moves && !has_lease {
                break;
            }
            let peer = match self.call_peer(&machine, Wanted::Keeper(id.clone())).await {
                Ok(peer) => peer,
                Err(error) if error.code == "store.key" => return Err(error),
                Err(_) if !has_lease => return Err(away(&launch, &machine)),
                Err(error) if machine.address.is_none() || began.elapsed() > self.lease_time()? * 2 => {
                    return Err(Error { message: format!("another machine keeps launch {id}: {error}"), ..error });
                }
                // It comes back, or its lease ends.
                Err(_) => {
                    tokio::time::sleep(RETRY).await;
                    continue;
                }
            };
            let (ours, theirs) = UnixStream::pair().or_fail("keeper", "reach the launch's keeper")?;
            let launcher = self.clone();
            tokio::spawn(async move {
                let (from, to) = tokio::io::split(peer);
                tokio::select! {
                    () = splice(theirs.into_split(), (from, to)) => {}
                    () = launcher.lease_ended(&machine), if moves => {}
                }
            });
            return Ok(Some(ours));
        }
        Ok(None)
    }

    /// Waits until a machine's lease has ended. However many wait, the store is asked as if there were one.
    async fn lease_ended(&self, machine: &Machine) {
        let every = self.lease_time().unwrap_or(super::DEFAULT_LEASE) / 3;
        loop {
            tokio::time::sleep(every).await;
            let mut seen = self.fleet().seen.lock().await;
            if seen.as_ref().is_none_or(|(when, _)| when.elapsed() >= every)
                && let Ok(store) = self.store().await
            {
                let (asked, machines) = (Instant::now(), store.machines().await.ok());
                *seen = machines.map(|machines| (asked, machines.into_iter().map(|machine| machine.id).collect()));
            }
            if seen.as_ref().is_some_and(|(_, alive)| !alive.contains(&machine.id)) {
                return;
            }
        }
    }

    /// Records the end of a launch whose machine is away. If that comes back, it removes the sandbox.
    pub(crate) async fn give_up(&self, id: &LaunchId) -> Result<Launch> {
        let Some(store) = self.store().await?.claim_launch(id, self.machine().await?, true).await? else {
            return self.ask(id, Request::Remove { force: true }).await;
        };
        let found = store.launch(id).await?.zip(store.launch_detail::<Record>(id).await?);
        let (mut launch, mut record) = found.ok_or_else(|| unknown_launch(id.as_str()))?;
        record.retire();
        (launch.status, launch.work) = (Status::Removed, Work::None);
        let removed =
            Event { seq: store.last_seq(id).await? + 1, time: jiff::Timestamp::now(), kind: EventKind::Removed };
        store.save_launch(&launch, Some(&record), None::<&()>, &[removed]).await?;
        store.drop_launch_secrets(id).await?;
        store.remove_files(id.as_str(), crate::keeper::record::EDITS).await?;
        store.release_launch().await.map(|()| launch)
    }
}

fn away(Launch { id, backend, .. }: &Launch, Machine { name, .. }: &Machine) -> Error {
    let backend = backend.as_str();
    let message = format!(
        "launch {id} is on the {backend} backend of {name}, so only that machine can reach it, and no server answers there"
    );
    Error::new(AWAY, message).hint(format!(
        "start `prestage serve` on {name}; if that machine is gone for good, `prestage rm --force {id}` gives the launch up"
    ))
}
