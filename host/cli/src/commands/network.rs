use prestage::Launcher;
use prestage::model::network::{Ceiling, PRESETS};
use prestage::network::{ListCeilings, SetCeiling};

use crate::network_flags::NetworkFlags;
use crate::output;
use crate::scope::{ListFlags, ScopeFlag, note_if_new};

/// Limit where the sandboxes of a scope can connect
#[derive(clap::Subcommand)]
#[command(after_help = "Example:\n  prestage network ceiling --scope acme --allow npm,github")]
pub enum Network {
    /// Set the most that any launch in a scope may reach; --network open takes it away
    #[command(after_help = "Example:\n  prestage network ceiling --scope acme --allow 'npm,github,*.example.com'")]
    #[command(mut_group("network_flags", |group| group.required(true)))]
    Ceiling {
        #[command(flatten)]
        scope: ScopeFlag,
        #[command(flatten)]
        flags: NetworkFlags,
    },
    /// List the ceilings at a scope, above it and inside it
    #[command(alias = "ls", after_help = "Example:\n  prestage network list --scope acme")]
    List(ListFlags),
    /// List the presets that an allowlist can name
    #[command(after_help = "Example:\n  prestage network presets")]
    Presets {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
}

impl Network {
    pub async fn run(self, launcher: &Launcher) -> anyhow::Result<()> {
        match self {
            Self::Ceiling { scope, flags } => {
                let (changes, scope) = (flags.into_changes()?, scope.resolve(launcher).await?);
                let saved = launcher.run(SetCeiling { scope, changes }).await?;
                let Ceiling { scope, network } = &saved.ceiling;
                note_if_new(saved.new_scope, scope);
                output::note(match network.is_open() {
                    true => format!("{scope} has no ceiling."),
                    false => format!("The ceiling of {scope}. Setup: {}. Agent: {}.", network.setup, network.agent),
                });
                saved.warnings.iter().for_each(output::warn);
            }
            Self::List(flags) => {
                let ceilings = launcher.run(ListCeilings { scope: flags.resolve(launcher).await? }).await?;
                flags.print("ceilings", &ceilings, ["SCOPE", "SETUP", "AGENT"], |Ceiling { scope, network }| {
                    [scope.to_string(), network.setup.to_string(), network.agent.to_string()]
                })?;
            }
            Self::Presets { json: true } => output::json(&PRESETS)?,
            Self::Presets { json: false } => {
                output::table(["PRESET", "HOSTS"], PRESETS.iter().map(|it| [it.name.into(), it.hosts.join(" ")]))?;
            }
        }
        Ok(())
    }
}
