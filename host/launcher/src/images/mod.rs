//! Images by name, and the ones that Prestage gets by itself on first need.

mod base;
mod operations;

use std::fs::{File, TryLockError};

use jiff::Timestamp;
pub use operations::{ImportImage, ListImages, PullImage, RemoveImage};
use prestage_image::{Importer, Stack};
use prestage_model::{Context, Error, Progress, Result};
use prestage_sandbox::LayerId;
use serde::{Deserialize, Serialize};

use crate::Launcher;

const BASE: &str = "base";
const MAX_NAME_BYTES: usize = 512;

/// A root file system that sandboxes start from.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Image {
    /// What launches call it.
    pub name: String,
    /// Changes whenever a layer or a variable does.
    pub digest: String,
    /// Lowest first.
    pub layers: Vec<LayerId>,
    /// Variables that everything in the sandbox starts with.
    pub env: Vec<(String, String)>,
    /// Where it came from, in words for a person.
    pub source: String,
    /// When it got its name.
    pub created: Timestamp,
}

impl Launcher {
    /// The image of this name, or the default one. Prestage's own images are made on first need.
    pub async fn image(&self, name: Option<&str>, progress: &Progress) -> Result<Image> {
        let name = name.unwrap_or(BASE);
        let store = self.store().await?;
        if let Some(image) = store.image(name).await? {
            return Ok(image);
        }
        if name != BASE {
            return Err(unknown(name));
        }
        let _turn = self.take_turn(name, progress).await?;
        if let Some(image) = store.image(name).await? {
            return Ok(image);
        }
        let importer = self.importer(progress)?;
        let (stack, source) = base::obtain(&importer).await?;
        self.name_image(name, stack, source).await
    }

    fn importer(&self, progress: &Progress) -> Result<Importer> {
        Importer::new(self.layers()?, self.home().dir("images")?, progress.clone())
    }

    async fn name_image(&self, name: &str, stack: Stack, source: String) -> Result<Image> {
        let (digest, Stack { layers, env }) = (stack.digest(), stack);
        let image = Image { name: name.into(), digest, layers, env, source, created: Timestamp::now() };
        self.store().await?.put_image(name, &image).await?;
        Ok(image)
    }

    /// Waits until no one else is making `what`. The turn lasts until the file is dropped or this process dies.
    async fn take_turn(&self, what: &str, progress: &Progress) -> Result<File> {
        let path = self.home().dir("images")?.join(format!("{what}.lock"));
        let doing = format!("lock {}", path.display());
        let file = File::create(&path).or_fail("image.lock", &doing)?;
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => {
                let waiting = format!("Waiting for another launch, which is making `{what}`");
                progress.report(&waiting, 0, None);
                let locked = tokio::task::spawn_blocking(move || file.lock().map(|()| file)).await;
                progress.report(waiting, 1, Some(1));
                locked.or_fail("image.lock", &doing)?.or_fail("image.lock", &doing)
            }
            locked => locked.map(|()| file).or_fail("image.lock", doing),
        }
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

fn setting(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}
