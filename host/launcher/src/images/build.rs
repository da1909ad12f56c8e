//! An image is built by running a setup script and keeping its sandbox's files.

use std::sync::atomic::{AtomicU64, Ordering};

use futures_util::future::BoxFuture;
use prestage_image::{Importer, Stack};
use prestage_model::{Choice, Error, EventKind, FailurePolicy, Result, Setup};
use prestage_sandbox::LayerId;

use super::{BASE, Image, base};
use crate::Launcher;
use crate::launch::{Extras, NewLaunch, Update, Watcher};

/// The setup script that makes the standard image.
pub const STANDARD_RECIPE: &str = include_str!("standard.sh");

pub(super) const RUNTIME_TOOL: &str = "usr/local/bin/prestage-runtime";
const RUNTIME_FILES: &[(&str, u32, &str)] = &[
    (RUNTIME_TOOL, 0o755, include_str!("runtime.sh")),
    ("usr/local/libexec/prestage-conda/conda.py", 0o644, include_str!("conda.py")),
];
const CHANNEL: &str = "PRESTAGE_CONDA_CHANNEL";

/// A launch whose script makes something to keep: it has all the time there is, and must succeed.
pub(crate) fn building(script: impl Into<String>) -> NewLaunch {
    let (timeout, on_failure) = (Setup::MAX_TIMEOUT, FailurePolicy::Fail);
    let setup = Setup { script: script.into(), timeout, on_failure, ..Setup::default() };
    NewLaunch { choice: Choice::Script(setup), ..NewLaunch::default() }
}

impl Launcher {
    /// Builds `script`, or else the standard recipe, on the image called `base`, which is pulled if there is none.
    pub(super) async fn build(&self, name: &str, base: Option<&str>, script: Option<&str>) -> Result<Image> {
        let importer = self.importer()?;
        let base = base.unwrap_or(BASE);
        let mut stack = match self.image(Some(base), self.progress()).await {
            Ok(image) => image.stack(),
            Err(error) if error.code == "image.unknown" => importer.pull(base).await?,
            Err(error) => return Err(error),
        };
        stack = base::with_unattended_apt(&importer, stack).await?;
        let tool = importer.files(RUNTIME_FILES).await?;
        if !stack.layers.contains(&tool) {
            stack.layers.push(tool);
        }
        let built = self.run_on(&importer, base, stack, script.unwrap_or(STANDARD_RECIPE)).await;
        let stack = built.map_err(|error| Error { message: format!("could not build `{name}`: {error}"), ..error })?;
        let recipe = if script.is_some() { "a script" } else { "the standard recipe" };
        self.name_image(&importer, name, stack, format!("built on {base} with {recipe}")).await
    }

    /// `stack` with what the script made and handed over. The importer keeps the new layer from being collected.
    ///
    /// Boxed, since this launches, and a launch may need an image.
    pub(super) fn run_on<'a>(
        &'a self,
        importer: &'a Importer,
        name: &'a str,
        mut stack: Stack,
        script: &'a str,
    ) -> BoxFuture<'a, Result<Stack>> {
        Box::pin(async move {
            let layer = LayerId::of(format!("build {}", crate::util::random()?));
            let mut image = Image::new(importer, name, stack.clone(), String::new());
            image.env.extend(self.settings().get(CHANNEL).map(|channel| (CHANNEL.into(), channel)));
            let extras = Extras { capture: Some((image, layer.clone())), ..Extras::default() };
            let launch = self.on_its_own().launch(building(script), extras).await?;
            launch.error.map_or(Ok(()), Err)?;

            let hand_over = self.record_of(&launch.id).await?.captured.unwrap_or_default();
            stack.layers.push(layer);
            stack.env.retain(|(name, _)| hand_over.variables.iter().all(|(handed, _)| handed != name));
            stack.env.extend(hand_over.variables);
            stack.lead_path_with(&hand_over.path);
            Ok(stack)
        })
    }

    /// This launcher for work that another launch waits on: it shows the steps of `script` as progress, and no more.
    pub(super) fn in_the_background(&self, what: String, script: &str) -> Self {
        let (progress, started) = (self.progress().clone(), AtomicU64::new(0));
        let steps = Some(script.matches("::step::").count() as u64).filter(|steps| *steps > 0);
        self.on_its_own().with_watcher(Watcher::new(move |update| {
            let Update::Event(event) = update else { return };
            match &event.kind {
                EventKind::SandboxStarted { .. } if steps.is_none() => progress.report(&what, 0, None),
                EventKind::StepStarted { name, .. } => {
                    progress.report(format!("{what}: {name}"), started.fetch_add(1, Ordering::Relaxed), steps);
                }
                EventKind::Removed | EventKind::Failed { .. } => progress.report(&what, 1, Some(1)),
                _ => {}
            }
        }))
    }
}
