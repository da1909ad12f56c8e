//! A program's own folder as a layer, which hides no file of the images that it goes on.

use std::io::Seek;

use prestage_model::{Context, Error, LaunchId, Outcome, Result};
use prestage_sandbox::{Hold, LayerId};
use tokio::io::{AsyncWrite, AsyncWriteExt};

use super::building;
use crate::Launcher;
use crate::launch::{Exec, NewLaunch, Output, Remove, Role, Stream};
use crate::util::blocking;

const MAX_ERROR_BYTES: usize = 2000;

impl Launcher {
    /// Keeps every layer from being collected, until something refers to a new one.
    pub(crate) async fn hold_layers(&self) -> Result<Hold> {
        let layers = self.layers()?;
        blocking(move || layers.hold()).await
    }

    /// Runs a script that lays the layer's `opt` out in the folder `stage`. `what` is shown meanwhile.
    pub(crate) async fn make_tool_layer(&self, what: &str, image: &str, script: &str, stage: &str) -> Result<LayerId> {
        let quietly = self.in_the_background(what.into(), script);
        let launch = quietly.run(NewLaunch { image: Some(image.into()), ..building(script) }).await?;
        launch.error.map_or(Ok(()), Err)?;
        let layer = quietly.take_folder(&launch.id, stage).await;
        let removed = quietly.run(Remove { id: launch.id, force: true }).await;
        self.progress().report(what, 1, Some(1));
        layer.and_then(|layer| removed.map(|_| layer))
    }

    /// Makes a layer of `opt` in the folder `stage`, and ends the launch.
    pub(crate) async fn take_folder(&self, id: &LaunchId, stage: &str) -> Result<LayerId> {
        let doing = "store the program";
        let archive = tempfile::tempfile_in(self.home().dir("images")?).or_fail("home", doing)?;
        let mut archive = tokio::fs::File::from_std(archive);
        let tar = ["tar", "--create", "--owner=root:0", "--group=root:0", "--mode=go-w", "--directory", stage, "opt"];
        self.copy_output(id, &tar, Role::LastAgent, &mut archive).await?;
        let layer = LayerId::of(format!("tool {id}"));
        let (layers, new, mut archive) = (self.layers()?, layer.clone(), archive.into_std().await);
        blocking(move || archive.rewind().or_fail("home", doing).and_then(|()| layers.unpack(&new, archive))).await?;
        Ok(layer)
    }

    /// The bytes come unmasked, since masking would corrupt an archive.
    pub(crate) async fn copy_output(
        &self,
        id: &LaunchId,
        argv: &[&str],
        role: Role,
        to: &mut (impl AsyncWrite + Unpin),
    ) -> Result<()> {
        let exec = Exec { argv: argv.iter().map(ToString::to_string).collect(), role, ..Exec::default() };
        let (mut process, mut errors) = (self.start_process(id, exec, false).await?, Vec::new());
        loop {
            match process.next().await? {
                Output::Bytes(Stream::Stdout, bytes) => to.write_all(&bytes).await.or_fail("home", "write")?,
                Output::Bytes(Stream::Stderr, bytes) => {
                    errors.extend(bytes.iter().take(MAX_ERROR_BYTES - errors.len()))
                }
                Output::Ended(ended) if ended.outcome == (Outcome::Exited { code: 0 }) => {
                    return to.flush().await.or_fail("home", "write");
                }
                Output::Ended(_) => {
                    let reason = String::from_utf8_lossy(&errors);
                    return Err(Error::new("image.tool", format!("{} failed: {}", argv[0], reason.trim())));
                }
            }
        }
    }
}
