mod editor;
mod read;
mod settings;
mod write;

use prestage::Launcher;

/// Keep setup scripts for an organization, a workspace or a project
#[derive(clap::Subcommand)]
#[command(after_help = "Example:\n  prestage profile add node --scope acme --example node\n  prestage profile explain")]
pub enum Profile {
    #[command(alias = "create")]
    Add(write::Add),
    Edit(write::Edit),
    /// Take a profile out of use, keeping its revisions
    #[command(alias = "rm", after_help = "Example:\n  prestage profile archive node --scope acme")]
    Archive(write::Target),
    /// Put an archived profile back in use
    #[command(after_help = "Example:\n  prestage profile restore node --scope acme")]
    Restore(write::Target),
    #[command(alias = "ls")]
    List(read::List),
    Show(read::Show),
    Explain(read::Explain),
    Examples(read::Examples),
}

impl Profile {
    pub async fn run(self, launcher: &Launcher) -> anyhow::Result<()> {
        match self {
            Self::Add(command) => command.run(launcher).await,
            Self::Edit(command) => command.run(launcher).await,
            Self::Archive(target) => target.archive(launcher, true).await,
            Self::Restore(target) => target.archive(launcher, false).await,
            Self::List(command) => command.run(launcher).await,
            Self::Show(command) => command.run(launcher).await,
            Self::Explain(command) => command.run(launcher).await,
            Self::Examples(command) => command.run(),
        }
    }
}
