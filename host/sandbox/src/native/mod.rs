//! The default backend: namespaces and an overlay on this machine, with no daemon.

mod cgroups;
mod doctor;
mod systemd;

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use async_trait::async_trait;
use prestage_model::{Context, Error, Result};
use prestage_wire::{Boot, Job};

use crate::init::{self, Init};
use crate::layers::LAYERS;
use crate::{Backend, Connection, LayerId, Layers, SandboxId, Spec, Start, helper};

pub(crate) const SANDBOXES: &str = "sandboxes";

/// All of a sandbox's layer names must fit in one page of mount options.
const MAX_LAYERS: usize = 118;

/// Runs sandboxes on this machine.
#[derive(Debug, Clone)]
pub struct Native {
    layers: Layers,
}

impl Native {
    /// A backend whose sandboxes live beside these layers.
    pub fn new(layers: Layers) -> Self {
        Self { layers }
    }

    fn dir(&self, id: &SandboxId) -> PathBuf {
        self.layers.machine().join(relative_dir(id))
    }

    async fn blocking<T: Send + 'static>(
        &self,
        id: &SandboxId,
        work: impl FnOnce(&Self, &SandboxId) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (native, id) = (self.clone(), id.clone());
        crate::blocking(move || work(&native, &id)).await
    }

    fn boot(&self, id: &SandboxId, spec: &Spec) -> Result<()> {
        let dir = self.dir(id);
        if spec.start == Start::Again && !dir.join(Boot::CHANGES).exists() {
            return Err(id.lost("sandbox.removed", format_args!("the folder {} was emptied", dir.display())));
        }
        let stack = match spec.start {
            Start::Again => self.layers.stack_again(&spec.layers).map_err(|error| {
                let changes = dir.join(Boot::CHANGES);
                error.hint(format!(
                    "if it is the image's, pull or import that again; the files that the agent changed are in {}",
                    changes.display()
                ))
            }),
            _ => self.layers.stack(&spec.layers),
        };
        let layers: Vec<_> = stack?.iter().map(ToString::to_string).collect();
        if layers.len() > MAX_LAYERS {
            return Err(Error::new(
                "sandbox.layers",
                format!("a sandbox can have {MAX_LAYERS} layers, not {}", layers.len()),
            )
            .hint("flatten the image, and import it as one tar file"));
        }
        spec.layers.iter().try_for_each(|layer| self.layers.map(layer))?;
        // The sandbox's root makes its folders here. The machine's folder keeps other users out.
        fs::create_dir_all(&dir)
            .and_then(|()| fs::set_permissions(&dir, Permissions::from_mode(0o777)))
            .or_fail("sandbox.start", format_args!("make {}", dir.display()))?;
        let cgroups::Limited { cgroups, rlimits, starter } = cgroups::create(&dir, id, &spec.limits)?;
        let boot = Boot { dir: relative_dir(id), layers_dir: LAYERS.into(), layers, cgroups, rlimits };
        helper::boot(self.layers.machine(), boot, starter)
    }

    fn kill(&self, id: &SandboxId) -> Result<()> {
        let dir = self.dir(id);
        Init::find(&dir)
            .and_then(|init| init.map_or(Ok(()), Init::kill))
            .or_fail("sandbox.stop", "stop the sandbox")?;
        cgroups::remove(&dir)
    }

    fn remove(&self, id: &SandboxId) -> Result<()> {
        self.kill(id)?;
        self.layers.remove(self.dir(id).exists().then(|| relative_dir(id)).into_iter().collect())
    }
}

fn relative_dir(id: &SandboxId) -> PathBuf {
    Path::new(SANDBOXES).join(id.to_string())
}

#[async_trait]
impl Backend for Native {
    async fn start(&self, id: &SandboxId, spec: &Spec) -> Result<()> {
        let spec = spec.clone();
        self.blocking(id, move |native, id| native.kill(id).and_then(|()| native.boot(id, &spec))).await
    }

    async fn connect(&self, id: &SandboxId) -> Result<Option<Connection>> {
        init::dial(self.dir(id)).await
    }

    async fn is_running(&self, id: &SandboxId) -> Result<bool> {
        init::is_running(&self.dir(id))
    }

    async fn sync(&self, id: &SandboxId) -> Result<()> {
        self.blocking(id, |native, _| native.layers.sync_disk()).await
    }

    async fn stop(&self, id: &SandboxId) -> Result<()> {
        self.blocking(id, |native, id| native.kill(id).and_then(|()| native.layers.sync_disk())).await
    }

    async fn capture(&self, id: &SandboxId, layer: &LayerId) -> Result<()> {
        let layer = layer.clone();
        self.blocking(id, move |native, id| {
            native.kill(id)?;
            // The daemon closes its folder to us, so only one that is seen to be empty is known to be.
            if !fs::read_dir(native.dir(id).join(Boot::DOCKER_DATA)).is_ok_and(|mut data| data.next().is_none()) {
                helper::run(native.layers.machine(), Job::Stow(relative_dir(id)), &mut io::empty())?;
            }
            native.layers.adopt(&layer, relative_dir(id).join(Boot::CHANGES))?;
            native.remove(id)
        })
        .await
    }

    async fn destroy(&self, id: &SandboxId) -> Result<()> {
        self.blocking(id, Self::remove).await
    }

    async fn list(&self) -> Result<Vec<SandboxId>> {
        SandboxId::all_in(&self.layers.machine().join(SANDBOXES))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_sandbox_whose_files_are_gone_is_not_started_empty() {
        let machine = tempfile::tempdir().unwrap();
        let native = Native::new(Layers::open(machine.path().into()).unwrap());
        let (id, spec) = (SandboxId::parse("0000000000-1").unwrap(), Spec { start: Start::Again, ..Spec::default() });
        assert_eq!(native.start(&id, &spec).await.unwrap_err().code, "sandbox.removed");
    }
}
