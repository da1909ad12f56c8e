//! The client of `prestage serve` that the `prestage` command uses: a WebSocket for each of the library's connections.
//!
//! ```no_run
//! # fn example(launcher: prestage::Launcher) -> prestage::Result<()> {
//! let remote = launcher.with_server(prestage_server::remote::server("https://prestage.example.com", "pst_…", false)?);
//! # Ok(()) }
//! ```

pub(crate) mod pump;

use std::time::Duration;

use prestage::model::{Context, Settings, root_cause};
use prestage::remote::Server;
use prestage::{Error, Result};
use reqwest::header::{self, HeaderValue};
use reqwest::{Client, Response, StatusCode, redirect};
use serde::Deserialize;
use tokio::net::UnixStream;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::handshake::client::generate_key;
use tokio_tungstenite::tungstenite::protocol::{Message, Role};
use url::{Host, Url};

const PATIENCE: Duration = Duration::from_secs(30);

/// The server that `PRESTAGE_SERVER` names, if it names one, with the token in `PRESTAGE_TOKEN`.
pub fn from_env() -> Result<Option<Server>> {
    let names = ["PRESTAGE_SERVER", "PRESTAGE_TOKEN", "PRESTAGE_PLAIN_HTTP"];
    let settings: Settings = names.into_iter().filter_map(|name| Some((name, std::env::var_os(name)?))).collect();
    let Some(url) = settings.get("PRESTAGE_SERVER") else { return Ok(None) };
    let token = settings.get("PRESTAGE_TOKEN").ok_or_else(|| {
        Error::new("access.token", "PRESTAGE_SERVER is set, and PRESTAGE_TOKEN is not")
            .hint("an admin makes one with `prestage token create`; unset PRESTAGE_SERVER to work on this machine")
    })?;
    server(&url, &token, settings.consent("PRESTAGE_PLAIN_HTTP")?).map(Some)
}

/// The server at `url`. Beyond this machine that must be HTTPS, unless `plain_http` says that the network is trusted.
pub fn server(url: &str, token: &str, plain_http: bool) -> Result<Server> {
    let is_web = |url: &Url| matches!(url.scheme(), "http" | "https") && url.username().is_empty();
    let url = url.parse().and_then(|url: Url| url.join("/v1/remote")).ok().filter(is_web).ok_or_else(|| {
        Error::new("server.invalid", "PRESTAGE_SERVER is not a server's URL")
            .hint("write it as https://prestage.example.com")
    })?;
    let is_here = match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    };
    let mut client = Client::builder().http1_only().redirect(redirect::Policy::none());
    if url.scheme() == "http" {
        if !is_here && !plain_http {
            return Err(Error::new(
                "server.invalid",
                "over http:// the token and every secret would travel unencrypted",
            )
            .hint("use https://, or set PRESTAGE_PLAIN_HTTP=1 on a network that you trust"));
        }
        // Reading the system's certificates would take longer than the command.
        client = client.tls_certs_only([]);
    }
    let client =
        if is_here { client.no_proxy() } else { client }.build().or_fail("server.unreachable", "set up HTTPS")?;
    let mut bearer = HeaderValue::try_from(format!("Bearer {token}")).or_fail("access.token", "use PRESTAGE_TOKEN")?;
    bearer.set_sensitive(true);
    Ok(Server::new(move || connect(client.clone(), url.clone(), bearer.clone())))
}

async fn connect(client: Client, url: Url, bearer: HeaderValue) -> Result<UnixStream> {
    let origin = url.origin().ascii_serialization();
    let unreachable = |cause: String| {
        Error::new("server.unreachable", format!("could not reach {origin}: {cause}")).hint(
            match cause.contains("InvalidContentType") {
                true => "it does not speak TLS: write http:// in PRESTAGE_SERVER, or put a TLS proxy in front of it",
                false => {
                    "check PRESTAGE_SERVER, that `prestage serve` runs there, and that any proxy passes WebSockets"
                }
            },
        )
    };
    let failed = |error: reqwest::Error| unreachable(root_cause(&error).to_string());
    let request = client
        .get(url)
        .header(header::AUTHORIZATION, bearer)
        .header(header::CONNECTION, "upgrade")
        .header(header::UPGRADE, "websocket")
        .header(header::SEC_WEBSOCKET_VERSION, "13")
        .header(header::SEC_WEBSOCKET_KEY, generate_key());
    let open = async {
        let response = request.send().await.map_err(failed)?;
        match response.status() {
            StatusCode::SWITCHING_PROTOCOLS => response.upgrade().await.map_err(failed),
            status => Err(refusal(response).await.unwrap_or_else(|| unreachable(format!("it answers {status}")))),
        }
    };
    let upgraded =
        tokio::time::timeout(PATIENCE, open).await.map_err(|_| unreachable("it does not answer".into()))??;
    let socket = WebSocketStream::from_raw_socket(upgraded, Role::Client, None).await;
    let (ours, theirs) = UnixStream::pair().or_fail("io", "make a socket")?;
    let bytes_of = |message| if let Message::Binary(bytes) = message { Some(bytes) } else { None };
    tokio::spawn(pump::pump(socket, theirs, Message::Ping(Default::default()), bytes_of));
    Ok(ours)
}

async fn refusal(response: Response) -> Option<Error> {
    #[derive(Deserialize)]
    struct Problem {
        code: String,
        detail: String,
        hint: Option<String>,
    }
    let Problem { code, detail, hint } = response.json().await.ok()?;
    Some(Error { code: code.into(), message: detail, hint })
}
