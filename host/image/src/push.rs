//! Pushing an image, for a backend whose machines pull it.

use std::fs::File;

use async_trait::async_trait;
use futures_util::TryStreamExt;
use oci_client::RegistryOperation;
use oci_client::errors::OciDistributionError;
use oci_client::manifest::OCI_IMAGE_MEDIA_TYPE;
use prestage_model::{Error, Result, Settings};
use prestage_sandbox::{OpenRepository, Repository};
use reqwest::header::HeaderValue;
use tokio_util::io::ReaderStream;

use crate::Registry;

/// Signs in with the credentials that Docker has for the registry, as a pull does.
pub fn open_repository(settings: Settings) -> OpenRepository {
    std::sync::Arc::new(move |reference: String| {
        let settings = settings.clone();
        Box::pin(async move {
            let registry = Registry::open_for(&reference, &settings, RegistryOperation::Push).await?;
            Ok(Box::new(registry) as Box<dyn Repository>)
        })
    })
}

impl Registry {
    fn explain_push(&self, cause: OciDistributionError) -> Error {
        let error = self.explain(cause);
        Error { message: error.message.replacen("could not read", "could not push to", 1), ..error }
    }
}

#[async_trait]
impl Repository for Registry {
    async fn has(&self, digest: &str) -> Result<bool> {
        self.client.blob_exists(&self.reference, digest).await.map_err(|cause| self.explain(cause))
    }

    async fn put(&self, digest: &str, content: File, size: u64) -> Result<()> {
        let chunks = ReaderStream::with_capacity(tokio::fs::File::from(content), 1 << 20).err_into();
        let pushed = self.client.push_blob_stream(&self.reference, chunks, digest, Some(size)).await;
        pushed.map(drop).map_err(|cause| self.explain_push(cause))
    }

    async fn has_manifest(&self) -> bool {
        self.client.fetch_manifest_digest(&self.reference, &self.auth).await.is_ok()
    }

    async fn put_manifest(&self, manifest: String) -> Result<()> {
        let kind = HeaderValue::from_static(OCI_IMAGE_MEDIA_TYPE);
        let pushed = self.client.push_manifest_raw(&self.reference, manifest, kind).await;
        pushed.map(drop).map_err(|cause| self.explain_push(cause))
    }
}
