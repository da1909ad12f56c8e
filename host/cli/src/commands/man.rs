use std::path::PathBuf;

use anyhow::Context;
use clap::CommandFactory;

/// Write the manual pages into a folder, for a package
#[derive(clap::Args)]
pub struct Man {
    folder: PathBuf,
}

impl Man {
    pub fn run(self) -> anyhow::Result<()> {
        std::fs::create_dir_all(&self.folder)
            .and_then(|()| clap_mangen::generate_to(crate::Cli::command(), &self.folder))
            .with_context(|| format!("could not write to {}", self.folder.display()))
    }
}
