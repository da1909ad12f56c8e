//! Every backend as one: a new sandbox goes where its [`Spec`] says, and is found there afterwards.

use std::sync::Arc;

use async_trait::async_trait;
use prestage_model::{BackendKind, Error, LaunchId, Progress, Result, Settings};
use prestage_wire::Root;
use serde::{Deserialize, Serialize};

use crate::custom::Custom;
use crate::kubernetes::Kubernetes;
use crate::{
    Backend, Check, Closed, Cluster, Clusters, Connection, LayerId, Layers, Native, SandboxId, Spec, docker::Docker,
};

/// Where a launch's sandboxes run, for as long as it lasts.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Placement {
    /// In namespaces on this machine.
    #[default]
    Native,
    /// In containers of this engine.
    Docker(Engine),
    /// In pods of this cluster.
    Kubernetes(Box<Cluster>),
    /// Wherever the embedding program's own backend puts them.
    Custom,
}

impl Placement {
    /// Which backend that is.
    pub fn kind(&self) -> BackendKind {
        match self {
            Self::Native => BackendKind::Native,
            Self::Docker(_) => BackendKind::Docker,
            Self::Kubernetes(_) => BackendKind::Kubernetes,
            Self::Custom => BackendKind::Custom,
        }
    }
}

/// A container engine, and the operator's settings for it when a launch began.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Engine {
    /// Its address, as `DOCKER_HOST` takes it.
    pub host: String,
    /// Whether it is Podman, which spells some options its own way.
    pub is_podman: bool,
    /// Whether its runtime is gVisor.
    pub is_gvisor: bool,
    /// The OCI runtime, if not the engine's default.
    pub runtime: Option<String>,
    /// Who a sandbox's root is.
    pub root: Root,
    /// Whether it shares no kernel or no files with us, so that a sandbox is reached through it.
    pub relayed: bool,
    /// Whether a Docker daemon may run inside.
    pub docker_inside: bool,
    /// The control group controllers that it has, of `memory`, `cpu` and `pids`.
    pub controllers: Vec<String>,
}

/// The backends of one store.
#[derive(Debug, Clone)]
pub struct Backends {
    native: Native,
    docker: Docker,
    /// Where there is one, it stands for all.
    kubernetes: Option<Kubernetes>,
    layers: Layers,
    custom: Custom,
}

impl Backends {
    /// Backends that stack these layers. No engine is called until a sandbox needs it.
    pub fn new(layers: Layers, settings: &Settings, custom: Option<Arc<dyn Backend>>) -> Self {
        let (docker, custom) = (Docker::new(layers.clone(), settings), Custom::new(&layers, custom));
        Self { native: Native::new(layers.clone()), docker, kubernetes: None, layers, custom }
    }

    /// These backends, with every sandbox made and looked for in a cluster. Nothing on this machine tells of those.
    pub fn on_cluster(self, clusters: &Clusters, cluster: Box<Cluster>) -> Result<Self> {
        Ok(Self { kubernetes: Some(Kubernetes::new(clusters, self.layers.clone(), cluster)?), ..self })
    }

    fn cluster(&self) -> Result<&Kubernetes> {
        self.kubernetes.as_ref().ok_or_else(|| Error::new("internal", "these backends were given no cluster"))
    }

    /// Finds the backend that is asked for. With no wish it is the native one or, with a warning that says why, Docker.
    pub async fn place(&self, wanted: Option<BackendKind>) -> Result<(Placement, Option<String>)> {
        if wanted == Some(BackendKind::Kubernetes) {
            return Ok((Placement::Kubernetes(self.cluster()?.cluster()), None));
        }
        if self.is_custom(wanted) {
            return self.custom.given().map(|_| (Placement::Custom, None));
        }
        if wanted == Some(BackendKind::Docker) {
            return Ok((Placement::Docker(self.docker.find().await?), None));
        }
        let Err(obstacle) = self.native.can_run().await else { return Ok((Placement::Native, None)) };
        if wanted.is_some() || !self.docker.is_offered() {
            return Err(obstacle);
        }
        match self.docker.find().await {
            Ok(engine) => Ok((Placement::Docker(engine), Some(format!("{obstacle}; using Docker instead")))),
            Err(also) => {
                let hints: Vec<_> = obstacle.hint.iter().chain(&also.hint).cloned().collect();
                let message = format!("{obstacle}; nor can Docker be used: {also}");
                Err(Error { message, ..obstacle }.hint(hints.join("; or for Docker, ")))
            }
        }
    }

    /// Brings an image to where it will run, so that a person can watch the one slow step.
    pub async fn preload(&self, placement: &Placement, layers: &[LayerId], progress: &Progress) -> Result<()> {
        match placement {
            Placement::Native | Placement::Custom => Ok(()),
            Placement::Docker(engine) => self.docker.preload(engine, layers, progress).await,
            Placement::Kubernetes(_) => self.cluster()?.preload(layers, progress).await,
        }
    }

    /// Removes what is still kept for sandboxes, layers and versions that are gone. Tells how many sandboxes that was.
    pub async fn collect(&self) -> Result<usize> {
        match &self.kubernetes {
            Some(cluster) => cluster.collect().await,
            None => {
                crate::helper::collect(self.layers.machine())?;
                self.docker.collect().await
            }
        }
    }

    /// What the host has and lacks for the backend that is asked for, or else for each that is here.
    pub async fn doctor(&self, wanted: Option<BackendKind>) -> Vec<Check> {
        if let Some(cluster) = &self.kubernetes {
            return cluster.doctor().await;
        }
        if self.is_custom(wanted) {
            return vec![self.custom.doctor().await];
        }
        let mut checks = Vec::new();
        if wanted != Some(BackendKind::Docker) {
            checks.extend(self.native.doctor().await);
        }
        if wanted == Some(BackendKind::Docker) || (wanted.is_none() && self.docker.is_offered()) {
            checks.extend(self.docker.doctor().await);
        }
        checks
    }

    fn is_custom(&self, wanted: Option<BackendKind>) -> bool {
        wanted.map_or(self.custom.backend.is_some(), |wanted| wanted == BackendKind::Custom)
    }

    fn of(&self, id: &SandboxId) -> &dyn Backend {
        if let Some(cluster) = &self.kubernetes {
            return cluster.backend();
        }
        self.custom.holding(id).or_else(|| self.docker.holding(id)).unwrap_or(&self.native)
    }
}

#[async_trait]
impl Backend for Backends {
    async fn start(&self, id: &SandboxId, spec: &Spec) -> Result<()> {
        match &spec.placement {
            Placement::Native => self.native.start(id, spec).await,
            Placement::Docker(engine) => self.docker.start_on(engine, id, spec).await,
            Placement::Kubernetes(_) => self.cluster()?.backend().start(id, spec).await,
            Placement::Custom => self.custom.start(id, spec).await,
        }
    }

    async fn connect(&self, id: &SandboxId) -> Result<Option<Connection>> {
        self.of(id).connect(id).await
    }

    async fn is_running(&self, id: &SandboxId) -> Result<bool> {
        self.of(id).is_running(id).await
    }

    async fn closed_to(&self, id: &SandboxId) -> Result<Option<Closed>> {
        self.of(id).closed_to(id).await
    }

    async fn why_ended(&self, id: &SandboxId) -> Option<Error> {
        self.of(id).why_ended(id).await
    }

    async fn sync(&self, id: &SandboxId) -> Result<()> {
        self.of(id).sync(id).await
    }

    async fn stop(&self, id: &SandboxId) -> Result<()> {
        self.of(id).stop(id).await
    }

    async fn capture(&self, id: &SandboxId, layer: &LayerId) -> Result<()> {
        self.of(id).capture(id, layer).await
    }

    async fn destroy(&self, id: &SandboxId) -> Result<()> {
        self.of(id).destroy(id).await
    }

    async fn list_of(&self, launch: &LaunchId) -> Result<Vec<SandboxId>> {
        match &self.kubernetes {
            Some(cluster) => cluster.backend().list_of(launch).await,
            None => Ok(self.list().await?.into_iter().filter(|id| id.launch == *launch).collect()),
        }
    }

    async fn list(&self) -> Result<Vec<SandboxId>> {
        if let Some(cluster) = &self.kubernetes {
            return cluster.backend().list().await;
        }
        self.custom.beside([self.native.list().await?, self.docker.sandboxes()?].concat()).await
    }
}
