//! Our end of one of the sandbox's TCP connections, as an async stream.
//!
//! Each connection has a smoltcp interface of its own, so a packet costs the same however many are open.

use std::future::poll_fn;
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use parking_lot::{Mutex, MutexGuard};
use prestage_wire::net::MTU;
use smoltcp::iface::{self, Interface, SocketHandle, SocketSet};
use smoltcp::phy::{self, Checksum, DeviceCapabilities, Medium};
use smoltcp::socket::tcp::{RecvError, Socket, SocketBuffer, State};
use smoltcp::time::{Duration, Instant};
use smoltcp::wire::HardwareAddress;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::sync::Notify;

use crate::link::{Ends, Link};

/// For each direction. The link has no delay, so two full segments keep it busy.
const WINDOW: usize = 128 * 1024;
/// How often a half-closed connection is asked whether its process is still there.
const HALF_CLOSED_PROBE: Duration = Duration::from_secs(60);

/// A handle on the connection. Clones share it.
#[derive(Clone)]
pub(crate) struct Stream(Arc<Shared>);

struct Shared {
    endpoint: Mutex<Endpoint>,
    /// Tells [`Stream::run_timers`] to look again.
    changed: Notify,
}

struct Endpoint {
    link: Link,
    interface: Interface,
    sockets: SocketSet<'static>,
    handle: SocketHandle,
    epoch: std::time::Instant,
    was_reset: bool,
}

impl Stream {
    /// Answers the sandbox's opening packet.
    pub fn accept(link: Link, ends: Ends, syn: &[u8]) -> io::Result<Self> {
        let mut socket = Socket::new(SocketBuffer::new(vec![0; WINDOW]), SocketBuffer::new(vec![0; WINDOW]));
        socket.set_nagle_enabled(false);
        socket.set_ack_delay(None);
        socket.listen((*ends.outside.ip(), ends.outside.port())).map_err(io::Error::other)?;
        let mut config = iface::Config::new(HardwareAddress::Ip);
        config.random_seed = fastrand::u64(..);
        let mut interface = Interface::new(config, &mut Device { link: &link, arrived: None }, Instant::ZERO);
        interface.set_any_ip(true);
        let mut sockets = SocketSet::new(Vec::new());
        let handle = sockets.add(socket);
        let endpoint =
            Endpoint { link, interface, sockets, handle, epoch: std::time::Instant::now(), was_reset: false };
        let stream = Self(Arc::new(Shared { endpoint: Mutex::new(endpoint), changed: Notify::new() }));
        stream.deliver(syn, false);
        Ok(stream)
    }

    /// Takes a packet from the sandbox.
    pub fn deliver(&self, packet: &[u8], is_reset: bool) {
        let mut endpoint = self.lock();
        endpoint.poll(Some(packet));
        match endpoint.socket().state() {
            State::Listen => endpoint.was_reset = true,
            State::Closed => endpoint.was_reset |= is_reset,
            State::CloseWait => endpoint.socket().set_keep_alive(Some(HALF_CLOSED_PROBE)),
            _ => {}
        }
        self.0.changed.notify_one();
    }

    /// Retransmits and probes when that is due. It returns only once the sandbox has reset the connection.
    pub async fn run_timers(&self) {
        loop {
            let delay = {
                let mut endpoint = self.lock();
                if endpoint.was_reset {
                    return;
                }
                endpoint.delay()
            };
            match delay {
                None => self.0.changed.notified().await,
                Some(delay) => {
                    if tokio::time::timeout(delay.into(), self.0.changed.notified()).await.is_err() {
                        self.lock().poll(None);
                    }
                }
            }
        }
    }

    /// Waits until the sandbox has all that was written, and our FIN if one was sent.
    pub async fn delivered(&self) {
        poll_fn(|context| {
            let mut endpoint = self.lock();
            let socket = endpoint.socket();
            socket.register_send_waker(context.waker());
            let fin_in_flight = matches!(socket.state(), State::FinWait1 | State::Closing | State::LastAck);
            if socket.is_open() && (socket.send_queue() > 0 || fin_in_flight) { Poll::Pending } else { Poll::Ready(()) }
        })
        .await;
    }

    /// Resets the connection unless it has ended cleanly, whoever else still holds it.
    pub fn abort(&self) {
        self.lock().abort();
    }

    fn lock(&self) -> MutexGuard<'_, Endpoint> {
        self.0.endpoint.lock()
    }

    /// Acts on the socket once the handshake is over, and sends what that makes due.
    fn act<T>(&self, context: &Context, action: impl FnOnce(&mut Socket) -> Poll<T>) -> Poll<T> {
        let mut endpoint = self.lock();
        let socket = endpoint.socket();
        if socket.state() == State::SynReceived {
            socket.register_recv_waker(context.waker());
            socket.register_send_waker(context.waker());
            return Poll::Pending;
        }
        let result = ready!(action(socket));
        endpoint.poll(None);
        self.0.changed.notify_one();
        Poll::Ready(result)
    }
}

impl AsyncRead for Stream {
    fn poll_read(self: Pin<&mut Self>, context: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        self.act(context, |socket| {
            let taken = socket.recv(|data| {
                let count = data.len().min(buffer.remaining());
                buffer.put_slice(&data[..count]);
                (count, count)
            });
            match taken {
                Ok(0) => {
                    socket.register_recv_waker(context.waker());
                    Poll::Pending
                }
                Ok(_) | Err(RecvError::Finished) => Poll::Ready(Ok(())),
                Err(RecvError::InvalidState) => Poll::Ready(Err(io::ErrorKind::ConnectionReset.into())),
            }
        })
    }
}

impl AsyncWrite for Stream {
    fn poll_write(self: Pin<&mut Self>, context: &mut Context, data: &[u8]) -> Poll<io::Result<usize>> {
        self.act(context, |socket| match socket.send_slice(data) {
            Ok(0) if !data.is_empty() => {
                socket.register_send_waker(context.waker());
                Poll::Pending
            }
            sent => Poll::Ready(sent.map_err(|_| io::ErrorKind::BrokenPipe.into())),
        })
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        self.act(context, |socket| {
            socket.close();
            Poll::Ready(Ok(()))
        })
    }
}

impl Endpoint {
    fn socket(&mut self) -> &mut Socket<'static> {
        self.sockets.get_mut(self.handle)
    }

    fn now(&self) -> Instant {
        Instant::ZERO + self.epoch.elapsed().into()
    }

    /// At the end of TIME-WAIT smoltcp drops what is still unread, so its clock stops there.
    fn is_frozen(&mut self) -> bool {
        self.socket().state() == State::TimeWait
    }

    fn poll(&mut self, arrived: Option<&[u8]>) {
        if !self.is_frozen() {
            self.interface.poll(self.now(), &mut Device { link: &self.link, arrived }, &mut self.sockets);
        }
    }

    fn delay(&mut self) -> Option<Duration> {
        if self.is_frozen() { None } else { self.interface.poll_delay(self.now(), &self.sockets) }
    }

    /// A connection that did not end cleanly must not look complete, or leave its process waiting.
    fn abort(&mut self) {
        if self.socket().is_active() {
            self.socket().abort();
            self.poll(None);
        }
    }
}

impl Drop for Endpoint {
    fn drop(&mut self) {
        self.abort();
    }
}

/// The link as one connection sees it: at most one packet in, any number out.
struct Device<'a> {
    link: &'a Link,
    arrived: Option<&'a [u8]>,
}

struct Arrived<'a>(&'a [u8]);

impl phy::Device for Device<'_> {
    type RxToken<'a>
        = Arrived<'a>
    where
        Self: 'a;
    type TxToken<'a>
        = &'a Link
    where
        Self: 'a;

    fn receive(&mut self, _: Instant) -> Option<(Arrived<'_>, &Link)> {
        Some((Arrived(self.arrived.take()?), self.link))
    }

    fn transmit(&mut self, _: Instant) -> Option<&Link> {
        Some(self.link)
    }

    fn capabilities(&self) -> DeviceCapabilities {
        let mut capabilities = DeviceCapabilities::default();
        capabilities.medium = Medium::Ip;
        capabilities.max_transmission_unit = MTU;
        // Nothing corrupts a packet on its way from the kernel, but the kernel checks ours.
        capabilities.checksum.tcp = Checksum::Tx;
        capabilities
    }
}

impl phy::RxToken for Arrived<'_> {
    fn consume<R, F: FnOnce(&[u8]) -> R>(self, read: F) -> R {
        read(self.0)
    }
}

impl phy::TxToken for &Link {
    fn consume<R, F: FnOnce(&mut [u8]) -> R>(self, size: usize, fill: F) -> R {
        let mut packet = vec![0; size];
        let result = fill(&mut packet);
        self.send(&packet);
        result
    }
}
