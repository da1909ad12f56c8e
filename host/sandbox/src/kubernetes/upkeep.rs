//! `gc` and `doctor` for a cluster.

use std::collections::HashSet;
use std::time::Duration;

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use prestage_model::{BackendKind, Result};

use super::Kubernetes;
use super::client::Client;
use super::manifests::STORE;
use super::objects::Volume;
use crate::{Check, Placement};

impl Kubernetes {
    /// Trims the pools, and removes this store's pods whose volumes are gone. Tells how many those were.
    pub async fn collect(&self) -> Result<usize> {
        self.forget_lost_layers();
        let (client, ours) = (self.client().await?, self.ours(STORE));
        self.trim(&client).await?;
        // In this order, since a volume is made before its pod.
        let pods = client.find::<Pod>(&ours).await?;
        let volumes: HashSet<_> = client.find::<Volume>(&ours).await?.iter().map(ResourceExt::name_any).collect();
        let mut count = 0;
        for pod in pods.iter().filter(|pod| !volumes.contains(&pod.name_any())) {
            count += usize::from(client.delete::<Pod>(&pod.name_any(), None).await?);
        }
        Ok(count)
    }

    pub async fn doctor(&self) -> Vec<Check> {
        let check = |name, result| Check::of(BackendKind::Kubernetes, name, result);
        let version = async {
            let client = Client { patience: Duration::ZERO, ..self.client().await? };
            let version = client.ask("ask for its version", &[], || client.kube.apiserver_version()).await?;
            Ok(format!("Kubernetes {}, namespace {}", version.unwrap_or_default().git_version, client.namespace))
        };
        let mut checks = vec![check("cluster", version.await)];
        if checks[0].ok {
            let placement = Placement::Kubernetes(self.cluster());
            checks.push(check("a trial sandbox", crate::backend::trial(self, &self.layers, placement).await));
        }
        checks
    }
}
