//! Carries one TCP connection.

use std::io;
use std::net::SocketAddrV4;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use smoltcp::wire::{Ipv4Packet, TcpPacket};

use crate::dial::{self, Way};
use crate::inspect::{self, Server};
use crate::intercept::{Carrying, Upstream};
use crate::link::{Ends, Link};
use crate::pass::Pass;
use crate::policy::Route;
use crate::stream::Stream;
use crate::{dns, gate};

/// How long a server's last words, such as an HTTP error before a reset, may take to reach the sandbox.
const LAST_WORDS: Duration = Duration::from_secs(1);

/// A connection from its opening packet on.
pub(crate) struct Connection {
    pub link: Link,
    pub ends: Ends,
    pub syn: Vec<u8>,
    /// Set once the connection is accepted.
    pub stream: OnceLock<Stream>,
}

impl Connection {
    pub async fn carry(&self, route: Route, pass: Arc<Pass>) {
        if let Some(Err(error)) = pass.while_valid(self.see_through(route, pass.clone())).await {
            tracing::debug!(to = %self.ends.outside, %error, "connection broke");
        }
        match self.stream.get() {
            Some(stream) => stream.abort(),
            None => {
                let packet = Ipv4Packet::new_unchecked(&*self.syn);
                self.link.reset(self.ends, &TcpPacket::new_unchecked(packet.payload()));
            }
        }
    }

    async fn see_through(&self, route: Route, pass: Arc<Pass>) -> io::Result<()> {
        let (stream, carrying) = self.open(route, pass).await?;
        let work = async {
            let result = carrying.await;
            match result {
                Ok(()) => stream.delivered().await,
                Err(_) => _ = tokio::time::timeout(LAST_WORDS, stream.delivered()).await,
            }
            result
        };
        tokio::select! {
            result = work => result,
            () = stream.run_timers() => Ok(()),
        }
    }

    /// Connects outside first, so that the sandbox sees a refusal as one.
    async fn open(&self, route: Route, pass: Arc<Pass>) -> io::Result<(Stream, Carrying)> {
        let port = self.ends.outside.port();
        let looks_inside = pass.reads_names || pass.config.interceptor().is_some();
        let (address, (way, outer)) = match route {
            Route::Resolvers => {
                let stream = self.accept()?;
                return Ok((stream.clone(), Box::pin(async move { dns::serve_stream(stream, &pass.config).await })));
            }
            // It hears nothing of this connection until a request is allowed.
            Route::Proxy(proxy) if proxy.speaks_http && (looks_inside || pass.config.closed.is_some()) => {
                let (stream, server) = (self.accept()?, Server { address: None, port, way: Way::Proxy(proxy) });
                let upstream = Upstream::new(server.way.clone(), None);
                return Ok((stream.clone(), Box::pin(gate::serve(Box::new(stream), upstream, server, pass))));
            }
            Route::Proxy(proxy) => (None, dial::open(Some(Way::Proxy(proxy)), None).await?),
            Route::Server { address, by_proxy } => {
                let direct = address.map(|address| Way::Direct(SocketAddrV4::new(address, port)));
                (address, dial::open(direct, by_proxy.map(|(proxy, name)| Way::through(proxy, &name, port))).await?)
            }
        };
        let (stream, server) = (self.accept()?, Server { address, port, way });
        let client = Box::new(stream.clone());
        let carrying: Carrying = match &server.way {
            Way::Forwarded(_) => {
                let upstream = Upstream::new(server.way.clone(), Some(outer));
                Box::pin(gate::serve(client, upstream, server, pass))
            }
            Way::Direct(_) | Way::Tunnel(..) if looks_inside => inspect::carry(client, outer, server, pass),
            _ => Box::pin(inspect::relay(client, outer)),
        };
        Ok((stream, carrying))
    }

    fn accept(&self) -> io::Result<Stream> {
        let stream = Stream::accept(self.link.clone(), self.ends, &self.syn)?;
        Ok(self.stream.get_or_init(|| stream).clone())
    }
}
