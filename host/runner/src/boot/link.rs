//! The sandbox's loopback, and its one link to the outside: a tun device whose other end the keeper holds.

use std::ffi::CStr;
use std::fs::File;
use std::io;
use std::net::Ipv4Addr;
use std::os::fd::{AsRawFd, OwnedFd};

use libc::__c_anonymous_ifr_ifru as Value;
use prestage_wire::net;
use rustix::fs::{CWD, FileType, Mode};
use rustix::net::{AddressFamily, SocketType};

use crate::os::{Doing, check};

const DEVICE: &str = "/dev/net/tun";
const LINK: &CStr = c"eth0";

/// Opens the device node, which the host may allow only to the caller's own user.
pub fn open() -> io::Result<OwnedFd> {
    File::options().read(true).write(true).open(DEVICE).map(Into::into).doing(format_args!("open {DEVICE}"))
}

/// A pod cannot ask for a device, but runtimes let it use this one.
pub fn make_device() -> io::Result<()> {
    std::fs::create_dir_all("/dev/net")?;
    let (mode, number) = (Mode::from_raw_mode(0o600), rustix::fs::makedev(10, 200));
    match rustix::fs::mknodat(CWD, DEVICE, FileType::CharacterDevice, mode, number) {
        Err(rustix::io::Errno::EXIST) => Ok(()),
        made => made.doing(format_args!("make {DEVICE}")),
    }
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
fn set_defaults() {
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

fn raise(name: &CStr) -> io::Result<()> {
    set(&socket()?, libc::SIOCSIFFLAGS, name, Value { ifru_flags: (libc::IFF_UP | libc::IFF_RUNNING) as i16 })
}

/// Also raises the interface.
fn give_address(name: &CStr, ip: Ipv4Addr, netmask: Ipv4Addr) -> io::Result<()> {
    let socket = socket()?;
    set(&socket, libc::SIOCSIFADDR, name, Value { ifru_addr: address(ip) })?;
    set(&socket, libc::SIOCSIFNETMASK, name, Value { ifru_netmask: address(netmask) })?;
    raise(name)
}

fn route_through(gateway: Ipv4Addr) -> io::Result<()> {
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
        ask_netlink(kind, &[subject, &8u16.to_ne_bytes(), &attribute.to_ne_bytes(), &value].concat())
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

/// The kernel acts on a request before the call returns, and answers only one that it refuses.
fn ask_netlink(kind: u16, body: &[u8]) -> io::Result<()> {
    const HEADER: usize = 16;
    let (size, flags) = ((HEADER + body.len()) as u32, libc::NLM_F_REQUEST as u16);
    let request = [&size.to_ne_bytes()[..], &kind.to_ne_bytes(), &flags.to_ne_bytes(), &[0; 8], body].concat();
    let (socket, mut answer) = (rustix::net::socket(AddressFamily::NETLINK, SocketType::RAW, None)?, [0; HEADER + 4]);
    rustix::io::write(&socket, &request)?;
    match rustix::net::recv(&socket, &mut answer, rustix::net::RecvFlags::DONTWAIT) {
        Err(rustix::io::Errno::AGAIN) => Ok(()),
        Err(error) => Err(error.into()),
        Ok(_) => {
            let [.., a, b, c, d] = answer;
            Err(io::Error::from_raw_os_error(-i32::from_ne_bytes([a, b, c, d])))
        }
    }
}

fn address(ip: Ipv4Addr) -> libc::sockaddr {
    let mut sa_data = [0; 14];
    // The two bytes before the address are the port.
    sa_data[2..6].copy_from_slice(&ip.octets().map(|octet| octet as libc::c_char));
    libc::sockaddr { sa_family: libc::AF_INET as u16, sa_data }
}
