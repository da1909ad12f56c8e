//! Opens the outer connection, directly or through the host's proxy.

use std::io;
use std::net::SocketAddrV4;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use http::Request;
use http::header::{HOST, PROXY_AUTHORIZATION};
use hyper_util::rt::TokioIo;
use rustix::net::sockopt;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;

use crate::intercept::Duplex;
use crate::proxy::Proxy;

/// The sandbox's own keep-alives end at us, so we keep the outer connection alive and find out when it is dead.
const KEEP_ALIVE: Duration = Duration::from_secs(60);
/// How long a direct connection may take before the proxy is tried beside it. A firewall may never answer.
const HEAD_START: Duration = Duration::from_millis(250);

#[derive(Clone)]
pub(crate) enum Way {
    Direct(SocketAddrV4),
    /// To a proxy itself.
    Proxy(Proxy),
    /// To a proxy, for requests that were meant for a server. Few proxies agree to a tunnel to port 80.
    Forwarded(Proxy),
    /// Through a proxy to `HOST:PORT`.
    Tunnel(Proxy, String),
}

impl Way {
    pub fn through(proxy: Proxy, host: &str, port: u16) -> Self {
        if port == 80 { Self::Forwarded(proxy) } else { Self::Tunnel(proxy, format!("{host}:{port}")) }
    }

    pub async fn dial(&self) -> io::Result<Box<dyn Duplex>> {
        let outer = Outer::new(match self {
            Self::Direct(address) => TcpStream::connect(*address).await?,
            Self::Proxy(proxy) | Self::Forwarded(proxy) | Self::Tunnel(proxy, _) => {
                TcpStream::connect((proxy.host.clone(), proxy.port)).await?
            }
        })?;
        match self {
            Self::Tunnel(proxy, target) => tunnel(outer, proxy, target).await,
            _ => Ok(Box::new(outer)),
        }
    }
}

/// The first of two ways that works, and its connection.
pub(crate) async fn open(direct: Option<Way>, by_proxy: Option<Way>) -> io::Result<(Way, Box<dyn Duplex>)> {
    async fn attempt(way: Option<Way>) -> io::Result<(Way, Box<dyn Duplex>)> {
        let way = way.ok_or(io::ErrorKind::HostUnreachable)?;
        let outer = way.dial().await?;
        Ok((way, outer))
    }
    if by_proxy.is_none() {
        return attempt(direct).await;
    }
    let (mut direct, mut by_proxy) = (pin!(attempt(direct)), pin!(attempt(by_proxy)));
    match tokio::time::timeout(HEAD_START, &mut direct).await {
        Ok(Ok(opened)) => Ok(opened),
        Ok(Err(_)) => by_proxy.await,
        Err(_) => tokio::select! {
            Ok(opened) = &mut direct => Ok(opened),
            Ok(opened) = &mut by_proxy => Ok(opened),
            else => Err(io::ErrorKind::HostUnreachable.into()),
        },
    }
}

async fn tunnel(outer: Outer, proxy: &Proxy, target: &str) -> io::Result<Box<dyn Duplex>> {
    let mut request = Request::connect(target).header(HOST, target).body(String::new()).map_err(io::Error::other)?;
    request.headers_mut().extend(proxy.authorization.clone().map(|value| (PROXY_AUTHORIZATION, value)));
    let handshake = hyper::client::conn::http1::Builder::new().title_case_headers(true).handshake(TokioIo::new(outer));
    let (mut sender, connection) = handshake.await.map_err(io::Error::other)?;
    // A refusal is no upgrade, and so is an error here.
    let upgrade = async move { hyper::upgrade::on(sender.send_request(request).await?).await };
    let (tunnel, ()) = tokio::try_join!(upgrade, connection.with_upgrades()).map_err(io::Error::other)?;
    Ok(Box::new(TokioIo::new(tunnel)))
}

/// A socket to a server. Until both directions have ended it closes with a reset, even if this process is killed, so
/// that a cut upload never looks complete.
struct Outer {
    socket: TcpStream,
    has_read_all: bool,
    has_written_all: bool,
}

impl Outer {
    fn new(socket: TcpStream) -> io::Result<Self> {
        socket.set_nodelay(true)?;
        sockopt::set_socket_linger(&socket, Some(Duration::ZERO))?;
        sockopt::set_socket_keepalive(&socket, true)?;
        sockopt::set_tcp_keepidle(&socket, KEEP_ALIVE)?;
        Ok(Self { socket, has_read_all: false, has_written_all: false })
    }

    fn settle(&self) -> Poll<io::Result<()>> {
        if self.has_read_all && self.has_written_all {
            sockopt::set_socket_linger(&self.socket, None)?;
        }
        Poll::Ready(Ok(()))
    }
}

impl AsyncRead for Outer {
    fn poll_read(mut self: Pin<&mut Self>, context: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        let room = buffer.remaining();
        ready!(Pin::new(&mut self.socket).poll_read(context, buffer))?;
        self.has_read_all |= room > 0 && buffer.remaining() == room;
        self.settle()
    }
}

impl AsyncWrite for Outer {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context, data: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.socket).poll_write(context, data)
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        ready!(Pin::new(&mut self.socket).poll_shutdown(context))?;
        self.has_written_all = true;
        self.settle()
    }
}
