use std::path::PathBuf;

use prestage_model::Result;
use serde::{Deserialize, Serialize};

use super::{Image, check_name, unknown};
use crate::{Launcher, Operation};

/// Makes an image from a tar of a root file system, plain or compressed with gzip, xz or zstd.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ImportImage {
    /// What to call it. An image that had this name loses it.
    pub name: String,
    /// A file or a pipe on the launcher's host.
    pub file: PathBuf,
}

impl Operation for ImportImage {
    type Output = Image;

    async fn run(self, launcher: &Launcher) -> Result<Image> {
        check_name(&self.name)?;
        let importer = launcher.importer(launcher.progress())?;
        let stack = importer.import(&self.file).await?;
        launcher.name_image(&self.name, stack, format!("imported {}", self.file.display())).await
    }
}

/// Fetches an image from an OCI registry, with the credentials that Docker has for it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct PullImage {
    /// `[HOST/]NAME[:TAG][@DIGEST]`.
    pub reference: String,
    /// What to call it, if not by its reference.
    pub name: Option<String>,
}

impl Operation for PullImage {
    type Output = Image;

    async fn run(self, launcher: &Launcher) -> Result<Image> {
        self.name.as_deref().map(check_name).transpose()?;
        let importer = launcher.importer(launcher.progress())?;
        let stack = importer.pull(&self.reference).await?;
        let name = self.name.as_ref().unwrap_or(&self.reference);
        launcher.name_image(name, stack, format!("pulled {}", self.reference)).await
    }
}

/// Lists the images by name.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct ListImages {}

impl Operation for ListImages {
    type Output = Vec<Image>;

    async fn run(self, launcher: &Launcher) -> Result<Vec<Image>> {
        launcher.store().await?.images().await
    }
}

/// Forgets an image's name. Sandboxes that use it go on, and garbage collection frees its layers after them.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RemoveImage {
    /// The name to forget.
    pub name: String,
}

impl Operation for RemoveImage {
    type Output = ();

    async fn run(self, launcher: &Launcher) -> Result<()> {
        launcher.store().await?.remove_image(&self.name).await?.then_some(()).ok_or_else(|| unknown(&self.name))
    }
}
