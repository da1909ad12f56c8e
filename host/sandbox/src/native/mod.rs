//! The default backend: namespaces and an overlay on this machine, with no daemon.

mod cgroups;
mod doctor;
mod init;

use std::fs::{self, File, Permissions};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use async_trait::async_trait;
use prestage_model::{Context, Error, Result};
use prestage_wire::{Boot, Job};

use crate::layers::{LAYERS, names_in};
use crate::{Backend, Check, Connection, LayerId, Layers, SandboxId, Spec, helper};
pub(crate) use doctor::install_command;
pub use doctor::on_path;
use init::Init;

const SANDBOXES: &str = "sandboxes";

/// All of a sandbox's layer names must fit in one page of mount options.
const MAX_LAYERS: usize = 118;

/// A path to `name` in `dir` that fits a socket's address however deep `dir` is. It lasts while `dir` is open.
pub fn short_path(dir: &File, name: &str) -> PathBuf {
    format!("/proc/self/fd/{}/{name}", dir.as_raw_fd()).into()
}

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
        tokio::task::spawn_blocking(move || work(&native, &id))
            .await
            .or_fail("sandbox", "finish a sandbox operation")?
    }

    fn boot(&self, id: &SandboxId, spec: &Spec) -> Result<()> {
        // An image may repeat a layer, which an overlay refuses; only the topmost use can show.
        let mut layers: Vec<String> = Vec::new();
        for layer in spec.layers.iter().map(ToString::to_string) {
            layers.retain(|lower| *lower != layer);
            layers.push(layer);
        }
        if layers.len() > MAX_LAYERS {
            return Err(Error::new(
                "sandbox.layers",
                format!("a sandbox can have {MAX_LAYERS} layers, not {}", layers.len()),
            )
            .hint("flatten the image, and import it as one tar file"));
        }
        if let Some(missing) = spec.layers.iter().find(|layer| !self.layers.contains(layer)) {
            return Err(Error::new(
                "layer.missing",
                format!("layer {missing} is missing from {}", self.layers.machine().display()),
            )
            .hint("pull, import or build the image again"));
        }
        spec.layers.iter().try_for_each(|layer| self.layers.map(layer))?;
        let dir = self.dir(id);
        // The sandbox's root makes its folders here. The machine's folder keeps other users out.
        fs::create_dir_all(&dir)
            .and_then(|()| fs::set_permissions(&dir, Permissions::from_mode(0o777)))
            .or_fail("sandbox.start", format_args!("make {}", dir.display()))?;
        let (cgroups, rlimits) = cgroups::create(&dir, id, &spec.limits)?;
        let boot = Boot { dir: relative_dir(id), layers_dir: LAYERS.into(), layers, cgroups, rlimits };
        helper::run(self.layers.machine(), Job::Boot(boot), &mut io::empty())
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
    fn name(&self) -> &'static str {
        "native"
    }

    async fn start(&self, id: &SandboxId, spec: &Spec) -> Result<()> {
        let spec = spec.clone();
        self.blocking(id, move |native, id| native.kill(id).and_then(|()| native.boot(id, &spec))).await
    }

    async fn connect(&self, id: &SandboxId) -> Result<Option<Connection>> {
        let dial = |native: &Self, id: &SandboxId| {
            let dir = native.dir(id);
            let Some(init) = Init::find(&dir)? else { return Ok(None) };
            let Some(runner) = init::connect(&dir, Boot::RUNNER_SOCKET)? else { return Ok(None) };
            runner.set_nonblocking(true)?;
            let runner = Box::new(tokio::net::UnixStream::from_std(runner)?);
            io::Result::Ok(Some(Connection { runner, link: Some(init.link) }))
        };
        self.blocking(id, move |native, id| dial(native, id).or_fail("sandbox.connect", "reach the sandbox")).await
    }

    async fn is_running(&self, id: &SandboxId) -> Result<bool> {
        let init = init::connect(&self.dir(id), Boot::INIT_SOCKET);
        init.map(|init| init.is_some()).or_fail("sandbox.connect", "reach the sandbox")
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
        let dir = self.layers.machine().join(SANDBOXES);
        let names = if dir.exists() { names_in(&dir)? } else { Vec::new() };
        Ok(names.iter().filter_map(|name| SandboxId::parse(name)).collect())
    }

    async fn doctor(&self) -> Vec<Check> {
        doctor::examine(self).await
    }
}
