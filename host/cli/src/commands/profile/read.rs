use std::io::{IsTerminal, Write};

use bytesize::ByteSize;
use prestage::Launcher;
use prestage::model::network::Access;
use prestage::model::{Choice, FailurePolicy, Profile, ProfileSettings};
use prestage::profiles::{ExplainProfile, ListProfiles, ListedProfile, ShowProfile, ShownProfile, example, examples};

use crate::output;
use crate::scope::{ListFlags, ScopeFlag};

/// List the profiles at a scope, above it and inside it
#[derive(clap::Args)]
#[command(after_help = "Example:\n  prestage profile list --scope acme")]
pub struct List {
    #[command(flatten)]
    flags: ListFlags,
}

impl List {
    pub async fn run(self, launcher: &Launcher) -> anyhow::Result<()> {
        let profiles = launcher.run(ListProfiles { scope: self.flags.resolve(launcher).await? }).await?;
        let row = |ListedProfile { profile, default }: &ListedProfile| {
            let state = match (default, profile.marked) {
                _ if profile.archived => "archived",
                (true, true) => "default (marked)",
                (true, false) => "default (the only one)",
                (false, _) => "",
            };
            [profile.name.to_string(), profile.scope.to_string(), profile.revision.to_string(), state.into()]
        };
        self.flags.print("profiles", &profiles, ["NAME", "SCOPE", "REVISION", "STATE"], row)
    }
}

/// Show a profile's settings and script
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  prestage profile show node\n  prestage profile show acme/node --revision 1 --script"
)]
pub struct Show {
    /// The narrowest profile of this NAME, or exactly SCOPE/NAME
    name: String,
    #[command(flatten)]
    scope: ScopeFlag,
    /// An earlier revision
    #[arg(long, value_name = "NUMBER")]
    revision: Option<u32>,
    /// Print the script alone
    #[arg(long, conflicts_with = "json")]
    script: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Show {
    pub async fn run(self, launcher: &Launcher) -> anyhow::Result<()> {
        let scope = match (&self.scope.scope, self.name.rsplit_once('/')) {
            (None, Some((scope, _))) => scope.parse()?,
            _ => self.scope.resolve(launcher).await?,
        };
        let shown =
            launcher.run(ShowProfile { scope, name: self.name, revision: self.revision, inherited: true }).await?;
        if self.json {
            return Ok(output::json(&shown)?);
        }
        if !self.script {
            output::fields(describe(&shown))?;
            output::line("")?;
        }
        print_script(&shown.content.settings.setup.script)
    }
}

fn describe(ShownProfile { profile, latest_revision, content }: &ShownProfile) -> [(&'static str, String); 18] {
    let Profile { name, scope, revision, marked, archived } = profile;
    let ProfileSettings { setup, image, limits } = &content.settings;
    let limited = |access: &Access| access.rules().map(|_| access.to_string()).unwrap_or_default();
    let state = if *archived {
        " (archived)"
    } else if *marked {
        " (marked as the default)"
    } else {
        ""
    };
    [
        ("profile", format!("{name}{state}")),
        ("scope", scope.to_string()),
        ("revision", format!("{revision} of {latest_revision}, saved {:.0}", content.saved)),
        ("timeout", humantime::format_duration(setup.timeout).to_string()),
        ("on failure", if setup.on_failure == FailurePolicy::Fail { "fail" } else { "continue" }.into()),
        ("secrets", setup.secrets.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")),
        ("allowed paths", setup.allow_paths.join(", ")),
        (
            "start script",
            setup
                .start
                .as_ref()
                .map(|start| format!("{} lines, shown by --json", start.lines().count()))
                .unwrap_or_default(),
        ),
        ("snapshot", if setup.snapshot { "yes" } else { "" }.into()),
        ("watching", setup.watch.join(", ")),
        ("runs first", setup.first.clone().unwrap_or_default()),
        ("setup only", setup.setup_only.join(", ")),
        ("setup's network", limited(&setup.network.setup)),
        ("agent's network", limited(&setup.network.agent)),
        ("image", image.clone().unwrap_or_default()),
        ("memory", limits.memory.map(|bytes| ByteSize(bytes).to_string()).unwrap_or_default()),
        ("cpus", limits.cpus.map(|cores| cores.to_string()).unwrap_or_default()),
        ("processes", limits.processes.map(|count| count.to_string()).unwrap_or_default()),
    ]
}

/// A file or a pipe gets the script exactly, and a terminal gets it as harmless text.
fn print_script(script: &str) -> anyhow::Result<()> {
    let mut stdout = std::io::stdout();
    if stdout.is_terminal() {
        output::line(script.trim_end())?
    } else {
        stdout.write_all(script.as_bytes())?
    }
    Ok(stdout.flush()?)
}

/// Show which profile a launch would run, level by level, and where its secrets would come from
#[derive(clap::Args)]
#[command(after_help = "Example:\n  prestage profile explain --scope acme/web/shop")]
pub struct Explain {
    #[command(flatten)]
    scope: ScopeFlag,
    /// Explain a launch that names this profile
    #[arg(long, value_name = "NAME")]
    profile: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Explain {
    pub async fn run(self, launcher: &Launcher) -> anyhow::Result<()> {
        let (scope, choice) =
            (self.scope.resolve(launcher).await?, self.profile.map_or(Choice::Default, Choice::Named));
        let explained = launcher.run(ExplainProfile { scope, choice }).await?;
        if self.json {
            return Ok(output::json(&explained)?);
        }
        let project = &explained.scope;
        output::line(match &explained.resolution.profile {
            Some(Profile { name, scope, revision, .. }) => {
                format!("A launch of {project} runs `{name}` of {scope}, revision {revision}:")
            }
            None => format!("A launch of {project} runs no script:"),
        })?;
        for step in explained.resolution.reason.split("; ") {
            output::line(format!("  {step}"))?;
        }
        for secret in &explained.secrets {
            output::line(match &secret.stored_at {
                Some(scope) => format!("Secret {} comes from {scope}.", secret.reference),
                None => format!("Secret {} is not stored, so the script would not run.", secret.reference),
            })?;
        }
        Ok(())
    }
}

/// List the example scripts, or print one
#[derive(clap::Args)]
#[command(after_help = "Example:\n  prestage profile examples\n  prestage profile examples services > setup.sh")]
pub struct Examples {
    /// The example to print
    name: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Examples {
    pub fn run(self) -> anyhow::Result<()> {
        match (self.name.as_deref().map(example).transpose()?, self.json) {
            (Some(one), true) => output::json(&one)?,
            (Some(one), false) => print_script(one.script)?,
            (None, true) => output::json(&examples().collect::<Vec<_>>())?,
            (None, false) => output::table(
                ["NAME", "DESCRIPTION"],
                examples().map(|it| [it.name, it.description].map(String::from)),
            )?,
        }
        Ok(())
    }
}
