//! The Docker backend: an engine provides the root file system, the limits and the privilege to make namespaces. Inside,
//! a sandbox has the same init, sockets and link as a native one. Where they can be [`shared`], no command goes through
//! the engine; elsewhere all are [`relayed`].

mod blueprint;
mod container;
mod engine;
mod images;
mod relayed;
mod shared;
mod upkeep;

use std::fs;
use std::path::{Path, PathBuf};

use async_trait::async_trait;
use bollard::query_parameters::CreateContainerOptions;
use prestage_model::{Context, Error, Progress, Result, Settings};

use crate::helper::{self, BOUND_RUNNER, CONTAINERS};
use crate::{Backend, Connection, Engine, LayerId, Layers, Placement, SandboxId, Spec, Start};
use blueprint::Blueprint;
use container::{Container, removed};
use engine::Client;
use images::Stack;

#[derive(Debug, Clone)]
pub struct Docker {
    layers: Layers,
    settings: Settings,
}

/// Tells this store's containers and images from those of others on one engine.
fn store_name(layers: &Layers) -> String {
    let machine = layers.machine();
    let machine = machine.canonicalize().unwrap_or_else(|_| machine.into());
    machine.parent().unwrap_or(&machine).display().to_string()
}

/// Holds the address of each engine that this store has used.
fn engines_dir(layers: &Layers) -> Result<PathBuf> {
    let dir = layers.machine().join("engines");
    fs::create_dir_all(&dir).or_fail("home", format_args!("make {}", dir.display())).map(|()| dir)
}

/// Only the engine may open its folder, so every file system is synced.
async fn sync_machine() -> Result<()> {
    tokio::task::spawn_blocking(rustix::fs::sync).await.or_fail("disk.sync", "write files to disk")
}

impl Docker {
    pub fn new(layers: Layers, settings: &Settings) -> Self {
        Self { layers, settings: settings.clone() }
    }

    /// Whether there is any sign of an engine. None is called.
    pub fn is_offered(&self) -> bool {
        engine::host(&self.settings)
            .is_some_and(|host| host.strip_prefix("unix://").is_none_or(|socket| Path::new(socket).exists()))
    }

    pub async fn find(&self) -> Result<Engine> {
        Ok(engine::find(&self.settings).await?.0)
    }

    /// This backend, if the sandbox is one of its own.
    pub fn holding(&self, id: &SandboxId) -> Option<&dyn Backend> {
        self.dir(id).exists().then_some(self)
    }

    pub fn sandboxes(&self) -> Result<Vec<SandboxId>> {
        SandboxId::all_in(&self.layers.machine().join(CONTAINERS))
    }

    pub async fn preload(&self, engine: &Engine, layers: &[LayerId], progress: &Progress) -> Result<()> {
        let (client, stack) = (self.client(engine).await?, Stack::new(&self.layers, layers, engine.root.first_id())?);
        stack.load(&client, progress).await
    }

    pub async fn start_on(&self, engine: &Engine, id: &SandboxId, spec: &Spec) -> Result<()> {
        match self.container(id)? {
            Some(container) => container.resume().await,
            None if spec.start == Start::Again => Err(removed(id)),
            None => self.create(engine, id, spec).await?.start().await,
        }
    }

    fn dir(&self, id: &SandboxId) -> PathBuf {
        self.layers.machine().join(CONTAINERS).join(id.to_string())
    }

    fn container(&self, id: &SandboxId) -> Result<Option<Container>> {
        Container::recorded(id, self.dir(id))
    }

    async fn client(&self, engine: &Engine) -> Result<Client> {
        let known = engines_dir(&self.layers)?.join(LayerId::of(&engine.host).to_string());
        if !known.exists() {
            fs::write(known, &engine.host).or_fail("home", "note the engine's address")?;
        }
        Client::connect(&engine.host).await
    }

    async fn create(&self, engine: &Engine, id: &SandboxId, spec: &Spec) -> Result<Container> {
        let client = self.client(engine).await?;
        let (stack, dir) = (Stack::new(&self.layers, &spec.layers, engine.root.first_id())?, self.dir(id));
        let program = helper::program(self.layers.machine());
        let (store, image) = (store_name(&self.layers), stack.name());
        let body =
            Blueprint { engine, id, store: &store, image: &image, program: &program, dir: &dir }.body(&spec.limits)?;
        stack.load(&client, &Progress::default()).await?;
        let container = Container::announce(id, dir, engine, client.clone())?;
        if !engine.relayed {
            std::os::unix::fs::symlink(&program, container.dir.join(BOUND_RUNNER))
                .and_then(|()| helper::unpacked(self.layers.machine()))
                .or_fail("sandbox.start", "unpack the runner")?;
        }
        let options = CreateContainerOptions { name: Some(container.name()), ..CreateContainerOptions::default() };
        match client.api.create_container(Some(options), body).await.map_err(client.failed("make the sandbox")) {
            Err(error) if error.message.contains("bind source path does not exist") => {
                Err(shared::elsewhere(&error.message))
            }
            made => made.map(|_| container),
        }
    }
}

#[async_trait]
impl Backend for Docker {
    async fn start(&self, id: &SandboxId, spec: &Spec) -> Result<()> {
        match &spec.placement {
            Placement::Docker(engine) => self.start_on(engine, id, spec).await,
            _ => self.start_on(&self.find().await?, id, spec).await,
        }
    }

    async fn connect(&self, id: &SandboxId) -> Result<Option<Connection>> {
        let Some(container) = self.container(id)? else { return Ok(None) };
        container.way().dial(&container).await
    }

    async fn is_running(&self, id: &SandboxId) -> Result<bool> {
        let Some(container) = self.container(id)? else { return Ok(false) };
        container.way().is_running(&container).await
    }

    async fn why_ended(&self, id: &SandboxId) -> Option<Error> {
        let container = self.container(id).ok()??;
        if container.way().is_running(&container).await.ok()? {
            return None;
        }
        let host = &container.engine().host;
        let message = format!("the Docker Engine at {host} ended the sandbox, as it does when it restarts");
        let stopped = || Error::new("docker.stopped", message).hint("try again once it is back");
        Some(container.inspect().await.err().unwrap_or_else(stopped))
    }

    async fn sync(&self, id: &SandboxId) -> Result<()> {
        if let Some(container) = self.container(id)? {
            container.way().sync_beyond(&container).await?;
        }
        sync_machine().await
    }

    async fn stop(&self, id: &SandboxId) -> Result<()> {
        if let Some(container) = self.container(id)? {
            // Only a container that runs can be asked to.
            container.way().sync_beyond(&container).await?;
            // An engine that is gone has usually taken the sandbox with it.
            if let Err(error) = container.idle().await
                && container.way().is_running(&container).await?
            {
                return Err(error);
            }
        }
        sync_machine().await
    }

    async fn capture(&self, id: &SandboxId, layer: &LayerId) -> Result<()> {
        let container = self.container(id)?.ok_or_else(|| removed(id))?;
        container.halt().await?;
        if container.engine().docker_inside {
            container.stow().await?;
        }
        images::capture(container.client().await?, &container.name(), &self.layers, layer).await?;
        self.destroy(id).await
    }

    async fn destroy(&self, id: &SandboxId) -> Result<()> {
        if let Some(container) = self.container(id)? {
            match container.client().await {
                Ok(client) => container::remove(client, &container.name()).await?,
                // Its folder stays as a trace, and it is removed when the engine is back.
                Err(_) if !container.way().is_running(&container).await? => return Ok(()),
                Err(error) => return Err(error),
            }
        }
        match fs::remove_dir_all(self.dir(id)) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(()),
            removed => removed.or_fail("sandbox.remove", "remove the sandbox's folder"),
        }
    }

    async fn list(&self) -> Result<Vec<SandboxId>> {
        self.sandboxes()
    }
}
