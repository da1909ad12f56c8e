use std::path::PathBuf;

use anyhow::Context;
use clap::CommandFactory;

/// Write the manual pages into a folder, for a package
#[derive(clap::Args)]
#[command(after_help = "Example:\n  prestage man target/man")]
pub struct Man {
    /// Where the pages go
    folder: PathBuf,
}

impl Man {
    pub fn run(self) -> anyhow::Result<()> {
        std::fs::create_dir_all(&self.folder)
            .and_then(|()| clap_mangen::generate_to(crate::Cli::command(), &self.folder))
            .with_context(|| format!("could not write to {}", self.folder.display()))
    }
}
