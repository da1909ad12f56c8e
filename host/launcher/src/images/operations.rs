use std::path::PathBuf;

use prestage_model::{Error, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{BASE, Image, check_name, unknown};
use crate::access::{Needs, Target};
use crate::{Launcher, Operation};

/// Makes an image from a tar of a root file system, plain or compressed with gzip, xz or zstd.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ImportImage {
    /// What to call it. An image that had this name loses it.
    pub name: String,
    /// A file or a pipe on the launcher's host.
    pub file: PathBuf,
}

impl Operation for ImportImage {
    type Output = Image;

    fn needs(&mut self) -> Needs<'_> {
        Needs::operator("import an image").change(&self.name)
    }

    async fn run(self, launcher: &Launcher) -> Result<Image> {
        check_name(&self.name)?;
        let importer = launcher.importer()?;
        let stack = importer.import(&self.file).await?;
        launcher.name_image(&importer, &self.name, stack, format!("imported {}", self.file.display())).await
    }
}

/// Fetches an image from an OCI registry, with the credentials that Docker has for it.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct PullImage {
    /// `[HOST/]NAME[:TAG][@DIGEST]`.
    pub reference: String,
    /// What to call it, if not by its reference.
    pub name: Option<String>,
}

impl Operation for PullImage {
    type Output = Image;

    fn needs(&mut self) -> Needs<'_> {
        Needs::operator("pull an image").change(&self.reference)
    }

    async fn run(self, launcher: &Launcher) -> Result<Image> {
        self.name.as_deref().map(check_name).transpose()?;
        let importer = launcher.importer()?;
        let stack = importer.pull(&self.reference).await?;
        let name = self.name.as_ref().unwrap_or(&self.reference);
        launcher.name_image(&importer, name, stack, format!("pulled {}", self.reference)).await
    }
}

/// Makes an image by running a setup script on another. The image called `base` is fetched afresh instead.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct BuildImage {
    /// What to call it. An image that had this name loses it once the build has succeeded.
    pub name: String,
    /// The image to build on, or a reference to pull, in place of `base`.
    pub base: Option<String>,
    /// The script's text, in place of [`STANDARD_RECIPE`](super::STANDARD_RECIPE).
    pub script: Option<String>,
}

impl Operation for BuildImage {
    type Output = Image;

    fn needs(&mut self) -> Needs<'_> {
        Needs::operator("build an image").change(&self.name)
    }

    async fn run(self, launcher: &Launcher) -> Result<Image> {
        check_name(&self.name)?;
        match (self.name.as_str(), self.base.as_deref(), self.script.as_deref()) {
            (BASE, None, None) => launcher.fetch_base().await,
            (BASE, ..) => Err(Error::new("image.name", "`base` is fetched, not built from a recipe")
                .hint("give the image another name, or replace it with `prestage image pull REFERENCE --name base`")),
            (name, base, script) => launcher.build(name, base, script).await,
        }
    }
}

/// Lists the images by name.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct ListImages {}

impl Operation for ListImages {
    type Output = Vec<Image>;

    fn needs(&mut self) -> Needs<'_> {
        Needs::view(Target::Found)
    }

    async fn run(self, launcher: &Launcher) -> Result<Vec<Image>> {
        launcher.store().await?.images().await
    }
}

/// Forgets an image's name. Sandboxes that use it go on, and garbage collection frees its layers after them.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct RemoveImage {
    /// The name to forget.
    pub name: String,
}

impl Operation for RemoveImage {
    type Output = ();

    fn needs(&mut self) -> Needs<'_> {
        Needs::admin(Target::Server).change(&self.name)
    }

    async fn run(self, launcher: &Launcher) -> Result<()> {
        if !launcher.store().await?.remove_image(&self.name).await? {
            return Err(unknown(&self.name));
        }
        launcher.forget_added_runtimes(&self.name).await
    }
}
