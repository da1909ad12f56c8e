use bytesize::ByteSize;
use prestage::Launcher;
use prestage::agents::{self, ForgetAgent, ListAgents, Preset, SetAgent, ShowAgent, UnsetAgent, UpdateAgent};

use crate::scope::{ListFlags, ScopeFlag, note_if_new};
use crate::{live, output};

/// Choose what `prestage run` starts: Claude Code, Codex, Gemini CLI or any command
#[derive(clap::Subcommand)]
#[command(after_help = "Example:\n  prestage agent set claude\n  prestage run")]
pub enum Agent {
    /// Choose the agent of a scope and of those inside it
    #[command(after_help = "Examples:
  prestage agent set codex --scope acme
  prestage agent set claude -- --model opus
  prestage agent set -- aider --yes-always")]
    Set {
        /// A preset (claude, codex or gemini) or a command
        #[arg(required_unless_present = "arguments")]
        agent: Option<agents::Agent>,
        #[command(flatten)]
        scope: ScopeFlag,
        /// Its arguments, or a whole command
        #[arg(last = true)]
        arguments: Vec<String>,
    },
    /// Show a project's agent, and what it keeps there
    #[command(after_help = "Example:\n  prestage agent show --scope acme/web/shop")]
    Show {
        #[command(flatten)]
        scope: ScopeFlag,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// List the scopes that have chosen an agent
    #[command(alias = "ls", after_help = "Example:\n  prestage agent list --all")]
    List(ListFlags),
    /// Take a scope's choice back; sign-ins and history stay
    #[command(alias = "rm", after_help = "Example:\n  prestage agent unset --scope acme")]
    Unset(ScopeFlag),
    /// Install the latest version of a preset, for new launches
    #[command(after_help = "Examples:\n  prestage agent update claude\n  prestage agent update codex --to 0.150.0")]
    Update {
        /// claude, codex or gemini
        preset: Preset,
        /// Install this version or npm tag
        #[arg(long = "to", value_name = "VERSION")]
        version: Option<String>,
    },
    /// Delete the sign-in, settings and history that a project keeps for a preset
    #[command(after_help = "Example:\n  prestage agent forget claude --scope acme/web/shop")]
    Forget {
        /// claude, codex or gemini
        preset: Preset,
        #[command(flatten)]
        scope: ScopeFlag,
    },
}

impl Agent {
    pub async fn run(self, launcher: &Launcher) -> anyhow::Result<()> {
        match self {
            Self::Set { agent, scope, arguments } => {
                let agent = agents::Agent::try_from(agent.map(|agent| agent.command(&arguments)).unwrap_or(arguments))?;
                let scope = scope.resolve(launcher).await?;
                note_if_new(launcher.run(SetAgent { scope: scope.clone(), agent: agent.clone() }).await?, &scope);
                output::note(format!("In {scope}, `prestage run` now starts: {agent}"));
                output::note(match agent.preset() {
                    Some(preset) => preset.access(&scope),
                    None => "That is no preset (claude, codex, gemini), so the image or setup must provide it.".into(),
                });
            }
            Self::Show { scope, json } => {
                let shown = launcher.run(ShowAgent { scope: scope.resolve(launcher).await? }).await?;
                if json { output::json(&shown) } else { show(shown) }?;
            }
            Self::List(flags) => {
                let all = launcher.run(ListAgents { scope: flags.resolve(launcher).await? }).await?;
                flags.print("agents", &all, ["SCOPE", "AGENT"], |it| [it.scope.to_string(), it.agent.to_string()])?;
            }
            Self::Unset(scope) => {
                let scope = scope.resolve(launcher).await?;
                launcher.run(UnsetAgent { scope: scope.clone() }).await?;
                output::note(format!("{scope} no longer chooses an agent."));
            }
            Self::Update { preset, version } => {
                let program = live::shown(launcher, UpdateAgent { preset, version }).await?;
                output::note(format!("New launches get {} {}.", preset.title(), program.version));
            }
            Self::Forget { preset, scope } => {
                let scope = scope.resolve(launcher).await?;
                let files = launcher.run(ForgetAgent { scope: scope.clone(), preset }).await?;
                output::note(format!("Deleted {files} files that {scope} kept for {}.", preset.title()));
            }
        }
        Ok(())
    }
}

fn show(shown: agents::ShownAgent) -> std::io::Result<()> {
    let for_preset = |text: String| if shown.key.is_some() { text } else { String::new() };
    output::fields([
        ("agent", shown.agent.map_or("bash (`prestage agent set` chooses another)".into(), |agent| agent.to_string())),
        ("chosen at", shown.chosen_at.map(String::from).unwrap_or_default()),
        ("version", for_preset(shown.program.map_or("(installed on first use)".into(), |program| program.version))),
        ("key", shown.key.clone().unwrap_or_default()),
        ("signed in", for_preset(if shown.signed_in { "yes" } else { "no" }.into())),
        ("kept", for_preset(format!("{} files, {}", shown.files, ByteSize(shown.bytes)))),
    ])
}
