//! A sandbox's container, and what is done to it in the same way however it is reached.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use bollard::models::{ContainerInspectResponse, ContainerUpdateBody, RestartPolicyNameEnum};
use bollard::query_parameters::{LogsOptions, RemoveContainerOptions, RestartContainerOptions, StopContainerOptions};
use futures_util::TryStreamExt;
use prestage_model::{Context, Error, Result};
use prestage_wire::Contained;
use serde::{Deserialize, Serialize};
use tokio::sync::OnceCell;

use super::blueprint::restart_policy;
use super::engine::{self, Client, found, has_status};
use super::relayed::Relayed;
use super::shared::Shared;
use crate::{Connection, Engine, SandboxId};

const RECORD: &str = "container.json";
/// How long init may take to listen once its container runs.
pub const BOOT_PATIENCE: Duration = Duration::from_secs(20);
/// How many seconds a container may take to end.
const HALT_PATIENCE: i32 = 30;

/// A way to the sandbox in a container.
#[async_trait]
pub trait Way: Sync {
    /// Puts the request where the stopped container's first process will read it.
    async fn supply(&self, container: &Container, request: Contained) -> Result<()>;

    async fn wait_until_up(&self, container: &Container) -> Result<()>;

    async fn dial(&self, container: &Container) -> Result<Option<Connection>>;

    async fn is_running(&self, container: &Container) -> Result<bool>;

    /// Writes to disk what a sync of this machine would miss.
    async fn sync_beyond(&self, container: &Container) -> Result<()>;
}

/// What is known of a sandbox without asking its engine.
#[derive(Clone, Serialize, Deserialize)]
struct Record {
    engine: Engine,
    /// Set just before its container is made.
    created: SystemTime,
}

#[derive(Clone)]
pub struct Container {
    id: SandboxId,
    /// The sandbox's folder on this machine.
    pub dir: PathBuf,
    record: Record,
    client: OnceCell<Client>,
}

pub fn name(id: &SandboxId) -> String {
    format!("prestage-{id}")
}

impl Container {
    /// Records a container that is about to be made.
    ///
    /// The record is synced, since without its time the agent's files could not be told from the image's.
    pub fn announce(id: &SandboxId, dir: PathBuf, engine: &Engine, client: Client) -> Result<Self> {
        let record = Record { engine: engine.clone(), created: SystemTime::now() };
        let write = || {
            // The container's root, who may be anybody here, makes its sockets in it.
            fs::create_dir_all(&dir)?;
            fs::set_permissions(&dir, Permissions::from_mode(0o777))?;
            let mut file = File::create(dir.join(RECORD))?;
            file.write_all(&serde_json::to_vec(&record)?)?;
            file.sync_all()
        };
        write().or_fail("sandbox.start", format_args!("make {}", dir.display()))?;
        Ok(Self { id: id.clone(), dir, record, client: client.into() })
    }

    /// `None` if its record is missing or was cut off, in which case no container was made.
    pub fn recorded(id: &SandboxId, dir: PathBuf) -> Result<Option<Self>> {
        let text = match fs::read(dir.join(RECORD)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            read => read.or_fail("home", format_args!("read the record of sandbox {id}"))?,
        };
        let record = serde_json::from_slice(&text).ok();
        Ok(record.map(|record| Self { id: id.clone(), dir, record, client: OnceCell::new() }))
    }

    pub fn name(&self) -> String {
        name(&self.id)
    }

    pub fn engine(&self) -> &Engine {
        &self.record.engine
    }

    pub fn way(&self) -> &'static dyn Way {
        if self.engine().relayed { &Relayed } else { &Shared }
    }

    /// The engine is called on first use.
    pub async fn client(&self) -> Result<&Client> {
        self.client.get_or_try_init(|| Client::connect(&self.engine().host)).await
    }

    pub async fn start(&self) -> Result<()> {
        self.run(false).await?;
        self.way().wait_until_up(self).await
    }

    /// Starts a container that may hold work, and so does not leave it stopped.
    pub async fn resume(&self) -> Result<()> {
        // A first process that is only about to idle would take the request.
        self.halt().await?;
        let started = self.start().await;
        if started.is_err() {
            let _ = self.idle().await;
        }
        started
    }

    /// Runs the stopped container once more, to put the inner daemon's data where a commit finds it.
    pub async fn stow(&self) -> Result<()> {
        let client = self.client().await?;
        // A restart would hide how it ended.
        if let restart_policy @ Some(_) = restart_policy(self.engine(), RestartPolicyNameEnum::NO) {
            let update = ContainerUpdateBody { restart_policy, ..ContainerUpdateBody::default() };
            client.api.update_container(&self.name(), update).await.map_err(client.failed("change the sandbox"))?;
        }
        self.run(true).await?;
        match client.api.wait_container(&self.name(), None).try_collect::<Vec<_>>().await {
            Ok(_) => Ok(()),
            Err(_) => Err(self.last_words().await?),
        }
    }

    async fn run(&self, stow: bool) -> Result<()> {
        let Engine { root, docker_inside: docker, relayed, .. } = *self.engine();
        self.way().supply(self, Contained { root, created: self.record.created, docker, stow, relayed }).await?;
        self.restart("start the sandbox").await?.ok_or_else(|| removed(&self.id))
    }

    /// Ends the sandbox, and leaves the container running with nothing in it, where no `prune` takes it.
    pub async fn idle(&self) -> Result<()> {
        self.restart("stop the sandbox").await.map(drop)
    }

    /// One request, which the engine sees through also if we die. `None` if the container is gone.
    async fn restart(&self, doing: &str) -> Result<Option<()>> {
        let (client, options) =
            (self.client().await?, RestartContainerOptions { signal: None, t: Some(HALT_PATIENCE) });
        found(client.api.restart_container(&self.name(), Some(options)).await).map_err(client.failed(doing))
    }

    pub async fn halt(&self) -> Result<()> {
        let (client, options) = (self.client().await?, StopContainerOptions { signal: None, t: Some(HALT_PATIENCE) });
        let stopped = client.api.stop_container(&self.name(), Some(options)).await;
        found(stopped).map(drop).map_err(client.failed("stop the sandbox"))
    }

    pub async fn inspect(&self) -> Result<ContainerInspectResponse> {
        let client = self.client().await?;
        let inspected = found(client.api.inspect_container(&self.name(), None).await);
        inspected.map_err(client.failed("inspect the sandbox"))?.ok_or_else(|| removed(&self.id))
    }

    /// Whether the process that we last started still runs, and not one that the engine put in its place.
    pub async fn runs(&self) -> Result<bool> {
        let ContainerInspectResponse { state, restart_count, .. } = self.inspect().await?;
        Ok(state.and_then(|state| state.running) == Some(true) && restart_count.unwrap_or(0) == 0)
    }

    /// Why its first process gave up. Nothing else ever writes to its log.
    pub async fn last_words(&self) -> Result<Error> {
        // Podman may tell of the end before it has stored the log.
        tokio::time::sleep(Duration::from_millis(200)).await;
        let options = LogsOptions { stderr: true, tail: "5".into(), ..LogsOptions::default() };
        let lines = self.client().await?.api.logs(&self.name(), Some(options)).map_ok(|line| line.to_string());
        Ok(explain(lines.try_collect::<String>().await.unwrap_or_default().trim()))
    }
}

fn explain(log: &str) -> Error {
    let reason = if log.is_empty() { "its container ended at once" } else { log };
    let message = format!("could not start the sandbox: {reason}");
    match reason {
        Contained::FORGETS => Error::new("docker.runtime", message)
            .hint("add \"--overlay2=none\" to its runtimeArgs in the engine's daemon.json"),
        _ if reason.starts_with("create namespaces") => engine::no_namespaces(reason),
        _ if reason.starts_with("open /dev/net/tun") => {
            Error::new("sandbox.start", message).hint("sudo chmod 666 /dev/net/tun")
        }
        _ => Error::new("sandbox.start", message).hint("`prestage doctor --backend docker` tries the engine out"),
    }
}

pub async fn remove(client: &Client, name: &str) -> Result<()> {
    let mut tries = 0..100;
    loop {
        let options = RemoveContainerOptions { force: true, v: true, link: false };
        match client.api.remove_container(name, Some(options)).await {
            // A keeper that died asked for the same, and the engine is still at it.
            Err(error) if has_status(&error, 409) && tries.next().is_some() => {
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
            removed => return found(removed).map(drop).map_err(client.failed("remove the sandbox")),
        }
    }
}

pub fn removed(id: &SandboxId) -> Error {
    id.lost("docker.removed", format_args!("the container {} was removed", name(id)))
}
