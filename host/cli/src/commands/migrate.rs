use prestage::Launcher;
use prestage::servers::{self, Migrated};

use crate::output;

/// Move this state folder's SQLite store into the PostgreSQL database at PRESTAGE_DATABASE_URL
#[derive(clap::Args)]
#[command(after_help = "Example:\n  export PRESTAGE_DATABASE_URL=$(cat database-url)\n  prestage migrate")]
pub struct Migrate {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Migrate {
    pub async fn run(self, launcher: &Launcher) -> anyhow::Result<()> {
        let migrated = launcher.run(servers::Migrate {}).await?;
        match migrated {
            _ if self.json => output::json(&migrated)?,
            Migrated { already: true, .. } => output::note("The store had been moved already."),
            Migrated { tables, files, .. } => output::note(format!(
                "Moved and verified: tables {}, rows {}, files {files}. Keep PRESTAGE_DATABASE_URL set from now on.",
                tables.len(),
                tables.values().sum::<u64>()
            )),
        }
        Ok(())
    }
}
