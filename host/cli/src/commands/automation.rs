use std::process::ExitCode;

use prestage::Launcher;
use prestage::automations::{AddAutomation, ListAutomations, RemoveAutomation, ShowAutomation, ShowFirings};
use prestage::model::{self, Choice, Name, Schedule, Scope};
use prestage::projects::locate;

use crate::output;
use crate::scope::{ListFlags, ScopeFlag, here};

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
    /// List the latest times that a schedule or a webhook set an automation off
    #[command(after_help = "Example:\n  prestage automation firings tests --scope acme/web/shop")]
    Firings {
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
#[command(
    after_help = "Example:\n  prestage automation add tests --scope acme/web/shop --profile node -- npm test\n  prestage automation add nightly --schedule '30 2 * * *' --time-zone Europe/Paris -- npm test"
)]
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
    /// Have a server start it at these times: minute, hour, day, month and weekday, or a name such as @daily
    #[arg(long, value_name = "CRON")]
    schedule: Option<String>,
    /// The schedule's time zone, such as Europe/Paris [default: UTC]
    #[arg(long, value_name = "ZONE", requires = "schedule")]
    time_zone: Option<String>,
    /// Have a server start it for each request that is signed with this secret of the project
    #[arg(long, value_name = "NAME")]
    webhook_secret: Option<String>,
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
                    ("schedule", it.schedule.as_ref().map(schedule).unwrap_or_default()),
                    ("webhook", webhook(&it).unwrap_or_default()),
                    ("repository", it.repository.unwrap_or("(none)".into())),
                    ("ref", it.reference.unwrap_or_default()),
                ])?;
            }
            Self::Firings { target: Target { name, scope }, json } => {
                let found = launcher.run(ShowFirings { scope: scope.resolve(launcher).await?, name }).await?;
                if json {
                    output::json(&found)?;
                } else {
                    output::table(["TIME", "BY", "STATUS", "LAUNCH", "END"], found.firings.iter().map(firing))?;
                    found.next.iter().for_each(|next| output::note(format!("It is next due at {next}.")));
                }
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
        let here = here()?;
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
            schedule: self.schedule.map(|cron| Schedule { cron, time_zone: self.time_zone }),
            webhook_secret: self.webhook_secret,
            by_operator: false,
        };
        let stored = launcher.run(AddAutomation { automation, replace: self.replace }).await?;
        output::note(format!("Stored. Start it with `prestage automation run {name} --scope {scope}`."));
        for trigger in stored.schedule.as_ref().map(schedule).into_iter().chain(webhook(&stored)) {
            output::note(format!("While `prestage serve` runs, this also starts it: {trigger}"));
        }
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

fn schedule(Schedule { cron, time_zone }: &Schedule) -> String {
    format!("{cron} ({})", time_zone.as_deref().unwrap_or("UTC"))
}

fn webhook(model::Automation { scope, name, webhook_secret, .. }: &model::Automation) -> Option<String> {
    Some(format!(
        "POST /v1/hooks/{}/{name}, signed with {}",
        scope.as_str().replace('/', ":"),
        webhook_secret.as_ref()?
    ))
}

fn firing(firing: &model::Firing) -> [String; 5] {
    let end = firing.outcome.as_ref().map(crate::events::outcome).or(firing.error.as_ref().map(ToString::to_string));
    let launch = firing.launch.as_ref().map(ToString::to_string);
    let (trigger, status) = (firing.trigger.as_str().into(), firing.status.as_str().into());
    [format!("{:.0}", firing.time), trigger, status, launch.unwrap_or_default(), end.unwrap_or_default()]
}

fn agent(automation: &model::Automation) -> String {
    shlex::try_join(automation.agent.iter().map(String::as_str)).unwrap_or_default()
}
