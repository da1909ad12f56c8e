use std::net::{Ipv4Addr, SocketAddr};
use std::num::NonZeroU32;

use prestage::Launcher;
use prestage::access::{CreateToken, ListTokens, Role};
use prestage::background::Background;
use prestage::launch::Keepers;
use prestage_server::http::{Server, Settings};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::Notify;

use crate::output;

/// Offer the HTTP API and the console
#[derive(clap::Args)]
#[command(after_help = "Examples:
  prestage serve
  prestage serve --listen 0.0.0.0:7433 --public-url https://prestage.example.com")]
pub struct Serve {
    /// Where to listen; a port alone is on loopback, and with port 0 the system chooses one
    #[arg(long, env = "PRESTAGE_LISTEN", value_name = "ADDRESS:PORT", default_value_t = Settings::default().listen)]
    #[arg(value_parser = address)]
    listen: SocketAddr,
    /// A name that clients use for this server, such as that of a proxy in front of it; the first is used in links
    #[arg(long, env = "PRESTAGE_PUBLIC_URL", value_name = "URL", value_delimiter = ',')]
    public_url: Vec<String>,
    /// Requests a second that each token may make
    #[arg(long, env = "PRESTAGE_RATE", value_name = "COUNT", default_value_t = Settings::default().rate)]
    rate: NonZeroU32,
    /// Event streams that each token may have open
    #[arg(long, env = "PRESTAGE_STREAMS", value_name = "COUNT", default_value_t = Settings::default().streams)]
    streams: u32,
    #[command(flatten)]
    operate: super::operate::Operate,
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    match text.strip_prefix("localhost:").unwrap_or(text).parse::<u16>() {
        Ok(port) => Ok((Ipv4Addr::LOCALHOST, port).into()),
        Err(_) => text.parse().map_err(|_| "write 127.0.0.1:7433 for this machine alone, or 0.0.0.0:7433 for any"),
    }
}

impl Serve {
    pub async fn run(self, launcher: &Launcher) -> anyhow::Result<()> {
        super::keeper::allow_many_files();
        let launcher = launcher.with_keepers(Keepers::InProcess);
        let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
        let Self { listen, public_url: public_urls, rate, streams, operate } = self;
        operate.start_log();
        let background = Background::new(&launcher, operate.time_limits());
        let server = Server::bind(launcher.clone(), Settings { listen, public_urls, rate, streams }).await?;
        let membership = launcher.join_servers().await?;
        let server = server.monitored(&background)?;
        let server = server.merge(prestage_server::console::router());
        greet(&launcher, &server).await?;

        let stop = Notify::new();
        let signals = async {
            let mut next = async || tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} };
            next().await;
            tracing::info!("Stopping once the requests under way are answered. Sandboxes go on running.");
            stop.notify_one();
            // A second signal does not wait for them.
            next().await;
        };
        let background = tokio::spawn(async move { background.run().await });
        tokio::select! { () = server.run(stop.notified()) => {}, () = signals => {} }
        background.abort();
        if let Some(membership) = membership {
            membership.leave().await;
        }
        Ok(launcher.store().await?.flush().await?)
    }
}

async fn greet(launcher: &Launcher, server: &Server) -> anyhow::Result<()> {
    let url = server.url();
    if !server.address().ip().is_loopback() && !url.starts_with("https:") {
        tracing::warn!("other machines can reach this server, and tokens travel unencrypted: put a TLS proxy in front");
    }
    let is_first = async || anyhow::Ok(launcher.run(ListTokens::default()).await?.is_empty());
    // Of servers that start together, one makes it.
    let (store, job, me) = (launcher.store().await?, "first token", prestage::launch::new_id()?);
    if is_first().await? && store.acquire_lease(job, me.as_str(), std::time::Duration::from_secs(10)).await? {
        if is_first().await? {
            let first = CreateToken { name: "first".parse()?, scope: None, role: Role::Admin, expires: None };
            output::line(format!("Sign in at {url}/#token={}", launcher.run(first).await?.secret))?;
            tracing::info!("That link holds an admin token for the whole server, and is shown this once.");
        }
        store.release_lease(job, me.as_str()).await?;
    }
    Ok(output::line(format!("Listening on http://{}", server.address()))?)
}
