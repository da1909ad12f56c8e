use std::process::ExitCode;

use prestage::model::BackendKind;
use prestage::{Launcher, launch};

use super::flags::one_of;
use crate::launch_flags::BACKENDS;
use crate::{OWN_FAILURE, output};

/// Name whatever this host lacks, and the command that fixes it
#[derive(clap::Args)]
#[command(after_help = "Example:\n  prestage doctor")]
pub struct Doctor {
    /// Look at this backend alone [default: PRESTAGE_BACKEND, or each that is here]
    #[arg(long, value_parser = one_of::<BackendKind>(BACKENDS))]
    backend: Option<BackendKind>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Doctor {
    pub async fn run(self, launcher: &Launcher) -> anyhow::Result<ExitCode> {
        let checks = launcher.run(launch::Doctor { backend: self.backend }).await?;
        if self.json {
            output::json(&checks)?;
        }
        let by_backend: Vec<_> = checks.chunk_by(|a, b| a.backend == b.backend).collect();
        let mut heading = None;
        for check in checks.iter().filter(|_| !self.json) {
            if by_backend.len() > 1 && heading.replace(check.backend) != Some(check.backend) {
                output::line(format!("The {} backend:", check.backend.as_str()))?;
            }
            output::line(format!("{} {}: {}", if check.ok { "✓" } else { "✗" }, check.name, check.found))?;
            if let Some(fix) = &check.fix {
                output::line(format!("    {}: {fix}", if check.ok { "for more" } else { "fix" }))?;
            }
        }
        let can_launch = by_backend.iter().any(|checks| checks.iter().all(|check| check.ok));
        Ok(if can_launch { ExitCode::SUCCESS } else { ExitCode::from(OWN_FAILURE) })
    }
}

/// Free the disk of what nothing needs; a launch's sandbox is never touched
#[derive(clap::Args)]
#[command(after_help = "Example:\n  prestage image rm old && prestage gc")]
pub struct Gc {
    /// Also remove sandboxes whose launch is not on record, with any work in them
    #[arg(long)]
    unrecorded: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Gc {
    pub async fn run(self, launcher: &Launcher) -> anyhow::Result<()> {
        let collected = launcher.run(launch::Gc { unrecorded: self.unrecorded }).await?;
        if self.json {
            return Ok(output::json(&collected)?);
        }
        let launch::Collected { sandboxes, layers, launches, unrecorded, damaged } = collected;
        output::note(format!(
            "Removed: stray sandboxes {sandboxes}, layers {}, old records {launches}.",
            layers.unwrap_or(0)
        ));
        if !unrecorded.is_empty() {
            output::warn(format!(
                "no launch is on record for these sandboxes, which may hold work, so they and all layers are kept: {}. \
                 Bring the database back, or remove them with `prestage gc --unrecorded`",
                unrecorded.join(", ")
            ));
        }
        for layer in damaged {
            output::warn(format!(
                "layer {layer} is damaged. A cache is made again by the next launch; an image must be pulled, imported or built again"
            ));
        }
        if layers.is_none() && unrecorded.is_empty() {
            output::note("Layers were left alone, because a launch or an image is under way.");
        }
        Ok(())
    }
}
