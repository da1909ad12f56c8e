//! Reaches a sandbox through its engine, where the two share no kernel or no files with us.

use std::io;
use std::time::SystemTime;

use bollard::container::LogOutput;
use bollard::exec::{StartExecOptions, StartExecResults};
use bollard::models::ExecConfig;
use bollard::query_parameters::UploadToContainerOptions;
use futures_util::TryStreamExt;
use prestage_model::{Context, Result};
use prestage_wire::{Contained, Relay, frame};
use tokio::io::AsyncReadExt;
use tokio_util::io::StreamReader;

use super::engine::{Client, has_status};
use crate::{Connection, Duplex, helper};

/// Puts the program and its request into a stopped container, anew for each start.
pub async fn supply(client: &Client, container: &str, request: &Contained) -> Result<()> {
    let pack = || {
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
    };
    let body = bollard::body_full(io::Result::or_fail(pack(), "sandbox.start", "pack the runner")?.into());
    let options = UploadToContainerOptions { path: Contained::OURS.into(), ..UploadToContainerOptions::default() };
    client.api.upload_to_container(container, Some(options), body).await.map_err(client.failed("take the runner"))
}

/// When the container was made, by the clock that will date its files.
pub async fn created(client: &Client, container: &str) -> Result<SystemTime> {
    let found = client.api.inspect_container(container, None).await.map_err(client.failed("inspect the sandbox"))?;
    let created = found.created.unwrap_or_default().parse::<jiff::Timestamp>();
    created.and_then(SystemTime::try_from).or_fail("docker.refused", "read when the engine made the sandbox")
}

/// A container, and the way to it.
#[derive(Clone)]
pub struct Relayed {
    pub client: Client,
    pub container: String,
    pub is_gvisor: bool,
}

impl Relayed {
    /// `None` if the container is not running.
    async fn open(&self, relay: Relay) -> Result<Option<Box<dyn Duplex>>> {
        let mut command = relay.command();
        if self.is_gvisor {
            command[0] = Relay::PROGRAM_IN_GVISOR;
        }
        let config = ExecConfig {
            cmd: Some(command.map(Into::into).into()),
            attach_stdin: Some(true),
            attach_stdout: Some(true),
            ..ExecConfig::default()
        };
        let start = async {
            let exec = self.client.api.create_exec(&self.container, config).await?;
            let options = StartExecOptions { output_capacity: Some(1 << 18), ..StartExecOptions::default() };
            self.client.api.start_exec(&exec.id, Some(options)).await
        };
        match start.await {
            Ok(StartExecResults::Attached { output, input }) => {
                let output = StreamReader::new(output.map_ok(LogOutput::into_bytes).map_err(io::Error::other));
                Ok(Some(Box::new(tokio::io::join(output, input))))
            }
            Ok(StartExecResults::Detached) => Ok(None),
            Err(error) if has_status(&error, 404) || has_status(&error, 409) => Ok(None),
            Err(error) => Err(self.client.failed("reach the sandbox")(error)),
        }
    }

    /// Whether the relay did this in a running sandbox.
    pub async fn ask(&self, relay: Relay) -> Result<bool> {
        let Some(mut stream) = self.open(relay).await? else { return Ok(false) };
        let mut said = [0; Relay::DONE.len()];
        Ok(stream.read_exact(&mut said).await.is_ok() && said == Relay::DONE)
    }

    pub async fn dial(self) -> Result<Option<Connection>> {
        let Some(runner) = self.open(Relay::Runner).await? else { return Ok(None) };
        let open_link = move || {
            let relayed = self.clone();
            async move { relayed.open(Relay::Link).await.ok().flatten() }
        };
        let link = crate::relay::link(open_link).or_fail("sandbox.connect", "make the sandbox's link")?;
        Ok(Some(Connection { runner, link: Some(link) }))
    }
}
