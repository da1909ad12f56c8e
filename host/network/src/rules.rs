//! The allowlists that bind a sandbox, and the record of what they refused.

use std::collections::HashSet;

use parking_lot::Mutex;
use prestage_model::network::{Destination, Hosts, Protocol};

/// The most refusals that are reported under one policy.
pub const MAX_REPORTED: usize = 100;

type Report = dyn Fn(Refusal<'_>) + Send + Sync;

/// Where a sandbox may connect for now. The default is the open network.
#[derive(Default)]
pub struct Policy {
    fences: Vec<Fence>,
    watchful: bool,
    report: Option<Box<Report>>,
    reported: Mutex<HashSet<(String, Option<u16>, Protocol)>>,
}

/// One allowlist. A destination must be on every one of a policy's.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Fence {
    /// Whose it is, such as "the ceiling of acme".
    pub owner: String,
    /// The command or flag that adds an entry, which follows it.
    pub widen_with: String,
    /// All that it allows.
    pub hosts: Vec<Hosts>,
}

/// Something that was refused for the first time.
#[derive(Debug)]
pub struct Refusal<'a> {
    /// A name as the sandbox spelled it, so it may be any text, or an address.
    pub host: &'a str,
    /// A lookup has none.
    pub port: Option<u16>,
    /// How it was asked for.
    pub protocol: Protocol,
    /// Why.
    pub cause: Cause<'a>,
    /// Whether it is the last that will be reported.
    pub is_last: bool,
}

/// Why something was refused.
#[derive(Debug)]
pub enum Cause<'a> {
    /// It is not on these allowlists.
    Unlisted(Vec<&'a Fence>),
    /// No entry would allow it, for this reason.
    Never(&'static str),
}

impl Policy {
    /// With no fence the network is open.
    pub fn new(fences: Vec<Fence>, report: impl Fn(Refusal<'_>) + Send + Sync + 'static) -> Self {
        Self { fences, report: Some(Box::new(report)), ..Self::default() }
    }

    /// Learns which host each connection is for even while it is open, so that those which a stricter policy allows
    /// can outlive the change to it.
    #[must_use]
    pub fn watchful(self, watchful: bool) -> Self {
        Self { watchful, ..self }
    }

    /// Whether it has no allowlist.
    pub fn is_open(&self) -> bool {
        self.fences.is_empty()
    }

    pub(crate) fn reads_names(&self) -> bool {
        self.watchful || !self.is_open()
    }

    fn against(&self, to: &Destination) -> impl Iterator<Item = &Fence> {
        self.fences.iter().filter(move |fence| !fence.hosts.iter().any(|hosts| hosts.allows(to)))
    }

    pub(crate) fn allows(&self, to: &Destination) -> bool {
        self.against(to).next().is_none()
    }

    /// [`Policy::allows`], which also reports a refusal.
    pub(crate) fn admits(&self, to: &Destination) -> bool {
        let against: Vec<_> = self.against(to).collect();
        against.is_empty() || {
            self.refuse(to, Cause::Unlisted(against));
            false
        }
    }

    pub(crate) fn refuse(&self, to: &Destination, cause: Cause<'_>) {
        tracing::debug!(address = ?to.address, to.port, "refused");
        let Some(report) = self.report.as_ref().filter(|_| !self.is_open()) else { return };
        let host = to.name.clone().or(to.address.map(|address| address.to_string())).unwrap_or_default();
        let port = (to.protocol != Protocol::Dns).then_some(to.port);
        let mut reported = self.reported.lock();
        if reported.len() < MAX_REPORTED && reported.insert((host.to_ascii_lowercase(), port, to.protocol)) {
            report(Refusal {
                host: &host,
                port,
                protocol: to.protocol,
                cause,
                is_last: reported.len() == MAX_REPORTED,
            });
        }
    }

    pub(crate) fn has_refused_lookup(&self, name: &str) -> bool {
        self.reported.lock().contains(&(name.to_ascii_lowercase(), None, Protocol::Dns))
    }
}
