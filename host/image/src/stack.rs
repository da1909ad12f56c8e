use std::collections::HashSet;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use prestage_model::{Error, Result};
use prestage_sandbox::{LayerId, Layers};
use sha2::{Digest, Sha256};

use crate::tree::{Tree, is_opaque};

/// A sandbox adds a few of its own, and all their names must fit in one page of mount options.
pub(crate) const MAX_LAYERS: usize = 110;

/// The content of an image.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Stack {
    /// Lowest first.
    pub layers: Vec<LayerId>,
    /// Variables that everything in the sandbox starts with.
    pub env: Vec<(String, String)>,
}

impl Stack {
    /// The `PATH` of an image that declares none.
    pub const DEFAULT_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

    /// Changes whenever a layer or a variable does.
    pub fn digest(&self) -> String {
        let content = serde_json::json!([self.layers, self.env]).to_string();
        format!("sha256:{}", hex::encode(Sha256::digest(content)))
    }

    /// Puts these folders ahead of the rest of `PATH`.
    pub fn lead_path_with(&mut self, folders: &[String]) {
        if folders.is_empty() {
            return;
        }
        let declared = self.env.extract_if(.., |(name, _)| name == "PATH").last();
        let rest = declared.map_or(Self::DEFAULT_PATH.into(), |(_, path)| path);
        self.env.push(("PATH".into(), format!("{}:{rest}", folders.join(":"))));
    }

    /// Drops layers that show nowhere, since overlayfs refuses a repeated layer and ignores an opaque root.
    pub(crate) fn without_hidden_layers(mut self, layers: &Layers) -> Self {
        let lowest = self.layers.iter().rposition(|layer| is_opaque(&layers.path(layer))).unwrap_or(0);
        let mut seen = HashSet::new();
        self.layers = self.layers.drain(lowest..).rev().filter(|layer| seen.insert(layer.clone())).collect();
        self.layers.reverse();
        self
    }

    /// Refuses what no sandbox could start from. `source` names it in the error.
    pub(crate) fn checked(self, layers: &Layers, source: &str) -> Result<Self> {
        let tree = Tree::new(layers, &self.layers);
        let Some(bash) = ["/bin/bash", "/usr/bin/bash", "/usr/local/bin/bash"].iter().find_map(|path| tree.file(path))
        else {
            return Err(without_bash(&tree, source));
        };
        match (processor(&bash), processor(Path::new("/proc/self/exe"))) {
            (Some(theirs), Some(ours)) if theirs != ours => {
                Err(Error::new("image.platform", format!("{source} is built for another kind of processor"))
                    .hint(format!("use an image for {}", std::env::consts::ARCH)))
            }
            _ => Ok(self),
        }
    }
}

fn without_bash(tree: &Tree, source: &str) -> Error {
    if ["/manifest.json", "/oci-layout"].iter().any(|path| tree.file(path).is_some()) {
        return Error::new("image.format", format!("{source} is a `docker save` archive, not a root file system"))
            .hint("flatten it: docker export \"$(docker create IMAGE)\" | prestage image import NAME -");
    }
    let error = Error::new("image.no_bash", format!("{source} has no /bin/bash, which every sandbox needs"));
    match tree.list("/").as_slice() {
        [only] if tree.file(format!("/{only}/bin/bash")).is_some() => {
            error.hint(format!("its files are all under {only}/; pack what is inside: tar -C {only} -cf rootfs.tar ."))
        }
        _ => error.hint("install bash in it (on Alpine: apk add bash)"),
    }
}

/// The `e_machine` field of an ELF program.
fn processor(program: &Path) -> Option<[u8; 2]> {
    let mut header = [0; 20];
    File::open(program).ok()?.read_exact(&mut header).ok()?;
    header.starts_with(b"\x7fELF").then_some([header[18], header[19]])
}
