//! Installs a preset's program in a sandbox of its own, and keeps its folder as a layer that fits on any image.

use std::fs::File;

use jiff::Timestamp;
use prestage_model::{Error, LaunchId, Result};
use prestage_sandbox::{Hold, LayerId, take_turn};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Preset;
use super::presets::ROOT;
use crate::access::{Needs, Target};
use crate::images::building;
use crate::launch::{NewLaunch, Remove, Role, Watcher};
use crate::util::quote;
use crate::{Launcher, Operation};

/// Where the script lays the layer out.
const STAGE: &str = "/var/tmp/agent";

/// A preset's program, as new launches get it.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Program {
    /// The preset.
    pub preset: Preset,
    /// The version that the program reported.
    pub version: String,
    /// When it was installed.
    #[schemars(with = "prestage_model::Time")]
    pub installed: Timestamp,
    /// The layer that holds it.
    pub layer: LayerId,
}

/// Installs a preset's program, in place of the one that new launches have had.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct UpdateAgent {
    /// The preset.
    pub preset: Preset,
    /// A version or a tag of its npm package. By default, the latest.
    pub version: Option<String>,
}

impl Operation for UpdateAgent {
    type Output = Program;

    fn needs(&mut self) -> Needs<'_> {
        Needs::admin(Target::Server).change(self.preset.name())
    }

    async fn run(self, launcher: &Launcher) -> Result<Program> {
        let version = self.version.as_deref().unwrap_or("latest");
        // npm would take anything else for a URL, a folder or another package.
        let fits = |c: char| c.is_ascii_alphanumeric() || ".-".contains(c);
        if !version.starts_with(|c: char| c.is_ascii_alphanumeric()) || !version.chars().all(fits) {
            return Err(Error::new("agent.version", format!("{version:?} is not a version"))
                .hint("give one such as 1.2.3, or a tag such as latest"));
        }
        let _held = (launcher.hold_layers().await?, launcher.turn_to_install(self.preset).await?);
        launcher.install_program(self.preset, version).await
    }
}

impl Launcher {
    pub(crate) async fn programs(&self) -> Result<Vec<Program>> {
        self.store().await?.agent_programs().await
    }

    pub(super) async fn program(&self, preset: Preset) -> Result<Option<Program>> {
        let layers = self.layers()?;
        let Some(program) = self.programs().await?.into_iter().find(|it| it.preset == preset) else { return Ok(None) };
        self.gather_layers(std::slice::from_ref(&program.layer)).await?;
        Ok(layers.contains(&program.layer).then_some(program))
    }

    pub(super) async fn program_layer(&self, preset: Preset) -> Result<(LayerId, Hold)> {
        let hold = self.hold_layers().await?;
        if let Some(program) = self.program(preset).await? {
            return Ok((program.layer, hold));
        }
        let _turn = self.turn_to_install(preset).await?;
        let program = match self.program(preset).await? {
            Some(program) => program,
            None => self.install_program(preset, "latest").await?,
        };
        Ok((program.layer, hold))
    }

    async fn turn_to_install(&self, preset: Preset) -> Result<File> {
        take_turn(&self.home().dir(format!("agents/{}", preset.name()))?).await
    }

    /// Boxed, since this launches, and a launch may need a program.
    fn install_program<'a>(
        &'a self,
        preset: Preset,
        version: &'a str,
    ) -> futures_util::future::BoxFuture<'a, Result<Program>> {
        Box::pin(async move {
            let (what, quiet) =
                (format!("Installing {}", preset.title()), self.on_its_own().with_watcher(Watcher::default()));
            let image = self.settings().get("PRESTAGE_AGENT_IMAGE");
            let image = self.image(image.as_deref(), self.progress()).await?.name;
            self.progress().report(&what, 0, None);
            let installed = async {
                let new = NewLaunch { image: Some(image), ..building(script(preset, version, self.settings())) };
                let launch = quiet.run(new).await?;
                launch.error.map_or(Ok(()), Err)?;
                let program = quiet.keep_program(preset, &launch.id).await;
                let removed = quiet.run(Remove { id: launch.id, force: true }).await;
                program.and_then(|program| removed.map(|_| program))
            };
            let installed: Result<Program> = installed.await;
            self.progress().report(what, 1, Some(1));
            installed
                .map_err(|error| Error { message: format!("could not install {}: {error}", preset.title()), ..error })
        })
    }

    /// Only the program's own folder is kept: the rest of that sandbox would hide files of the images that it goes on.
    async fn keep_program(&self, preset: Preset, id: &LaunchId) -> Result<Program> {
        let mut version = Vec::new();
        self.copy_output(id, &["cat", &format!("{STAGE}{ROOT}/version")], Role::Command, &mut version).await?;
        let layer = self.take_folder(id, STAGE).await?;
        let version = String::from_utf8_lossy(&version).trim().into();
        let program = Program { preset, version, installed: Timestamp::now(), layer };
        self.store().await?.put_agent_program(preset.name(), &program).await.map(|()| program)
    }
}

fn script(preset: Preset, version: &str, settings: &prestage_model::Settings) -> String {
    let (package, program) = (preset.facts().package, preset.name());
    let mut script = format!("package={package}@{version} program={program} root={ROOT}\n");
    let registry = settings.get("npm_config_registry").or_else(|| settings.get("NPM_CONFIG_REGISTRY"));
    if let Some(registry) = registry {
        script += &format!("export npm_config_registry={}\n", quote(&registry));
    }
    script + include_str!("install.sh")
}
