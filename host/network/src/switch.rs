//! Hands each packet from the sandbox to its connection, and opens new ones.

use std::collections::HashMap;
use std::io;
use std::net::SocketAddrV4;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use prestage_model::network::Protocol;
use prestage_wire::net::MTU;
use rustix::process::{Resource, getrlimit};
use smoltcp::wire::{
    IPV4_HEADER_LEN, Icmpv4DstUnreachable, Icmpv4Message, Icmpv4Packet, IpProtocol, Ipv4Packet, TcpPacket, UdpPacket,
};
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use crate::link::{self, Ends, Link};
use crate::pass::Pass;
use crate::policy::{Route, judge};
use crate::tcp::Connection;
use crate::{Config, MAX_CONNECTIONS, MAX_FLOWS, dns, udp};

/// How long after connections have closed their memory goes back to the system.
const TRIM_AFTER: Duration = Duration::from_secs(1);

struct Switch {
    link: Link,
    config: Arc<Config>,
    file_limit: usize,
    connections: HashMap<Ends, Arc<Connection>>,
    flows: HashMap<Ends, Flow>,
    queries: usize,
    tasks: JoinSet<Ended>,
}

struct Flow {
    datagrams: mpsc::Sender<Vec<u8>>,
    last_used: Instant,
}

enum Ended {
    Connection(Ends),
    Flow(Ends),
    Query,
}

pub(crate) async fn run(link: Link, config: Config) -> io::Result<()> {
    config.orphans.iter().for_each(|&ends| link.provoke(ends));
    let mut switch = Switch {
        link: link.clone(),
        config: Arc::new(config),
        file_limit: getrlimit(Resource::Nofile).current.and_then(|limit| limit.try_into().ok()).unwrap_or(usize::MAX),
        connections: HashMap::new(),
        flows: HashMap::new(),
        queries: 0,
        tasks: JoinSet::new(),
    };
    let mut packet = Vec::with_capacity(MTU);
    let mut has_freed = false;
    loop {
        tokio::select! {
            // First, so that a port that the sandbox uses again at once finds its place free.
            biased;
            Some(ended) = switch.tasks.join_next() => {
                switch.forget(ended?);
                has_freed = true;
            }
            received = link.receive(&mut packet) => match received {
                Ok(()) => _ = switch.dispatch(&packet),
                Err(error) if error.raw_os_error() == Some(libc::EBADFD) => return Ok(()),
                Err(error) => return Err(error),
            },
            () = async { tokio::time::sleep(TRIM_AFTER).await }, if has_freed => {
                has_freed = false;
                // SAFETY: it takes no pointers, and only returns free pages to the kernel.
                #[cfg(target_env = "gnu")]
                unsafe { libc::malloc_trim(0) };
            }
        }
        tokio::task::consume_budget().await;
    }
}

impl Switch {
    /// Gives nothing for a packet that it drops: IPv6, a fragment, or a malformed one.
    fn dispatch(&mut self, bytes: &[u8]) -> Option<()> {
        let packet = Ipv4Packet::new_checked(bytes).ok()?;
        let is_fragment = packet.more_frags() || packet.frag_offset() != 0;
        if packet.version() != 4 || usize::from(packet.header_len()) < IPV4_HEADER_LEN || is_fragment {
            return None;
        }
        let ends = |from, to| Ends {
            inside: SocketAddrV4::new(packet.src_addr(), from),
            outside: SocketAddrV4::new(packet.dst_addr(), to),
        };
        match packet.next_header() {
            IpProtocol::Tcp => {
                let segment = TcpPacket::new_checked(packet.payload()).ok()?;
                self.segment(ends(segment.src_port(), segment.dst_port()), &segment, bytes);
            }
            IpProtocol::Udp => {
                let datagram = UdpPacket::new_checked(packet.payload()).ok()?;
                self.datagram(ends(datagram.src_port(), datagram.dst_port()), datagram.payload().to_vec(), bytes);
            }
            // An ordinary user cannot send pings, so say that at once.
            IpProtocol::Icmp
                if Icmpv4Packet::new_checked(packet.payload()).ok()?.msg_type() == Icmpv4Message::EchoRequest =>
            {
                self.link.reject(bytes, Icmpv4DstUnreachable::CommProhibited);
            }
            _ => return None,
        }
        Some(())
    }

    fn segment(&mut self, ends: Ends, segment: &TcpPacket<&[u8]>, packet: &[u8]) {
        if let Some(connection) = self.connections.get(&ends) {
            if let Some(stream) = connection.stream.get() {
                stream.deliver(packet, segment.rst());
            }
            return;
        }
        let opens = segment.syn() && !segment.ack() && !segment.rst();
        let has_room = self.connections.len() < MAX_CONNECTIONS.min(self.file_limit / 2);
        let Some(Some(route)) = (opens && has_room).then(|| judge(&self.config, ends.outside, Protocol::Tcp)) else {
            return self.link.reset(ends, segment);
        };
        let connection =
            Arc::new(Connection { link: self.link.clone(), ends, syn: packet.to_vec(), stream: OnceLock::new() });
        self.connections.insert(ends, connection.clone());
        let pass = Pass::new(self.config.clone(), ends.outside, Protocol::Tcp);
        self.tasks.spawn(async move {
            connection.carry(route, Arc::new(pass)).await;
            Ended::Connection(ends)
        });
    }

    fn datagram(&mut self, ends: Ends, payload: Vec<u8>, packet: &[u8]) {
        if self.flows.get(&ends).is_none_or(|flow| flow.datagrams.is_closed()) {
            match judge(&self.config, ends.outside, Protocol::Udp) {
                Some(Route::Server { address: Some(_), .. }) => self.open_flow(ends, packet),
                Some(Route::Resolvers) => return self.query(ends, payload),
                _ => return self.link.reject(packet, Icmpv4DstUnreachable::PortUnreachable),
            }
        }
        if let Some(flow) = self.flows.get_mut(&ends) {
            flow.last_used = Instant::now();
            // A full queue loses the datagram, as a full link would.
            _ = flow.datagrams.try_send(payload);
        }
    }

    fn max_flows(&self) -> usize {
        MAX_FLOWS.min(self.file_limit / 8)
    }

    fn open_flow(&mut self, ends: Ends, packet: &[u8]) {
        if self.flows.len() >= self.max_flows()
            && let Some((&stalest, _)) = self.flows.iter().min_by_key(|(_, flow)| flow.last_used)
        {
            self.flows.remove(&stalest);
        }
        let (datagrams, receiver) = mpsc::channel(udp::QUEUE);
        self.flows.insert(ends, Flow { datagrams, last_used: Instant::now() });
        let carry = udp::carry(self.link.clone(), ends, link::quote(packet).to_vec(), receiver);
        let pass = Pass::new(self.config.clone(), ends.outside, Protocol::Udp);
        self.tasks.spawn(async move {
            pass.while_valid(carry).await;
            Ended::Flow(ends)
        });
    }

    fn query(&mut self, ends: Ends, query: Vec<u8>) {
        if self.queries >= self.max_flows() {
            return;
        }
        self.queries += 1;
        let (link, config) = (self.link.clone(), self.config.clone());
        self.tasks.spawn(async move {
            if let Some(answer) = dns::answer(&query, dns::Transport::Udp, &config).await {
                link.send_datagram(ends, &answer);
            }
            Ended::Query
        });
    }

    fn forget(&mut self, ended: Ended) {
        match ended {
            Ended::Connection(ends) => _ = self.connections.remove(&ends),
            // A newer flow may have taken its place.
            Ended::Flow(ends) if self.flows.get(&ends).is_some_and(|flow| flow.datagrams.is_closed()) => {
                self.flows.remove(&ends);
            }
            Ended::Flow(_) => {}
            Ended::Query => self.queries -= 1,
        }
    }
}
