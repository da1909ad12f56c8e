//! The `--scope` flag, which defaults to the current repository's project.

use std::path::PathBuf;

use prestage::Launcher;
use prestage::model::{Context, Scope};
use prestage::projects::FindProject;

use crate::output;

#[derive(clap::Args)]
pub struct ScopeFlag {
    /// ORG, ORG/WORKSPACE or ORG/WORKSPACE/PROJECT [default: the current repository's project]
    #[arg(long)]
    pub scope: Option<Scope>,
}

impl ScopeFlag {
    pub async fn resolve(self, launcher: &Launcher) -> anyhow::Result<Scope> {
        match self.scope {
            Some(scope) => Ok(scope),
            None => Ok(launcher.run(FindProject { folder: here()? }).await?),
        }
    }
}

/// The current folder.
pub fn here() -> prestage::Result<PathBuf> {
    let found = std::env::current_dir().or_fail("cli", "find the current folder");
    found.map_err(|error| error.hint("`cd` to one that still exists"))
}

/// The flags of a command that lists what scopes keep.
#[derive(clap::Args)]
pub struct ListFlags {
    #[command(flatten)]
    scope: ScopeFlag,
    /// List those of every scope
    #[arg(long, conflicts_with = "scope")]
    all: bool,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

impl ListFlags {
    /// The scope to list, or nothing for all of them.
    pub async fn resolve(&self, launcher: &Launcher) -> anyhow::Result<Option<Scope>> {
        if self.all {
            return Ok(None);
        }
        ScopeFlag { scope: self.scope.scope.clone() }.resolve(launcher).await.map(Some)
    }

    /// Prints the list as JSON or as a table. `kind` names its items, for when there are none.
    pub fn print<T: serde::Serialize, const N: usize>(
        &self,
        kind: &str,
        items: &[T],
        header: [&str; N],
        row: impl Fn(&T) -> [String; N],
    ) -> anyhow::Result<()> {
        match items {
            _ if self.json => output::json(&items)?,
            [] if self.all => output::note(format!("There are no {kind}.")),
            [] => output::note(format!("There are no {kind} for this scope; --all lists those of every scope.")),
            _ => output::table(header, items.iter().map(row))?,
        }
        Ok(())
    }
}

/// Says that a scope is new, so that a typing slip or a forgotten `--scope` shows at once.
pub fn note_if_new(new_scope: bool, scope: &Scope) {
    if new_scope {
        output::note(format!("Made the new scope {scope}."));
    }
    if scope.as_str() == Scope::NO_REPOSITORY {
        output::note("This is only for launches with --no-repo; for others, give --scope or run it in a checkout.");
    }
}
