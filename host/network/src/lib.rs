//! The user-space network stack that ends a sandbox's only link.
//!
//! [`serve`] reads the sandbox's IPv4 packets from a tun device and carries its TCP, UDP and DNS over ordinary sockets
//! of this process. One function, in `policy.rs`, judges every connection by the [`Policy`] of the moment. The host
//! needs no privilege, bridge or firewall rule, and an idle link holds no buffer and sets no timer.

mod book;
pub mod broker;
mod config;
mod dial;
mod dns;
mod gate;
mod inspect;
pub mod intercept;
mod link;
mod opening;
mod pass;
mod policy;
mod proxy;
mod rules;
mod stream;
mod switch;
mod tcp;
mod udp;

use std::io;
use std::os::fd::OwnedFd;

pub use config::Config;
pub use policy::off_limits;
pub use rules::{Cause, Fence, MAX_REPORTED, Policy, Refusal};

/// The most TCP connections that one sandbox has open, or half of this process's file limit if that is less.
/// Further ones are refused.
pub const MAX_CONNECTIONS: usize = 2048;
/// The most UDP flows, and apart from them the most DNS queries in flight, or an eighth of this process's file limit
/// if that is less. A further flow displaces the stalest, and a further query waits for its sender to repeat it.
pub const MAX_FLOWS: usize = 512;

/// Serves the link until the future is dropped, which resets its connections, or until the device is gone.
///
/// `tun` is an `IFF_TUN | IFF_NO_PI` device whose other side is set up as `prestage_wire::net` says.
pub async fn serve(tun: OwnedFd, config: Config) -> io::Result<()> {
    switch::run(link::Link::new(tun)?, config).await
}
