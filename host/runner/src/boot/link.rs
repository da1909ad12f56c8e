//! The sandbox's loopback, and its one link to the outside: a tun device whose other end the keeper holds.

use std::fs::File;
use std::io;
use std::net::Ipv4Addr;
use std::os::fd::{AsRawFd, OwnedFd};

use prestage_wire::net;
use rustix::net::{AddressFamily, SocketType};

use crate::os::{Doing, check};

const LINK: &std::ffi::CStr = c"eth0";

/// Opens the device node, which the host may allow only to the caller's own user.
pub fn open() -> io::Result<OwnedFd> {
    File::options().read(true).write(true).open("/dev/net/tun").map(Into::into).doing("open /dev/net/tun")
}

pub fn bring_up(tun: &OwnedFd) -> io::Result<()> {
    // The link carries no IPv6, and the sandbox's user may listen on port 80. A kernel without a setting needs none.
    let _ = std::fs::write("/proc/sys/net/ipv6/conf/default/disable_ipv6", "1");
    let _ = std::fs::write("/proc/sys/net/ipv4/ip_unprivileged_port_start", "0");

    let socket = rustix::net::socket(AddressFamily::INET, SocketType::DGRAM, None)?;
    let up = (libc::IFF_UP | libc::IFF_RUNNING) as i16;
    let set = |fd: &OwnedFd, request, name: &std::ffi::CStr, value| {
        let mut interface = libc::ifreq { ifr_name: [0; libc::IFNAMSIZ], ifr_ifru: value };
        for (to, from) in interface.ifr_name.iter_mut().zip(name.to_bytes()) {
            *to = *from as libc::c_char;
        }
        // SAFETY: each request used here takes an `ifreq`.
        check(unsafe { libc::ioctl(fd.as_raw_fd(), request, &mut interface) }).doing("set up the network link")
    };
    use libc::__c_anonymous_ifr_ifru as Value;
    set(tun, libc::TUNSETIFF, LINK, Value { ifru_flags: (libc::IFF_TUN | libc::IFF_NO_PI) as i16 })?;
    if let Err(refusal) = set(&socket, libc::SIOCSIFFLAGS, c"lo", Value { ifru_flags: up }) {
        return bring_up_in_gvisor(&socket).or(Err(refusal));
    }
    set(&socket, libc::SIOCSIFMTU, LINK, Value { ifru_mtu: net::MTU as i32 })?;
    set(&socket, libc::SIOCSIFADDR, LINK, Value { ifru_addr: address(net::ADDRESS) })?;
    set(&socket, libc::SIOCSIFNETMASK, LINK, Value { ifru_netmask: address(net::NETMASK) })?;
    set(&socket, libc::SIOCSIFFLAGS, LINK, Value { ifru_flags: up })?;

    // SAFETY: all zeros is a valid `rtentry`.
    let mut route: libc::rtentry = unsafe { std::mem::zeroed() };
    route.rt_dst = address(Ipv4Addr::UNSPECIFIED);
    route.rt_genmask = address(Ipv4Addr::UNSPECIFIED);
    route.rt_gateway = address(net::GATEWAY);
    route.rt_flags = libc::RTF_UP | libc::RTF_GATEWAY;
    // SAFETY: SIOCADDRT takes an `rtentry`.
    check(unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCADDRT, &route) }).map(drop).doing("add the default route")
}

/// gVisor takes none of those requests and no route. It does route an address's own network, so that is made the world.
fn bring_up_in_gvisor(socket: &OwnedFd) -> io::Result<()> {
    let index = rustix::net::netdevice::name_to_index(socket, &LINK.to_string_lossy())?.to_ne_bytes();
    let netlink = rustix::net::socket(AddressFamily::NETLINK, SocketType::RAW, None)?;
    let ask = |kind: u16, subject: &[u8], attribute: u16, value: [u8; 4]| {
        let (size, flags) = (16 + subject.len() as u32 + 8, (libc::NLM_F_REQUEST | libc::NLM_F_ACK) as u16);
        let header = [&size.to_ne_bytes()[..], &kind.to_ne_bytes(), &flags.to_ne_bytes(), &[0; 8]].concat();
        rustix::io::write(
            &netlink,
            &[&header, subject, &8u16.to_ne_bytes(), &attribute.to_ne_bytes(), &value].concat(),
        )?;
        let mut answer = [0; 128];
        rustix::io::read(&netlink, &mut answer)?;
        if answer[16..20] == [0; 4] { Ok(()) } else { Err(io::Error::other("netlink refused")) }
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
