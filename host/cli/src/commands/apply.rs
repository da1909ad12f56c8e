use std::path::PathBuf;

use prestage::Launcher;
use prestage::apply::{self, Change};

use crate::output;

/// Make scopes, repositories, profiles, secret commands, automations and plugins match a TOML file
#[derive(clap::Args)]
#[command(after_help = "Example:\n  prestage apply prestage.toml --dry-run")]
pub struct Apply {
    /// The file; what its scopes keep and it does not list is archived or removed
    #[arg(required_unless_present = "schema")]
    file: Option<PathBuf>,
    /// Only say what would change
    #[arg(long)]
    dry_run: bool,
    /// Print the changes as JSON
    #[arg(long)]
    json: bool,
    /// Print the file's JSON Schema
    #[arg(long, exclusive = true)]
    schema: bool,
}

impl Apply {
    pub async fn run(self, launcher: &Launcher) -> anyhow::Result<()> {
        let Some(file) = self.file else { return Ok(output::line(format!("{:#}", apply::schema()))?) };
        let applied = launcher.run(apply::Apply { dry_run: self.dry_run, ..apply::read(&file)? }).await?;
        if self.json {
            return Ok(output::json(&applied)?);
        }
        let row = |Change { action, kind, scope, name, fields }: &Change| {
            let name = if fields.is_empty() { name.clone() } else { format!("{name} ({})", fields.join(", ")) };
            [action.clone(), kind.clone(), scope.to_string(), name]
        };
        if !applied.changes.is_empty() {
            output::table(["ACTION", "KIND", "SCOPE", "NAME"], applied.changes.iter().map(row))?;
        }
        applied.warnings.iter().for_each(output::warn);
        output::note(match (applied.changes.is_empty(), self.dry_run) {
            (true, _) => "Everything matches already.",
            (false, true) => "This was a dry run: nothing was changed.",
            (false, false) => "Applied.",
        });
        Ok(())
    }
}
