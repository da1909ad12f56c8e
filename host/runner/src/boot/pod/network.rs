//! A sandbox's link in a pod: a pair of virtual interfaces, with the pod as its router and its [`Firewall`].

use std::fs;
use std::io;
use std::net::Ipv4Addr;

use prestage_wire::pod;
use rustix::process::Pid;

use super::firewall::{Firewall, Range};
use crate::boot::link;
use crate::boot::netlink::{self, attribute, message, nested, text};
use crate::os::{Doing, if_present};

const PODS_END: &std::ffi::CStr = c"sandbox";

/// From the range that is set aside for a link inside one host, so no cluster uses them.
const ROUTER: Ipv4Addr = Ipv4Addr::new(192, 0, 0, 1);
const SANDBOX: Ipv4Addr = Ipv4Addr::new(192, 0, 0, 2);
const NETMASK: Ipv4Addr = Ipv4Addr::new(255, 255, 255, 252);

const VETH_INFO_PEER: u16 = 1;

/// Makes the pod a router that lets through only what a sandbox may reach.
pub fn guard() -> io::Result<()> {
    let listed = |variable| std::env::var(variable).unwrap_or_default();
    let range = |text: &str| {
        let range = text.split_once('/').and_then(|(address, prefix)| address.parse().ok().zip(prefix.parse().ok()));
        range.ok_or_else(|| io::Error::other(format!("{text} is no range of addresses")))
    };
    let open = listed(pod::OPEN).split_terminator(',').map(range).collect::<io::Result<Vec<Range>>>()?;
    let node = listed(pod::NODE).split(',').filter_map(|address| address.parse().ok()).chain(gateways()?).collect();
    let resolvers = fs::read_to_string("/etc/resolv.conf")?;
    let resolver = resolvers.lines().find_map(|line| line.strip_prefix("nameserver")?.trim().parse().ok());
    Firewall { link: &PODS_END.to_string_lossy(), resolver, node, open }
        .install()
        .doing("set up the pod's firewall")?;
    // The firewall knows only IPv4.
    if_present(fs::write("/proc/sys/net/ipv6/conf/default/disable_ipv6", "1"))?;
    fs::write("/proc/sys/net/ipv4/ip_forward", "1").doing("make the pod a router")
}

/// With most network plugins these are further addresses of the node.
fn gateways() -> io::Result<Vec<Ipv4Addr>> {
    let gateway = |route: &str| u32::from_str_radix(route.split_whitespace().nth(2)?, 16).ok();
    let routes = fs::read_to_string("/proc/net/route")?;
    Ok(routes.lines().filter_map(gateway).map(|address| address.to_ne_bytes().into()).collect())
}

/// Makes the link, with its far end in the network of `sandbox`.
pub fn link_to(sandbox: Pid) -> io::Result<()> {
    let mtu = fs::read_to_string("/sys/class/net/eth0/mtu").ok().and_then(|mtu| mtu.trim().parse().ok());
    let end = |name: &std::ffi::CStr| {
        let name = attribute(libc::IFLA_IFNAME, name.to_bytes_with_nul());
        [vec![0; size_of::<libc::ifinfomsg>()], name, attribute(libc::IFLA_MTU, mtu.unwrap_or(1500u32).to_ne_bytes())]
    };
    let far = [end(link::LINK).concat(), attribute(libc::IFLA_NET_NS_PID, sandbox.as_raw_pid().to_ne_bytes())];
    let pair = [text(libc::IFLA_INFO_KIND, "veth"), nested(libc::IFLA_INFO_DATA, &[nested(VETH_INFO_PEER, &far)])];
    let body = [end(PODS_END).concat(), nested(libc::IFLA_LINKINFO, &pair)];
    netlink::send(None, &[message(libc::RTM_NEWLINK, libc::NLM_F_CREATE, &body)]).doing("make the sandbox's link")?;
    link::give_address(PODS_END, ROUTER, NETMASK)
}

/// In the sandbox, brings its end up.
pub fn join() -> io::Result<()> {
    link::set_defaults();
    link::raise(c"lo")?;
    link::give_address(link::LINK, SANDBOX, NETMASK)?;
    link::route_through(ROUTER)
}
