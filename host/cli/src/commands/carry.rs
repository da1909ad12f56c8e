use prestage::Launcher;
use prestage::calls::{CopyIn, CopyOut};
use prestage::devcontainer::ForwardedPorts;

use crate::launch_flags::{IdArg, resolve_id};
use crate::output;

/// Copy a file or a folder into a sandbox or out of it
///
/// One side is ID:PATH, where a relative path starts in the repository's folder. As with `cp -R`, a copy goes inside a
/// folder that is already there, and `DIR/.` copies what the folder holds.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  prestage cp 4f7k:dist ./out\n  prestage cp fixtures.db 4f7k:/tmp/")]
pub struct Cp {
    /// What to copy
    from: String,
    /// The copy, or the folder to put it in
    to: String,
}

/// A host path with a colon in it is written with a `/` before that.
fn in_sandbox(place: &str) -> Option<(&str, &str)> {
    place.split_once(':').filter(|(id, _)| !id.is_empty() && id.chars().all(|c| c.is_ascii_alphanumeric()))
}

impl Cp {
    pub async fn run(self, launcher: &Launcher) -> anyhow::Result<()> {
        match (in_sandbox(&self.from), in_sandbox(&self.to)) {
            (Some((id, from)), None) => {
                launcher
                    .run(CopyOut { id: resolve_id(launcher, id).await?, from: from.into(), to: self.to.into() })
                    .await?;
            }
            (None, Some((id, to))) => {
                launcher
                    .run(CopyIn { id: resolve_id(launcher, id).await?, from: self.from.into(), to: to.into() })
                    .await?;
            }
            _ => output::wrong_usage(
                "exactly one side of a copy is ID:PATH; write a host path that has a colon as ./PATH",
            ),
        }
        Ok(())
    }
}

/// Reach a service in a sandbox from this machine's loopback, until interrupted
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  prestage port 4f7k 3000\n  prestage port 4f7k 15432:5432 6379")]
pub struct Port {
    #[command(flatten)]
    id: IdArg,
    /// The service's port, after the one to listen on here [default: the same if it is free, or else any]
    ///
    /// With none, those that setup handed over in PRESTAGE_PORTS.
    #[arg(value_name = "[LOCAL:]PORT", value_parser = ports)]
    ports: Vec<(Option<u16>, u16)>,
    /// Print where each listens as JSON
    #[arg(long)]
    json: bool,
}

fn ports(text: &str) -> Result<(Option<u16>, u16), &'static str> {
    let (local, port) = text.split_once(':').map_or((None, text), |(local, port)| (Some(local), port));
    let ports = local.map(str::parse).transpose().ok().zip(port.parse().ok().filter(|port| *port != 0));
    ports.ok_or("write a port from 1 to 65535, as in 3000 or 15432:5432")
}

impl Port {
    pub async fn run(self, launcher: &Launcher) -> anyhow::Result<()> {
        let (id, mut forwards) = (self.id.resolve(launcher).await?, tokio::task::JoinSet::new());
        let mut ports = self.ports;
        if ports.is_empty() {
            ports.extend(launcher.run(ForwardedPorts { id: id.clone() }).await?.into_iter().map(|port| (None, port)));
        }
        for (local, port) in ports {
            let forward = launcher.forward(&id, port, local).await?;
            let address = forward.address()?;
            match self.json {
                true => output::json(&serde_json::json!({ "address": address, "port": port }))?,
                false => output::line(address.to_string())?,
            }
            output::note(format!("http://{address} leads to port {port} of {id}, until you press Ctrl-C."));
            forwards.spawn(forward.serve(|error| output::warn(error.message)));
        }
        Ok(forwards.join_next().await.transpose()?.transpose().map(drop)?)
    }
}
