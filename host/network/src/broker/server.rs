//! The connection to the real server, which is verified before it is told anything.

use std::io;
use std::sync::Arc;

use http::{Request, Response};
use hyper::body::Incoming;
use hyper::client::conn::http1::{self, SendRequest};
use hyper_util::rt::TokioIo;
use rustls::ClientConfig;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::ServerName;
use rustls_platform_verifier::BuilderVerifierExt;
use tokio_rustls::TlsConnector;
use tokio_util::task::AbortOnDropHandle;

use crate::intercept::{Duplex, Upstream};

pub const HTTP_1: &[u8] = b"http/1.1";

pub fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::aws_lc_rs::default_provider())
}

/// Trusts what the host trusts. It reads the trust store, so it blocks.
pub fn connector() -> io::Result<TlsConnector> {
    let builder = ClientConfig::builder_with_provider(provider()).with_safe_default_protocol_versions();
    let mut config =
        builder.and_then(|it| it.with_platform_verifier()).map_err(io::Error::other)?.with_no_client_auth();
    config.alpn_protocols = vec![HTTP_1.into()];
    Ok(Arc::new(config).into())
}

pub enum Failure {
    /// No verified connection could be made, so nothing was sent.
    Unreached(io::Error),
    /// The request may have been sent, and its answer did not come.
    Broken(hyper::Error),
}

/// The server behind one of the sandbox's connections.
pub struct Server {
    name: ServerName<'static>,
    upstream: Upstream,
    connector: TlsConnector,
    open: Option<(SendRequest<Incoming>, AbortOnDropHandle<hyper::Result<()>>)>,
}

impl Server {
    pub fn new(host: &str, upstream: Upstream, connector: TlsConnector) -> io::Result<Self> {
        Ok(Self { name: host.to_owned().try_into().map_err(io::Error::other)?, upstream, connector, open: None })
    }

    /// Connects again if the server has hung up since the last request. Nothing is ever sent twice.
    pub async fn send(&mut self, mut request: Request<Incoming>) -> Result<Response<Incoming>, Failure> {
        if let Some((sender, _)) = &mut self.open
            && sender.ready().await.is_ok()
        {
            match sender.try_send_request(request).await {
                Ok(response) => return Ok(response),
                Err(mut error) => request = error.take_message().ok_or_else(|| Failure::Broken(error.into_error()))?,
            }
        }
        let stream = match self.handshake().await {
            // The first connection was opened along with the sandbox's, and the server may have tired of it.
            Err(error) if error.kind() != io::ErrorKind::InvalidData => self.handshake().await,
            stream => stream,
        };
        let stream = TokioIo::new(stream.map_err(Failure::Unreached)?);
        let (sender, connection) = http1::handshake(stream).await.map_err(Failure::Broken)?;
        let (sender, _) = self.open.insert((sender, AbortOnDropHandle::new(tokio::spawn(connection.with_upgrades()))));
        sender.send_request(request).await.map_err(Failure::Broken)
    }

    async fn handshake(&self) -> io::Result<impl Duplex + use<>> {
        self.connector.connect(self.name.clone(), self.upstream.dial().await?).await
    }
}
