use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;

use console::style;
use prestage::model::LaunchId;
use prestage::{Error, Launcher, launch};

use crate::launch_flags::resolve_id;
use crate::output;
use crate::scope::ScopeFlag;

#[derive(clap::Args)]
struct IdOrOnly {
    /// The launch's id, or the start of it [default: the only one of the current repository's project]
    id: Option<String>,
}

impl IdOrOnly {
    async fn resolve(&self, launcher: &Launcher) -> anyhow::Result<LaunchId> {
        if let Some(id) = &self.id {
            return Ok(resolve_id(launcher, id).await?);
        }
        let scope = ScopeFlag { scope: None }.resolve(launcher).await?;
        let list = launch::ListLaunches { all: false, scope: Some(scope.clone()), before: None, limit: Some(2) };
        let error = match &launcher.run(list).await?[..] {
            [only] => return Ok(only.id.clone()),
            [] => Error::new("launch.unknown", format!("no launch of {scope} has a sandbox")),
            _ => Error::new("launch.ambiguous", format!("several launches of {scope} have a sandbox")),
        };
        Err(error.hint("give an id; `prestage ls` lists them").into())
    }
}

/// Show the agent's work as a patch
#[derive(clap::Args)]
#[command(after_help = "Example:\n  prestage diff 4f7k2m9x1c --stat")]
pub struct Diff {
    #[command(flatten)]
    id: IdOrOnly,
    /// Show only the files and how much each changed
    #[arg(long)]
    stat: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Diff {
    pub async fn run(self, launcher: &Launcher) -> anyhow::Result<()> {
        let id = self.id.resolve(launcher).await?;
        let launch::Patch { patch, other_work } =
            launcher.run(launch::Diff { id: id.clone(), stat: self.stat, masked: false }).await?;
        if self.json {
            return Ok(output::json(
                &serde_json::json!({ "patch": String::from_utf8_lossy(&patch), "other_work": other_work }),
            )?);
        }
        if io::stdout().is_terminal() {
            print_coloured(&String::from_utf8_lossy(&patch))
        } else {
            io::stdout().write_all(&patch)
        }?;
        if !other_work.is_empty() {
            output::note(format!("Not shown here: {}.", other_work.join(", ")));
        }
        Ok(())
    }
}

fn print_coloured(patch: &str) -> io::Result<()> {
    for line in patch.lines() {
        // An escape sequence in the work is part of what is being reviewed.
        let text = style(output::plain(&line.replace('\x1b', "^[")));
        let text = match line.as_bytes() {
            [b'd', ..] | [b'+', b'+', b'+', ..] | [b'-', b'-', b'-', ..] => text.bold(),
            [b'+', ..] => text.green(),
            [b'-', ..] => text.red(),
            [b'@', ..] => text.cyan(),
            _ => text,
        };
        writeln!(io::stdout(), "{text}")?;
    }
    Ok(())
}

/// Add the agent's work to your checkout as a branch, and print the command that merges it
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  prestage pull 4f7k2m9x1c\n  prestage pull 4f7k2m9x1c --into ../new-checkout")]
pub struct Pull {
    #[command(flatten)]
    id: IdOrOnly,
    /// The checkout, or a new folder to make one in [default: the one that was launched]
    #[arg(long, value_name = "DIR")]
    into: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Pull {
    pub async fn run(self, launcher: &Launcher) -> anyhow::Result<()> {
        let (id, caller_dir) = (self.id.resolve(launcher).await?, std::env::current_dir().ok());
        let pulled = launcher.run(launch::Pull { id, into: self.into, caller_dir }).await?;
        if self.json {
            return Ok(output::json(&pulled)?);
        }
        pulled.left_behind.iter().for_each(|what| output::warn(format!("this is still only in the sandbox: {what}")));
        pulled.other_branches.iter().for_each(|branch| output::note(format!("Also pulled {branch}")));
        match (&pulled.branch, &pulled.merge_command) {
            (Some(branch), Some(command)) => {
                output::note(format!("The work is on the branch {branch}. To merge it:"));
                output::line(command)?;
            }
            (Some(branch), None) => {
                output::note(format!("The work is on the branch {branch}; there is nothing to merge."))
            }
            (None, _) if pulled.other_branches.is_empty() => output::note("There is no work to pull."),
            (None, _) => {}
        }
        Ok(())
    }
}
