//! Where an allowed TLS connection is handed to whoever brokers secrets.
//!
//! [`Config::brokered_by`](crate::Config::brokered_by) sets the [`Interceptor`].

use std::io;
use std::pin::Pin;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite};

use crate::dial::Way;

/// Both directions of a connection.
pub trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Duplex for T {}

/// The work of carrying one connection. It is dropped when the sandbox resets it, or the policy stops allowing it.
pub type Carrying = Pin<Box<dyn Future<Output = io::Result<()>> + Send>>;

/// Takes over some of the sandbox's TLS connections. It is asked anew for each one, so its answers may change.
pub trait Interceptor: Send + Sync {
    /// Whether it wants any host at all. While it does not, an open network reads no ClientHello.
    fn wants_any(&self) -> bool;

    /// Whether it wants a connection whose ClientHello names `host`, which is in lower case and has no final dot.
    fn wants(&self, host: &str, port: u16) -> bool;

    /// Carries the connection. After `Ok`, what was written still reaches the sandbox; an error resets it.
    fn carry(self: Arc<Self>, connection: Intercepted) -> Carrying;
}

/// A TLS connection that the policy allows, made directly or inside a `CONNECT` through the host's proxy.
pub struct Intercepted {
    /// The name in its ClientHello.
    pub host: String,
    /// The server's port.
    pub port: u16,
    /// The sandbox's end, from the first byte of the ClientHello on.
    pub client: Box<dyn Duplex>,
    /// The server that the sandbox asked for.
    pub upstream: Upstream,
}

/// A way to the server of an [`Intercepted`] connection. Clones share it.
#[derive(Clone)]
pub struct Upstream {
    way: Way,
    /// The connection that was opened before the sandbox's was accepted.
    opened: Arc<Mutex<Option<Box<dyn Duplex>>>>,
}

impl Upstream {
    pub(crate) fn new(way: Way, opened: Option<Box<dyn Duplex>>) -> Self {
        Self { way, opened: Arc::new(Mutex::new(opened)) }
    }

    /// A connection to the server on which nothing has been said yet, directly or through the host's proxy.
    ///
    /// The sandbox may have chosen the address, so only a verified certificate shows that this is the named host.
    pub async fn dial(&self) -> io::Result<Box<dyn Duplex>> {
        let opened = self.opened.lock().take();
        match opened {
            Some(opened) => Ok(opened),
            None => self.way.dial().await,
        }
    }
}
