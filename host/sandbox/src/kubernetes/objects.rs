//! Making, finding and removing pods and volumes. Each request here may safely be sent twice.

use std::fmt::Debug;

use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Pod};
use kube::api::{DeleteParams, ListParams, Patch, PatchParams, PostParams, Preconditions};
use kube::{Resource, ResourceExt};
use prestage_model::{Context, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::client::Client;

pub type Volume = PersistentVolumeClaim;

const NOT_FOUND: u16 = 404;
const CONFLICT: u16 = 409;

pub trait Object:
    Resource<Scope = NamespaceResourceScope, DynamicType = ()> + Clone + Debug + Serialize + DeserializeOwned
{
}

impl<K: Resource<Scope = NamespaceResourceScope, DynamicType = ()> + Clone + Debug + Serialize + DeserializeOwned>
    Object for K
{
}

pub fn is_going(object: &impl Resource) -> bool {
    object.meta().deletion_timestamp.is_some()
}

impl Client {
    /// Does nothing if there is one of that name.
    pub async fn create<K: Object>(&self, manifest: Value) -> Result<()> {
        let object: K = serde_json::from_value(manifest).or_fail("internal", "write a manifest")?;
        let (api, options, doing) = (self.api::<K>(), PostParams::default(), format!("make a {}", K::kind(&())));
        self.ask(&doing, &[CONFLICT], || api.create(&options, &object)).await.map(drop)
    }

    pub async fn pod(&self, name: &str) -> Result<Option<Pod>> {
        let api = self.api::<Pod>();
        self.ask("look at the sandbox's pod", &[NOT_FOUND], || api.get(name)).await
    }

    pub async fn volume(&self, name: &str) -> Result<Option<Volume>> {
        let api = self.api::<Volume>();
        self.ask("look at the sandbox's volume", &[NOT_FOUND], || api.get(name)).await
    }

    /// Those with these labels that are not being deleted, oldest first.
    pub async fn find<K: Object>(&self, labels: &str) -> Result<Vec<K>> {
        let (api, options) = (self.api::<K>(), ListParams::default().labels(labels));
        let found = self.ask(&format!("list {}", K::plural(&())), &[], || api.list(&options)).await?;
        let mut found: Vec<_> = found.into_iter().flatten().filter(|object| !is_going(object)).collect();
        found.sort_by_key(ResourceExt::creation_timestamp);
        Ok(found)
    }

    /// `None` if it is gone, or is no longer at `version`.
    pub async fn label<K: Object>(&self, name: &str, labels: &Value, version: Option<String>) -> Result<Option<K>> {
        let mut patch = json!({ "metadata": { "labels": labels } });
        if let Some(version) = version {
            patch["metadata"]["resourceVersion"] = version.into();
        }
        let (api, options, patch) = (self.api::<K>(), PatchParams::default(), Patch::Merge(patch));
        self.ask("claim a ready pod", &[NOT_FOUND, CONFLICT], || api.patch(name, &options, &patch)).await
    }

    /// False if it was gone, or no longer at `version`. The cluster takes a while to finish.
    pub async fn delete<K: Object>(&self, name: &str, version: Option<String>) -> Result<bool> {
        let preconditions = Some(Preconditions { resource_version: version, uid: None });
        let options = DeleteParams { grace_period_seconds: Some(1), preconditions, ..DeleteParams::default() };
        let (api, doing) = (self.api::<K>(), format!("delete a {}", K::kind(&())));
        Ok(self.ask(&doing, &[NOT_FOUND, CONFLICT], || api.delete(name, &options)).await?.is_some())
    }

    /// The pod goes first, since the volume is the trace by which a removal that was cut off is finished.
    pub async fn remove(&self, name: &str) -> Result<()> {
        self.delete::<Pod>(name, None).await?;
        self.delete::<Volume>(name, None).await.map(drop)
    }
}
