//! A service in a sandbox, reached from the host's loopback.

use std::net::{Ipv4Addr, SocketAddr};

use prestage_model::{Context, Error, LaunchId, Result};
use tokio::net::TcpListener;
use tokio::task::JoinSet;

use super::carry::Carry;
use crate::Launcher;

/// Each connection is a process in the sandbox. More wait their turn.
const MAX_CONNECTIONS: usize = 256;

/// A port on the host's loopback that leads to a port in a sandbox.
pub struct Forward {
    launcher: Launcher,
    id: LaunchId,
    port: u16,
    listener: TcpListener,
}

impl Launcher {
    /// Joins a stream to a TCP port on the sandbox's own loopback, until the service closes it.
    pub async fn connect_port(
        &self,
        id: &LaunchId,
        port: u16,
        input: impl tokio::io::AsyncRead + Unpin,
        output: impl tokio::io::AsyncWrite + Unpin,
    ) -> Result<()> {
        let (args, doing) =
            (["connect", &port.to_string()], ("port.connect", format!("reach port {port} in the sandbox")));
        Carry { id, args: &args, doing, masked: false }.run(self, input, output).await
    }

    /// Listens on `127.0.0.1` at `local`; or else at `port` if that is free, and otherwise at any port that is.
    pub async fn forward(&self, id: &LaunchId, port: u16, local: Option<u16>) -> Result<Forward> {
        self.caller().require_operator("listen on a port of the host")?;
        let bind = |port| TcpListener::bind((Ipv4Addr::LOCALHOST, port));
        let listener = match bind(local.unwrap_or(port)).await {
            Err(_) if local.is_none() => bind(0).await,
            bound => bound,
        };
        let listener = listener
            .or_fail("port.listen", format_args!("listen on port {}", local.unwrap_or(port)))
            .map_err(|error| error.hint("name another port on the host, or none to get a free one"))?;
        self.ask::<bool>(id, crate::keeper::protocol::Request::Variables).await?.then_some(()).ok_or_else(|| {
            Error::new("launch.stopped", format!("launch {id} is not running"))
                .hint("`prestage ls --all` shows where it stands")
        })?;
        Ok(Forward { launcher: self.clone(), id: id.clone(), port, listener })
    }
}

impl Forward {
    /// Where it listens.
    pub fn address(&self) -> Result<SocketAddr> {
        self.listener.local_addr().or_fail("port.listen", "find the port")
    }

    /// Passes connections on until the future is dropped, or one finds that the launch is no longer running.
    /// `failed` is told of each other connection that fails.
    pub async fn serve(self, failed: impl Fn(Error)) -> Result<()> {
        let mut connections = JoinSet::new();
        loop {
            tokio::select! {
                accepted = self.listener.accept(), if connections.len() < MAX_CONNECTIONS => {
                    let (client, _) = accepted.or_fail("port.listen", "accept a connection")?;
                    let (launcher, id, port, _) = (self.launcher.clone(), self.id.clone(), self.port, client.set_nodelay(true));
                    let (input, output) = client.into_split();
                    connections.spawn(async move { launcher.connect_port(&id, port, input, output).await });
                }
                Some(ended) = connections.join_next() => match ended {
                    Ok(Err(error)) if error.code.starts_with("launch.") => return Err(error),
                    Ok(Err(error)) => failed(error),
                    _ => {}
                }
            }
        }
    }
}
