use std::io::Read;
use std::path::PathBuf;

use prestage::model::{BoundHost, Context, Scope};
use prestage::variables::{
    ChangedVariables, ImportVariables, ListVariables, MAX_DOTENV_BYTES, NewVariable, RemoveVariables, SetVariables,
};
use prestage::{Error, Launcher};

use super::prompt::read_text;
use crate::binding::{BindingFlags, only_for};
use crate::output;
use crate::scope::{ListFlags, ScopeFlag, note_if_new};

/// Keep variables for setup scripts and the agent; running sandboxes get each change at once
#[derive(clap::Subcommand)]
#[command(after_help = "Example:\n  prestage env set LOG_LEVEL=debug")]
pub enum Env {
    /// Save variables
    #[command(after_help = "Examples:\n  prestage env set LOG_LEVEL=debug PORT=3000 --scope acme/web/shop\n  \
        prestage env set STRIPE_KEY --sensitive < key.txt\n  prestage env set STRIPE_KEY --host api.example.com < key.txt")]
    Set {
        /// NAME=VALUE; or one NAME, whose value comes from stdin or a hidden prompt
        #[arg(required = true, value_name = "NAME[=VALUE]")]
        variables: Vec<String>,
        /// Mask the value in output, and never list it
        #[arg(long)]
        sensitive: bool,
        #[command(flatten)]
        binding: BindingFlags,
        #[command(flatten)]
        flags: Flags,
    },
    /// Save the variables of a dotenv file; those that look like credentials become sensitive
    #[command(after_help = "Example:\n  prestage env import .env")]
    Import {
        /// The file, or - for stdin
        file: PathBuf,
        /// Make all of them sensitive
        #[arg(long)]
        sensitive: bool,
        #[command(flatten)]
        flags: Flags,
    },
    /// List the variables at a scope, above it and inside it
    #[command(alias = "ls", after_help = "Example:\n  prestage env list --scope acme")]
    List(ListFlags),
    /// Remove variables
    #[command(after_help = "Example:\n  prestage env rm LOG_LEVEL")]
    Rm {
        /// Their names
        #[arg(required = true)]
        names: Vec<String>,
        #[command(flatten)]
        flags: Flags,
    },
}

#[derive(clap::Args)]
pub struct Flags {
    #[command(flatten)]
    scope: ScopeFlag,
    /// Print what changed, and which sandboxes have it, as JSON
    #[arg(long)]
    json: bool,
}

impl Env {
    pub async fn run(self, launcher: &Launcher) -> anyhow::Result<()> {
        match self {
            Self::Set { variables, sensitive, binding, flags } => {
                let scope = flags.scope.resolve(launcher).await?;
                let set = SetVariables {
                    scope: scope.clone(),
                    variables: with_values(&variables, sensitive, binding.hosts()?)?,
                };
                saved(launcher, &scope, launcher.run(set).await?, flags.json).await
            }
            Self::Import { file, sensitive, flags } => {
                let (scope, mut content) = (flags.scope.resolve(launcher).await?, Vec::new());
                std::fs::File::open(if file.as_os_str() == "-" { "/dev/stdin".as_ref() } else { file.as_path() })
                    .and_then(|opened| opened.take(MAX_DOTENV_BYTES as u64 + 1).read_to_end(&mut content))
                    .or_fail("variable.file", format_args!("read {}", file.display()))?;
                let import = ImportVariables { scope: scope.clone(), content, sensitive };
                saved(launcher, &scope, launcher.run(import).await?, flags.json).await
            }
            Self::Rm { names, flags } => {
                let scope = flags.scope.resolve(launcher).await?;
                report(
                    "Removed",
                    &scope,
                    &launcher.run(RemoveVariables { scope: scope.clone(), names }).await?,
                    flags.json,
                )
            }
            Self::List(flags) => {
                let entries = launcher.run(ListVariables { scope: flags.resolve(launcher).await? }).await?;
                flags.print("variables", &entries, ["NAME", "SCOPE", "VALUE"], |entry| {
                    [
                        entry.name.clone(),
                        entry.scope.to_string(),
                        entry.value.clone().unwrap_or_else(|| hidden(&entry.hosts)),
                    ]
                })
            }
        }
    }
}

fn with_values(words: &[String], sensitive: bool, hosts: Option<Vec<BoundHost>>) -> prestage::Result<Vec<NewVariable>> {
    let sensitive = sensitive || hosts.as_ref().is_some_and(|hosts| !hosts.is_empty());
    let refusal =
        |cause: &str, hint: &str| Error::new("variable.value", format!("{cause}, so nothing was saved")).hint(hint);
    let variable = |word: &String| {
        let (name, value) = match word.split_once('=') {
            Some(_) if sensitive => {
                let hint = "`prestage env set NAME --sensitive` asks for it, or reads stdin";
                return Err(refusal("a sensitive value never goes on the command line", hint));
            }
            Some((name, value)) => (name, value.into()),
            None if words.len() > 1 => {
                return Err(refusal("a name has no value", "write NAME=VALUE for each, with no space around `=`"));
            }
            None => {
                let command = format!("env set {word}{}", if sensitive { " --sensitive" } else { "" });
                match read_text(word, &command)? {
                    value if value.is_empty() => {
                        return Err(refusal("the value is empty", "for an empty value, write NAME="));
                    }
                    value => (word.as_str(), value),
                }
            }
        };
        Ok(NewVariable { name: name.into(), value, sensitive, hosts: hosts.clone() })
    };
    words.iter().map(variable).collect()
}

fn hidden(hosts: &[BoundHost]) -> String {
    format!("(sensitive{})", only_for(hosts))
}

async fn saved(launcher: &Launcher, scope: &Scope, changed: ChangedVariables, json: bool) -> anyhow::Result<()> {
    report("Saved", scope, &changed, json)?;
    super::setup::resume_waiting(launcher, scope, &changed.names).await
}

fn report(done: &str, scope: &Scope, changed: &ChangedVariables, json: bool) -> anyhow::Result<()> {
    if json {
        return Ok(output::json(changed)?);
    }
    note_if_new(changed.new_scope, scope);
    let shown = |name: &String| match changed.sensitive.contains(name) {
        true => format!("{name} {}", hidden(changed.hosts.get(name).map_or(&[], Vec::as_slice))),
        false => name.clone(),
    };
    let reached = match changed.reached.len() {
        0 => String::new(),
        1 => ", and in 1 running sandbox".into(),
        count => format!(", and in {count} running sandboxes"),
    };
    output::note(format!(
        "{done} {} at {scope}{reached}.",
        changed.names.iter().map(shown).collect::<Vec<_>>().join(", ")
    ));
    for id in &changed.unreached {
        output::warn(format!("launch {id} did not answer; it gets the change before its next command"));
    }
    changed.warnings.iter().for_each(output::warn);
    Ok(())
}
