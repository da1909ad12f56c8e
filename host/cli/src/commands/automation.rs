use std::process::ExitCode;

use prestage::Launcher;
use prestage::automations::{AddAutomation, ListAutomations, RemoveAutomation, ShowAutomation};
use prestage::model::{self, Choice, Name, Scope};
use prestage::projects::locate;

use crate::output;
use crate::scope::{ListFlags, ScopeFlag};

/// Store a launch under a name, and start it
#[derive(clap::Subcommand)]
#[command(after_help = "Example:\n  prestage automation add tests -- npm test\n  prestage automation run tests")]
pub enum Automation {
    Add(Add),
    /// Launch an automation, run its agent and exit with that command's code
    #[command(after_help = "Example:\n  prestage automation run tests --scope acme/web/shop")]
    Run(Target),
    /// List the automations of a scope
    #[command(alias = "ls", after_help = "Example:\n  prestage automation list --scope acme")]
    List(ListFlags),
    /// Show what an automation would launch
    #[command(after_help = "Example:\n  prestage automation show tests --scope acme/web/shop")]
    Show {
        #[command(flatten)]
        target: Target,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Forget an automation
    #[command(after_help = "Example:\n  prestage automation rm tests --scope acme/web/shop")]
    Rm(Target),
}

#[derive(clap::Args)]
pub struct Target {
    /// The automation's name
    name: Name,
    #[command(flatten)]
    scope: ScopeFlag,
}

/// Store a project, a choice of profile and an agent's command
#[derive(clap::Args)]
#[command(after_help = "Example:\n  prestage automation add tests --scope acme/web/shop --profile node -- npm test")]
pub struct Add {
    #[command(flatten)]
    target: Target,
    /// Run this profile, as NAME or SCOPE/NAME, and not the default
    #[arg(long, value_name = "NAME")]
    profile: Option<String>,
    /// Run no profile
    #[arg(long, conflicts_with = "profile")]
    no_profile: bool,
    /// A folder or a git URL [default: the project's first repository, or else the current one]
    #[arg(long, value_name = "REPO")]
    repo: Option<String>,
    /// The branch, tag or commit
    #[arg(long = "ref", value_name = "REF")]
    reference: Option<String>,
    /// Replace an automation of that name
    #[arg(long)]
    replace: bool,
    /// The agent's program and arguments
    #[arg(last = true, required = true)]
    agent: Vec<String>,
}

impl Automation {
    pub async fn run(self, launcher: &Launcher) -> anyhow::Result<ExitCode> {
        match self {
            Self::Add(command) => command.run(launcher).await?,
            Self::Run(target) => {
                let automation = target.find(launcher).await?;
                return super::run::run_new(launcher, (&automation).into(), automation.agent).await;
            }
            Self::List(flags) => {
                let all = launcher.run(ListAutomations { within: flags.resolve(launcher).await? }).await?;
                flags.print("automations", &all, ["NAME", "PROJECT", "PROFILE", "AGENT"], |it| {
                    [it.name.to_string(), it.scope.to_string(), profile(it), agent(it)]
                })?;
            }
            Self::Show { target, json: true } => output::json(&target.find(launcher).await?)?,
            Self::Show { target, json: false } => {
                let it = target.find(launcher).await?;
                output::fields([
                    ("automation", it.name.to_string()),
                    ("project", it.scope.to_string()),
                    ("profile", profile(&it)),
                    ("agent", agent(&it)),
                    ("repository", it.repository.unwrap_or("(none)".into())),
                    ("ref", it.reference.unwrap_or_default()),
                ])?;
            }
            Self::Rm(Target { name, scope }) => {
                let scope = scope.resolve(launcher).await?;
                launcher.run(RemoveAutomation { scope: scope.clone(), name: name.clone() }).await?;
                output::note(format!("Removed `{name}` from {scope}."));
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

impl Target {
    async fn find(self, launcher: &Launcher) -> anyhow::Result<model::Automation> {
        Ok(launcher.run(ShowAutomation { scope: self.scope.resolve(launcher).await?, name: self.name }).await?)
    }
}

impl Add {
    async fn run(self, launcher: &Launcher) -> anyhow::Result<()> {
        let here = std::env::current_dir()?;
        let is_here = self.target.scope.scope.is_none();
        let (name, scope) = (self.target.name, self.target.scope.resolve(launcher).await?);
        // A project that is bound to no repository has only the folder that it was found from.
        let repo = self
            .repo
            .or_else(|| (is_here && scope.is_local() && scope.as_str() != Scope::NO_REPOSITORY).then(|| ".".into()));
        let automation = model::Automation {
            name: name.clone(),
            scope: scope.clone(),
            choice: self.profile.map_or(if self.no_profile { Choice::None } else { Choice::Default }, Choice::Named),
            agent: self.agent,
            repository: repo.map(|repo| locate(&here, &repo)),
            reference: self.reference,
        };
        launcher.run(AddAutomation { automation, replace: self.replace }).await?;
        output::note(format!("Stored. Start it with `prestage automation run {name} --scope {scope}`."));
        if !is_here && launcher.run(ShowAutomation { scope: scope.clone(), name }).await?.repository.is_none() {
            output::warn(format!("it launches with no repository until `prestage project add {scope} --repo URL`"));
        }
        Ok(())
    }
}

fn profile(automation: &model::Automation) -> String {
    match &automation.choice {
        Choice::Named(name) => name.clone(),
        Choice::Default => "(the default)".into(),
        Choice::None | Choice::Script(_) => "(none)".into(),
    }
}

fn agent(automation: &model::Automation) -> String {
    shlex::try_join(automation.agent.iter().map(String::as_str)).unwrap_or_default()
}
