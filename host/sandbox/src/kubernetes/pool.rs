//! Pods that are ready before a launch asks for one. Each has run nothing but our init, and serves one launch.
//!
//! Its volume decides whose a pod is. Both a claim and a removal name the version of the volume that they saw, so of
//! several servers that try at once the API server lets one succeed.

use std::collections::HashMap;
use std::time::{Duration, SystemTime};

use futures_util::future::try_join_all;
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use prestage_model::Result;
use serde_json::{Value, json};

use super::client::Client;
use super::images::Image;
use super::manifests::{self, POOL};
use super::objects::Volume;
use super::{Kubernetes, status};
use crate::{LayerId, SandboxId};

/// A pod that no launch has wanted for this long is given up.
const LIFE: Duration = Duration::from_secs(3600);

/// A volume that has been without its pod for this long was left by a keeper that died.
const MAKING: Duration = Duration::from_secs(60);

pub struct Pool {
    pub image: Image,
    pub resources: Value,
}

fn age(volume: &Volume) -> Duration {
    let made = volume.creation_timestamp().and_then(|time| u64::try_from(time.0.as_second()).ok());
    (SystemTime::UNIX_EPOCH + Duration::from_secs(made.unwrap_or(0))).elapsed().unwrap_or_default()
}

impl Kubernetes {
    /// Pods are in one pool if nothing tells them apart.
    fn name_of(&self, pool: &Pool) -> String {
        let metadata = manifests::metadata(&self.cluster, "", json!({}), &pool.image.reference);
        let both =
            [manifests::pod(&self.cluster, &metadata, &pool.resources), manifests::volume(&self.cluster, &metadata)];
        LayerId::of(json!(both).to_string()).to_string()
    }

    async fn spares(&self, client: &Client, labels: &str) -> Result<Vec<(Volume, Option<Pod>)>> {
        let labels = self.ours(labels);
        let (volumes, pods) = tokio::try_join!(client.find::<Volume>(&labels), client.find::<Pod>(&labels))?;
        let mut pods: HashMap<_, _> = pods.into_iter().map(|pod| (pod.name_any(), pod)).collect();
        let with_pod = |volume: Volume| {
            let pod = pods.remove(&volume.name_any());
            (volume, pod)
        };
        Ok(volumes.into_iter().map(with_pod).collect())
    }

    /// Makes a ready pod this sandbox's, if there is one.
    pub(super) async fn claim(&self, client: &Client, pool: &Pool, id: &SandboxId) -> Result<bool> {
        let labels = manifests::labels_of(id);
        for (volume, pod) in self.spares(client, &format!("{POOL}={}", self.name_of(pool))).await? {
            if !pod.as_ref().is_some_and(status::runs) {
                continue;
            }
            let name = volume.name_any();
            // A claim whose answer was lost fails when it is sent again, and has been made all the same.
            if client.label::<Volume>(&name, &labels, volume.resource_version()).await?.is_none()
                && self.volume(client, id).await?.is_none()
            {
                continue;
            }
            if client.label::<Pod>(&name, &labels, None).await?.as_ref().is_some_and(status::runs) {
                self.clusters.names().insert(id.clone(), name);
                return Ok(true);
            }
            client.remove(&name).await?;
        }
        Ok(false)
    }

    /// Brings the pool to its size. Servers that do so at once may overshoot, which the next one mends.
    pub(super) async fn refill(&self, client: &Client, pool: &Pool) -> Result<()> {
        let name = self.name_of(pool);
        let missing = self.cluster.options.pool - self.trim(client).await?.get(&name).unwrap_or(&0);
        let add = |_| self.create(client, json!({ POOL: name }), &pool.image.reference, &pool.resources);
        try_join_all((0..missing).map(add)).await.map(drop)
    }

    /// Removes the spare pods that are dead, old or too many, and tells how many each pool has left.
    pub(super) async fn trim(&self, client: &Client) -> Result<HashMap<String, usize>> {
        let mut left = HashMap::<String, usize>::new();
        for (volume, pod) in self.spares(client, POOL).await? {
            let count = left.entry(volume.labels().get(POOL).cloned().unwrap_or_default()).or_default();
            let is_alive = pod.map_or(age(&volume) < MAKING, |pod| status::end(&pod).is_none());
            if is_alive && age(&volume) < LIFE && *count < self.cluster.options.pool {
                *count += 1;
            } else if client.delete::<Volume>(&volume.name_any(), volume.resource_version()).await? {
                client.delete::<Pod>(&volume.name_any(), None).await?;
            }
        }
        Ok(left)
    }
}
