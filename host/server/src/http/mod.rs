//! The HTTP API. Who may do what is the library's to say: a route only runs an operation for the request's token.

mod auth;
mod connections;
mod dispatch;
mod fields;
mod guard;
mod hints;
mod idempotency;
mod lapse;
mod limits;
mod metrics;
mod monitor;
mod openapi;
mod page;
mod problem;
mod reply;
mod route;
mod routes;
mod stream;

use std::net::SocketAddr;
use std::num::NonZeroU32;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use axum::Router;
use axum::http::header;
use axum::routing::get;
use prestage::{Error, Launcher, Result};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use url::Url;

pub use self::problem::Problem;
pub use self::route::Route;
pub use self::routes::routes;

/// How long the requests under way get to end, once the server is to stop.
const GRACE: Duration = Duration::from_secs(20);
/// How long their answers then get to be read.
const LAST_WRITES: Duration = Duration::from_secs(1);

static DOCUMENT: LazyLock<String> = LazyLock::new(|| openapi::document(&routes()).to_string());

/// How a [`Server`] is reached, and how much it takes.
#[derive(Debug, Clone)]
pub struct Settings {
    /// The address and port. With port 0, the system chooses one.
    pub listen: SocketAddr,
    /// What clients call it, other than `localhost` or an address. The first is used in links.
    pub public_urls: Vec<String>,
    /// Requests a second, for each token.
    pub rate: NonZeroU32,
    /// Open streams, for each token.
    pub streams: u32,
}

impl Default for Settings {
    fn default() -> Self {
        let rate = const { NonZeroU32::new(2000).unwrap() };
        Self { listen: ([127, 0, 0, 1], 7433).into(), public_urls: Vec::new(), rate, streams: 1000 }
    }
}

/// What all requests share.
struct Api {
    /// The operator's. It finds out who is asking, and runs nothing for them.
    launcher: Launcher,
    public_urls: Vec<Url>,
    limits: limits::Limits,
    watches: lapse::Watches,
    /// Requests under way, whether or not their clients are still there.
    work: TaskTracker,
    stop: CancellationToken,
}

/// A server that has its port, and has yet to [`run`](Self::run).
pub struct Server {
    api: Arc<Api>,
    listener: TcpListener,
    address: SocketAddr,
    router: Router,
}

impl Server {
    /// Takes the port.
    pub async fn bind(launcher: Launcher, settings: Settings) -> Result<Self> {
        let Settings { listen, public_urls, rate, streams } = settings;
        let public_urls = public_urls.iter().map(|url| public_url(url)).collect::<Result<_>>()?;
        let bound = TcpListener::bind(listen).await.and_then(|listener| Ok((listener.local_addr()?, listener)));
        let (address, listener) = bound.map_err(|cause| {
            Error::new("server.listen", format!("could not listen on {listen}: {cause}"))
                .hint("choose another address or port with --listen")
        })?;
        let api = Arc::new(Api {
            launcher,
            public_urls,
            limits: limits::Limits::new(rate, streams),
            watches: lapse::Watches::default(),
            work: TaskTracker::new(),
            stop: CancellationToken::new(),
        });
        let document = || async { ([(header::CONTENT_TYPE, "application/json")], DOCUMENT.as_str()) };
        let router = dispatch::router(routes()).route("/openapi.json", get(document)).with_state(api.clone());
        Ok(Self { api, listener, address, router })
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// What a person types to reach it, with no slash at the end.
    pub fn url(&self) -> String {
        match self.api.public_urls.first() {
            Some(url) => url.origin().ascii_serialization(),
            None if self.address.ip().is_unspecified() => format!("http://localhost:{}", self.address.port()),
            None => format!("http://{}", self.address),
        }
    }

    /// Adds routes that see to their own access. They get the check of the host's name and the security headers.
    #[must_use]
    pub fn merge(self, routes: Router) -> Self {
        Self { router: self.router.merge(routes), ..self }
    }

    /// Answers requests until `stop` is ready, and then those under way. Sandboxes go on running.
    pub async fn run(self, stop: impl Future<Output = ()>) {
        let Self { api, listener, router, .. } = self;
        let router = router.layer(axum::middleware::from_fn_with_state(api.clone(), guard::guard));
        let stop = async {
            stop.await;
            api.stop.cancel();
        };
        let (connections, ()) = tokio::join!(connections::accept(listener, router, &api.stop), stop);
        api.work.close();
        if tokio::time::timeout(GRACE, api.work.wait()).await.is_err() {
            tracing::warn!(requests = api.work.len(), "stopping with requests under way");
        }
        let _ = tokio::time::timeout(LAST_WRITES, connections.wait()).await;
    }
}

fn public_url(text: &str) -> Result<Url> {
    let is_bare = |url: &Url| matches!(url.scheme(), "http" | "https") && url.path() == "/";
    text.trim().parse().ok().filter(is_bare).ok_or_else(|| {
        Error::new("http.public_url", format!("{text:?} is not a server's URL"))
            .hint("give a scheme and a host, with no path, such as https://prestage.example.com")
    })
}
