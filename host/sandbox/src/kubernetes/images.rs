//! Our layers as an OCI image in the cluster's registry, one blob for each, so that a node pulls only what is new.

use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use prestage_model::{Context, Progress, Result};
use prestage_wire::pod;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::Kubernetes;
use crate::helper::{RUNNER, RUNNER_DIGEST};
use crate::{LayerId, Layers, Repository, blocking, oci, take_turn};

/// Holds a [`Blob`] for each layer that has been pushed, so that naming an image takes no request.
const NOTES: &str = "pushed";

const PUSHING: &str = "Pushing the image to the cluster's registry";

const RETRY_PAUSES: [Duration; 2] = [Duration::from_millis(500), Duration::from_secs(2)];

#[derive(Clone)]
enum Part {
    Layer(LayerId),
    /// The pod's first process. It goes on top, where no snapshot can replace it.
    Program,
}

#[derive(Serialize, Deserialize)]
struct Blob {
    digest: String,
    size: u64,
}

impl Blob {
    fn of(text: &str) -> Self {
        Self { digest: format!("sha256:{}", hex::encode(Sha256::digest(text))), size: text.len() as u64 }
    }

    fn described_as(&self, kind: &str) -> Value {
        json!({ "mediaType": format!("application/vnd.oci.image.{kind}"), "digest": self.digest, "size": self.size })
    }
}

pub struct Image {
    /// By digest.
    pub reference: String,
    parts: Vec<(Part, Blob)>,
    config: String,
    manifest: String,
}

impl Kubernetes {
    /// Pushes those of the layers that have never been pushed from here.
    pub async fn preload(&self, layers: &[LayerId], progress: &Progress) -> Result<()> {
        self.blobs(layers, progress).await.map(drop)
    }

    pub(super) async fn image(&self, layers: &[LayerId]) -> Result<Image> {
        let parts = self.blobs(layers, &Progress::default()).await?;
        let digests: Vec<_> = parts.iter().map(|(_, blob)| blob.digest.clone()).collect();
        let config = oci::config(&digests, &json!({})).to_string();
        let manifest = json!({
            "schemaVersion": 2,
            "mediaType": "application/vnd.oci.image.manifest.v1+json",
            "config": Blob::of(&config).described_as("config.v1+json"),
            "layers": parts.iter().map(|(_, blob)| blob.described_as("layer.v1.tar")).collect::<Vec<_>>(),
        });
        let manifest = manifest.to_string();
        let reference = format!("{}@{}", self.cluster.options.registry, Blob::of(&manifest).digest);
        Ok(Image { reference, parts, config, manifest })
    }

    /// Makes the image one that a node can pull, whatever the registry has dropped since it was last pushed.
    pub(super) async fn publish(&self, image: &Image) -> Result<()> {
        // A registry's own clean-up spares an image that has a tag.
        let tag = LayerId::of(&image.reference).to_string();
        let _turn = turn_to_push(&self.layers.machine().join(NOTES).join(format!("image-{tag}"))).await?;
        persist(|| self.complete(image, &tag)).await
    }

    async fn complete(&self, image: &Image, tag: &str) -> Result<()> {
        let repository = self.repository(tag).await?;
        if repository.has_manifest().await {
            return Ok(());
        }
        for (part, blob) in &image.parts {
            if !repository.has(&blob.digest).await? {
                self.push(&*repository, part).await?;
            }
        }
        let config = Blob::of(&image.config);
        if !repository.has(&config.digest).await? {
            let file =
                file_of(&self.layers, image.config.as_bytes()).or_fail("layer.pack", "write a temporary file")?;
            repository.put(&config.digest, file, config.size).await?;
        }
        repository.put_manifest(image.manifest.clone()).await
    }

    async fn repository(&self, tag: &str) -> Result<Box<dyn Repository>> {
        (self.clusters.open_repository)(format!("{}:{tag}", self.cluster.options.registry)).await
    }

    async fn blobs(&self, layers: &[LayerId], progress: &Progress) -> Result<Vec<(Part, Blob)>> {
        let parts: Vec<_> = self.layers.stack(layers)?.into_iter().map(Part::Layer).chain([Part::Program]).collect();
        let (mut blobs, mut pushed, steps) = (Vec::new(), false, parts.len() as u64);
        for part in parts {
            let note = self.note(&part)?;
            let read = || fs::read(&note).ok().and_then(|note| serde_json::from_slice(&note).ok());
            let _turn = if read().is_none() { Some(turn_to_push(&note).await?) } else { None };
            let blob = match read() {
                Some(blob) => blob,
                None => {
                    progress.report(PUSHING, blobs.len() as u64, Some(steps));
                    let blob = persist(|| async { self.push(&*self.repository("latest").await?, &part).await }).await?;
                    // Without its note a layer is only read once more.
                    let _ = fs::write(&note, json!(blob).to_string());
                    pushed = true;
                    blob
                }
            };
            blobs.push((part, blob));
        }
        if pushed {
            progress.report(PUSHING, steps, Some(steps));
        }
        Ok(blobs)
    }

    fn note(&self, part: &Part) -> Result<PathBuf> {
        let version = match part {
            Part::Layer(id) => oci::version(&self.layers, id, pod::FIRST_ID)?,
            Part::Program => RUNNER_DIGEST.into(),
        };
        let name = format!("{version}:{}", LayerId::of(&self.cluster.options.registry));
        Ok(self.layers.machine().join(NOTES).join(name))
    }

    async fn push(&self, repository: &dyn Repository, part: &Part) -> Result<Blob> {
        let (layers, part) = (self.layers.clone(), part.clone());
        let (file, blob) = blocking(move || {
            let mut file = match part {
                Part::Layer(id) => layers.pack(&id, pod::FIRST_ID)?,
                Part::Program => program(&layers).or_fail("layer.pack", "write a temporary file")?,
            };
            let blob = crate::digest(&mut file).and_then(|digest| Ok(Blob { digest, size: file.metadata()?.len() }));
            Ok((file, blob.or_fail("layer.pack", "read a layer")?))
        })
        .await?;
        if !repository.has(&blob.digest).await? {
            repository.put(&blob.digest, file, blob.size).await?;
        }
        Ok(blob)
    }

    pub(super) fn forget_lost_layers(&self) {
        for note in fs::read_dir(self.layers.machine().join(NOTES)).into_iter().flatten().flatten() {
            let name = note.file_name().to_string_lossy().into_owned();
            if !name.starts_with(RUNNER_DIGEST) && !oci::is_stored(&self.layers, &name) {
                let _ = fs::remove_file(note.path());
            }
        }
    }
}

/// Of the launches on this machine that want the same thing pushed, one does it.
async fn turn_to_push(note: &Path) -> Result<File> {
    note.parent().map(fs::create_dir_all).transpose().or_fail("home", "make a folder for the notes of pushes")?;
    take_turn(note).await
}

/// A registry may fail a request about a blob that another machine is just pushing.
async fn persist<T, F: Future<Output = Result<T>>>(push: impl Fn() -> F) -> Result<T> {
    for pause in RETRY_PAUSES {
        match push().await {
            Err(error) if ["registry.unreachable", "registry.failed"].contains(&&*error.code) => {
                tokio::time::sleep(pause).await;
            }
            done => return done,
        }
    }
    push().await
}

fn program(layers: &Layers) -> io::Result<File> {
    let (mut tar, path) = (tar::Builder::new(Vec::new()), std::path::Path::new(&pod::PROGRAM[1..]));
    for (path, kind, content) in
        [(path.parent().unwrap_or(path), tar::EntryType::Directory, &[][..]), (path, tar::EntryType::Regular, RUNNER)]
    {
        tar.append_data(&mut crate::tools::header(kind, 0o755, pod::FIRST_ID, content.len()), path, content)?;
    }
    file_of(layers, &tar.into_inner()?)
}

fn file_of(layers: &Layers, content: &[u8]) -> io::Result<File> {
    let mut file = tempfile::tempfile_in(layers.machine())?;
    file.write_all(content)?;
    file.rewind().map(|()| file)
}
