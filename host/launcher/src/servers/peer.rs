//! Connections between machines: TLS 1.3, in which each side shows a certificate whose key is kept in the store.
//! So whoever has the store's key gets in, and no one else.

use std::sync::Arc;
use std::time::Duration;

use prestage_model::{Context, Error, LaunchId, Result};
use prestage_sandbox::LayerId;
use prestage_store::Machine;
use rustix::net::sockopt;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::server::WebPkiClientVerifier;
use rustls::{ClientConfig, RootCertStore, ServerConfig};
use serde::{Deserialize, Serialize};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_rustls::{TlsAcceptor, TlsConnector, TlsStream};

use crate::{Launcher, frames};

const NAME: &str = "servers.prestage.invalid";
/// How long either side waits for the other to say who it is.
const HANDSHAKE: Duration = Duration::from_secs(10);
const SILENCE: Duration = Duration::from_secs(10);

pub(super) type Peer = TlsStream<TcpStream>;
type AnyResult<T> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

pub(super) struct Tls {
    acceptor: TlsAcceptor,
    connector: TlsConnector,
}

/// What a connection is for. It is sent with the id of the machine that was meant, whose address another may have now.
#[derive(Serialize, Deserialize)]
pub(super) enum Wanted {
    Keeper(LaunchId),
    Layer(LayerId),
}

impl Tls {
    fn from_pem(pem: &[u8]) -> AnyResult<Self> {
        let (certificate, key) = (CertificateDer::from_pem_slice(pem)?, PrivateKeyDer::from_pem_slice(pem)?);
        let (provider, mut roots) = (Arc::new(rustls::crypto::aws_lc_rs::default_provider()), RootCertStore::empty());
        roots.add(certificate.clone())?;
        let (roots, versions) = (Arc::new(roots), &[&rustls::version::TLS13]);
        let clients = WebPkiClientVerifier::builder_with_provider(roots.clone(), provider.clone()).build()?;
        let server = ServerConfig::builder_with_provider(provider.clone()).with_protocol_versions(versions)?;
        let server =
            server.with_client_cert_verifier(clients).with_single_cert(vec![certificate.clone()], key.clone_key())?;
        let client = ClientConfig::builder_with_provider(provider).with_protocol_versions(versions)?;
        let client = client.with_root_certificates(roots).with_client_auth_cert(vec![certificate], key)?;
        Ok(Self { acceptor: Arc::new(server).into(), connector: Arc::new(client).into() })
    }
}

/// A machine that loses its power closes no connection.
fn tuned(stream: TcpStream) -> std::io::Result<TcpStream> {
    stream.set_nodelay(true)?;
    sockopt::set_socket_keepalive(&stream, true)?;
    sockopt::set_tcp_keepidle(&stream, SILENCE)?;
    sockopt::set_tcp_keepintvl(&stream, SILENCE / 5)?;
    Ok(stream)
}

impl Launcher {
    pub(super) async fn peer_tls(&self) -> Result<&Tls> {
        let load = || async {
            let doing = "set up TLS between servers";
            let new = rcgen::generate_simple_self_signed([NAME.to_owned()]).or_fail("internal", doing)?;
            let new = new.cert.pem() + &new.signing_key.serialize_pem();
            let pem = self.store().await?.file_or("servers", "identity", new.as_bytes()).await?;
            Tls::from_pem(&pem).or_fail("internal", doing)
        };
        self.fleet().tls.get_or_try_init(load).await
    }

    pub(super) async fn call_peer(&self, Machine { id, name, address }: &Machine, wanted: Wanted) -> Result<Peer> {
        let code = "machine.unreachable";
        let Some(address) = address else {
            return Err(
                Error::new(code, format!("{name} runs no server")).hint(format!("start `prestage serve` on {name}"))
            );
        };
        let connector = &self.peer_tls().await?.connector;
        let call = async {
            let stream = tuned(TcpStream::connect(address).await?)?;
            let mut peer = Peer::from(connector.connect(ServerName::try_from(NAME)?, stream).await?);
            frames::write(&mut peer, &serde_json::to_vec(&(id, wanted))?, &[]).await?;
            frames::read(&mut peer).await?;
            AnyResult::Ok(peer)
        };
        let called = tokio::time::timeout(HANDSHAKE, call).await.unwrap_or_else(|late| Err(late.into()));
        called.or_fail(code, format_args!("reach the server of {name} at {address}")).map_err(|error| {
            error.hint("check that it is running, and that its PRESTAGE_PEER_ADDRESS can be reached from here")
        })
    }

    pub(super) async fn answer_peers(self, listener: TcpListener) {
        let mut answers = JoinSet::new();
        loop {
            tokio::select! {
                accepted = listener.accept() => match accepted {
                    Ok((stream, _)) => drop(answers.spawn(self.clone().answer_peer(stream))),
                    // Out of descriptors, most likely.
                    Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
                },
                Some(_) = answers.join_next() => {}
            }
        }
    }

    async fn answer_peer(self, stream: TcpStream) -> AnyResult<()> {
        let greet = async {
            let mut peer = Peer::from(self.peer_tls().await?.acceptor.accept(tuned(stream)?).await?);
            let (meant, wanted): (String, Wanted) = serde_json::from_slice(&frames::read(&mut peer).await?.0)?;
            if meant != self.machine().await?.id {
                return Err("another machine was meant".into());
            }
            frames::write(&mut peer, &[], &[]).await?;
            AnyResult::Ok((peer, wanted))
        };
        let (peer, wanted) = tokio::time::timeout(HANDSHAKE, greet).await??;
        match wanted {
            Wanted::Keeper(id) => Ok(self.relay(peer, &id).await?),
            Wanted::Layer(id) => Ok(self.send_layer(peer, id).await?),
        }
    }
}
