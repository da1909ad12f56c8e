//! Three network namespaces: a sandbox, its host, and a world beyond the host.

use std::fs::File;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream, UdpSocket};
use std::os::fd::{AsRawFd, OwnedFd};
use std::sync::mpsc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use hickory_proto::op::{Message, Query};
use hickory_proto::rr::{Name, RData, RecordType};
use prestage_model::network::Rule;
use prestage_network::{Config, Fence, Policy};
use prestage_wire::net;
use tempfile::NamedTempFile;
use tokio::sync::oneshot;

use crate::namespace::{Namespace, PATIENCE};

/// A server in the world.
pub const SERVER: &str = "192.0.2.2:7000";

pub struct Lab {
    pub world: Namespace,
    pub host: Namespace,
    pub sandbox: Namespace,
    pub resolv_conf: NamedTempFile,
    pub tun: OwnedFd,
    keeper: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl Lab {
    pub fn new() -> Self {
        let ((host, world), sandbox) = (Namespace::host_and_world(), Namespace::new());
        let tun = sandbox.enter(open_tun);
        let (address, mtu) = (net::ADDRESS, net::MTU);
        sandbox.ip(&format!("addr add {address}/24 dev tun0; link set tun0 mtu {mtu} up; route add default dev tun0"));
        let mut lab = Self { world, host, sandbox, resolv_conf: NamedTempFile::new().unwrap(), tun, keeper: None };
        lab.start_keeper(lab.config(&[]));
        lab
    }

    pub fn config(&self, variables: &[(&str, &str)]) -> Config {
        let variable = |name: &str| variables.iter().find(|pair| pair.0 == name).map(|pair| pair.1.to_owned());
        self.host.enter(|| Config::new(self.resolv_conf.path(), variable))
    }

    /// Serves the link, in place of whatever did.
    pub fn start_keeper(&mut self, config: Config) {
        self.stop_keeper();
        let (tun, (stop, stopped)) = (self.tun.try_clone().unwrap(), oneshot::channel());
        let serve = async {
            tokio::select! {
                result = prestage_network::serve(tun, config) => result.unwrap(),
                _ = stopped => {}
            }
        };
        let run = || tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(serve);
        self.keeper = Some((stop, self.host.enter(|| thread::spawn(run))));
    }

    pub fn stop_keeper(&mut self) {
        if let Some((stop, thread)) = self.keeper.take() {
            drop(stop);
            thread.join().unwrap();
        }
    }

    /// Serves the link with the world's resolver, and these proxy variables.
    pub fn resolving(&mut self, variables: &[(&str, &str)]) -> Config {
        std::fs::write(&self.resolv_conf, "nameserver 192.0.2.2\nsearch corp.example\n").unwrap();
        let config = self.config(variables);
        self.start_keeper(config.clone());
        config
    }

    pub fn ask(&self, name: &str, kind: RecordType) -> Message {
        let mut query = Message::query();
        query.add_query(Query::query(Name::from_ascii(name).unwrap(), kind));
        Message::from_vec(&receive(&self.sandbox.send("10.0.2.3:53", &query.to_vec().unwrap())).unwrap()).unwrap()
    }

    /// Looks up the host of `NAME:PORT`, and connects.
    pub fn dial(&self, target: &str) -> std::io::Result<TcpStream> {
        let (name, port) = target.split_once(':').unwrap();
        match self.ask(name, RecordType::A).answers.last().map(|record| &record.data) {
            Some(RData::A(address)) => self.sandbox.connect(&format!("{address}:{port}")),
            _ => Err(std::io::ErrorKind::NotFound.into()),
        }
    }

    /// The sandbox's end and the server's end of a new connection.
    pub fn pair(&self, listener: &TcpListener) -> (TcpStream, TcpStream) {
        let client = self.sandbox.connect(&listener.local_addr().unwrap().to_string()).unwrap();
        let (server, _) = listener.accept().unwrap();
        server.set_read_timeout(Some(PATIENCE)).unwrap();
        (client, server)
    }
}

/// Puts an allowlist in force. What it refuses arrives as `HOST:PORT`, with port 0 for a lookup.
pub fn allow(config: &Config, entries: &str) -> mpsc::Receiver<String> {
    let hosts = entries.split_whitespace().flat_map(|entry| entry.parse::<Rule>().unwrap().hosts()).collect();
    let (fence, (refused, receiver)) =
        (Fence { owner: String::new(), widen_with: String::new(), hosts }, mpsc::channel());
    config
        .enforce(Policy::new(vec![fence], move |it| _ = refused.send(format!("{}:{}", it.host, it.port.unwrap_or(0)))));
    receiver
}

pub fn client_hello(name: &str) -> Vec<u8> {
    let builder = rustls::ClientConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
    let builder =
        builder.with_safe_default_protocol_versions().unwrap().with_root_certificates(rustls::RootCertStore::empty());
    let name = name.to_owned().try_into().unwrap();
    let mut hello = Vec::new();
    rustls::ClientConnection::new(builder.with_no_client_auth().into(), name).unwrap().write_tls(&mut hello).unwrap();
    hello
}

/// Whether an echoing server gives these bytes back.
pub fn echoes(mut stream: &TcpStream, bytes: &[u8]) -> bool {
    let mut back = vec![0; bytes.len()];
    stream.write_all(bytes).and_then(|()| stream.read_exact(&mut back)).is_ok() && back == bytes
}

/// Sends a request with these lines, and gives the head of the answer.
pub fn request(mut stream: &TcpStream, lines: &str) -> String {
    stream.write_all(format!("{}\r\n\r\n", lines.replace('\n', "\r\n")).as_bytes()).unwrap();
    crate::servers::head(stream).unwrap_or_default()
}

fn open_tun() -> OwnedFd {
    let tun = File::options().read(true).write(true).open("/dev/net/tun").unwrap();
    // SAFETY: all zeroes is a valid `ifreq`, whose empty name asks for tun0, and it outlives the call.
    let status = unsafe {
        let mut request: libc::ifreq = std::mem::zeroed();
        request.ifr_ifru.ifru_flags = (libc::IFF_TUN | libc::IFF_NO_PI) as libc::c_short;
        libc::ioctl(tun.as_raw_fd(), libc::TUNSETIFF, &raw mut request)
    };
    assert_eq!(status, 0);
    tun.into()
}

pub fn read_all(mut stream: &TcpStream) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    stream.read_to_end(&mut bytes).map(|_| bytes)
}

pub fn receive(socket: &UdpSocket) -> std::io::Result<Vec<u8>> {
    let mut buffer = vec![0; 65536];
    socket.recv(&mut buffer).map(|count| buffer[..count].to_vec())
}

pub fn eventually(condition: impl Fn() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !condition() {
        assert!(Instant::now() < deadline, "it never happened");
        thread::sleep(Duration::from_millis(10));
    }
}
