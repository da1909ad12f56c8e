use std::process::ExitCode;

use prestage::Launcher;
use prestage::agents::{Agent, AgentChoice, LaunchAgent, Preset, ShowAgent};
use prestage::launch::{Exec, FindLaunch, NewLaunch, Role, Start};
use prestage::model::{self, Choice, LaunchId, Outcome, Status, Work};

use crate::attach::{attach, exit_code};
use crate::launch_flags::{LaunchFlags, NEW_LAUNCH_ONLY};
use crate::{live, output};

/// Set up a sandbox and run an agent in it
///
/// When the agent ends the sandbox is removed or, if it holds work that has not been pulled, stopped.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  prestage run --script setup.sh --secret NPM_TOKEN -- npm test
  prestage run --agent claude -- --continue
  prestage run https://example.com/acme/shop.git --ref v2
  prestage run --resume 4f7k2m9x1c")]
pub struct Run {
    #[command(flatten)]
    flags: LaunchFlags,
    /// The rest of a command that lacks its `--`
    #[arg(hide = true)]
    misplaced: Vec<String>,
    /// Go on in a stopped launch
    #[arg(long, value_name = "ID", conflicts_with_all = NEW_LAUNCH_ONLY, help_heading = None)]
    resume: Option<String>,
    /// A preset (claude, codex or gemini) or a command, in place of the project's agent
    #[arg(long, value_name = "PRESET|COMMAND", help_heading = None)]
    agent: Option<Agent>,
    /// The command to run or, with --agent, its arguments [default: the project's agent, or else bash]
    #[arg(last = true, help_heading = None)]
    command: Vec<String>,
}

impl Run {
    pub async fn run(self, launcher: &Launcher) -> anyhow::Result<ExitCode> {
        self.refuse_misplaced_command();
        let command = self.agent.as_ref().map(|agent| agent.command(&self.command)).unwrap_or(self.command);
        let Some(id) = self.resume else {
            let agent = self.agent.map_or(AgentChoice::None, AgentChoice::Given);
            return run_new(launcher, NewLaunch { agent, ..self.flags.into_request()? }, command).await;
        };
        let launch = launcher.run(FindLaunch { id }).await?;
        let command = if command.is_empty() { resumed_command(launcher, &launch).await? } else { command };
        // One that somebody else left running is theirs to stop.
        let role = if launch.status == Status::Ready { Role::Agent } else { Role::LastAgent };
        live::shown(launcher, Start { id: launch.id.clone() }).await?;
        run_agent(launcher, &launch.id, command, role).await
    }

    /// `run npm test` and `run claude` would take the program for the repository.
    fn refuse_misplaced_command(&self) {
        let Some(first) = &self.flags.repo else { return };
        let is_word = first.chars().all(|c| c.is_ascii_alphanumeric()) && !std::path::Path::new(first).is_dir();
        if !self.misplaced.is_empty() {
            output::wrong_usage("a command goes after `--`, as in `prestage run -- npm test`");
        } else if is_word && self.command.is_empty() && self.agent.is_none() {
            let flag = if first.parse::<Preset>().is_ok() { "--agent" } else { "--" };
            output::wrong_usage(&format!(
                "{first} is not a folder; to start a program, use `prestage run {flag} {first}`"
            ));
        }
    }
}

/// The launch's own agent, or else the project's if that needs nothing installed.
async fn resumed_command(launcher: &Launcher, launch: &model::Launch) -> prestage::Result<Vec<String>> {
    if let Some(agent) = launcher.run(LaunchAgent { id: launch.id.clone() }).await? {
        return Ok(agent.into());
    }
    // The project may have been removed since.
    let agent = launcher.run(ShowAgent { scope: launch.scope.clone() }).await.ok().and_then(|shown| shown.agent);
    if let Some(preset) = agent.as_ref().and_then(Agent::preset) {
        output::note(format!("This launch was made without {}, so it gets a shell.", preset.title()));
        return Ok(Vec::new());
    }
    Ok(agent.map(Vec::from).unwrap_or_default())
}

/// Launches, runs the command or else the project's agent, and ends the launch.
pub async fn run_new(launcher: &Launcher, mut request: NewLaunch, command: Vec<String>) -> anyhow::Result<ExitCode> {
    if request.agent == AgentChoice::None {
        request.agent = match command.first() {
            Some(program) => program.parse().map_or(AgentChoice::None, AgentChoice::ProjectIf),
            None => AgentChoice::Project,
        };
    }
    let id = ready(launch(launcher, request).await?)?.id;
    let command = match command.is_empty() {
        true => launcher.run(LaunchAgent { id: id.clone() }).await?.map(Vec::from).unwrap_or_default(),
        false => command,
    };
    run_agent(launcher, &id, command, Role::LastAgent).await
}

async fn launch(launcher: &Launcher, request: NewLaunch) -> prestage::Result<model::Launch> {
    let wants_default = request.choice == Choice::Default && request.repository.is_some();
    let launch = live::shown(launcher, request).await?;
    if wants_default && launch.profile.is_none() && launch.status == Status::Ready {
        output::note("This project has no default profile, so nothing was set up; `prestage setup` would make one.");
        if launch.scope.is_local() {
            output::note(
                "If a team keeps its profile, bind it with `prestage project add ORG/WORKSPACE/PROJECT --repo .`",
            );
        }
    }
    Ok(launch)
}

fn ready(mut launch: model::Launch) -> prestage::Result<model::Launch> {
    match launch.error.take() {
        Some(error) if error.hint.is_some() => Err(error),
        Some(error) => {
            let step = error.way_out().unwrap_or("`prestage timeline ID` shows how far it got");
            let step = step.replace(" ID`", &format!(" {}`", launch.id));
            Err(error.hint(step))
        }
        None => Ok(launch),
    }
}

async fn run_agent(launcher: &Launcher, id: &LaunchId, agent: Vec<String>, role: Role) -> anyhow::Result<ExitCode> {
    let argv = if agent.is_empty() { vec!["bash".into()] } else { agent };
    let preset = argv[0].parse::<Preset>();
    let ended = attach(launcher, id, Exec { argv, role, ..Exec::default() }).await?;
    let code = exit_code(&ended.outcome);
    if let (Outcome::DidNotRun { .. }, Ok(preset)) = (&ended.outcome, preset) {
        output::note(format!("`prestage run --agent {}` makes a launch that has {}.", preset.name(), preset.title()));
    }
    let Some(launch) = ended.launch else {
        output::note(format!("The sandbox is kept: `prestage run --resume {id}` goes on in it."));
        return Ok(code);
    };
    // A full-screen agent hid them.
    launch.warnings.iter().for_each(output::warn);
    if launch.status == Status::Stopped {
        let holds = if launch.work == Work::Unpulled { "holds" } else { "may hold" };
        let mut lines = vec![format!("Launch {id} {holds} work, so it is stopped and kept.")];
        if launch.repository.is_some() {
            lines.push(format!("  prestage diff {id}            see the work"));
            lines.push(format!("  prestage pull {id}            get it as a branch"));
            lines.push(format!("  prestage push {id}            send its commits to the remote"));
        }
        lines.push(format!("  prestage run --resume {id}    go on"));
        output::note(lines.join("\n"));
    }
    Ok(code)
}

/// Set up a sandbox, leave it running and print its id
#[derive(clap::Args)]
#[command(after_help = "Example:\n  id=$(prestage launch --script setup.sh) && prestage exec \"$id\" -- make test")]
pub struct Launch {
    #[command(flatten)]
    flags: LaunchFlags,
    /// Make it ready for this agent, which `prestage run --resume ID` then starts
    #[arg(long, value_name = "PRESET|COMMAND", help_heading = None)]
    agent: Option<Agent>,
    /// Print the launch as JSON, also when it fails
    #[arg(long, help_heading = None)]
    json: bool,
}

impl Launch {
    pub async fn run(self, launcher: &Launcher) -> anyhow::Result<ExitCode> {
        let agent = self.agent.map_or(AgentChoice::None, AgentChoice::Given);
        let launched = async { Ok(launch(launcher, NewLaunch { agent, ..self.flags.into_request()? }).await?) }.await;
        print_launch(launched, None, self.json).map(|()| ExitCode::SUCCESS)
    }
}

/// Prints the id of a launch that is ready, or the JSON of any.
pub fn print_launch(launched: anyhow::Result<model::Launch>, id: Option<&LaunchId>, json: bool) -> anyhow::Result<()> {
    match &launched {
        Ok(launch) if json => output::json(launch)?,
        Ok(launch) if launch.error.is_none() => output::line(launch.id.as_str())?,
        Err(error) if json => {
            let error = output::coded(error);
            let refused = serde_json::json!({
                "id": id, "status": Status::Failed, "profile": null, "warm": false, "warnings": [], "error": error,
            });
            output::json(&refused)?;
        }
        _ => {}
    }
    Ok(ready(launched?).map(drop)?)
}
