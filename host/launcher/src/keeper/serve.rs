//! A keeper's life: it takes the launch's lock, answers clients, and exits when there is nothing left to keep.

use std::fs::{self, File, TryLockError};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use prestage_model::{Context, Launch, LaunchId, Result, Secret, Status};
use prestage_sandbox::short_path;
use prestage_store::Store;
use serde_json::Value;
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::{Notify, OnceCell};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::calls::Calls;
use super::journal::Journal;
use super::protocol::{self, Receiver, Reply, Request, Sender, Supplied, VERSION};
use super::record::Record;
use super::second_try::Unfinished;
use super::{Keeper, State};
use crate::Launcher;
use crate::launch::unknown_launch;
use crate::servers::Claim;
use crate::util::blocking;

pub const SOCKET: &str = "keeper.sock";

/// A process that is out of descriptors cannot accept a client until it has closed some.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// The keeper's place, before it is known whether the launch is new or on record.
struct Post {
    launcher: Launcher,
    id: LaunchId,
    dir: PathBuf,
    keeper: OnceCell<Keeper>,
    changed: Arc<Notify>,
    /// With a shared store, what the lock on the folder is among machines.
    claim: Option<Claim>,
}

/// Keeps a launch, beginning with the client `first`. If the launch has a keeper already, this just hangs up.
pub async fn serve(launcher: Launcher, id: LaunchId, first: UnixStream) -> Result<()> {
    let launcher = launcher.on_its_own();
    let dir = launcher.launch_dir(&id)?;
    // On one machine a file lock is the lease: it ends with its holder, at once and without a clock.
    let lease = File::open(&dir).or_fail("keeper", "open the launch's folder")?;
    match lease.try_lock() {
        Err(TryLockError::WouldBlock) => return Ok(()),
        locked => locked.or_fail("keeper", "lock the launch's folder")?,
    }
    let _ = fs::remove_file(dir.join(SOCKET));
    let claim = match launcher.shares_store() {
        false => None,
        true => match Box::pin(launcher.claim(&id)).await {
            Ok(Some(claim)) => Some(claim),
            Ok(None) => return fs::remove_dir(&dir).or(Ok(())),
            Err(error) => {
                let _ = protocol::split(first).1.send(&Reply::Done(Err(error.clone())), &[]).await;
                return fs::remove_dir(&dir).or(Ok(())).and(Err(error));
            }
        },
    };
    let listener = UnixListener::bind(short_path(&lease, SOCKET)).or_fail("keeper", "listen for clients")?;

    let post = Arc::new(Post { launcher, id, dir, keeper: OnceCell::new(), changed: Arc::default(), claim });
    let mut tasks = JoinSet::new();
    tasks.spawn(post.clone().answer(first));
    // The store opens while the client is still reading the repository.
    let _ = post.launcher.store().await;
    let mut next_save = tokio::time::interval(super::resident::SAVE_EVERY);
    loop {
        let is_idle = tasks.is_empty() && post.keeper.get().is_none_or(|keeper| keeper.live().is_err());
        tokio::select! {
            // On a full disk this takes a while, in which a client may come to make room.
            () = post.calls_answered(), if is_idle => break,
            // The clients find the new keeper.
            () = post.replaced() => {
                tasks.shutdown().await;
                return fs::remove_dir_all(&post.dir).or(Ok(()));
            }
            accepted = listener.accept() => match accepted {
                Ok((client, _)) => drop(tasks.spawn(post.clone().answer(client))),
                Err(_) => tokio::time::sleep(ACCEPT_PAUSE).await,
            },
            Some(_) = tasks.join_next() => {}
            _ = next_save.tick(), if post.keeper.get().is_some_and(|keeper| keeper.preset().is_some()) => {
                tasks.spawn(post.clone().save_agent());
            }
            () = post.changed.notified() => drop(tasks.spawn(post.clone().notice_end())),
        }
    }
    drop(listener);
    let _ = fs::remove_file(post.dir.join(SOCKET));
    if let Some(keeper) = post.keeper.get() {
        keeper.journal.flush().await?;
    }
    if let Some(claim) = &post.claim {
        claim.end().await?;
    }
    // The launch was refused, or has nothing in its folder. This removes only an empty one.
    if post.keeper.get().is_none() || post.claim.is_some() {
        let _ = fs::remove_dir(&post.dir);
    }
    Ok(())
}

impl Post {
    async fn store(&self) -> Result<&Store> {
        match &self.claim {
            Some(claim) => Ok(&claim.store),
            None => self.launcher.store().await,
        }
    }

    async fn calls_answered(&self) {
        if let Some(keeper) = self.keeper.get() {
            keeper.calls.answered().await;
        }
    }

    async fn replaced(&self) {
        match &self.claim {
            Some(claim) => claim.store.claim_lost().await,
            None => std::future::pending().await,
        }
    }

    fn keeper_for(&self, journal: Arc<Journal>, launch: Launch, record: Record, starting: CancellationToken) -> Keeper {
        Keeper {
            launcher: self.launcher.placed(&record.placement),
            dir: self.dir.clone(),
            calls: Calls::new(journal.clone()),
            variables: Default::default(),
            opening: Default::default(),
            journal,
            state: Mutex::new(State {
                launch,
                record,
                live: None,
                starting,
                agents: 0,
                made_layer: false,
                is_cut_off: false,
            }),
            lifecycle: tokio::sync::Mutex::new(()),
            changed: self.changed.clone(),
        }
    }

    async fn create(
        &self,
        launch: Launch,
        mut record: Record,
        secrets: &Supplied,
        cancel: &CancellationToken,
    ) -> Result<&Keeper> {
        let create = || async {
            let store = self.store().await?;
            if let Some(claim) = &self.claim {
                claim.defend(&self.launcher, &launch).await?;
                record.unfinished = Unfinished::of(&launch, &record.recipe, secrets);
            }
            let secrets: Vec<_> =
                secrets.values.iter().map(|it| (it.name.clone(), Secret::new(&it.value[..]))).collect();
            store.create_launch(&launch, &record, &secrets).await?;
            let journal = Journal::new(store.clone(), self.id.clone(), 0, self.launcher.followers().clone());
            journal.sync_if_it_lasts();
            Ok(self.keeper_for(journal, launch, record, cancel.clone()))
        };
        self.keeper.get_or_try_init(create).await
    }

    async fn load(&self) -> Result<&Keeper> {
        let load = || async {
            let (store, id) = (self.store().await?, &self.id);
            let (launch, record) = store
                .launch(id)
                .await?
                .zip(store.launch_detail::<Record>(id).await?)
                .ok_or_else(|| unknown_launch(id.as_str()))?;
            if let Some(source) = &record.source {
                self.launcher.gather_edits(id, source, &self.dir).await?;
            }
            let journal =
                Journal::new(store.clone(), id.clone(), store.last_seq(id).await?, self.launcher.followers().clone());
            let keeper = self.keeper_for(journal, launch, record, CancellationToken::new());
            Box::pin(keeper.adopt()).await?;
            keeper.adopt_calls().await.map(|()| keeper)
        };
        self.keeper.get_or_try_init(load).await
    }

    async fn save_agent(self: Arc<Self>) {
        if let Some(keeper) = self.keeper.get() {
            keeper.save_agent_meanwhile().await;
        }
    }

    async fn notice_end(self: Arc<Self>) {
        // The sandbox may have ended while it was still being adopted.
        if let Ok(keeper) = self.load().await {
            log_failure(keeper.notice_end().await);
        }
    }

    async fn answer(self: Arc<Self>, client: UnixStream) {
        let (mut from, mut to) = protocol::split(client);
        let _ = to.send(&Reply::Hello(VERSION), &[]).await;
        let Ok((request, _)) = from.receive().await else { return };
        if matches!(request, Request::Flush) {
            if let Some(keeper) = self.keeper.get() {
                if let Ok(live) = keeper.live() {
                    live.console.catch_up().await;
                }
                log_failure(keeper.journal.flush().await);
            }
            return;
        }
        let is_call = matches!(request, Request::Call { .. });
        let is_begin = matches!(request, Request::Begin { .. });
        let result = self.handle(request, &mut from, &mut to).await;
        if self.claim.as_ref().is_some_and(|claim| claim.store.has_lost_claim()) {
            return;
        }
        let _ = to.send(&Reply::Done(result), &[]).await;
        if let Some(keeper) = self.keeper.get().filter(|_| is_begin)
            && let Ok(live) = keeper.live()
            && from.receive::<()>().await.is_err()
        {
            // The launch was given up just as it became ready.
            log_failure(keeper.finish(&live).await);
        }
        drop((from, to));
        if let Some(keeper) = self.keeper.get() {
            log_failure(Box::pin(keeper.set_up_again()).await);
        }
        if let Some(keeper) = self.keeper.get().filter(|_| !is_call) {
            log_failure(keeper.tidy().await);
        }
    }

    async fn handle(&self, request: Request, from: &mut Receiver, to: &mut Sender) -> Result<Value> {
        if let Request::Begin { launch, record, secrets } = request {
            let cancel = CancellationToken::new();
            let keeper = self.create(*launch, *record, &secrets, &cancel).await?;
            let _busy = keeper.calls.activity.busy();
            keeper.watched(Box::pin(keeper.begin(secrets, &cancel)), &cancel, from, to).await?;
            return super::requests::encode(keeper.launch());
        }
        Box::pin(self.load()).await?.carry_out(request, from, to).await
    }
}

impl Keeper {
    /// The slow part of cleaning up, which no client waits for.
    async fn tidy(&self) -> Result<()> {
        let (status, made_layer) = self.state(|state| (state.launch.status, std::mem::take(&mut state.made_layer)));
        if status == Status::Removed {
            crate::util::let_a_rush_pass().await;
            let _turn = self.lifecycle.lock().await;
            self.destroy_all_but(None).await?;
        }
        if made_layer {
            let layers = self.launcher.layers()?;
            blocking(move || layers.sync()).await?;
            self.launcher.collect_layers().await?;
        }
        if !matches!(status, Status::Starting | Status::Ready) {
            self.journal.store.tidy().await?;
        }
        Ok(())
    }
}

/// For what fails with no client to tell. `gc` tries again.
fn log_failure(result: Result<()>) {
    if let Err(error) = result {
        tracing::warn!(%error, "a keeper could not clean up");
    }
}
