//! Finds which host a connection is for. Its address does not say, since many hosts share one.

use std::io::{self, Cursor};
use std::net::Ipv4Addr;
use std::sync::Arc;

use prestage_model::network::{Destination, Protocol, WEB_PORTS};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::dial::Way;
use crate::gate;
use crate::intercept::{Carrying, Duplex, Intercepted, Upstream};
use crate::opening::Opening;
use crate::pass::Pass;

/// Just under one segment, so that a full read goes out as one packet.
const COPY_BUFFER: usize = 63 * 1024;
const READ_AHEAD: usize = 4096;
/// The fatal TLS alert `access_denied`.
const ACCESS_DENIED: [u8; 7] = [0x15, 3, 3, 0, 2, 2, 49];

/// The server at the far end of a connection.
#[derive(Clone)]
pub(crate) struct Server {
    /// Unknown where a proxy has found it by name.
    pub address: Option<Ipv4Addr>,
    pub port: u16,
    pub way: Way,
}

impl Server {
    pub fn as_host(&self, name: Option<&str>) -> Destination {
        let name = name.filter(|name| name.parse::<Ipv4Addr>().is_err()).map(Into::into);
        Destination { name, address: self.address, port: self.port, protocol: Protocol::Tcp }
    }

    /// On the web's ports, where sharing is the rule, a client that names no host needs the address to be allowed.
    pub fn admits_nameless(&self, pass: &Pass) -> bool {
        !WEB_PORTS.contains(&self.port) || pass.admits(&self.as_host(None))
    }
}

pub(crate) async fn relay(mut client: impl Duplex, mut outer: impl Duplex) -> io::Result<()> {
    tokio::io::copy_bidirectional_with_sizes(&mut client, &mut outer, COPY_BUFFER, COPY_BUFFER).await.map(drop)
}

/// Boxed, since a connection may hold a tunnel.
pub(crate) fn carry(client: Box<dyn Duplex>, outer: Box<dyn Duplex>, server: Server, pass: Arc<Pass>) -> Carrying {
    Box::pin(inspect(client, outer, server, pass))
}

async fn inspect(
    mut client: Box<dyn Duplex>,
    mut outer: Box<dyn Duplex>,
    server: Server,
    pass: Arc<Pass>,
) -> io::Result<()> {
    let (mut said, mut sent, mut heard) = (Vec::new(), 0, Vec::new());
    let opening = loop {
        said.reserve(READ_AHEAD);
        let count = tokio::select! {
            biased;
            count = client.read_buf(&mut said) => count?,
            // A server that speaks first, or answers what was unclear, is waiting for neither TLS nor HTTP.
            count = outer.read_buf(&mut heard) => {
                count?;
                client.write_all(&heard).await?;
                if Opening::of(&said) == Opening::PartOfHello {
                    return client.shutdown().await;
                }
                return relay(client, outer).await;
            }
        };
        match Opening::of(&said) {
            Opening::Unclear if count == 0 => return relay(client, outer).await,
            Opening::PartOfHello if count == 0 => return Err(io::ErrorKind::UnexpectedEof.into()),
            // Held back, the start of another protocol would wait for ever.
            Opening::Unclear => {
                outer.write_all(&said[sent..]).await?;
                sent = said.len();
            }
            Opening::PartOfHello => {}
            opening => break opening,
        }
    };
    let is_allowed = match &opening {
        Opening::Tls { server_name: Some(name) } => pass.admits(&server.as_host(Some(name))),
        Opening::BadHello => pass.admits(&server.as_host(None)),
        Opening::Http | Opening::Ssh => true,
        _ => server.admits_nameless(&pass),
    };
    let wanted_by = |host: &str| pass.config.interceptor().filter(|it| it.wants(host, server.port)).cloned();
    // Whoever takes the connection over begins again at its first byte.
    let upstream = |outer| Upstream::new(server.way.clone(), (sent == 0).then_some(outer));
    match opening {
        Opening::Other if !is_allowed => Err(io::ErrorKind::PermissionDenied.into()),
        _ if !is_allowed => {
            client.write_all(&ACCESS_DENIED).await?;
            client.shutdown().await
        }
        Opening::Http if pass.reads_names => {
            gate::serve(rewound(said, client), upstream(outer), server.clone(), pass.clone()).await
        }
        Opening::Tls { server_name: Some(host) } if let Some(interceptor) = wanted_by(&host) => {
            let (client, upstream) = (rewound(said, client), upstream(outer));
            interceptor.carry(Intercepted { host, port: server.port, client, upstream }).await
        }
        _ => {
            outer.write_all(&said[sent..]).await?;
            drop(said);
            relay(client, outer).await
        }
    }
}

fn rewound(said: Vec<u8>, client: Box<dyn Duplex>) -> Box<dyn Duplex> {
    let (reader, writer) = tokio::io::split(client);
    Box::new(tokio::io::join(Cursor::new(said).chain(reader), writer))
}
