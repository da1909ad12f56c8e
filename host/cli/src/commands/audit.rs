use prestage::Launcher;
use prestage::access::{AuditEntry, ReadAudit};
use prestage::model::Scope;

use crate::output;

/// Show who changed what, newest first
#[derive(clap::Args)]
#[command(after_help = "Example:\n  prestage audit --scope acme --limit 20")]
pub struct Audit {
    /// Only the changes in this scope and those inside it
    #[arg(long)]
    scope: Option<Scope>,
    /// At most this many, up to 1000 [default: 100]
    #[arg(long, value_name = "COUNT", value_parser = clap::value_parser!(u32).range(1..=1000))]
    limit: Option<u32>,
    /// Only those before the entry with this id
    #[arg(long, value_name = "ID")]
    before: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Audit {
    pub async fn run(self, launcher: &Launcher) -> anyhow::Result<()> {
        let page = launcher.run(ReadAudit { scope: self.scope, before: self.before, limit: self.limit }).await?;
        if self.json {
            return Ok(output::json(&page)?);
        }
        let row = |AuditEntry { time, caller, action, scope, subject, outcome, .. }| {
            let who = caller.token().map_or("(operator)".into(), |token| format!("{} ({})", token.name, token.id));
            [format!("{time:.0}"), who, action, scope.map_or("-".into(), String::from), subject, outcome]
        };
        output::table(["TIME", "WHO", "ACTION", "SCOPE", "SUBJECT", "OUTCOME"], page.entries.into_iter().map(row))?;
        page.next.iter().for_each(|next| output::note(format!("There is more: add --before {next}")));
        Ok(())
    }
}
