//! The one place that decides what a sandbox may reach.

use std::net::{Ipv4Addr, SocketAddrV4};

use prestage_wire::net;
use rustix::io::Errno;
use rustix::net::{AddressFamily, SocketFlags, SocketType, socket_with, sockopt};

use crate::{Config, dns};

/// Cloud services that hand out the host's credentials from outside the link-local range: Alibaba's, Azure's, Oracle's.
const METADATA: [Ipv4Addr; 3] =
    [Ipv4Addr::new(100, 100, 100, 200), Ipv4Addr::new(168, 63, 129, 16), Ipv4Addr::new(192, 0, 0, 192)];

/// Something that the sandbox asks for.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Request<'a> {
    Tcp(SocketAddrV4),
    Udp(SocketAddrV4),
    Lookup(&'a str),
}

/// Where an allowed request goes.
#[derive(Debug)]
pub(crate) enum Route {
    Direct,
    /// To the host's resolvers.
    Resolvers,
    /// To a proxy that only the host can reach.
    Proxy(String),
}

/// Judges every connection and DNS query. A refusal carries its reason.
pub(crate) fn judge(config: &Config, request: Request) -> Result<Route, &'static str> {
    let verdict = match request {
        Request::Lookup(name) if name.len() > dns::MAX_NAME => Err("no name is that long"),
        Request::Lookup(_) => Ok(Route::Resolvers),
        Request::Tcp(to) | Request::Udp(to) if to == SocketAddrV4::new(net::DNS, dns::PORT) => Ok(Route::Resolvers),
        Request::Tcp(to) if *to.ip() == net::GATEWAY => {
            let proxy = config.proxies.on_host.iter().find(|(_, port)| *port == to.port());
            proxy.map(|(host, _)| Route::Proxy(host.clone())).ok_or("it is the host")
        }
        Request::Tcp(to) | Request::Udp(to) => match *to.ip() {
            ip if [net::GATEWAY, net::DNS, net::ADDRESS].contains(&ip) => Err("it is the host"),
            ip if ip.is_link_local() || METADATA.contains(&ip) => Err("it is a link-local or metadata address"),
            ip if ip.is_multicast() || ip.is_broadcast() => Err("it is a multicast or broadcast address"),
            ip if is_own_address(ip) => Err("it is the host"),
            _ => Ok(Route::Direct),
        },
    };
    verdict.inspect_err(|reason| tracing::debug!(?request, reason, "refused"))
}

/// Whether the host would deliver this address to itself, as its interfaces are now. In doubt, it would.
pub(crate) fn is_own_address(address: Ipv4Addr) -> bool {
    // This option takes exactly the addresses of the local routing table, and sends nothing. A trial `bind` would
    // take any address on a host with `ip_nonlocal_bind`, and a list of interfaces misses locally routed ranges.
    let ask_kernel = || {
        let socket = socket_with(AddressFamily::INET, SocketType::DGRAM, SocketFlags::CLOEXEC, None)?;
        sockopt::set_ip_multicast_if(socket, &address)
    };
    address.is_loopback() || address.octets()[0] == 0 || ask_kernel() != Err(Errno::ADDRNOTAVAIL)
}
