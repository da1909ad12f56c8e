use std::fmt;
use std::os::fd::OwnedFd;

use async_trait::async_trait;
use prestage_model::{LaunchId, Limits, Result};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncWrite};

use crate::LayerId;

/// The name of one of a launch's successive sandboxes.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SandboxId {
    /// The launch that it belongs to.
    pub launch: LaunchId,
    /// Tells it from the launch's others.
    pub number: u32,
}

impl SandboxId {
    /// The inverse of `Display`.
    pub fn parse(text: &str) -> Option<Self> {
        let (launch, number) = text.split_once('-')?;
        Some(Self { launch: launch.parse().ok()?, number: number.parse().ok()? })
    }
}

impl fmt::Display for SandboxId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.launch, self.number)
    }
}

/// What a sandbox is made of.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Spec {
    /// Its layers, lowest first.
    pub layers: Vec<LayerId>,
    /// The limits that were asked for.
    pub limits: Limits,
}

/// A stream of bytes in both directions.
pub trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Duplex for T {}

/// The ways into and out of a running sandbox.
pub struct Connection {
    /// The stream to its runner. Opening one closes the one before.
    pub runner: Box<dyn Duplex>,
    /// The tun device that ends its only link, where the keeper is to carry its traffic.
    pub link: Option<OwnedFd>,
}

/// One thing that a backend needs of the host.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Check {
    /// What was looked at.
    pub name: String,
    /// Whether sandboxes can run as it is.
    pub ok: bool,
    /// What was found.
    pub found: String,
    /// The command that mends or improves it.
    pub fix: Option<String>,
}

/// Somewhere to run sandboxes.
#[async_trait]
pub trait Backend: Send + Sync {
    /// Its name, as `--backend` takes it.
    fn name(&self) -> &'static str;

    /// Starts a sandbox, new or stopped. A limit that cannot be enforced is an error.
    async fn start(&self, id: &SandboxId, spec: &Spec) -> Result<()>;

    /// Connects to a sandbox, or finds that it is not running.
    async fn connect(&self, id: &SandboxId) -> Result<Option<Connection>>;

    /// Whether a sandbox is running. This disturbs no connection.
    async fn is_running(&self, id: &SandboxId) -> Result<bool>;

    /// Kills whatever runs in a sandbox, and returns once its files are safely on disk.
    async fn stop(&self, id: &SandboxId) -> Result<()>;

    /// Stops a sandbox and turns what it changed into a layer. The sandbox is gone afterwards.
    async fn capture(&self, id: &SandboxId, layer: &LayerId) -> Result<()>;

    /// Removes all trace of a sandbox, in whatever state it is.
    async fn destroy(&self, id: &SandboxId) -> Result<()>;

    /// Every sandbox of which there is a trace.
    async fn list(&self) -> Result<Vec<SandboxId>>;

    /// What the host has and lacks.
    async fn doctor(&self) -> Vec<Check>;
}
