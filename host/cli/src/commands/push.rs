use prestage::{Launcher, launch};

use crate::launch_flags::IdArg;
use crate::output;

/// Send the agent's commits to the remote with your credentials, and print the branch
///
/// It never forces, and moves the remote's default branch only if --branch names it.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  prestage push 4f7k2m9x1c\n  prestage push 4f7k2m9x1c --remote fork --branch fix-login"
)]
pub struct Push {
    #[command(flatten)]
    id: IdArg,
    /// A remote of your checkout, or a URL [default: where git would push]
    #[arg(long, value_name = "NAME|URL")]
    remote: Option<String>,
    /// The branch there [default: the agent's, or else prestage/ID]
    #[arg(long, value_name = "NAME")]
    branch: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Push {
    pub async fn run(self, launcher: &Launcher) -> anyhow::Result<()> {
        let id = self.id.resolve(launcher).await?;
        let remote = self.remote.map(|remote| match remote.starts_with('.') {
            true => std::path::absolute(&remote).map_or(remote, |path| path.display().to_string()),
            false => remote,
        });
        let pushed = launcher.run(launch::Push { id: id.clone(), remote, branch: self.branch }).await?;
        if self.json {
            return Ok(output::json(&pushed)?);
        }
        pushed.remote_says.iter().for_each(|line| output::note(format!("remote: {line}")));
        if !pushed.left_behind.is_empty() {
            let left = pushed.left_behind.join("; ");
            output::warn(format!("not pushed: {left}. Commit in the sandbox, or use `prestage pull {id}`"));
        }
        let Some(branch) = pushed.branch else {
            output::note("There is no new commit to push.");
            return Ok(());
        };
        let why = pushed.renamed_because.map(|why| format!(", since {why} (--branch chooses another)"));
        output::note(format!("Pushed to {} as {branch}{}.", pushed.remote, why.unwrap_or_default()));
        Ok(output::line(branch)?)
    }
}
