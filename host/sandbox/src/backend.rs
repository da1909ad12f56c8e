use std::fmt;
use std::os::fd::OwnedFd;
use std::path::Path;

use async_trait::async_trait;
use prestage_model::{BackendKind, Error, LaunchId, Limits, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncWrite};

use crate::layers::names_in;
use crate::{LayerId, Layers, Placement};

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

    /// The error for a sandbox whose files something else has taken, as `how` says.
    pub(crate) fn lost(&self, code: &'static str, how: impl fmt::Display) -> Error {
        Error::new(code, format!("{how} behind Prestage's back"))
            .hint(format!("its files are gone; forget it with `prestage rm --force {}`", self.launch))
    }

    /// The sandboxes that have a folder in `dir`.
    pub(crate) fn all_in(dir: &Path) -> Result<Vec<Self>> {
        let names = if dir.exists() { names_in(dir)? } else { Vec::new() };
        Ok(names.iter().filter_map(|name| Self::parse(name)).collect())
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
    /// Where it runs.
    pub placement: Placement,
    /// Whether it is new, and whether more like it are to be expected.
    pub start: Start,
}

/// The occasion on which a sandbox starts.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Start {
    /// It is new.
    #[default]
    Cold,
    /// It is new and of a snapshot, so a backend may keep others like it ready.
    Warm,
    /// It has run before, and must have the files that it had.
    Again,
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

/// Says why a sandbox must not reach an address, if it must not.
pub type Closed = std::sync::Arc<dyn Fn(std::net::Ipv4Addr) -> Option<&'static str> + Send + Sync>;

/// One thing that a backend needs of the host.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Check {
    /// Which backend.
    pub backend: BackendKind,
    /// What was looked at.
    pub name: String,
    /// Whether sandboxes can run as it is.
    pub ok: bool,
    /// What was found.
    pub found: String,
    /// The command that mends or improves it.
    pub fix: Option<String>,
}

impl Check {
    /// What was found, or the error with its hint as the fix.
    pub(crate) fn of(backend: BackendKind, name: &str, result: Result<String>) -> Self {
        match result {
            Ok(found) => Self { backend, name: name.into(), ok: true, found, fix: None },
            Err(error) => Self { backend, name: name.into(), ok: false, found: error.message, fix: error.hint },
        }
    }
}

/// Starts and removes a sandbox of nothing but Prestage's tools.
pub(crate) async fn trial(backend: &dyn Backend, layers: &Layers, placement: Placement) -> Result<String> {
    let id = SandboxId { launch: LaunchId::from_random(fastrand::u64(..)), number: 0 };
    let _hold = layers.hold()?;
    let started = backend.start(&id, &Spec { layers: vec![layers.tools()?], placement, ..Spec::default() }).await;
    started.and(backend.destroy(&id).await).map(|()| "started and removed".into())
}

/// Somewhere to run sandboxes.
#[async_trait]
pub trait Backend: Send + Sync {
    /// Starts a sandbox, new or stopped. A limit that cannot be enforced is an error.
    async fn start(&self, id: &SandboxId, spec: &Spec) -> Result<()>;

    /// Connects to a sandbox, or finds that it is not running.
    async fn connect(&self, id: &SandboxId) -> Result<Option<Connection>>;

    /// Whether a sandbox is running. This disturbs no connection.
    async fn is_running(&self, id: &SandboxId) -> Result<bool>;

    /// The addresses that a running sandbox is kept from, besides those of the keeper's own machine.
    async fn closed_to(&self, _id: &SandboxId) -> Result<Option<Closed>> {
        Ok(None)
    }

    /// What ended a sandbox that we did not stop, where the backend can tell.
    async fn why_ended(&self, _id: &SandboxId) -> Option<Error> {
        None
    }

    /// Returns once the files of a sandbox, which may be running, are safely on disk.
    async fn sync(&self, id: &SandboxId) -> Result<()>;

    /// Kills whatever runs in a sandbox, and returns once its files are safely on disk.
    async fn stop(&self, id: &SandboxId) -> Result<()>;

    /// Stops a sandbox and turns what it changed into a layer. The sandbox is gone afterwards.
    async fn capture(&self, id: &SandboxId, layer: &LayerId) -> Result<()>;

    /// Removes all trace of a sandbox, in whatever state it is.
    async fn destroy(&self, id: &SandboxId) -> Result<()>;

    /// Every sandbox of which there is a trace.
    async fn list(&self) -> Result<Vec<SandboxId>>;

    /// Those of one launch.
    async fn list_of(&self, launch: &LaunchId) -> Result<Vec<SandboxId>> {
        Ok(self.list().await?.into_iter().filter(|id| id.launch == *launch).collect())
    }
}
