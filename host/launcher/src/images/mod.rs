//! Images by name, and the two that Prestage makes by itself on first need: `base` and `standard`.

mod base;
mod build;
mod dockerfile;
mod operations;
mod pins;
mod runtimes;
mod tool_layer;

use std::fs::File;

pub use build::STANDARD_RECIPE;
pub(crate) use build::building;
pub(crate) use dockerfile::Dockerfile;
use futures_util::future::BoxFuture;
use jiff::Timestamp;
pub use operations::{BuildImage, ImportImage, ListImages, PullImage, RemoveImage};
pub(crate) use pins::Pinned;
use prestage_image::{Importer, Stack};
use prestage_model::{Error, Progress, Result};
use prestage_sandbox::{LayerId, take_turn, try_turn};
pub use runtimes::Runtime;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Launcher;

const BASE: &str = "base";
const STANDARD: &str = "standard";
const MAX_NAME_BYTES: usize = 512;

/// A root file system that sandboxes start from.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Image {
    /// What launches call it.
    pub name: String,
    /// Changes whenever a layer or a variable does.
    pub digest: String,
    /// Lowest first.
    pub layers: Vec<LayerId>,
    /// Variables that everything in the sandbox starts with.
    pub env: Vec<(String, String)>,
    /// The runtimes among which a repository's pins choose. With none, pins are not read.
    pub runtimes: Vec<Runtime>,
    /// Where it came from, in words for a person.
    pub source: String,
    /// When it got its name.
    #[schemars(with = "prestage_model::Time")]
    pub created: Timestamp,
}

impl Image {
    fn new(importer: &Importer, name: &str, stack: Stack, source: String) -> Self {
        let (digest, runtimes) = (stack.digest(), runtimes::inventory(&importer.tree(&stack)));
        let Stack { layers, env } = stack;
        Self { name: name.into(), digest, layers, env, runtimes, source, created: Timestamp::now() }
    }

    fn stack(&self) -> Stack {
        Stack { layers: self.layers.clone(), env: self.env.clone() }
    }
}

impl Launcher {
    /// The image of this name, or the standard one. Prestage's own images are made on first need.
    pub(crate) async fn image(&self, name: Option<&str>, progress: &Progress) -> Result<Image> {
        let name = name.unwrap_or(STANDARD);
        match self.image_at_hand(name).await? {
            Some(image) => Ok(image),
            None if [BASE, STANDARD].contains(&name) => self.with_progress(progress.clone()).make_once(name).await,
            None => Err(unknown(name)),
        }
    }

    /// One of Prestage's own that no machine can supply any more is made again.
    async fn image_at_hand(&self, name: &str) -> Result<Option<Image>> {
        let Some(image) = self.store().await?.image::<Image>(name).await? else { return Ok(None) };
        let is_whole = self.gather_layers(&image.layers).await?;
        Ok((is_whole || ![BASE, STANDARD].contains(&name)).then_some(image))
    }

    /// Boxed, since the standard image needs the base.
    fn make_once<'a>(&'a self, name: &'a str) -> BoxFuture<'a, Result<Image>> {
        Box::pin(async move {
            let _turn = self.take_turn(name).await?;
            match self.image_at_hand(name).await? {
                Some(image) => Ok(image),
                None if name == BASE => self.fetch_base().await,
                None => {
                    let quietly = self.in_the_background("Building the standard image".into(), STANDARD_RECIPE);
                    quietly.build(name, None, None).await
                }
            }
        })
    }

    async fn fetch_base(&self) -> Result<Image> {
        let importer = self.importer()?;
        let (stack, source) = base::obtain(&importer, self.settings()).await?;
        self.name_image(&importer, BASE, stack, source).await
    }

    fn importer(&self) -> Result<Importer> {
        Importer::new(self.layers()?, self.home().dir("images")?, self.progress().clone(), self.settings().clone())
    }

    async fn name_image(&self, importer: &Importer, name: &str, stack: Stack, source: String) -> Result<Image> {
        let (image, store) = (Image::new(importer, name, stack, source), self.store().await?);
        store.put_image(name, &image).await?;
        self.forget_added_runtimes(name).await?;
        Ok(image)
    }

    /// They suit only the image that they were added to, and would keep its layers from being freed.
    async fn forget_added_runtimes(&self, name: &str) -> Result<()> {
        let (store, prefix) = (self.store().await?, format!("{name}+"));
        for added in store.images::<Image>().await?.iter().filter(|image| image.name.starts_with(&prefix)) {
            store.remove_image(&added.name).await?;
        }
        Ok(())
    }

    /// Waits until no one else is making `what`, and shows that it does.
    pub(crate) async fn take_turn(&self, what: &str) -> Result<File> {
        let path = self.home().dir("images")?.join(format!("{}.lock", LayerId::of(what)));
        if let Some(turn) = try_turn(&path)? {
            return Ok(turn);
        }
        let waiting = format!("Waiting for another launch, which is getting `{what}`");
        self.progress().report(&waiting, 0, None);
        let turn = take_turn(&path).await;
        self.progress().report(waiting, 1, Some(1));
        turn
    }
}

fn unknown(name: &str) -> Error {
    Error::new("image.unknown", format!("there is no image `{name}`"))
        .hint("`prestage image list` shows them; add one with `prestage image pull` or `prestage image import`")
}

/// Admits whatever a registry reference can hold.
fn check_name(name: &str) -> Result<()> {
    let fits = |c: char| c.is_ascii_alphanumeric() || "._-/:@".contains(c);
    if name.starts_with(|c: char| c.is_ascii_alphanumeric()) && name.chars().all(fits) && name.len() <= MAX_NAME_BYTES {
        return Ok(());
    }
    Err(Error::new("image.name", format!("`{name}` cannot name an image"))
        .hint(format!("start with a letter or a digit, and use at most {MAX_NAME_BYTES} of those and . _ - / : @")))
}
