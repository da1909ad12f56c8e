use prestage::Launcher;
use prestage::access::{DEFAULT_LIVE_SANDBOXES, ListQuotas, SetQuota};
use prestage::model::Scope;

use crate::output;

/// Show or set how many sandboxes a scope may have running
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  prestage project limit acme --sandboxes 50\n  prestage project limit")]
pub struct Limit {
    /// The scope [default: show those of every scope]
    scope: Option<Scope>,
    /// Allow this many in it and the scopes inside it
    #[arg(long, value_name = "COUNT", requires = "scope")]
    sandboxes: Option<u32>,
    /// Take its limit away
    #[arg(long, requires = "scope", conflicts_with = "sandboxes")]
    unset: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Limit {
    pub async fn run(self, launcher: &Launcher) -> anyhow::Result<()> {
        if let Some(scope) = self.scope.clone().filter(|_| self.unset || self.sandboxes.is_some()) {
            launcher.run(SetQuota { scope, sandboxes: self.sandboxes }).await?;
        }
        match launcher.run(ListQuotas { scope: self.scope }).await? {
            quotas if self.json => output::json(&quotas)?,
            quotas if quotas.is_empty() => {
                output::note(format!(
                    "No limit is set, so each project may have {DEFAULT_LIVE_SANDBOXES} live sandboxes."
                ));
            }
            quotas => {
                let rows = quotas.iter().map(|quota| [quota.scope.to_string(), quota.sandboxes.to_string()]);
                output::table(["SCOPE", "SANDBOXES"], rows)?;
            }
        }
        Ok(())
    }
}
