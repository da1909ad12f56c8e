//! The Docker backend: an engine provides the root file system, the limits and the privilege to make namespaces. Inside,
//! a sandbox has the same init, sockets and link as a native one. Where they can be shared, no command goes through the
//! engine.

mod container;
mod engine;
mod images;
mod relayed;
mod upkeep;

use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use async_trait::async_trait;
use bollard::query_parameters::{CreateContainerOptions, LogsOptions, RemoveContainerOptions, StopContainerOptions};
use futures_util::TryStreamExt;
use prestage_model::{Context, Error, Progress, Result};
use prestage_wire::{Contained, Relay, frame};
use serde::{Deserialize, Serialize};

use crate::native::init::{self, Init};
use crate::{Backend, Connection, Engine, LayerId, Layers, Placement, SandboxId, Spec, blocking, helper};
use container::Container;
use engine::{Client, found, has_status};
use images::Stack;
use relayed::Relayed;

/// Holds a folder for each sandbox, made before its container and removed after it.
const CONTAINERS: &str = "containers";
const RECORD: &str = "container.json";

/// How long init may take to listen once its container runs.
const BOOT_PATIENCE: Duration = Duration::from_secs(20);

#[derive(Debug, Clone)]
pub struct Docker {
    layers: Layers,
    settings: prestage_model::Settings,
}

/// What is known of a sandbox without asking its engine.
#[derive(Serialize, Deserialize)]
struct Record {
    engine: Engine,
    /// Set just before its container is made.
    created: SystemTime,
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

impl Docker {
    pub fn new(layers: Layers, settings: &prestage_model::Settings) -> Self {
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
        if stack.is_loaded(&client).await? { Ok(()) } else { stack.load(&client, progress).await }
    }

    pub async fn start_on(&self, engine: &Engine, id: &SandboxId, spec: &Spec) -> Result<()> {
        let client = self.client(engine).await?;
        let record = match self.record(id) {
            Some(record) => self.halt(&client, id).await.map(|()| record)?,
            None => self.create(&client, engine, id, spec).await?,
        };
        self.run(&client, id, &record, false).await?;
        match self.relay(id).await {
            None => self.wait_for_init(&client, id).await,
            Some(relayed) => self.wait_for_relay(&relayed?, id).await,
        }
    }

    fn dir(&self, id: &SandboxId) -> PathBuf {
        self.layers.machine().join(CONTAINERS).join(id.to_string())
    }

    fn record(&self, id: &SandboxId) -> Option<Record> {
        serde_json::from_slice(&fs::read(self.dir(id).join(RECORD)).ok()?).ok()
    }

    /// `None` for a sandbox whose sockets we share.
    async fn relay(&self, id: &SandboxId) -> Option<Result<Relayed>> {
        let Engine { host, is_gvisor, .. } = self.record(id).filter(|record| record.engine.relayed)?.engine;
        Some(Client::connect(&host).await.map(|client| Relayed { client, container: container::name(id), is_gvisor }))
    }

    async fn client(&self, engine: &Engine) -> Result<Client> {
        let known = engines_dir(&self.layers)?.join(LayerId::of(&engine.host).to_string());
        if !known.exists() {
            fs::write(known, &engine.host).or_fail("home", "note the engine's address")?;
        }
        Client::connect(&engine.host).await
    }

    async fn create(&self, client: &Client, engine: &Engine, id: &SandboxId, spec: &Spec) -> Result<Record> {
        let (stack, dir) = (Stack::new(&self.layers, &spec.layers, engine.root.first_id())?, self.dir(id));
        let program = helper::unpacked(self.layers.machine()).or_fail("sandbox.start", "unpack the runner")?;
        let (store, image) = (store_name(&self.layers), stack.name());
        let body =
            Container { engine, id, store: &store, image: &image, program: &program, dir: &dir }.body(&spec.limits)?;
        if !stack.is_loaded(client).await? {
            stack.load(client, &Progress::default()).await?;
        }
        let record = Record { engine: engine.clone(), created: SystemTime::now() };
        let write = || {
            // The container's root, who may be anybody here, makes its sockets in it.
            fs::create_dir_all(&dir)?;
            fs::set_permissions(&dir, Permissions::from_mode(0o777))?;
            fs::write(dir.join(RECORD), serde_json::to_vec(&record)?)
        };
        std::io::Result::or_fail(write(), "sandbox.start", format_args!("make {}", dir.display()))?;
        let options = CreateContainerOptions { name: Some(container::name(id)), ..CreateContainerOptions::default() };
        match client.api.create_container(Some(options), body).await.map_err(client.failed("make the sandbox")) {
            Err(error) if error.message.contains("bind source path does not exist") => Err(elsewhere(&error.message)),
            made => made.map(|_| record),
        }
    }

    async fn run(&self, client: &Client, id: &SandboxId, record: &Record, stow: bool) -> Result<()> {
        let (Engine { root, docker_inside: docker, relayed, .. }, name) = (&record.engine, container::name(id));
        let request = Contained { root: *root, created: record.created, docker: *docker, stow, relayed: *relayed };
        if *relayed {
            self.runs(client, id).await?;
            let created = relayed::created(client, &name).await?;
            relayed::supply(client, &name, &Contained { created, ..request }).await?;
        } else {
            let write = |file: File| {
                file.set_permissions(Permissions::from_mode(0o644))?;
                frame::write(file, &request, &[])
            };
            let written = File::create(self.dir(id).join(Contained::REQUEST)).and_then(write);
            written.or_fail("sandbox.start", "write a request")?;
        }
        let started = found(client.api.start_container(&name, None).await);
        started.map_err(client.failed("start the sandbox"))?.map(drop).ok_or_else(|| removed(id))
    }

    async fn wait_for_init(&self, client: &Client, id: &SandboxId) -> Result<()> {
        let began = Instant::now();
        for round in 1u32.. {
            let dir = self.dir(id);
            if blocking(move || Init::find(&dir).or_fail("sandbox.start", "reach the sandbox")).await?.is_some() {
                break;
            }
            if round % 32 == 0 && !self.runs(client, id).await? {
                return Err(self.last_words(client, id).await);
            }
            if began.elapsed() > BOOT_PATIENCE {
                return Err(elsewhere("the container runs, but its sockets do not appear on this machine"));
            }
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
        Ok(())
    }

    async fn wait_for_relay(&self, relayed: &Relayed, id: &SandboxId) -> Result<()> {
        let began = Instant::now();
        while !relayed.ask(Relay::Ready).await.unwrap_or(false) {
            if !self.runs(&relayed.client, id).await? || began.elapsed() > BOOT_PATIENCE {
                return Err(self.last_words(&relayed.client, id).await);
            }
        }
        Ok(())
    }

    async fn runs(&self, client: &Client, id: &SandboxId) -> Result<bool> {
        let container = found(client.api.inspect_container(&container::name(id), None).await);
        let container = container.map_err(client.failed("inspect the sandbox"))?.ok_or_else(|| removed(id))?;
        Ok(container.state.and_then(|state| state.running) == Some(true))
    }

    /// Why the container's first process gave up. Nothing else ever writes to its log.
    async fn last_words(&self, client: &Client, id: &SandboxId) -> Error {
        // Podman may tell of the end before it has stored the log.
        tokio::time::sleep(Duration::from_millis(200)).await;
        let options = LogsOptions { stderr: true, tail: "5".into(), ..LogsOptions::default() };
        let lines = client.api.logs(&container::name(id), Some(options)).map_ok(|line| line.to_string());
        let reason = lines.try_collect::<String>().await.unwrap_or_default();
        match reason.trim() {
            reason if reason.starts_with("create namespaces") => engine::no_namespaces(reason),
            Contained::FORGETS => {
                Error::new("docker.runtime", format!("could not start the sandbox: {}", Contained::FORGETS))
                    .hint("add \"--overlay2=none\" to its runtimeArgs in the engine's daemon.json")
            }
            reason if reason.starts_with("open /dev/net/tun") => {
                Error::new("sandbox.start", format!("could not start the sandbox: {reason}"))
                    .hint("sudo chmod 666 /dev/net/tun")
            }
            reason => {
                let reason = if reason.is_empty() { "its container ended at once" } else { reason };
                Error::new("sandbox.start", format!("could not start the sandbox: {reason}"))
                    .hint("`prestage doctor --backend docker` tries the engine out")
            }
        }
    }

    async fn halt(&self, client: &Client, id: &SandboxId) -> Result<()> {
        let stopped = client
            .api
            .stop_container(&container::name(id), Some(StopContainerOptions { signal: None, t: Some(30) }))
            .await;
        found(stopped).map(drop).map_err(client.failed("stop the sandbox"))
    }

    /// Runs the stopped container once more, to put the inner daemon's data where a commit finds it.
    async fn stow(&self, client: &Client, id: &SandboxId, record: &Record) -> Result<()> {
        self.run(client, id, record, true).await?;
        match client.api.wait_container(&container::name(id), None).try_collect::<Vec<_>>().await {
            Ok(_) => Ok(()),
            Err(_) => Err(self.last_words(client, id).await),
        }
    }
}

async fn remove_container(client: &Client, name: &str) -> Result<()> {
    let mut tries = 0..100;
    loop {
        match client
            .api
            .remove_container(name, Some(RemoveContainerOptions { force: true, v: true, link: false }))
            .await
        {
            // A keeper that died asked for the same, and the engine is still at it.
            Err(error) if has_status(&error, 409) && tries.next().is_some() => {
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
            removed => return found(removed).map(drop).map_err(client.failed("remove the sandbox")),
        }
    }
}

fn elsewhere(sign: &str) -> Error {
    Error::new("docker.elsewhere", format!("the engine does not share this machine's kernel and files: {sign}"))
        .hint("set PRESTAGE_DOCKER_RELAY=1, to reach sandboxes through the engine")
}

fn removed(id: &SandboxId) -> Error {
    Error::new("docker.removed", format!("the container {} was removed behind Prestage's back", container::name(id)))
        .hint(format!("its files are gone; forget it with `prestage rm --force {}`", id.launch))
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
        match self.relay(id).await {
            None => init::dial(self.dir(id)).await,
            Some(Ok(relayed)) => relayed.dial().await,
            Some(Err(_)) => Ok(None),
        }
    }

    async fn is_running(&self, id: &SandboxId) -> Result<bool> {
        match self.relay(id).await {
            None => init::is_running(&self.dir(id)),
            Some(Ok(relayed)) => Ok(self.runs(&relayed.client, id).await.unwrap_or(false)),
            Some(Err(_)) => Ok(false),
        }
    }

    async fn why_ended(&self, id: &SandboxId) -> Option<Error> {
        let has_ended = !self.is_running(id).await.unwrap_or(true);
        let host = self.record(id).filter(|_| has_ended)?.engine.host;
        let ask = async { self.runs(&Client::connect(&host).await?, id).await };
        Some(ask.await.err().unwrap_or_else(|| {
            Error::new(
                "docker.stopped",
                format!("the Docker Engine at {host} ended the sandbox, as it does when it restarts"),
            )
            .hint("try again once it is back")
        }))
    }

    async fn sync(&self, id: &SandboxId) -> Result<()> {
        if let Some(Ok(relayed)) = self.relay(id).await {
            relayed.ask(Relay::Sync).await?;
        }
        // Only the engine may open its folder.
        tokio::task::spawn_blocking(rustix::fs::sync).await.or_fail("disk.sync", "write files to disk")
    }

    async fn stop(&self, id: &SandboxId) -> Result<()> {
        if let Some(record) = self.record(id) {
            if record.engine.relayed {
                // Nothing reaches its disk afterwards.
                self.sync(id).await?;
            }
            let halted = async { self.halt(&Client::connect(&record.engine.host).await?, id).await }.await;
            // An engine that is gone has usually taken the sandbox with it.
            if self.is_running(id).await? {
                halted?;
            }
        }
        self.sync(id).await
    }

    async fn capture(&self, id: &SandboxId, layer: &LayerId) -> Result<()> {
        let record = self.record(id).ok_or_else(|| removed(id))?;
        let client = Client::connect(&record.engine.host).await?;
        self.halt(&client, id).await?;
        if record.engine.docker_inside {
            self.stow(&client, id, &record).await?;
        }
        images::capture(&client, &container::name(id), &self.layers, layer).await?;
        self.destroy(id).await
    }

    async fn destroy(&self, id: &SandboxId) -> Result<()> {
        if let Some(record) = self.record(id) {
            match Client::connect(&record.engine.host).await {
                Ok(client) => remove_container(&client, &container::name(id)).await?,
                // Its folder stays as a trace, and it is removed when the engine is back.
                Err(_) if !self.is_running(id).await? => return Ok(()),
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
