//! One connection's right to go on, which a change of policy can take away.

use std::net::SocketAddrV4;
use std::sync::Arc;

use parking_lot::Mutex;
use prestage_model::network::{Destination, Protocol};

use crate::Config;
use crate::policy::judge;

/// A connection that has asked for more hosts than this does not outlive a change of policy.
const MAX_REMEMBERED: usize = 64;

pub(crate) struct Pass {
    pub config: Arc<Config>,
    /// Whether the names that the connection asks for are read. It is settled when the connection opens.
    pub reads_names: bool,
    to: SocketAddrV4,
    protocol: Protocol,
    asked: Mutex<Vec<Destination>>,
}

impl Pass {
    pub fn new(config: Arc<Config>, to: SocketAddrV4, protocol: Protocol) -> Self {
        let reads_names = protocol == Protocol::Udp || config.policy().reads_names();
        Self { config, reads_names, to, protocol, asked: Mutex::default() }
    }

    /// Judges a host that the connection asks for, and reports a refusal.
    pub fn admits(&self, to: &Destination) -> bool {
        let admitted = self.config.policy().admits(to);
        let mut asked = self.asked.lock();
        if admitted && asked.len() <= MAX_REMEMBERED && !asked.contains(to) {
            asked.push(to.clone());
        }
        admitted
    }

    /// Does `work`, and drops it as soon as the policy no longer allows the connection.
    pub async fn while_valid<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let mut policies = self.config.policies.subscribe();
        let revoked = async { while self.is_valid() && policies.changed().await.is_ok() {} };
        tokio::select! {
            biased;
            () = revoked => None,
            done = work => Some(done),
        }
    }

    fn is_valid(&self) -> bool {
        let policy = self.config.policy();
        let asked = self.asked.lock();
        policy.is_open()
            || (asked.iter().all(|to| policy.admits(to))
                && judge(&self.config, self.to, self.protocol).is_some()
                && self.reads_names
                && asked.len() <= MAX_REMEMBERED)
    }
}
