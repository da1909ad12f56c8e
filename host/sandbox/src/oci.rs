//! What the backends that run our layers as an OCI image share.

use std::os::unix::fs::MetadataExt;

use prestage_model::{Context, Result};
use serde_json::{Value, json};

use crate::{LayerId, Layers};

pub const ARCHITECTURE: &str = if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" };

/// A layer's name, owner and time of making: one that is made again under its name is another.
pub fn version(store: &Layers, id: &LayerId, first_id: u32) -> Result<String> {
    let dir = store.path(id).metadata().or_fail("layer.missing", format_args!("read layer {id}"))?;
    Ok(format!("{id}:{first_id}:{}.{}", dir.mtime(), dir.mtime_nsec()))
}

/// Whether the store still has the layer whose [`version`] begins this text, and not one that has replaced it.
pub fn is_stored(store: &Layers, text: &str) -> bool {
    let mut parts = text.split(':');
    let (Some(Ok(id)), Some(Ok(first_id))) = (parts.next().map(str::parse), parts.next().map(str::parse)) else {
        return false;
    };
    store.contains(&id) && version(store, &id, first_id).is_ok_and(|now| text.starts_with(&now))
}

/// The configuration of an image of the tar archives with these digests.
pub fn config(digests: &[String], labels: &Value) -> Value {
    let rootfs = json!({ "type": "layers", "diff_ids": digests });
    json!({ "os": "linux", "architecture": ARCHITECTURE, "config": { "Labels": labels }, "rootfs": rootfs })
}
