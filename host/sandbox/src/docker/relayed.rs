//! Reaches a sandbox through its engine, where the two share no kernel or no files with us.
//!
//! An engine that does not answer has usually taken its containers with it, so they count as not running.

use std::io;
use std::time::{Instant, SystemTime};

use async_trait::async_trait;
use bollard::container::LogOutput;
use bollard::exec::{StartExecOptions, StartExecResults};
use bollard::models::ExecConfig;
use bollard::query_parameters::UploadToContainerOptions;
use futures_util::TryStreamExt;
use prestage_model::{Context, Result};
use prestage_wire::{Contained, Relay, frame};
use tokio::io::AsyncReadExt;
use tokio_util::io::StreamReader;

use super::container::{BOOT_PATIENCE, Container, Way};
use super::engine::has_status;
use crate::{Connection, Duplex, helper};

pub struct Relayed;

#[async_trait]
impl Way for Relayed {
    /// The program goes with the request, anew for each start.
    async fn supply(&self, container: &Container, request: Contained) -> Result<()> {
        // Its files are dated by the engine's clock.
        let created = container.inspect().await?.created.unwrap_or_default().parse::<jiff::Timestamp>();
        let created = created
            .and_then(SystemTime::try_from)
            .or_fail("docker.refused", "read when the engine made the sandbox")?;
        let archive = pack(&Contained { created, ..request }).or_fail("sandbox.start", "pack the runner")?;
        let options = UploadToContainerOptions { path: Contained::OURS.into(), ..UploadToContainerOptions::default() };
        let (client, body) = (container.client().await?, bollard::body_full(archive.into()));
        let uploaded = client.api.upload_to_container(&container.name(), Some(options), body).await;
        uploaded.map_err(client.failed("take the runner"))
    }

    async fn wait_until_up(&self, container: &Container) -> Result<()> {
        let began = Instant::now();
        while !ask(container, Relay::Ready).await.unwrap_or(false) {
            if !container.runs().await? || began.elapsed() > BOOT_PATIENCE {
                return Err(container.last_words().await?);
            }
        }
        Ok(())
    }

    async fn dial(&self, container: &Container) -> Result<Option<Connection>> {
        if !self.is_running(container).await? {
            return Ok(None);
        }
        let Some(runner) = open(container, Relay::Runner).await? else { return Ok(None) };
        let container = container.clone();
        let open_link = move || {
            let container = container.clone();
            async move { open(&container, Relay::Link).await.ok().flatten() }
        };
        let link = crate::relay::link(open_link).or_fail("sandbox.connect", "make the sandbox's link")?;
        Ok(Some(Connection { runner, link: Some(link) }))
    }

    async fn is_running(&self, container: &Container) -> Result<bool> {
        // The engine cannot tell a sandbox from a container that idles.
        Ok(ask(container, Relay::Ready).await.unwrap_or(false))
    }

    async fn sync_beyond(&self, container: &Container) -> Result<()> {
        ask(container, Relay::Sync).await.map(drop)
    }
}

fn pack(request: &Contained) -> io::Result<Vec<u8>> {
    let (mut archive, mut framed) = (tar::Builder::new(Vec::new()), Vec::new());
    frame::write(&mut framed, request, &[])?;
    let request = format!("{}/{}", Contained::DIR, Contained::REQUEST);
    for (path, content) in [(Contained::PROGRAM, helper::RUNNER), (&request, &framed)] {
        let mut header = tar::Header::new_gnu();
        header.set_mode(0o755);
        header.set_size(content.len() as u64);
        archive.append_data(&mut header, &path[Contained::OURS.len() + 1..], content)?;
    }
    archive.into_inner()
}

/// `None` if the container is not running.
async fn open(container: &Container, relay: Relay) -> Result<Option<Box<dyn Duplex>>> {
    let Ok(client) = container.client().await else { return Ok(None) };
    let mut command = relay.command();
    if container.engine().is_gvisor {
        command[0] = Relay::PROGRAM_IN_GVISOR;
    }
    let config = ExecConfig {
        cmd: Some(command.map(Into::into).into()),
        attach_stdin: Some(true),
        attach_stdout: Some(true),
        ..ExecConfig::default()
    };
    let start = async {
        let exec = client.api.create_exec(&container.name(), config).await?;
        let options = StartExecOptions { output_capacity: Some(1 << 18), ..StartExecOptions::default() };
        client.api.start_exec(&exec.id, Some(options)).await
    };
    match start.await {
        Ok(StartExecResults::Attached { output, input }) => {
            let output = StreamReader::new(output.map_ok(LogOutput::into_bytes).map_err(io::Error::other));
            Ok(Some(Box::new(tokio::io::join(output, input))))
        }
        Ok(StartExecResults::Detached) => Ok(None),
        Err(error) if has_status(&error, 404) || has_status(&error, 409) => Ok(None),
        Err(error) => Err(client.failed("reach the sandbox")(error)),
    }
}

/// Whether the relay did this in a running sandbox.
async fn ask(container: &Container, relay: Relay) -> Result<bool> {
    let Some(mut stream) = open(container, relay).await? else { return Ok(false) };
    let mut said = [0; Relay::DONE.len()];
    Ok(stream.read_exact(&mut said).await.is_ok() && said == Relay::DONE)
}
