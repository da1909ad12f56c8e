use prestage::model::SecretRef;
use prestage::secrets::{CheckSecret, ListSecrets, RemoveSecret, SecretContent, SetSecret, ShareSecret};
use prestage::{Error, Launcher};

use super::prompt::read_value;
use crate::binding::{BindingFlags, only_for};
use crate::output;
use crate::scope::{ListFlags, ScopeFlag, note_if_new};

/// Store values that only setup scripts get; none can be read back
#[derive(clap::Subcommand)]
#[command(after_help = "Example:\n  prestage secret set NPM_TOKEN --scope acme < token.txt")]
pub enum Secret {
    /// Store a value from stdin or a hidden prompt, or a host command that prints it
    #[command(after_help = "Example:\n  prestage secret set NPM_TOKEN --scope acme/web/shop\n  \
        prestage secret set NPM_TOKEN --scope acme --host npm.example.com\n  \
        prestage secret set NPM_TOKEN --scope acme --command 'op read op://ci/npm/token'")]
    #[command(alias = "add")]
    Set {
        #[command(flatten)]
        target: Target,
        /// Run this shell command on the host at each launch, in place of storing a value
        #[arg(long)]
        command: Option<String>,
        #[command(flatten)]
        binding: BindingFlags,
        /// Let the profiles and scripts of the scopes inside this one reference it
        #[arg(long)]
        share: bool,
        /// Caught so that a usage error does not repeat it
        #[arg(hide = true)]
        misplaced_value: Vec<String>,
    },
    /// List the names of the secrets at a scope, above it and inside it
    #[command(alias = "ls", after_help = "Example:\n  prestage secret list --scope acme")]
    List(ListFlags),
    /// Look a secret up as a launch would, and say which level gave it or what its command complained of
    #[command(after_help = "Example:\n  prestage secret check NPM_TOKEN --scope acme/web/shop")]
    Check {
        #[command(flatten)]
        target: Target,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Let the profiles and scripts that tokens write in the scopes inside a secret's own reference it
    #[command(after_help = "Example:\n  prestage secret share NPM_TOKEN --scope acme")]
    Share(Target),
    /// Withdraw that, from the next launch on
    #[command(after_help = "Example:\n  prestage secret unshare NPM_TOKEN --scope acme")]
    Unshare(Target),
    /// Forget a secret
    #[command(after_help = "Example:\n  prestage secret rm NPM_TOKEN --scope acme")]
    Rm(Target),
}

#[derive(clap::Args)]
pub struct Target {
    /// The secret's name
    name: String,
    #[command(flatten)]
    scope: ScopeFlag,
}

impl Target {
    async fn share(self, launcher: &Launcher, shared: bool) -> anyhow::Result<()> {
        let (name, scope) = (self.name, self.scope.resolve(launcher).await?);
        launcher.run(ShareSecret { scope: scope.clone(), name: name.clone(), shared }).await?;
        output::note(format!(
            "{scope} {} {name} with the scopes inside it.",
            if shared { "shares" } else { "no longer shares" }
        ));
        Ok(())
    }
}

impl Secret {
    pub async fn run(self, launcher: &Launcher) -> anyhow::Result<()> {
        match self {
            Self::Set { target: Target { name, scope }, command, binding, share, misplaced_value } => {
                SecretRef::check_name(&name)?;
                if !misplaced_value.is_empty() {
                    let hint = format!("`prestage secret set {name}` asks for it, or reads stdin");
                    Err(Error::new("secret.value", "a value never goes on the command line").hint(hint))?;
                }
                let (hosts, scope) = (binding.hosts()?, scope.resolve(launcher).await?);
                let content = command.map_or_else(
                    || read_value(&name, &format!("secret set {name}")).map(SecretContent::Value),
                    |text| Ok(SecretContent::Command(text)),
                )?;
                let saved =
                    launcher.run(SetSecret { scope: scope.clone(), name: name.clone(), content, hosts }).await?;
                if share {
                    launcher.run(ShareSecret { scope: scope.clone(), name: name.clone(), shared: true }).await?;
                }
                note_if_new(saved.new_scope, &scope);
                output::note(format!("Stored {name} at {scope}{}.", only_for(&saved.hosts)));
                saved.warnings.iter().for_each(output::warn);
                super::setup::resume_waiting(launcher, &scope, &[name]).await?;
            }
            Self::List(flags) => {
                let entries = launcher.run(ListSecrets { scope: flags.resolve(launcher).await? }).await?;
                flags.print("secrets", &entries, ["NAME", "SCOPE", "FROM", "SHARED", "SET"], |entry| {
                    let shared = if entry.shared { "yes" } else { "no" };
                    let from = if entry.from_command { "command" } else { "value" };
                    [
                        entry.name.clone(),
                        entry.scope.to_string(),
                        format!("{from}{}", only_for(entry.hosts.as_deref().unwrap_or_default())),
                        shared.into(),
                        format!("{:.0}", entry.updated),
                    ]
                })?;
            }
            Self::Check { target: Target { name, scope }, json } => {
                let scope = scope.resolve(launcher).await?;
                let checked = launcher.run(CheckSecret { scope, name: name.clone() }).await?;
                if json {
                    return Ok(output::json(&checked)?);
                }
                output::line(format!("{name} has a value, from {}.", checked.stored_at))?;
                checked.warnings.iter().for_each(output::warn);
            }
            Self::Share(target) => target.share(launcher, true).await?,
            Self::Unshare(target) => target.share(launcher, false).await?,
            Self::Rm(Target { name, scope }) => {
                let scope = scope.resolve(launcher).await?;
                launcher.run(RemoveSecret { scope: scope.clone(), name: name.clone() }).await?;
                output::note(format!("Removed {name} from {scope}."));
            }
        }
        Ok(())
    }
}
