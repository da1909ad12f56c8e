use prestage::Launcher;
use prestage::projects::{GitCredential, RemoveGitCredential, SetGitCredential};

use super::prompt::read_text;
use crate::output;
use crate::scope::ScopeFlag;

/// Keep the token with which the host fetches, scans and pushes to a project's repository
#[derive(clap::Subcommand)]
#[command(after_help = "Example:\n  prestage project credential set --scope acme/web/shop < token.txt")]
pub enum Credential {
    /// Store a token for HTTPS, from stdin or a hidden prompt; it cannot be read back
    #[command(after_help = "Example:\n  prestage project credential set --scope acme/web/shop < token.txt")]
    Set {
        #[command(flatten)]
        target: Target,
        /// The name that goes with it [default: x-access-token]
        #[arg(long, value_name = "NAME")]
        username: Option<String>,
    },
    /// Forget it
    #[command(after_help = "Example:\n  prestage project credential rm --scope acme/web/shop")]
    Rm(Target),
}

#[derive(clap::Args)]
pub struct Target {
    #[command(flatten)]
    scope: ScopeFlag,
    /// The one repository that it is sent to [default: the project's first]
    #[arg(long, value_name = "URL")]
    repo: Option<String>,
}

impl Credential {
    pub async fn run(self, launcher: &Launcher) -> anyhow::Result<()> {
        match self {
            Self::Set { target: Target { scope, repo }, username } => {
                let scope = scope.resolve(launcher).await?;
                let password = read_text("the git token", "project credential set")?;
                let credential = GitCredential { username, password };
                let url = launcher.run(SetGitCredential { scope: scope.clone(), repository: repo, credential }).await?;
                output::note(format!("Stored. {scope} sends it to {url}, and nowhere else."));
            }
            Self::Rm(Target { scope, repo }) => {
                launcher.run(RemoveGitCredential { scope: scope.resolve(launcher).await?, repository: repo }).await?;
                output::note("Removed the git credential.");
            }
        }
        Ok(())
    }
}
