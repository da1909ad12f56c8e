use bytesize::ByteSize;
use prestage::Launcher;
use prestage::snapshots::{ListSnapshots, RemoveSnapshot};

use crate::output;
use crate::scope::ListFlags;

/// Manage the warm snapshots that profiles with --snapshot make
#[derive(clap::Subcommand)]
#[command(after_help = "Example:\n  prestage snapshot list --all")]
pub enum Snapshot {
    /// List snapshots, most recently used first
    #[command(alias = "ls", after_help = "Example:\n  prestage snapshot list --scope acme")]
    List(ListFlags),
    /// Remove snapshots, so that the next launch runs setup again
    #[command(after_help = "Example:\n  prestage snapshot rm 9c41d07a")]
    Rm {
        /// Each snapshot's id, or the start of it
        #[arg(required = true, value_name = "ID")]
        ids: Vec<String>,
    },
    /// Remove the snapshots that have expired or exceed the quota, with all else that `prestage gc` frees
    #[command(after_help = "Example:\n  PRESTAGE_SNAPSHOT_QUOTA=5GiB prestage snapshot gc")]
    Gc(super::host::Gc),
}

impl Snapshot {
    pub async fn run(self, launcher: &Launcher) -> anyhow::Result<()> {
        match self {
            Self::List(flags) => {
                let snapshots = launcher.run(ListSnapshots { scope: flags.resolve(launcher).await? }).await?;
                flags.print("snapshots", &snapshots, ["ID", "PROJECT", "PROFILE", "SIZE", "USED", "EXPIRES"], |it| {
                    let profile = format!("{} (revision {})", it.profile.name, it.profile.revision);
                    let [used, expires] = [it.used, it.expires].map(|time| format!("{time:.0}"));
                    [it.id.clone(), it.project.to_string(), profile, ByteSize(it.bytes).to_string(), used, expires]
                })
            }
            Self::Rm { ids } => {
                for id in ids {
                    output::note(format!("Removed snapshot {}.", launcher.run(RemoveSnapshot { id }).await?.id));
                }
                Ok(())
            }
            Self::Gc(gc) => gc.run(launcher).await,
        }
    }
}
