//! Moves layers between our store and an engine's. Ours is the authority, and the engine's images are a cache of it.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};

use bollard::models::{ContainerConfig, ImageSummary};
use bollard::query_parameters::{
    CommitContainerOptions, ExportImageOptions, ImportImageOptions, InspectImageOptions, ListImagesOptions,
    RemoveImageOptions,
};
use futures_util::TryStreamExt;
use prestage_model::{Context, Error, Progress, Result};
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio_util::io::{ReaderStream, SyncIoBridge};

use super::blueprint::{SANDBOX_LABEL, STORE_LABEL};
use super::engine::Client;
use crate::{LayerId, Layers, blocking, oci};

/// The layers that an image was made of, as [`Stack::versions`] joined by commas.
const LAYERS_LABEL: &str = "prestage.layers";

/// On the image of a capture, which is under way for as long as its sandbox is there.
const CAPTURE_LABEL: &str = "prestage.capture";
const LOADING: &str = "Loading the image into Docker";

/// Layers as one engine is to have them.
pub struct Stack<'a> {
    store: &'a Layers,
    ids: Vec<LayerId>,
    first_id: u32,
    /// Each layer's name, owner and time of making: one that is made again under its name is another.
    versions: Vec<String>,
}

impl<'a> Stack<'a> {
    pub fn new(store: &'a Layers, ids: &[LayerId], first_id: u32) -> Result<Self> {
        let ids = store.stack(ids)?;
        let version = |id| oci::version(store, id, first_id);
        Ok(Self { versions: ids.iter().map(version).collect::<Result<_>>()?, store, ids, first_id })
    }

    pub fn name(&self) -> String {
        format!("localhost/prestage:{}", LayerId::of(format!("{} {:?}", super::store_name(self.store), self.versions)))
    }

    /// The image that shares the most layers, and how many.
    async fn nearest(&self, client: &Client) -> Result<Option<(usize, String)>> {
        let shared = |image: ImageSummary| {
            let theirs = image.labels.get(LAYERS_LABEL)?.split(',');
            Some((theirs.zip(&self.versions).take_while(|(theirs, ours)| theirs == ours).count(), image.id))
        };
        Ok(labelled(client, LAYERS_LABEL.into()).await?.into_iter().filter_map(shared).max())
    }

    async fn is_loaded(&self, client: &Client) -> Result<bool> {
        let image = client.api.inspect_image(&self.name(), None::<InspectImageOptions>).await;
        Ok(super::engine::found(image).map_err(client.failed("look for an image"))?.is_some())
    }

    /// Makes the image unless it is there, sending only the layers that the engine lacks.
    pub async fn load(&self, client: &Client, progress: &Progress) -> Result<()> {
        if self.is_loaded(client).await? {
            return Ok(());
        }
        let lock = super::engines_dir(self.store)?;
        let one_at_a_time =
            move || File::open(lock).and_then(|lock| lock.lock().map(|()| lock)).or_fail("home", "lock the engines");
        let _turn = blocking(one_at_a_time).await?;
        if self.is_loaded(client).await? {
            return Ok(());
        }
        // Each new checkout is a new image, so this is when older ones fall out of use.
        collect(client, self.store).await?;
        let mut known = Vec::new();
        if let Some((count, image)) = self.nearest(client).await? {
            let image = client.api.inspect_image(&image, None::<InspectImageOptions>).await;
            known = image.ok().and_then(|image| image.root_fs?.layers).unwrap_or_default();
            known.truncate(count);
        }
        let is_partial = !known.is_empty();
        match self.send(client, known, progress).await {
            // Not every engine takes an archive that leaves out what it has.
            Err(error) if is_partial && error.code == "docker.refused" => self.send(client, Vec::new(), progress).await,
            sent => sent,
        }
    }

    /// `digests` are those of the lowest layers, which are left out.
    async fn send(&self, client: &Client, digests: Vec<String>, progress: &Progress) -> Result<()> {
        let (store, ids, first_id, progress) = (self.store.clone(), self.ids.clone(), self.first_id, progress.clone());
        let labels = json!({ LAYERS_LABEL: self.versions.join(","), STORE_LABEL: super::store_name(self.store) });
        let (name, (ours, theirs)) = (self.name(), tokio::io::duplex(1 << 20));
        let (mut archive, steps) = (tar::Builder::new(SyncIoBridge::new(ours)), ids.len() as u64 + 1);
        let (report, mut digests) = (progress.clone(), digests);
        let write = blocking(move || {
            for id in &ids[digests.len()..] {
                report.report(LOADING, digests.len() as u64, Some(steps));
                let mut layer = store.pack(id, first_id)?;
                let digest = crate::digest(&mut layer).or_fail("layer.pack", "read a layer")?;
                // If the engine has stopped reading, its answer says why.
                let _ = archive.append_file(file_name(&digest), &mut layer);
                digests.push(digest);
            }
            let config = oci::config(&digests, &labels);
            let layers: Vec<_> = digests.iter().map(|digest| file_name(digest)).collect();
            let manifest = json!([{ "Config": "config.json", "RepoTags": [name], "Layers": layers }]);
            let _ =
                add(&mut archive, "config.json", &config).and_then(|()| add(&mut archive, "manifest.json", &manifest));
            let _ = archive.finish();
            Ok(())
        });
        let body = bollard::body_try_stream(ReaderStream::with_capacity(theirs, 256 << 10));
        let options = ImportImageOptions { quiet: true, ..ImportImageOptions::default() };
        let (written, loaded) =
            tokio::join!(write, client.api.import_image(options, body, None).try_collect::<Vec<_>>());
        progress.report(LOADING, steps, Some(steps));
        written.and(loaded.map(drop).map_err(client.failed("load the image")))
    }
}

fn file_name(digest: &str) -> String {
    format!("{}.tar", digest.trim_start_matches("sha256:"))
}

fn add(archive: &mut tar::Builder<impl io::Write>, name: &str, content: &Value) -> io::Result<()> {
    let (text, mut header) = (content.to_string(), tar::Header::new_gnu());
    header.set_size(text.len() as u64);
    header.set_mode(0o644);
    archive.append_data(&mut header, name, text.as_bytes())
}

async fn labelled(client: &Client, label: String) -> Result<Vec<ImageSummary>> {
    let options =
        ListImagesOptions { filters: Some(HashMap::from([("label".into(), vec![label])])), ..Default::default() };
    client.api.list_images(Some(options)).await.map_err(client.failed("list images"))
}

/// Stores what a stopped container changed as a layer.
pub async fn capture(client: &Client, container: &str, store: &Layers, layer: &LayerId) -> Result<()> {
    let (container, changes) = (Some(container.into()), Some(format!("LABEL {CAPTURE_LABEL}=yes")));
    let options = CommitContainerOptions { container, changes, ..CommitContainerOptions::default() };
    let commit = client.api.commit_container(options, ContainerConfig::default()).await;
    let image = commit.map_err(client.failed("commit the sandbox"))?.id;
    let save = async {
        let file = tempfile::tempfile_in(store.machine()).or_fail("layer.capture", "make a temporary file")?;
        let mut file = tokio::fs::File::from(file);
        let mut chunks = std::pin::pin!(client.api.export_image(&image, None::<ExportImageOptions>));
        while let Some(chunk) = chunks.try_next().await.map_err(client.failed("save the sandbox"))? {
            file.write_all(&chunk).await.or_fail("layer.capture", "write a temporary file")?;
        }
        file.flush().await.or_fail("layer.capture", "write a temporary file")?;
        Ok::<_, Error>(file.into_std().await)
    };
    let saved = save.await;
    let _ =
        client.api.remove_image(&image, Some(RemoveImageOptions { noprune: true, ..Default::default() }), None).await;
    let (saved, store, layer) = (saved?, store.clone(), layer.clone());
    blocking(move || {
        store.unpack_unsynced(&layer, top_layer(saved).or_fail("layer.capture", "read what the engine saved")?)
    })
    .await
}

/// The last layer in the output of `docker save`.
fn top_layer(mut saved: File) -> io::Result<Box<dyn Read>> {
    saved.rewind()?;
    let (mut places, mut manifest) = (HashMap::new(), Value::Null);
    for entry in tar::Archive::new(&saved).entries_with_seek()? {
        let entry = entry?;
        let path = entry.path()?.to_string_lossy().into_owned();
        if path == "manifest.json" {
            manifest = serde_json::from_reader(entry)?;
        } else if entry.header().entry_type().is_file() {
            places.insert(path, (entry.raw_file_position(), entry.size()));
        }
    }
    let top = manifest[0]["Layers"].as_array().and_then(|layers| places.get(layers.last()?.as_str()?));
    let (start, size) = top.ok_or_else(|| io::Error::other("it has no top layer"))?;
    saved.seek(SeekFrom::Start(*start))?;
    let mut layer = BufReader::new(saved.take(*size));
    let is_compressed = layer.fill_buf()?.starts_with(&[0x1f, 0x8b]);
    Ok(if is_compressed { Box::new(flate2::bufread::MultiGzDecoder::new(layer)) } else { Box::new(layer) })
}

/// Removes this store's images of which it has lost a layer, and what is left of captures that were cut off. The engine
/// refuses to remove one that is in use.
pub async fn collect(client: &Client, store: &Layers) -> Result<()> {
    for image in labelled(client, format!("{STORE_LABEL}={}", super::store_name(store))).await? {
        let mut layers = image.labels.get(LAYERS_LABEL).into_iter().flat_map(|layers| layers.split(','));
        let is_stored = |version| oci::is_stored(store, version);
        let is_gone = |sandbox: &String| !store.machine().join(super::CONTAINERS).join(sandbox).exists();
        let is_cut_off =
            image.labels.contains_key(CAPTURE_LABEL) && image.labels.get(SANDBOX_LABEL).is_some_and(is_gone);
        // An image that someone built on ours has our labels too, under a name of theirs.
        let ours = image.repo_tags.iter().find(|tag| tag.starts_with("localhost/prestage:"));
        let doomed = match ours {
            Some(name) => (!layers.all(is_stored)).then_some(name),
            None => is_cut_off.then_some(&image.id),
        };
        if let Some(doomed) = doomed {
            let _ = client.api.remove_image(doomed, None::<RemoveImageOptions>, None).await;
        }
    }
    Ok(())
}
