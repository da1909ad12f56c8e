use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use futures_util::{StreamExt, TryStreamExt, stream};
use prestage_model::{Context, Error, Progress, Result, Settings};
use prestage_sandbox::{Hold, LayerId, Layers};

use crate::stack::MAX_LAYERS;
use crate::{Descriptor, Registry, Stack, Tree, bootstrap, tarball};

const PARALLEL_LAYERS: usize = 3;
const MAX_CONFIG_BYTES: u64 = 8 << 20;

/// Brings images into a layer store, and keeps garbage collection away from them until it is dropped.
#[derive(Clone)]
pub struct Importer {
    layers: Layers,
    scratch: PathBuf,
    progress: Progress,
    settings: Settings,
    _hold: Arc<Hold>,
}

impl Importer {
    /// Downloads wait in the folder `scratch`. They have no names, so a killed process leaves none behind.
    pub fn new(layers: Layers, scratch: PathBuf, progress: Progress, settings: Settings) -> Result<Self> {
        Ok(Self { _hold: Arc::new(layers.hold()?), layers, scratch, progress, settings })
    }

    /// The files of a stack.
    pub fn tree(&self, stack: &Stack) -> Tree {
        Tree::new(&self.layers, &stack.layers)
    }

    /// Imports a tar of a root file system from a file or a pipe.
    pub async fn import(&self, path: &Path) -> Result<Stack> {
        let path = path.to_owned();
        self.blocking(move |this| {
            let source = path.display().to_string();
            if path.is_dir() {
                return Err(Error::new("image.format", format!("{source} is a folder, not a tar file"))
                    .hint("pack it on the way in: tar -C FOLDER -c . | prestage image import NAME -"));
            }
            let file = this.rereadable(&path).or_fail("image.read", format_args!("read {source}"))?;
            this.root(&file, &source)
        })
        .await
    }

    /// Pulls an image from a registry, skipping the layers that are stored already.
    pub async fn pull(&self, reference: &str) -> Result<Stack> {
        self.progress.report(format!("Pulling {reference}"), 0, None);
        let registry = Registry::open(reference, &self.settings).await?;
        let (manifest, _) = registry.manifest().await?;
        if let Some(part) = manifest.layers.iter().find(|layer| !layer.media_type.contains("tar")) {
            let message = format!("{reference} is not a container image: it holds {}", part.media_type);
            return Err(Error::new("image.format", message));
        }
        if manifest.layers.len() > MAX_LAYERS {
            return Err(Error::new("image.format", format!("{reference} has more than {MAX_LAYERS} layers"))
                .hint("flatten it with `docker export`, and use `prestage image import`"));
        }
        let env = variables(&registry.blob(&manifest.config, MAX_CONFIG_BYTES).await?)
            .or_fail("image.format", format_args!("read the configuration of {reference}"))?;

        let mut missing = manifest.layers.clone();
        missing.retain(|layer| !self.layers.contains(&LayerId::of(&layer.digest)));
        missing.sort_by(|a, b| (b.size, &b.digest).cmp(&(a.size, &a.digest)));
        missing.dedup_by(|a, b| a.digest == b.digest);
        // Each byte counts twice: downloaded, then unpacked.
        let bytes = missing.iter().fold(0u64, |sum, layer| sum.saturating_add(layer.size.unsigned_abs()));
        let meter = Meter::new(&self.progress, format!("Pulling {reference}"), bytes.saturating_mul(2));
        let pulls: Vec<_> = missing.iter().map(|layer| self.pull_layer(&registry, layer, meter.clone())).collect();
        stream::iter(pulls).buffer_unordered(PARALLEL_LAYERS).try_collect::<()>().await?;
        meter.finish();

        let layers = manifest.layers.iter().map(|layer| LayerId::of(&layer.digest)).collect();
        Stack { layers, env }.without_hidden_layers(&self.layers).checked(&self.layers, reference)
    }

    /// Makes a Debian 12 root from the package archive at `mirror`, or else from Debian's own.
    pub async fn bootstrap(&self, mirror: Option<&str>) -> Result<Stack> {
        let tar = self.scratch_file()?;
        let out = tar.try_clone().or_fail("image.scratch", "open a temporary file")?;
        bootstrap::debian(mirror, out.into(), &self.progress).await?;
        self.blocking(move |this| this.root(&tar, "Debian 12")).await
    }

    /// Stores a layer of these files, each given as path, mode and content.
    pub async fn files(&self, files: &'static [(&'static str, u32, &'static str)]) -> Result<LayerId> {
        self.blocking(move |this| {
            let tar = pack(files).or_fail("image.scratch", "pack a layer")?;
            let id = LayerId::of(&tar);
            if !this.layers.contains(&id) {
                this.layers.unpack(&id, tar.as_slice())?;
            }
            Ok(id)
        })
        .await
    }

    async fn pull_layer(&self, registry: &Registry, layer: &Descriptor, meter: Arc<Meter>) -> Result<()> {
        let mut file = tokio::fs::File::from(self.scratch_file()?);
        registry.download(layer, &mut file, |bytes| meter.advance(bytes)).await?;
        let (file, digest) = (file.into_std().await, layer.digest.clone());
        self.blocking(move |this| {
            let source = format!("layer {digest}");
            tarball::store(&this.layers, &LayerId::of(&digest), &file, &source, |bytes| meter.advance(bytes))
        })
        .await
    }

    fn root(&self, tar: &File, source: &str) -> Result<Stack> {
        let size = tar.metadata().map_or(0, |metadata| metadata.len());
        let meter = Meter::new(&self.progress, format!("Unpacking {source}"), size);
        let id = tarball::identify(tar).or_fail("image.read", format_args!("read {source}"))?;
        tarball::store(&self.layers, &id, tar, source, |bytes| meter.advance(bytes))?;
        meter.finish();
        Stack { layers: vec![id], env: Vec::new() }.checked(&self.layers, source)
    }

    /// A tar is read twice, to name its layer and to unpack it.
    fn rereadable(&self, path: &Path) -> io::Result<File> {
        let mut file = File::open(path)?;
        if file.metadata()?.is_file() {
            return Ok(file);
        }
        let mut copy = tempfile::tempfile_in(&self.scratch)?;
        io::copy(&mut file, &mut copy)?;
        Ok(copy)
    }

    fn scratch_file(&self) -> Result<File> {
        tempfile::tempfile_in(&self.scratch).or_fail("image.scratch", "open a temporary file")
    }

    async fn blocking<T: Send + 'static>(&self, work: impl FnOnce(Self) -> Result<T> + Send + 'static) -> Result<T> {
        let this = self.clone();
        tokio::task::spawn_blocking(move || work(this)).await.or_fail("image.unpack", "unpack a layer")?
    }
}

fn variables(config: &[u8]) -> serde_json::Result<Vec<(String, String)>> {
    let config: serde_json::Value = serde_json::from_slice(config)?;
    let lines: Option<Vec<String>> = serde_json::from_value(config["config"]["Env"].clone())?;
    let pairs = lines.iter().flatten().filter_map(|line| line.split_once('='));
    Ok(pairs.map(|(name, value)| (name.into(), value.into())).collect())
}

fn pack(files: &[(&str, u32, &str)]) -> io::Result<Vec<u8>> {
    let mut tar = tar::Builder::new(Vec::new());
    for (path, mode, content) in files {
        let mut header = tar::Header::new_gnu();
        header.set_mode(*mode);
        header.set_size(content.len() as u64);
        tar.append_data(&mut header, path, content.as_bytes())?;
    }
    tar.into_inner()
}

/// Adds up the progress of parallel work.
struct Meter {
    progress: Progress,
    what: String,
    done: AtomicU64,
    total: u64,
}

impl Meter {
    fn new(progress: &Progress, what: String, bytes: u64) -> Arc<Self> {
        // The last unit stands for the sync, which follows the last byte.
        let meter = Self { progress: progress.clone(), what, done: AtomicU64::new(0), total: bytes.saturating_add(1) };
        meter.advance(0);
        Arc::new(meter)
    }

    fn advance(&self, bytes: u64) {
        let done = self.done.fetch_add(bytes, Ordering::Relaxed) + bytes;
        self.progress.report(&self.what, done, Some(self.total));
    }

    fn finish(&self) {
        self.progress.report(&self.what, self.total, Some(self.total));
    }
}
