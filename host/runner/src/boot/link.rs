//! The sandbox's loopback, and its one link to the outside: a tun device whose other end the keeper holds.

use std::ffi::CStr;
use std::fs::File;
use std::io;
use std::net::Ipv4Addr;
use std::os::fd::{AsRawFd, OwnedFd};

use libc::__c_anonymous_ifr_ifru as Value;
use prestage_wire::net;
use rustix::net::{AddressFamily, SocketType};

use super::netlink;
use crate::os::{Doing, check};

pub const LINK: &CStr = c"eth0";

/// Opens the device node, which the host may allow only to the caller's own user.
pub fn open() -> io::Result<OwnedFd> {
    File::options().read(true).write(true).open("/dev/net/tun").map(Into::into).doing("open /dev/net/tun")
}

pub fn bring_up(tun: &OwnedFd) -> io::Result<()> {
    set_defaults();
    set(tun, libc::TUNSETIFF, LINK, Value { ifru_flags: (libc::IFF_TUN | libc::IFF_NO_PI) as i16 })?;
    if let Err(refusal) = raise(c"lo") {
        return bring_up_in_gvisor().or(Err(refusal));
    }
    set(&socket()?, libc::SIOCSIFMTU, LINK, Value { ifru_mtu: net::MTU as i32 })?;
    give_address(LINK, net::ADDRESS, net::NETMASK)?;
    route_through(net::GATEWAY)
}

/// The link carries no IPv6, and the sandbox's user may listen on port 80. A kernel without a setting needs none.
pub fn set_defaults() {
    let _ = std::fs::write("/proc/sys/net/ipv6/conf/default/disable_ipv6", "1");
    let _ = std::fs::write("/proc/sys/net/ipv4/ip_unprivileged_port_start", "0");
}

fn socket() -> io::Result<OwnedFd> {
    Ok(rustix::net::socket(AddressFamily::INET, SocketType::DGRAM, None)?)
}

fn set(fd: &OwnedFd, request: libc::Ioctl, name: &CStr, value: Value) -> io::Result<()> {
    let mut interface = libc::ifreq { ifr_name: [0; libc::IFNAMSIZ], ifr_ifru: value };
    for (to, from) in interface.ifr_name.iter_mut().zip(name.to_bytes()) {
        *to = *from as libc::c_char;
    }
    // SAFETY: each request used here takes an `ifreq`.
    check(unsafe { libc::ioctl(fd.as_raw_fd(), request, &mut interface) }).map(drop).doing("set up the network link")
}

pub fn raise(name: &CStr) -> io::Result<()> {
    set(&socket()?, libc::SIOCSIFFLAGS, name, Value { ifru_flags: (libc::IFF_UP | libc::IFF_RUNNING) as i16 })
}

/// Also raises the interface.
pub fn give_address(name: &CStr, ip: Ipv4Addr, netmask: Ipv4Addr) -> io::Result<()> {
    let socket = socket()?;
    set(&socket, libc::SIOCSIFADDR, name, Value { ifru_addr: address(ip) })?;
    set(&socket, libc::SIOCSIFNETMASK, name, Value { ifru_netmask: address(netmask) })?;
    raise(name)
}

pub fn route_through(gateway: Ipv4Addr) -> io::Result<()> {
    let socket = socket()?;
    // SAFETY: all zeros is a valid `rtentry`.
    let mut route: libc::rtentry = unsafe { std::mem::zeroed() };
    route.rt_dst = address(Ipv4Addr::UNSPECIFIED);
    route.rt_genmask = address(Ipv4Addr::UNSPECIFIED);
    route.rt_gateway = address(gateway);
    route.rt_flags = libc::RTF_UP | libc::RTF_GATEWAY;
    // SAFETY: SIOCADDRT takes an `rtentry`.
    check(unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCADDRT, &route) }).map(drop).doing("add the default route")
}

/// gVisor takes none of those requests and no route. It does route an address's own network, so that is made the world.
fn bring_up_in_gvisor() -> io::Result<()> {
    let index = rustix::net::netdevice::name_to_index(socket()?, &LINK.to_string_lossy())?.to_ne_bytes();
    let ask = |kind: u16, subject: &[u8], attribute: u16, value: [u8; 4]| {
        netlink::send(None, &[netlink::message(kind, 0, &[subject.into(), netlink::attribute(attribute, value)])])
    };
    // An older one keeps its smaller packets.
    let _ = ask(
        libc::RTM_SETLINK,
        [[0; 4], index, [0; 4], [0; 4]].as_flattened(),
        libc::IFLA_MTU,
        (net::MTU as u32).to_ne_bytes(),
    );
    ask(
        libc::RTM_NEWADDR,
        [[libc::AF_INET as u8, 0, 0, 0], index].as_flattened(),
        libc::IFA_LOCAL,
        net::ADDRESS.octets(),
    )
}

fn address(ip: Ipv4Addr) -> libc::sockaddr {
    let mut sa_data = [0; 14];
    // The two bytes before the address are the port.
    sa_data[2..6].copy_from_slice(&ip.octets().map(|octet| octet as libc::c_char));
    libc::sockaddr { sa_family: libc::AF_INET as u16, sa_data }
}
