use prestage::Launcher;
use prestage::model::{Name, Scope};
use prestage::projects::{AddProject, AddedProject, ListProjects, RemoveProject, ShowProject, locate};

use crate::output;
use crate::scope::{ScopeFlag, here};

/// Tie repositories to projects, and see what each scope keeps
#[derive(clap::Subcommand)]
#[command(after_help = "Example:\n  prestage project add acme/web/shop --repo git@example.com:acme/shop.git")]
pub enum Project {
    /// Make a scope, and bind a repository so that any checkout of it launches there
    #[command(after_help = "Example:\n  prestage project add acme/web/shop --repo .")]
    Add {
        /// ORG/WORKSPACE/PROJECT
        scope: Scope,
        /// A git URL, or a checkout, which stands for its origin
        #[arg(long, value_name = "URL")]
        repo: Vec<String>,
    },
    /// List scopes and their repositories
    #[command(alias = "ls", after_help = "Example:\n  prestage project list --scope acme")]
    List {
        /// Only this scope and those inside it
        #[arg(long)]
        scope: Option<Scope>,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Show what one scope keeps
    #[command(after_help = "Example:\n  prestage project show acme/web/shop")]
    Show {
        /// The scope [default: the current repository's project]
        scope: Option<Scope>,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    #[command(subcommand)]
    Credential(super::credential::Credential),
    Limit(super::limit::Limit),
    /// Forget a scope, or unbind one of its repositories; launches stay
    #[command(after_help = "Example:\n  prestage project rm acme/web/shop --repo git@example.com:acme/shop.git")]
    Rm {
        /// The scope
        scope: Scope,
        /// Only unbind this repository
        #[arg(long, value_name = "URL")]
        repo: Vec<String>,
        /// Delete all that the scope keeps, too
        #[arg(long, conflicts_with = "repo")]
        force: bool,
    },
}

impl Project {
    pub async fn run(self, launcher: &Launcher) -> anyhow::Result<()> {
        match self {
            Self::Add { scope, repo } => {
                let AddedProject { project, warnings } =
                    launcher.run(AddProject { scope, repositories: located(&repo)? }).await?;
                output::note(match project.repositories.join(" and ") {
                    none if none.is_empty() => {
                        format!("{} exists, with no repository; for a project, `--repo URL` binds one.", project.scope)
                    }
                    bound => format!("Checkouts of {bound} launch in {}.", project.scope),
                });
                warnings.iter().for_each(output::warn);
            }
            Self::List { scope, json } => match launcher.run(ListProjects { within: scope }).await? {
                projects if json => output::json(&projects)?,
                projects if projects.is_empty() => {
                    output::note("There are no scopes; `prestage project add` makes one.")
                }
                projects => {
                    let rows = projects.iter().map(|it| [it.scope.to_string(), it.repositories.join(", ")]);
                    output::table(["SCOPE", "REPOSITORIES"], rows)?;
                }
            },
            Self::Show { scope, json } => {
                let shown = launcher.run(ShowProject { scope: ScopeFlag { scope }.resolve(launcher).await? }).await?;
                if json {
                    return Ok(output::json(&shown)?);
                }
                let list = |names: &[Name]| names.iter().map(Name::as_str).collect::<Vec<_>>().join(", ");
                output::fields([
                    ("scope", shown.project.scope.to_string()),
                    ("repositories", shown.project.repositories.join(", ")),
                    ("profiles", list(&shown.profiles)),
                    ("secrets", shown.secrets.join(", ")),
                    ("automations", list(&shown.automations)),
                    ("plugins", shown.plugins.join(", ")),
                    ("credentials", shown.git_credentials.join(", ")),
                ])?;
            }
            Self::Credential(command) => command.run(launcher).await?,
            Self::Limit(command) => command.run(launcher).await?,
            Self::Rm { scope, repo, force } => {
                launcher.run(RemoveProject { scope: scope.clone(), repositories: located(&repo)?, force }).await?;
                output::note(if repo.is_empty() {
                    format!("Removed {scope}.")
                } else {
                    format!("Unbound from {scope}.")
                });
            }
        }
        Ok(())
    }
}

fn located(repositories: &[String]) -> prestage::Result<Vec<String>> {
    let here = here()?;
    Ok(repositories.iter().map(|repository| locate(&here, repository)).collect())
}
