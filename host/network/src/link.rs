//! The tun device, and the packets that we write to it without a connection.

use std::io;
use std::net::{Ipv4Addr, SocketAddrV4};
use std::os::fd::OwnedFd;
use std::sync::Arc;

use prestage_wire::net::{self, MTU};
use rustix::buffer::spare_capacity;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use smoltcp::phy::ChecksumCapabilities;
use smoltcp::wire::{
    IPV4_HEADER_LEN, Icmpv4DstUnreachable, Icmpv4Message, Icmpv4Packet, IpProtocol, Ipv4Packet, Ipv4Repr,
    TCP_HEADER_LEN, TcpPacket, TcpSeqNumber, UDP_HEADER_LEN, UdpPacket, UdpRepr,
};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

/// The most that one UDP packet on the link carries.
pub(crate) const MAX_DATAGRAM: usize = MTU - IPV4_HEADER_LEN - UDP_HEADER_LEN;
/// How much of a packet an ICMP error must quote, after its IP header.
const QUOTED: usize = 8;

/// The two ends of a TCP connection or a UDP flow.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Ends {
    pub inside: SocketAddrV4,
    pub outside: SocketAddrV4,
}

#[derive(Clone)]
pub(crate) struct Link(Arc<AsyncFd<OwnedFd>>);

impl Link {
    pub fn new(tun: OwnedFd) -> io::Result<Self> {
        rustix::io::ioctl_fionbio(&tun, true)?;
        // SAFETY: an `OwnedFd` keeps its one descriptor open until it is dropped.
        Ok(Self(Arc::new(unsafe { AsyncFd::register_with_interest(tun, Interest::READABLE) }?)))
    }

    /// Replaces the contents of `packet`, whose capacity must be the MTU, with the next packet.
    pub async fn receive(&self, packet: &mut Vec<u8>) -> io::Result<()> {
        packet.clear();
        match self.0.async_io(Interest::READABLE, |tun| Ok(rustix::io::read(tun, spare_capacity(packet))?)).await? {
            0 => Err(io::ErrorKind::UnexpectedEof.into()),
            _ => Ok(()),
        }
    }

    /// Like any link this may lose a packet, as when the sandbox has taken its side down.
    pub fn send(&self, packet: &[u8]) {
        let link = self.0.get_ref();
        // A tun device is never full. A socket in its place is, for the moment that its reader's thread takes.
        if rustix::io::write(link, packet) == Err(Errno::AGAIN) {
            _ = poll(&mut [PollFd::new(link, PollFlags::OUT)], Some(&Timespec { tv_sec: 0, tv_nsec: 100_000_000 }));
            _ = rustix::io::write(link, packet);
        }
    }

    pub fn send_datagram(&self, Ends { inside, outside }: Ends, payload: &[u8]) {
        let (from, to) = (*outside.ip(), *inside.ip());
        self.send_ip(from, to, IpProtocol::Udp, UDP_HEADER_LEN + payload.len(), |body| {
            UdpRepr { src_port: outside.port(), dst_port: inside.port() }.emit(
                &mut UdpPacket::new_unchecked(body),
                &from.into(),
                &to.into(),
                payload.len(),
                |space| space.copy_from_slice(payload),
                &ChecksumCapabilities::default(),
            );
        });
    }

    /// Answers a segment that belongs to no connection, as RFC 9293 asks.
    pub fn reset(&self, ends: Ends, segment: &TcpPacket<&[u8]>) {
        if segment.rst() {
            return;
        }
        self.send_bare_segment(ends, |reply| {
            reply.set_rst(true);
            reply.set_ack(!segment.ack());
            reply.set_seq_number(if segment.ack() { segment.ack_number() } else { TcpSeqNumber(0) });
            reply.set_ack_number(segment.seq_number() + segment.segment_len());
        });
    }

    /// Makes the sandbox acknowledge a connection that it has open (RFC 5961), which [`Link::reset`] can then answer.
    pub fn provoke(&self, ends: Ends) {
        self.send_bare_segment(ends, |segment| segment.set_syn(true));
    }

    fn send_bare_segment(&self, Ends { inside, outside }: Ends, fill: impl FnOnce(&mut TcpPacket<&mut [u8]>)) {
        let (from, to) = (*outside.ip(), *inside.ip());
        self.send_ip(from, to, IpProtocol::Tcp, TCP_HEADER_LEN, |body| {
            let mut segment = TcpPacket::new_unchecked(body);
            segment.set_src_port(outside.port());
            segment.set_dst_port(inside.port());
            segment.set_header_len(TCP_HEADER_LEN as u8);
            fill(&mut segment);
            segment.fill_checksum(&from.into(), &to.into());
        });
    }

    /// Tells the sender of a packet, of which the [`quote`] is enough, that it did not arrive.
    pub fn reject(&self, packet: &[u8], reason: Icmpv4DstUnreachable) {
        let (sender, quote) = (Ipv4Packet::new_unchecked(packet).src_addr(), quote(packet));
        self.send_ip(net::GATEWAY, sender, IpProtocol::Icmp, 8 + quote.len(), |body| {
            body[8..].copy_from_slice(quote);
            let mut message = Icmpv4Packet::new_unchecked(body);
            message.set_msg_type(Icmpv4Message::DstUnreachable);
            message.set_msg_code(reason.into());
            message.fill_checksum();
        });
    }

    fn send_ip(&self, from: Ipv4Addr, to: Ipv4Addr, protocol: IpProtocol, size: usize, fill: impl FnOnce(&mut [u8])) {
        let mut packet = vec![0; IPV4_HEADER_LEN + size];
        Ipv4Repr { src_addr: from, dst_addr: to, next_header: protocol, payload_len: size, hop_limit: 64 }
            .emit(&mut Ipv4Packet::new_unchecked(&mut packet), &ChecksumCapabilities::default());
        fill(&mut packet[IPV4_HEADER_LEN..]);
        self.send(&packet);
    }
}

/// The start of a valid IPv4 packet, by which its sender knows it.
pub(crate) fn quote(packet: &[u8]) -> &[u8] {
    &packet[..packet.len().min(usize::from(Ipv4Packet::new_unchecked(packet).header_len()) + QUOTED)]
}
