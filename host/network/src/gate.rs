//! Judges each plain HTTP request of a connection, to a server or to a proxy.

use std::io;
use std::sync::Arc;

use bytes::Bytes;
use http::header::{CONNECTION, CONTENT_TYPE, HOST, PROXY_AUTHORIZATION};
use http::uri::Authority;
use http::{HeaderValue, Method, Request, Response, StatusCode};
use http_body_util::{Either, Full};
use hyper::body::Incoming;
use hyper::client::conn::http1::{self as client, SendRequest};
use hyper::server::conn::http1 as server;
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use prestage_model::network::{Destination, Protocol};
use tokio::task::JoinSet;

use crate::dial::Way;
use crate::dns;
use crate::inspect::{self, Server};
use crate::intercept::{Duplex, Upstream};
use crate::pass::Pass;
use crate::policy::never_reachable;
use crate::rules::Cause;

const MAX_HEADERS: usize = 256;
const BLOCKED: &str = "Blocked by the sandbox's network policy. `prestage timeline` says what would allow it.\n";

type Body = Either<Incoming, Full<Bytes>>;

struct Gate {
    pass: Arc<Pass>,
    server: Server,
    upstream: Upstream,
    /// The connection onward between requests, and the task that drives it.
    onward: Mutex<Option<(SendRequest<Incoming>, JoinSet<()>)>>,
    /// The last name that was found not to lead to the host.
    vetted: Mutex<Option<String>>,
    /// Both ends of a connection that has left HTTP, and the far end if it is now a tunnel.
    upgraded: Mutex<Option<(OnUpgrade, OnUpgrade, Option<Destination>)>>,
}

pub(crate) async fn serve(
    client: Box<dyn Duplex>,
    upstream: Upstream,
    server: Server,
    pass: Arc<Pass>,
) -> io::Result<()> {
    let (onward, vetted, upgraded) = Default::default();
    let gate = Arc::new(Gate { pass, server, upstream, onward, vetted, upgraded });
    let shared = gate.clone();
    let mut options = server::Builder::new();
    options.half_close(true).preserve_header_case(true).auto_date_header(false).header_read_timeout(None);
    let service = hyper::service::service_fn(move |request| shared.clone().answer(request));
    let served = options.max_headers(MAX_HEADERS).serve_connection(TokioIo::new(client), service).with_upgrades();
    served.await.map_err(io::Error::other)?;

    let Some((client, outer, target)) = gate.upgraded.lock().take() else { return Ok(()) };
    let (client, outer) = tokio::try_join!(client, outer).map_err(io::Error::other)?;
    let (client, outer) = (Box::new(TokioIo::new(client)), Box::new(TokioIo::new(outer)));
    match (target, &gate.server.way) {
        (Some(Destination { name, address, port, .. }), Way::Proxy(proxy) | Way::Forwarded(proxy)) => {
            let host = name.or(address.map(|address| address.to_string())).unwrap_or_default();
            let server = Server { address, port, way: Way::Tunnel(proxy.clone(), format!("{host}:{port}")) };
            inspect::carry(client, outer, server, gate.pass.clone()).await
        }
        _ => inspect::relay(client, outer).await,
    }
}

impl Gate {
    async fn answer(self: Arc<Self>, mut request: Request<Incoming>) -> io::Result<Response<Body>> {
        if let Way::Forwarded(proxy) = &self.server.way {
            let host = request.headers().get(HOST).and_then(|host| host.to_str().ok()).unwrap_or_default();
            let path = request.uri().path_and_query().map_or("/", |path| path.as_str());
            *request.uri_mut() = format!("http://{host}{path}").parse().map_err(io::Error::other)?;
            request.headers_mut().extend(proxy.authorization.clone().map(|value| (PROXY_AUTHORIZATION, value)));
        }
        let target = request.uri().authority().map(|authority| {
            let usual = match request.uri().scheme_str() {
                Some("http") => 80,
                Some("https") => 443,
                _ => 0,
            };
            remote(authority.host(), authority.port_u16().unwrap_or(usual))
        });
        if !self.admits(&request, target.as_ref()) || !self.keeps_off_the_host(target.as_ref()).await {
            return Ok(own_answer(StatusCode::FORBIDDEN, BLOCKED));
        }
        let (is_tunnel, client) = (request.method() == Method::CONNECT, hyper::upgrade::on(&mut request));
        let (mut sender, driver) = match self.connect().await {
            Ok(onward) => onward,
            Err(error) => return Ok(own_answer(StatusCode::BAD_GATEWAY, format!("Could not connect: {error}\n"))),
        };
        let mut response = sender.send_request(request).await.map_err(io::Error::other)?;
        *self.onward.lock() = Some((sender, driver));
        let opens_tunnel = is_tunnel && response.status().is_success();
        if opens_tunnel || response.status() == StatusCode::SWITCHING_PROTOCOLS {
            *self.upgraded.lock() = Some((client, hyper::upgrade::on(&mut response), target.filter(|_| opens_tunnel)));
        }
        Ok(if opens_tunnel { Response::new(Either::Right(Full::default())) } else { response.map(Either::Left) })
    }

    /// A request may name a host in its first line and in its headers, and servers differ on which counts.
    fn admits(&self, request: &Request<Incoming>, target: Option<&Destination>) -> bool {
        let mut hosts = request.headers().get_all(HOST).iter().map(|host| {
            let authority = Authority::try_from(host.as_bytes()).ok().filter(|it| !it.as_str().contains('@'));
            authority.map_or_else(|| String::from_utf8_lossy(host.as_bytes()).into(), |it| it.host().to_owned())
        });
        match (target, &self.server.way) {
            (Some(target), _) => {
                // Parsers disagree on where the host starts after a user's name.
                let has_user = request.uri().authority().is_some_and(|it| it.as_str().contains('@'));
                (!has_user || self.pass.config.leaves_proxy_open())
                    && self.pass.admits(target)
                    && hosts.all(|host| self.pass.admits(&remote(&host, target.port)))
            }
            // The proxy would choose a host by the header, or serve pages of its own.
            (None, Way::Proxy(_)) => self.pass.config.leaves_proxy_open(),
            (None, _) if !request.headers().contains_key(HOST) => self.server.admits_nameless(&self.pass),
            (None, _) => hosts.all(|host| self.pass.admits(&self.server.as_host(Some(host.trim_end_matches('.'))))),
        }
    }

    /// Safety rule 7 for a host that a proxy is asked for, as far as our own resolvers know its addresses.
    async fn keeps_off_the_host(&self, target: Option<&Destination>) -> bool {
        let (config, policy) = (&self.pass.config, self.pass.config.policy());
        let Some(target) = target.filter(|_| !config.leaves_proxy_open()) else { return true };
        let addresses = match &target.name {
            Some(name) if self.vetted.lock().as_ref() == Some(name) => return true,
            Some(name) if name.rsplit('.').next() == Some("localhost") => vec![std::net::Ipv4Addr::LOCALHOST],
            Some(name) => {
                let found = tokio::time::timeout(dns::PATIENCE_BEHIND_PROXY, dns::resolve(name, config)).await;
                found.ok().and_then(Result::ok).unwrap_or_default()
            }
            None => Vec::from_iter(target.address),
        };
        let reason = addresses.into_iter().find_map(|ip| never_reachable(ip).or(config.why_closed(ip)));
        match reason {
            Some(reason) => policy.refuse(target, Cause::Never(reason)),
            None => self.vetted.lock().clone_from(&target.name),
        }
        reason.is_none()
    }

    async fn connect(&self) -> io::Result<(SendRequest<Incoming>, JoinSet<()>)> {
        let kept = self.onward.lock().take();
        if let Some((mut sender, driver)) = kept
            && sender.ready().await.is_ok()
        {
            return Ok((sender, driver));
        }
        let outer = TokioIo::new(self.upstream.dial().await?);
        let handshake = client::Builder::new().preserve_header_case(true).max_headers(MAX_HEADERS).handshake(outer);
        let (sender, connection) = handshake.await.map_err(io::Error::other)?;
        let mut driver = JoinSet::new();
        // Its failure shows in the response.
        driver.spawn(async { _ = connection.with_upgrades().await });
        Ok((sender, driver))
    }
}

/// A host that the far end is asked to reach in its turn.
fn remote(host: &str, port: u16) -> Destination {
    let address = host.parse().ok();
    let name = address.is_none().then(|| host.trim_end_matches('.').to_ascii_lowercase());
    Destination { name, address, port, protocol: Protocol::Tcp }
}

fn own_answer(status: StatusCode, text: impl Into<Bytes>) -> Response<Body> {
    let mut response = Response::new(Either::Right(Full::new(text.into())));
    *response.status_mut() = status;
    let headers = [(CONTENT_TYPE, "text/plain"), (CONNECTION, "close")];
    response.headers_mut().extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}
