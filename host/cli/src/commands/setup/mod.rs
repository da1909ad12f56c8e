mod ask;
mod show;

use std::io::{self, IsTerminal};
use std::os::unix::process::CommandExt;
use std::process::{ExitCode, Stdio};

use prestage::launch::Repository;
use prestage::model::Scope;
use prestage::setup::{
    Consent, FindSetup, ListSetups, NewSetup, Record, ResumableSetups, RunSetup, SetupRun, SetupStatus,
};
use prestage::{Error, Launcher};
use tokio::signal::unix::{SignalKind, signal};

use self::ask::{ask, store_login};
use self::show::show;
use super::flags::one_of;
use crate::scope::{ScopeFlag, here};
use crate::{live, output};

const NEEDS_INPUT: u8 = 3;

/// Set a project up, prove that it runs, and save that as its profile
///
/// It asks for secrets that only a person can give or, with no terminal, names them and exits with 3.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  prestage setup
  prestage setup --login demo@example.com --json < password.txt
  prestage setup --model openai:NAME --budget 100000")]
pub struct Setup {
    /// A folder or a git URL [default: the checkout that you are in]
    repo: Option<String>,
    /// The project [default: the repository's]
    #[arg(long, value_name = "ORG/WORKSPACE/PROJECT")]
    scope: Option<Scope>,
    /// The image for the profile [default: PRESTAGE_IMAGE, or the default image]
    #[arg(long, value_name = "NAME")]
    image: Option<String>,
    /// Store a login for the app and sign in with it; the password comes from a hidden prompt or stdin
    #[arg(long, value_name = "USER")]
    login: Option<String>,
    /// Try without this secret
    #[arg(long, value_name = "NAME")]
    without: Vec<String>,
    /// Look for the app at this path, such as /api/orders
    #[arg(long)]
    path: Option<String>,
    /// Whether a default profile that a person wrote runs first, or gives way
    #[arg(long, value_name = "CHOICE", value_parser = one_of::<Consent>(&["first", "replace"]))]
    existing_profile: Option<Consent>,
    /// Pass over the repository's .prestage/env-setup.json
    #[arg(long)]
    fresh: bool,
    /// The model that takes over if the scan's plan fails: anthropic:NAME or openai:NAME
    #[arg(long, env = "PRESTAGE_MODEL")]
    model: Option<String>,
    /// The most billable tokens that it may use [default: 300000]
    #[arg(long, value_name = "TOKENS")]
    budget: Option<u64>,
    /// Print the run as JSON, also when it fails
    #[arg(long)]
    json: bool,
    /// Show the project's latest run, and start none
    #[arg(long, conflicts_with = "repo")]
    show: bool,
    /// Print the JSON Schema of .prestage/env-setup.json
    #[arg(long, conflicts_with_all = ["repo", "show"])]
    schema: bool,
    /// Go on with this waiting run
    #[arg(long, value_name = "ID", conflicts_with_all = ["repo", "show", "login", "without"])]
    resume: Option<String>,
}

impl Setup {
    pub async fn run(self, launcher: &Launcher) -> anyhow::Result<ExitCode> {
        if self.schema {
            return Ok(output::line(format!("{:#}", Record::schema())).map(|()| ExitCode::SUCCESS)?);
        }
        let (json, is_reading) = (self.json, self.show);
        let ended = self.finish(launcher).await;
        match &ended {
            Ok(run) if json => output::json(run)?,
            Ok(run) => show(run)?,
            Err(error) if json => {
                let error = output::coded(error);
                output::json(&serde_json::json!({ "status": "failed", "missing": [], "tokens": 0, "error": error }))?;
            }
            Err(_) => {}
        }
        match ended? {
            _ if is_reading => Ok(ExitCode::SUCCESS),
            SetupRun { status: SetupStatus::NeedsInput, .. } => Ok(NEEDS_INPUT.into()),
            SetupRun { error: Some(error), .. } => Err(error.into()),
            _ => Ok(ExitCode::SUCCESS),
        }
    }

    async fn finish(self, launcher: &Launcher) -> anyhow::Result<SetupRun> {
        if self.show {
            let scope = ScopeFlag { scope: self.scope }.resolve(launcher).await?;
            let none =
                Error::new("setup.unknown", format!("{scope} has never been set up")).hint("run `prestage setup`");
            return Ok(launcher.run(ListSetups { scope }).await?.into_iter().next().ok_or(none)?);
        }
        if let Some(id) = self.resume {
            return work(launcher, id).await;
        }
        let can_ask = io::stdin().is_terminal() && io::stderr().is_terminal();
        let repository = match self.repo.as_deref().map(Repository::parse) {
            Some(Repository::Folder(dir)) => Repository::Folder(std::path::absolute(dir)?),
            named => named.unwrap_or(Repository::Around(here()?)),
        };
        let Self { scope, image, existing_profile, without, path, fresh, model, budget, mut login, .. } = self;
        let (model, ask_for_optional) = (model.filter(|model| !model.is_empty()), can_ask);
        let mut request = NewSetup {
            repository,
            scope,
            image,
            existing_profile,
            without,
            ask_for_optional,
            path,
            fresh,
            model,
            budget,
        };
        loop {
            let mut run = launcher.run(request.clone()).await?;
            if let Some(user) = login.take() {
                store_login(launcher, &run.scope, user).await?;
            }
            let has_run = run.status != SetupStatus::NeedsInput;
            if has_run {
                run = work(launcher, run.id).await?;
            }
            if run.status != SetupStatus::NeedsInput || !can_ask {
                return Ok(run);
            }
            let was_given = ask(launcher, &run, &mut request).await?;
            let is_unanswered = run.existing_profile.is_some() && request.existing_profile.is_none();
            if is_unanswered || (has_run && !was_given) {
                return Ok(run);
            }
        }
    }
}

/// An interruption still removes the run's sandboxes.
async fn work(launcher: &Launcher, id: String) -> anyhow::Result<SetupRun> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    tokio::select! {
        run = live::shown(launcher, RunSetup { id: id.clone() }) => return Ok(run?),
        _ = interrupt.recv() => {}
        _ = terminate.recv() => {}
    }
    match launcher.run(FindSetup { id }).await? {
        SetupRun { status: SetupStatus::Running | SetupStatus::Pending, .. } => {
            Err(Error::new("setup.interrupted", "the run has not ended").hint("`prestage setup` follows it").into())
        }
        run => Ok(run),
    }
}

/// Lets each run go on, in a process of its own, for which one of these names was the last missing.
pub async fn resume_waiting(launcher: &Launcher, scope: &Scope, names: &[String]) -> anyhow::Result<()> {
    for run in launcher.run(ResumableSetups { scope: scope.clone(), names: names.into() }).await? {
        let mut command = std::process::Command::new(std::env::current_exe()?);
        command.args(["setup", "--resume", &run.id]).process_group(0);
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        output::note(format!(
            "The setup of {} was waiting for that and goes on; `prestage setup` follows it.",
            run.scope
        ));
    }
    Ok(())
}
