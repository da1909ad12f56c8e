use prestage::Launcher;
use prestage::model::BoundHost;
use prestage::secrets::{KeyReset, LostValues, ResetKey};

use crate::output;

/// Go on after losing the key that encrypts the store
#[derive(clap::Subcommand)]
#[command(after_help = "Example:\n  prestage key reset")]
pub enum Key {
    /// Take a new key, keep the sandboxes with their work, and list the values that must be set again
    #[command(after_help = "Examples:\n  prestage key reset\n  prestage key reset --force > to-set-again.txt")]
    Reset {
        /// Do it; without this, only list what would be lost
        #[arg(long)]
        force: bool,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
}

impl Key {
    pub async fn run(self, launcher: &Launcher) -> anyhow::Result<()> {
        let Self::Reset { force, json } = self;
        let reset = launcher.run(ResetKey { force }).await?;
        if json {
            return Ok(output::json(&reset)?);
        }
        let KeyReset { lost, kept } = reset;
        output::note(match force {
            true => format!("The store has a new key. Sandboxes that are stopped and keep their work: {}.", kept.len()),
            false => "Nothing has changed. With --force, sandboxes are stopped and keep their work.".into(),
        });
        output::note(
            "Snapshots, setup runs, agents' stored sign-ins and history, and console sessions go with the key.",
        );
        let commands = commands_to_restore(lost);
        if !commands.is_empty() {
            output::note("So do these values, which must be set again:");
        }
        Ok(commands.into_iter().try_for_each(output::line)?)
    }
}

fn commands_to_restore(LostValues { secrets, variables, git_credentials }: LostValues) -> Vec<String> {
    let flag = |is_set: bool, text: &'static str| if is_set { text } else { "" };
    let binding = |hosts: Option<Vec<BoundHost>>| match hosts {
        Some(hosts) if hosts.is_empty() => " --unbound".into(),
        hosts => String::from_iter(hosts.iter().flatten().map(|host| format!(" --host '{host}'"))),
    };
    let secrets = secrets.into_iter().map(|it| {
        let flags = [flag(it.shared, " --share"), flag(it.from_command, " --command COMMAND")].concat();
        format!("prestage secret set {} --scope {}{}{flags}", it.name, it.scope, binding(it.hosts))
    });
    let variables = variables.into_iter().map(|it| {
        let value = if it.sensitive { " --sensitive" } else { "=VALUE" };
        format!("prestage env set {}{value} --scope {}{}", it.name, it.scope, binding(it.hosts))
    });
    let credentials =
        git_credentials.iter().map(|(scope, url)| format!("prestage project credential set --scope {scope}  # {url}"));
    secrets.chain(variables).chain(credentials).collect()
}
