//! Network namespaces, so that no test sends a packet to an address that it does not serve itself.

use std::fs::{self, File};
use std::io::Write;
use std::net::{SocketAddr, TcpListener, TcpStream, UdpSocket};
use std::os::fd::{AsFd, AsRawFd};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use rustix::thread::{LinkNameSpaceType, UnshareFlags, move_into_link_name_space, unshare_unsafe};

/// How long a socket waits before the test calls it a hang.
pub const PATIENCE: Duration = Duration::from_secs(30);

/// It lasts until its last copy is dropped.
#[derive(Clone)]
pub struct Namespace(Arc<File>);

impl Namespace {
    pub fn new() -> Self {
        let make = || {
            // SAFETY: only the network namespace of this short-lived thread changes.
            unsafe { unshare_unsafe(UnshareFlags::NEWNET) }.expect("these tests need root; scripts/test arranges it");
            File::open("/proc/thread-self/ns/net").unwrap()
        };
        let namespace = Self(thread::spawn(make).join().unwrap().into());
        namespace.ip("link set lo up");
        namespace
    }

    /// The one that a process is in.
    pub fn of(pid: rustix::process::Pid) -> Self {
        Self(File::open(format!("/proc/{pid}/ns/net")).unwrap().into())
    }

    /// A host at 192.0.2.1, and a world at 192.0.2.2 to which it routes everything else.
    pub fn host_and_world() -> (Self, Self) {
        let (host, world) = (Self::new(), Self::new());
        host.ip(&format!("link add up0 type veth peer name down0 netns {}", world.path()));
        world.ip("addr add 192.0.2.2/24 dev down0; link set down0 up");
        host.ip("addr add 192.0.2.1/24 dev up0; link set up0 up; route add default via 192.0.2.2");
        (host, world)
    }

    /// A path by which other processes can enter it.
    pub fn path(&self) -> String {
        format!("/proc/{}/fd/{}", std::process::id(), self.0.as_raw_fd())
    }

    /// Sockets, threads and processes made in `work` belong to this namespace for good.
    pub fn enter<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        let inside = || {
            move_into_link_name_space(self.0.as_fd(), Some(LinkNameSpaceType::Network)).unwrap();
            work()
        };
        thread::scope(|scope| scope.spawn(inside).join().unwrap())
    }

    pub fn ip(&self, commands: &str) {
        let mut ip = self.enter(|| Command::new("ip").args(["-batch", "-"]).stdin(Stdio::piped()).spawn().unwrap());
        writeln!(ip.stdin.take().unwrap(), "{}", commands.replace("; ", "\n")).unwrap();
        assert!(ip.wait().unwrap().success(), "{commands}");
    }

    pub fn listen(&self, address: &str) -> TcpListener {
        self.enter(|| TcpListener::bind(address).unwrap())
    }

    pub fn connect(&self, address: &str) -> std::io::Result<TcpStream> {
        let stream = self.enter(|| TcpStream::connect_timeout(&address.parse().unwrap(), PATIENCE))?;
        stream.set_read_timeout(Some(PATIENCE))?;
        Ok(stream)
    }

    pub fn bind(&self, address: &str) -> UdpSocket {
        let socket = self.enter(|| UdpSocket::bind(address).unwrap());
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        socket
    }

    pub fn send(&self, address: &str, datagram: &[u8]) -> UdpSocket {
        let socket = self.bind("0.0.0.0:0");
        socket.connect(address.parse::<SocketAddr>().unwrap()).unwrap();
        socket.send(datagram).unwrap();
        socket
    }

    /// How many sockets of a protocol some process holds.
    pub fn open_sockets(&self, protocol: &str) -> usize {
        let table = self.enter(|| fs::read_to_string(format!("/proc/thread-self/net/{protocol}")).unwrap());
        table.lines().skip(1).filter(|row| row.split_whitespace().nth(9) != Some("0")).count()
    }
}
