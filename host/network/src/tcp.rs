//! Carries one TCP connection.

use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use rustix::net::sockopt;
use smoltcp::wire::{Ipv4Packet, TcpPacket};
use tokio::net::TcpStream;

use crate::link::{Ends, Link};
use crate::policy::Route;
use crate::stream::Stream;
use crate::{Config, dns};

/// Just under one segment, so that a full read goes out as one packet.
const COPY_BUFFER: usize = 63 * 1024;
/// How long a server's last words, such as an HTTP error before a reset, may take to reach the sandbox.
const LAST_WORDS: Duration = Duration::from_secs(1);
/// The sandbox's own keep-alives end at us, so we keep the outer connection alive and find out when it is dead.
const KEEP_ALIVE: Duration = Duration::from_secs(60);

/// A connection from its opening packet on.
pub(crate) struct Connection {
    pub link: Link,
    pub ends: Ends,
    pub syn: Vec<u8>,
    /// Set once the connection is accepted.
    pub stream: OnceLock<Stream>,
}

impl Connection {
    /// Connects outside first, so that the sandbox sees a refusal as one.
    pub async fn carry(&self, route: Route, config: Arc<Config>) {
        let outer = match route {
            Route::Direct => TcpStream::connect(SocketAddr::V4(self.ends.outside)).await.map(Some),
            Route::Proxy(host) => TcpStream::connect((host, self.ends.outside.port())).await.map(Some),
            Route::Resolvers => Ok(None),
        };
        let accepted = outer.and_then(|outer| Ok((outer, Stream::accept(self.link.clone(), self.ends, &self.syn)?)));
        let Ok((outer, stream)) = accepted else {
            let packet = Ipv4Packet::new_unchecked(&*self.syn);
            return self.link.reset(self.ends, &TcpPacket::new_unchecked(packet.payload()));
        };
        let stream = self.stream.get_or_init(|| stream);
        let work = async {
            let result = match outer {
                Some(outer) => relay(stream.clone(), Outer(outer)).await,
                None => dns::serve_stream(stream.clone(), &config).await,
            };
            match result {
                Ok(()) => stream.delivered().await,
                Err(error) => tracing::debug!(to = %self.ends.outside, %error, "connection broke"),
            }
        };
        tokio::select! {
            () = work => {}
            () = stream.run_timers() => {}
        }
    }
}

/// The socket to the server. Until it is told otherwise it closes with a reset, even if this process is killed, so
/// that a cut upload never looks complete.
struct Outer(TcpStream);

impl Outer {
    fn reset_on_close(&self, reset: bool) -> io::Result<()> {
        Ok(sockopt::set_socket_linger(&self.0, reset.then_some(Duration::ZERO))?)
    }
}

async fn relay(mut inner: Stream, mut outer: Outer) -> io::Result<()> {
    outer.reset_on_close(true)?;
    outer.0.set_nodelay(true)?;
    sockopt::set_socket_keepalive(&outer.0, true)?;
    sockopt::set_tcp_keepidle(&outer.0, KEEP_ALIVE)?;
    if let Err(error) =
        tokio::io::copy_bidirectional_with_sizes(&mut inner, &mut outer.0, COPY_BUFFER, COPY_BUFFER).await
    {
        _ = tokio::time::timeout(LAST_WORDS, inner.delivered()).await;
        return Err(error);
    }
    outer.reset_on_close(false)
}
