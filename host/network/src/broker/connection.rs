//! One of the sandbox's TLS connections to a bound host, and each request on it.

use std::collections::BTreeSet;
use std::io;
use std::sync::Arc;

use http::header::{CONTENT_TYPE, HOST};
use http::uri::Authority;
use http::{HeaderMap, HeaderValue, Method, Request, Response, StatusCode};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::upgrade::{self, OnUpgrade};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use prestage_model::Secret;

use super::body::{self, Body};
use super::credentials::Credentials;
use super::masks::Masks;
use super::server::{Failure, Server};
use super::{Binding, Broker, answer, websocket};
use crate::intercept::Intercepted;

struct Connection {
    broker: Arc<Broker>,
    host: String,
    port: u16,
    server: tokio::sync::Mutex<Server>,
    /// The placeholders whose values the server has been sent.
    used: Mutex<BTreeSet<String>>,
    /// The client's and the server's end of a WebSocket, once both have agreed on one.
    upgrade: Mutex<Option<(OnUpgrade, OnUpgrade)>>,
}

pub async fn carry(broker: Arc<Broker>, Intercepted { host, port, client, upstream }: Intercepted) -> io::Result<()> {
    let (authority, connector) = broker.tls().await.inspect_err(|error| {
        broker.values.warn(format!("no bound value can be sent, since TLS could not be set up: {error}"));
    })?;
    let client = authority.acceptor(&host)?.accept(client).await.inspect_err(|error| {
        if error.kind() == io::ErrorKind::InvalidData {
            broker.values.warn(format!(
                "a program could not speak TLS with the broker of {host} ({error}); it must use HTTP/1.1 and trust \
                 the certificates in $SSL_CERT_FILE"
            ));
        }
    })?;
    let server = Server::new(&host, upstream, connector.clone())?.into();
    let connection = Connection { broker, host, port, server, used: Mutex::default(), upgrade: Mutex::default() };
    let serve = async {
        let service = service_fn(|request| connection.answer(request));
        let mut builder = http1::Builder::new();
        let serving = builder.auto_date_header(false).serve_connection(TokioIo::new(client), service);
        serving.with_upgrades().await.map_err(io::Error::other)?;
        let Some((client, server)) = connection.upgrade.lock().take() else { return Ok(()) };
        websocket::relay(client, server, || connection.masks()).await
    };
    let mut bindings = connection.broker.bindings.subscribe();
    let is_over = |bindings: &Vec<Binding>| connection.used.lock().iter().any(|used| !connection.has(bindings, used));
    tokio::select! {
        biased;
        _ = bindings.wait_for(is_over) => Err(io::Error::other("a binding that it used has ended")),
        served = serve => served,
    }
}

impl Connection {
    fn has(&self, bindings: &[Binding], placeholder: &str) -> bool {
        bindings.iter().any(|binding| binding.placeholder == placeholder && binding.reaches(&self.host, self.port))
    }

    fn masks(&self) -> Masks {
        self.broker.hidden.lock().masks()
    }

    /// An error ends the connection with no answer, as the server has ended its own.
    async fn answer(&self, mut request: Request<Incoming>) -> hyper::Result<Response<Body>> {
        if !self.is_addressed_by(&request) {
            return Ok(self.refusal(StatusCode::MISDIRECTED_REQUEST, "it names another host than its TLS did"));
        }
        if let Err(reason) = self.fill_in(request.headers_mut()).await {
            return Ok(self.refusal(StatusCode::BAD_GATEWAY, &reason));
        }
        let wanted = answer::ask_plainly(request.headers_mut(), &self.masks());
        let client = websocket::is_asked_for(request.headers_mut()).then(|| upgrade::on(&mut request));
        let mut response = match self.server.lock().await.send(request).await {
            Ok(response) => response,
            Err(Failure::Broken(error)) => return Err(error),
            Err(Failure::Unreached(error)) if error.kind() == io::ErrorKind::InvalidData => {
                let reason = format!("the host's trust store does not vouch for the server ({error})");
                return Ok(self.refusal(StatusCode::BAD_GATEWAY, &reason));
            }
            Err(Failure::Unreached(error)) => {
                return Ok(self.refusal(StatusCode::BAD_GATEWAY, &format!("the server was not reached ({error})")));
            }
        };
        if response.status() == StatusCode::SWITCHING_PROTOCOLS {
            let Some(client) = client else {
                return Ok(self.refusal(StatusCode::BAD_GATEWAY, "the server switched protocols unasked"));
            };
            *self.upgrade.lock() = Some((client, upgrade::on(&mut response)));
        }
        let masked = answer::masked(response, wanted, &self.masks());
        Ok(masked.unwrap_or_else(|reason| self.refusal(StatusCode::BAD_GATEWAY, reason)))
    }

    /// A server that many customers share goes by these, so a value could otherwise reach another of them.
    fn is_addressed_by(&self, request: &Request<Incoming>) -> bool {
        let is_ours = |named: &Authority| {
            let text = named.as_str().strip_suffix(&format!(":{}", self.port)).unwrap_or(named.as_str());
            text.strip_suffix('.').unwrap_or(text).eq_ignore_ascii_case(&self.host)
        };
        let hosts: Vec<_> =
            request.headers().get_all(HOST).iter().map(|it| Authority::try_from(it.as_bytes())).collect();
        matches!(&hosts[..], [Ok(named)] if is_ours(named))
            && request.uri().authority().is_none_or(is_ours)
            && request.method() != Method::CONNECT
    }

    async fn fill_in(&self, headers: &mut HeaderMap) -> Result<(), String> {
        for (name, value) in headers.iter_mut() {
            if let Some(credentials) = Credentials::of(name, value)
                && let Some(filled) = self.filled(credentials).await?
            {
                *value = filled;
            }
        }
        Ok(())
    }

    /// The header with the real values, if it holds a placeholder that is bound to this host.
    async fn filled(&self, mut credentials: Credentials) -> Result<Option<HeaderValue>, String> {
        let mut is_changed = false;
        for part in &mut credentials.parts {
            if let Some(value) = self.value_for(&String::from_utf8_lossy(part)).await? {
                (**part, is_changed) = (value.expose().trim_ascii().into(), true);
            }
        }
        if !is_changed {
            return Ok(None);
        }
        if let Some(login) = credentials.login() {
            self.broker.hidden.lock().add_login(Secret::new(login.as_bytes()));
        }
        credentials.header().map(Some).ok_or_else(|| "the bound value holds a line break or a control character".into())
    }

    async fn value_for(&self, placeholder: &str) -> Result<Option<Secret>, String> {
        if !self.has(&self.broker.bindings.borrow(), placeholder) {
            return Ok(None);
        }
        // From here on, the end of the binding cuts this connection.
        self.used.lock().insert(placeholder.into());
        let found = self.broker.values.value(placeholder).await.map_err(|error| error.message)?;
        let found = found.filter(|(_, hosts)| hosts.iter().any(|host| host.matches(&self.host, self.port)));
        Ok(found.map(|(value, _)| value).inspect(|value| self.broker.hide(value)))
    }

    fn refusal(&self, status: StatusCode, reason: &str) -> Response<Body> {
        let message = format!("a request to {} was not carried: {reason}", self.host);
        let mut response = Response::new(body::whole(format!("prestage: {message}\n")));
        self.broker.values.warn(message);
        *response.status_mut() = status;
        response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("text/plain"));
        response
    }
}
