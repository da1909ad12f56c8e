//! Carries one UDP flow.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use smoltcp::wire::Icmpv4DstUnreachable;
use tokio::net::UdpSocket;
use tokio::sync::mpsc;

use crate::link::{Ends, Link, MAX_DATAGRAM};

/// A flow that is silent for this long is forgotten, as by a router.
const IDLE: Duration = Duration::from_secs(120);
/// How many of the sandbox's datagrams may wait for the outer socket.
pub(crate) const QUEUE: usize = 64;

/// Relays until the flow is idle or its sender is dropped. `quote` is the start of the flow's first packet.
pub(crate) async fn carry(link: Link, ends: Ends, quote: Vec<u8>, datagrams: mpsc::Receiver<Vec<u8>>) {
    if relay(&link, ends, datagrams).await.is_err() {
        link.reject(&quote, Icmpv4DstUnreachable::PortUnreachable);
    }
}

async fn relay(link: &Link, ends: Ends, mut datagrams: mpsc::Receiver<Vec<u8>>) -> io::Result<()> {
    let socket = UdpSocket::bind((Ipv4Addr::UNSPECIFIED, 0)).await?;
    socket.connect(SocketAddr::V4(ends.outside)).await?;
    let mut answer = Vec::with_capacity(MAX_DATAGRAM);
    loop {
        tokio::select! {
            datagram = datagrams.recv() => match datagram {
                Some(datagram) => _ = socket.send(&datagram).await?,
                None => return Ok(()),
            },
            received = receive(&socket, &mut answer) => {
                received?;
                link.send_datagram(ends, &answer);
            }
            () = tokio::time::sleep(IDLE) => return Ok(()),
        }
    }
}

/// Replaces the contents of `datagram` with the next one, or fails as soon as the peer's port proves closed.
pub(crate) async fn receive(socket: &UdpSocket, datagram: &mut Vec<u8>) -> io::Result<()> {
    datagram.clear();
    tokio::select! {
        received = socket.recv_buf(datagram) => received.map(drop),
        _ = socket.ready(tokio::io::Interest::ERROR) => Err(io::ErrorKind::ConnectionRefused.into()),
    }
}
