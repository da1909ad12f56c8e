//! The one place that decides what a sandbox may reach.

use std::net::{IpAddr, Ipv4Addr, SocketAddrV4};

use prestage_model::network::{Destination, Protocol};
use prestage_wire::net;
use rustix::io::Errno;
use rustix::net::{AddressFamily, SocketFlags, SocketType, socket_with, sockopt};

use crate::book::is_stand_in;
use crate::proxy::Proxy;
use crate::rules::Cause;
use crate::{Config, dns};

/// Where an allowed connection or flow goes.
pub(crate) enum Route {
    /// To the host's resolvers.
    Resolvers,
    /// To one of the host's proxies, where each request is judged in its turn.
    Proxy(Proxy),
    /// To a server, at its address or else by way of a proxy and the server's name.
    Server { address: Option<Ipv4Addr>, by_proxy: Option<(Proxy, String)> },
}

/// Judges the first packet of every connection and flow, and reports a refusal.
pub(crate) fn judge(config: &Config, to: SocketAddrV4, protocol: Protocol) -> Option<Route> {
    if to == SocketAddrV4::new(net::DNS, dns::PORT) {
        return Some(Route::Resolvers);
    }
    let (policy, ip, port) = (config.policy(), *to.ip(), to.port());
    let proxies = Some(&config.proxies).filter(|proxies| protocol == Protocol::Tcp && proxies.are_set());
    let names: Vec<String> =
        if policy.is_open() && proxies.is_none() { Vec::new() } else { config.book().names(ip).cloned().collect() };
    let address = Some(ip).filter(|&ip| !(config.proxies.are_set() && is_stand_in(ip)));
    let named = |name: Option<&String>| Destination { name: name.cloned(), address, port, protocol };
    let never = |reason| {
        policy.refuse(&Destination { address: Some(ip), ..named(names.first()) }, Cause::Never(reason));
        None
    };

    let proxy = proxies.and_then(|proxies| proxies.at(to, &names));
    let is_behind_gateway = proxy.is_some() && ip == net::GATEWAY;
    if let Some(reason) = never_reachable(ip).filter(|_| !is_behind_gateway) {
        return never(reason);
    }
    match proxy {
        Some(proxy) if proxy.speaks_http || config.leaves_proxy_open() => {
            return Some(Route::Proxy(proxy.found_at(ip)));
        }
        Some(_) => return never("an allowlist can judge the requests to an http:// proxy alone"),
        None if address.is_none() && names.is_empty() => return never("no name has that address"),
        None => {}
    }
    if let Some(reason) = address.and_then(|address| config.why_closed(address)) {
        return never(reason);
    }
    // Of several names, a report gives the one that is nearest to being allowed.
    let is_known = |name: &&String| policy.allows(&Destination { protocol: Protocol::Dns, ..named(Some(name)) });
    let name = names.iter().find(|name| policy.allows(&named(Some(name)))).or_else(|| names.iter().find(is_known));
    if !policy.admits(&named(name.or(names.first()))) {
        return None;
    }
    // A proxy finds the address anew, so there the name must be allowed in its own right.
    let name = name.filter(|name| policy.allows(&Destination { address: None, ..named(Some(name)) }));
    let by_proxy = name.and_then(|name| Some((proxies?.for_host(name, port)?.clone(), name.clone())));
    Some(Route::Server { address, by_proxy })
}

/// Why the host must not connect to this address on a stranger's word, if it must not.
pub fn off_limits(ip: IpAddr) -> Option<&'static str> {
    match ip.to_canonical() {
        IpAddr::V4(ip) => never_reachable(ip),
        IpAddr::V6(ip) if ip.is_unicast_link_local() || ip.segments() == [0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x254] => {
            Some("it is a link-local or metadata address")
        }
        IpAddr::V6(ip) => (ip.is_loopback() || std::net::UdpSocket::bind((ip, 0)).is_ok()).then_some("it is the host"),
    }
}

/// Safety rule 7: why no policy allows this address, if none does.
pub(crate) fn never_reachable(ip: Ipv4Addr) -> Option<&'static str> {
    match ip {
        _ if [net::GATEWAY, net::DNS, net::ADDRESS].contains(&ip) => Some("it is the host"),
        _ if ip.is_link_local() || net::METADATA.contains(&ip) => Some("it is a link-local or metadata address"),
        _ if ip.is_multicast() || ip.is_broadcast() => Some("it is a multicast or broadcast address"),
        _ => is_own_address(ip).then_some("it is the host"),
    }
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
