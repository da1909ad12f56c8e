//! The Kubernetes backend. A sandbox is a volume, which holds all that it has changed, and while it runs also a pod.
//!
//! The cluster is the only record of either, so any server that has a launch's [`Cluster`] reaches its sandbox.

mod client;
mod exec;
mod images;
mod manifests;
mod objects;
mod pool;
mod reach;
mod status;
mod upkeep;

use std::io::{self, Seek};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::api::networking::v1::NetworkPolicy;
use kube::ResourceExt;
use prestage_model::{Context, Error, LaunchId, Result};
use prestage_wire::{Relay, pod};
use serde_json::Value;
use tokio::io::{AsyncReadExt, AsyncWrite};

use crate::{Backend, Closed, Cluster, Connection, Duplex, LayerId, Layers, SandboxId, Spec, Start, blocking};
use client::Client;
pub use client::Clusters;
use exec::Exec;
use manifests::{IMAGE, LAUNCH, SANDBOX, STORE};
use objects::Volume;
use pool::Pool;

/// How long a sandbox may take to be killed and written to disk before its pod is deleted regardless.
const HALT_PATIENCE: Duration = Duration::from_secs(120);

const RETRY_PAUSE: Duration = Duration::from_millis(200);

#[derive(Debug, Clone)]
pub struct Kubernetes {
    clusters: Clusters,
    layers: Layers,
    cluster: Box<Cluster>,
}

impl Kubernetes {
    pub fn new(clusters: &Clusters, layers: Layers, cluster: Box<Cluster>) -> Result<Self> {
        Ok(Self { clusters: clusters.clone(), layers, cluster })
    }

    pub fn backend(&self) -> &dyn Backend {
        self
    }

    pub fn cluster(&self) -> Box<Cluster> {
        self.cluster.clone()
    }

    async fn client(&self) -> Result<Client> {
        self.clusters.client(&self.cluster).await
    }

    /// Narrows a selector to this store.
    fn ours(&self, labels: &str) -> String {
        format!("{STORE}={},{labels}", self.cluster.store)
    }

    async fn volume(&self, client: &Client, id: &SandboxId) -> Result<Option<Volume>> {
        let known = self.clusters.names().get(id).cloned();
        if let Some(name) = known
            && let Some(volume) = client.volume(&name).await?.filter(|volume| !objects::is_going(volume))
        {
            return Ok(Some(volume));
        }
        let volume = client.find::<Volume>(&self.ours(&format!("{SANDBOX}={id}"))).await?.pop();
        match &volume {
            Some(volume) => self.clusters.names().insert(id.clone(), volume.name_any()),
            None => self.clusters.names().remove(id),
        };
        Ok(volume)
    }

    /// The name of a sandbox's pod and volume.
    async fn locate(&self, id: &SandboxId) -> Result<(Client, Option<String>)> {
        let client = self.client().await?;
        let name = self.volume(&client, id).await?.map(|volume| volume.name_any());
        Ok((client, name))
    }

    /// Each with the name of its volume.
    async fn sandboxes(&self, labels: &str) -> Result<Vec<(SandboxId, String)>> {
        let volumes = self.client().await?.find::<Volume>(&self.ours(labels)).await?;
        let named = |volume: &Volume| Some((SandboxId::parse(volume.labels().get(SANDBOX)?)?, volume.name_any()));
        Ok(volumes.iter().filter_map(named).collect())
    }

    async fn remove(&self, client: &Client, id: &SandboxId, name: &str) -> Result<()> {
        self.clusters.names().remove(id);
        client.remove(name).await
    }

    /// The stream of a sandbox's packets, for as long as its pod runs and however long the API server is away.
    async fn open_link(self, name: String) -> Option<Box<dyn Duplex>> {
        loop {
            if let Ok(client) = self.client().await {
                if let Ok(Some(relay)) = Exec::start(&client, &name, &command_of(Relay::Link), true).await {
                    return Some(Box::new(relay.stream));
                }
                if client.pod(&name).await.is_ok_and(|pod| !pod.as_ref().is_some_and(status::runs)) {
                    return None;
                }
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }

    /// Makes a volume and its pod, and gives their name.
    async fn create(&self, client: &Client, labels: Value, image: &str, resources: &Value) -> Result<String> {
        let name = format!("prestage-{:016x}", fastrand::u64(..));
        let metadata = manifests::metadata(&self.cluster, &name, labels, image);
        let volume = client.create::<Volume>(manifests::volume(&self.cluster, &metadata));
        tokio::try_join!(volume, client.create::<NetworkPolicy>(manifests::network_policy()))?;
        client.create::<Pod>(manifests::pod(&self.cluster, &metadata, resources)).await.map(|()| name)
    }

    /// Gives a sandbox a new pod, of the image that it began with.
    async fn resume(&self, client: &Client, id: &SandboxId, spec: &Spec, resources: &Value) -> Result<()> {
        let volume = self.volume(client, id).await?.ok_or_else(|| removed(id))?;
        let (name, reference) = (volume.name_any(), volume.annotations().get(IMAGE).cloned().unwrap_or_default());
        client.delete::<Pod>(&name, None).await?;
        // The registry may have dropped the image. If we cannot put it back, the node may still have it.
        if let Ok(image) = self.image(&spec.layers).await
            && image.reference == reference
        {
            let _ = self.publish(&image).await;
        }
        client.wait_until_gone(&name).await?;
        let metadata = manifests::metadata(&self.cluster, &name, manifests::labels_of(id), &reference);
        client.create::<Pod>(manifests::pod(&self.cluster, &metadata, resources)).await?;
        let started = client.wait_until_running(&name).await;
        if started.is_err() {
            client.delete::<Pod>(&name, None).await?;
        }
        started
    }
}

/// The program is in the container's own root, which the sandbox can neither see nor write to.
fn command_of(relay: Relay) -> [&'static str; 3] {
    [pod::PROGRAM, pod::RELAY, relay.command()[2]]
}

/// Gives the pod's first process an order, again if the API server cuts it off. False if the pod does not run.
async fn order(client: &Client, name: &str, order: &str, output: &mut (impl AsyncWrite + Unpin)) -> Result<bool> {
    let (began, doing) = (Instant::now(), format!("{order} the sandbox"));
    while client.pod(name).await?.as_ref().is_some_and(status::runs) {
        let Some(mut exec) = Exec::start(client, name, &[pod::PROGRAM, order], false).await? else { break };
        let printed = tokio::io::copy(&mut exec.stream, output).await.or_fail("kubernetes.order", &doing)?;
        match exec.finish().await {
            Err(_) if printed == 0 && began.elapsed() < client.patience => tokio::time::sleep(RETRY_PAUSE).await,
            ended => return ended.or_fail("kubernetes.order", &doing).map(|()| true),
        }
    }
    Ok(false)
}

fn removed(id: &SandboxId) -> Error {
    Error::new("kubernetes.removed", format!("the volume of sandbox {id} was deleted behind Prestage's back"))
        .hint(format!("its files are gone; forget it with `prestage rm --force {}`", id.launch))
}

#[async_trait]
impl Backend for Kubernetes {
    async fn start(&self, id: &SandboxId, spec: &Spec) -> Result<()> {
        let (client, resources) = (self.client().await?, manifests::resources(&self.cluster, &spec.limits)?);
        if spec.start == Start::Again {
            return self.resume(&client, id, spec, &resources).await;
        }
        let pool = Pool { image: self.image(&spec.layers).await?, resources };
        let is_pooled = spec.start == Start::Warm && self.cluster.options.pool > 0;
        if !(is_pooled && self.claim(&client, &pool, id).await?) {
            self.publish(&pool.image).await?;
            let name = self.create(&client, manifests::labels_of(id), &pool.image.reference, &pool.resources).await?;
            self.clusters.names().insert(id.clone(), name.clone());
            client.wait_until_running(&name).await?;
        }
        if is_pooled {
            let backend = self.clone();
            // A pool that cannot be filled costs the next launch only time, and that launch is told why.
            tokio::spawn(async move { backend.refill(&client, &pool).await });
        }
        Ok(())
    }

    async fn connect(&self, id: &SandboxId) -> Result<Option<Connection>> {
        let (client, Some(name)) = self.locate(id).await? else { return Ok(None) };
        let (began, refused) = (Instant::now(), io::Error::from_raw_os_error(libc::ECONNREFUSED).to_string());
        while client.pod(&name).await?.as_ref().is_some_and(status::runs) {
            let Some(mut relay) = Exec::start(&client, &name, &command_of(Relay::Runner), true).await? else { break };
            // Whoever listens greets first, so a byte shows that the relay has got through.
            if let Ok(first) = relay.stream.read_u8().await {
                let (from, to) = tokio::io::split(relay.stream);
                let runner = Box::new(tokio::io::join(AsyncReadExt::chain(io::Cursor::new([first]), from), to));
                let backend = self.clone();
                let link = crate::relay::link(move || backend.clone().open_link(name.clone()));
                let link = Some(link.or_fail("sandbox.connect", "make the sandbox's link")?);
                return Ok(Some(Connection { runner, link }));
            }
            match relay.finish().await.err().unwrap_or_else(|| "it hangs up".into()) {
                // The sandbox has ended, and its pod is about to.
                reason if reason.contains(&refused) => break,
                reason if began.elapsed() >= client.patience => {
                    return Err(reason).or_fail("sandbox.connect", "reach the sandbox");
                }
                _ => tokio::time::sleep(RETRY_PAUSE).await,
            }
        }
        Ok(None)
    }

    async fn is_running(&self, id: &SandboxId) -> Result<bool> {
        let (client, Some(name)) = self.locate(id).await? else { return Ok(false) };
        Ok(client.pod(&name).await?.is_some_and(|pod| !objects::is_going(&pod)))
    }

    async fn closed_to(&self, id: &SandboxId) -> Result<Option<Closed>> {
        let (client, name) = self.locate(id).await?;
        let pod = if let Some(name) = name { client.pod(&name).await? } else { None };
        Ok(Some(reach::closed(pod, self.cluster.options.reach.clone())))
    }

    async fn why_ended(&self, id: &SandboxId) -> Option<Error> {
        match self.locate(id).await {
            Ok((client, Some(name))) => client.why_ended(&name).await,
            Ok((_, None)) => Some(removed(id)),
            Err(error) => Some(error),
        }
    }

    async fn sync(&self, id: &SandboxId) -> Result<()> {
        let (client, Some(name)) = self.locate(id).await? else { return Ok(()) };
        order(&client, &name, pod::SYNC, &mut tokio::io::sink()).await.map(drop)
    }

    async fn stop(&self, id: &SandboxId) -> Result<()> {
        let (client, Some(name)) = self.locate(id).await? else { return Ok(()) };
        // If the node cannot be asked, the volume is written to disk when it is unmounted, before any other pod has it.
        let _ = tokio::time::timeout(HALT_PATIENCE, order(&client, &name, pod::HALT, &mut tokio::io::sink())).await;
        client.delete::<Pod>(&name, None).await.map(drop)
    }

    async fn capture(&self, id: &SandboxId, layer: &LayerId) -> Result<()> {
        let (client, Some(name)) = self.locate(id).await? else { return Err(removed(id)) };
        let tar = tempfile::tempfile_in(self.layers.machine()).or_fail("layer.capture", "make a temporary file")?;
        let mut tar = tokio::fs::File::from(tar);
        if !order(&client, &name, pod::CAPTURE, &mut tar).await? {
            return Err(Error::new("sandbox.ended", "the sandbox ended before its files were kept"));
        }
        let (mut tar, layers, layer) = (tar.into_std().await, self.layers.clone(), layer.clone());
        let keep = move || {
            tar.rewind().or_fail("layer.capture", "read a temporary file")?;
            layers.unpack_unsynced(&layer, tar)
        };
        tokio::try_join!(blocking(keep), self.remove(&client, id, &name)).map(drop)
    }

    async fn destroy(&self, id: &SandboxId) -> Result<()> {
        let (client, Some(name)) = self.locate(id).await? else { return Ok(()) };
        self.remove(&client, id, &name).await
    }

    async fn list(&self) -> Result<Vec<SandboxId>> {
        Ok(self.sandboxes(SANDBOX).await?.into_iter().map(|(id, _)| id).collect())
    }

    async fn list_of(&self, launch: &LaunchId) -> Result<Vec<SandboxId>> {
        let sandboxes = self.sandboxes(&format!("{LAUNCH}={launch}")).await?;
        self.clusters.names().extend(sandboxes.iter().cloned());
        Ok(sandboxes.into_iter().map(|(id, _)| id).collect())
    }
}
