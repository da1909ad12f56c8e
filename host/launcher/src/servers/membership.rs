//! A server among others: its lease, its door for them, and its share of the launches that they leave behind.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use parking_lot::Mutex;
use prestage_model::{Context, Launch, Result};
use prestage_store::Machine;
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;

use super::keeping::can_move;
use crate::Launcher;
use crate::keeper::protocol::Request;

const ADDRESS: &str = "PRESTAGE_PEER_ADDRESS";
const LEAVING: Duration = Duration::from_secs(5);
const TAKEOVERS_AT_ONCE: usize = 16;

/// The machine's lease, renewed for as long as anything in this process holds this.
pub(super) struct Lease {
    machine: Arc<Mutex<Machine>>,
    renewals: AbortOnDropHandle<()>,
}

/// This process's place among the servers. Dropping it lets its lease run out.
pub struct Membership {
    launcher: Launcher,
    lease: Arc<Lease>,
    _tasks: JoinSet<()>,
}

impl Launcher {
    /// Lets the other machines that share the store reach this one's launches and layers, and takes over the launches
    /// of those whose lease ends. `None` if the store is not shared.
    pub async fn join_servers(&self) -> Result<Option<Membership>> {
        self.caller().require_operator("serve other machines")?;
        if !self.shares_store() {
            return Ok(None);
        }
        let (store, time) = (self.store().await?, self.lease_time()?);
        self.peer_tls().await?;
        let (listener, address) = self.listen_for_peers().await?;
        let lease = self.hold_lease().await?;
        let machine = Machine { address: Some(address), ..self.machine().await?.clone() };
        *lease.machine.lock() = machine.clone();
        store.renew_machine(&machine, time).await?;
        let mut tasks = JoinSet::new();
        tasks.spawn(self.on_its_own().answer_peers(listener));
        tasks.spawn(self.on_its_own().take_over_orphans(time / 3));
        Ok(Some(Membership { launcher: self.clone(), lease, _tasks: tasks }))
    }

    /// By default, any port at the address from which the database is reached.
    async fn listen_for_peers(&self) -> Result<(TcpListener, String)> {
        let wanted = match self.settings().get(ADDRESS) {
            Some(address) => address,
            None => {
                let ip = self.store().await?.own_address().await?;
                SocketAddr::new(ip.unwrap_or(Ipv4Addr::LOCALHOST.into()), 0).to_string()
            }
        };
        let listen = async {
            let listener = TcpListener::bind(&wanted).await?;
            let address = listener.local_addr()?;
            match address.ip().is_unspecified() {
                true => Err(std::io::Error::other("they cannot connect to that")),
                false => Ok((listener, address.to_string())),
            }
        };
        listen.await.or_fail("setting.address", format_args!("listen for other servers at {wanted}")).map_err(|error| {
            error.hint(format!("set {ADDRESS} to an ADDRESS:PORT of this machine that they can reach"))
        })
    }

    pub(super) async fn hold_lease(&self) -> Result<Arc<Lease>> {
        let mut held = self.fleet().lease.lock().await;
        if let Some(lease) = held.upgrade() {
            return Ok(lease);
        }
        let (store, time, me) = (self.store().await?.clone(), self.lease_time()?, self.machine().await?);
        store.renew_machine(me, time).await?;
        let machine = Arc::new(Mutex::new(me.clone()));
        let renewed = machine.clone();
        let renewals = AbortOnDropHandle::new(tokio::spawn(async move {
            loop {
                tokio::time::sleep(time / 3).await;
                let machine = renewed.lock().clone();
                if let Err(error) = store.renew_machine(&machine, time).await {
                    tracing::warn!(%error, "could not renew this machine's lease");
                }
            }
        }));
        let lease = Arc::new(Lease { machine, renewals });
        *held = Arc::downgrade(&lease);
        Ok(lease)
    }

    async fn take_over_orphans(self, every: Duration) {
        let take_over = |launch: Launch| {
            let launcher = self.clone();
            async move {
                if let Err(error) = launcher.ask::<Launch>(&launch.id, Request::Describe).await {
                    tracing::warn!(%error, launch = %launch.id, "could not take a launch over");
                }
            }
        };
        while let Ok(store) = self.store().await {
            // After a failure the next look finds the same.
            let mut orphans = store.orphans().await.unwrap_or_default();
            orphans.retain(can_move);
            futures_util::stream::iter(orphans).for_each_concurrent(TAKEOVERS_AT_ONCE, &take_over).await;
            tokio::time::sleep(every).await;
        }
    }
}

impl Membership {
    /// Ends the lease now, so that other servers need not wait for it. Call it last before this process ends.
    pub async fn leave(self) {
        self.lease.renewals.abort();
        let end = async { self.launcher.store().await?.leave(&self.launcher.machine().await?.id).await };
        // If the database is away, the lease runs out by itself.
        let _ = tokio::time::timeout(LEAVING, end).await;
    }
}
