//! Where a plugin's component comes from.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use prestage_model::{Context, Error, Result};
use prestage_plugin::{MAX_COMPONENT_BYTES, Plugin};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Launcher;

/// The file that a build leaves in a plugin's project.
pub(super) const BUILT_FILE: &str = "plugin.wasm";

/// Where a plugin's component comes from. It names no file, so it can travel.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    /// The component itself.
    Component {
        /// What messages call it, such as its file's name.
        origin: String,
        /// Its bytes.
        #[serde(with = "crate::bytes")]
        #[schemars(with = "crate::bytes::Bytes")]
        content: Vec<u8>,
    },
    /// An artifact in an OCI registry, as `HOST/NAME[:TAG][@DIGEST]`.
    Registry(String),
    /// A plugin inside Prestage, by name.
    Bundled(String),
}

impl Source {
    /// Reads `oci://REFERENCE`, `bundled:NAME`, or else the path, from `dir`, of a component or of a built project.
    pub fn read(dir: &Path, text: &str) -> Result<Self> {
        if let Some(reference) = text.strip_prefix("oci://") {
            return Ok(Self::Registry(reference.into()));
        } else if let Some(name) = text.strip_prefix("bundled:") {
            return Ok(Self::Bundled(name.into()));
        }
        let path = dir.join(text);
        let (path, hint) = match path.is_dir() {
            true => (path.join(BUILT_FILE), "run `prestage plugin build` in that folder first"),
            false => (path, "give a component's file, a plugin's folder, oci://HOST/NAME:TAG or bundled:NAME"),
        };
        let content = read_component(&path).map_err(|error| error.hint(hint))?;
        Ok(Self::Component { origin: path.display().to_string(), content })
    }

    /// What to call the component, and its bytes.
    pub(super) async fn fetch(self, launcher: &Launcher) -> Result<(String, Vec<u8>)> {
        match self {
            Self::Component { origin, content } => Ok((origin, content)),
            Self::Registry(reference) => {
                launcher
                    .caller()
                    .require_operator("pull a plugin with the host's registry credentials")
                    .map_err(|error| error.hint("fetch the component yourself, and add its file"))?;
                Ok((format!("oci://{reference}"), pull(&reference, launcher).await?))
            }
            Self::Bundled(name) => match Plugin::bundled().find(|(plugin, _)| plugin.manifest.name == name) {
                Some((_, content)) => Ok((format!("bundled:{name}"), content.into())),
                None => {
                    let names: Vec<_> = Plugin::bundled().map(|(plugin, _)| plugin.manifest.name.as_str()).collect();
                    Err(Error::new("plugin.unknown", format!("no bundled plugin is named `{name}`"))
                        .hint(format!("there are: {}", names.join(", "))))
                }
            },
        }
    }
}

/// Reads one byte past the limit at most, which is enough for the file to be refused.
pub(super) fn read_component(path: &Path) -> Result<Vec<u8>> {
    let mut content = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_COMPONENT_BYTES as u64 + 1).read_to_end(&mut content))
        .or_fail("plugin.file", format_args!("read {}", path.display()))?;
    Ok(content)
}

/// Reads the layout of the CNCF's Wasm artifacts, which `wkg oci push` writes, and that of a plain `oras push`.
async fn pull(reference: &str, launcher: &Launcher) -> Result<Vec<u8>> {
    let registry = prestage_image::Registry::open(reference, launcher.settings()).await?;
    let (manifest, _) = registry.manifest().await?;
    let is_wasm = |layer: &&prestage_image::Descriptor| {
        let title =
            layer.annotations.as_ref().and_then(|annotations| annotations.get("org.opencontainers.image.title"));
        layer.media_type.ends_with("wasm") || title.is_some_and(|title| title.ends_with(".wasm"))
    };
    match manifest.layers.iter().filter(is_wasm).collect::<Vec<_>>()[..] {
        [layer] => registry.blob(layer, MAX_COMPONENT_BYTES as u64).await,
        ref layers => {
            let message = format!("{reference} holds {} WebAssembly layers, and a plugin has one", layers.len());
            Err(Error::new("plugin.invalid", message)
                .hint(format!("publish it with `oras push {reference} {BUILT_FILE}:application/wasm`")))
        }
    }
}
