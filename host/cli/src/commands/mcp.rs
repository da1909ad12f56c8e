use prestage::Launcher;
use prestage_server::mcp::{Reach, serve};

/// Offer sandboxes to an MCP client, on standard input and output
#[derive(clap::Args)]
#[command(after_help = "Examples:
  claude mcp add prestage -- prestage mcp
  prestage mcp ~/code https://example.com/acme")]
pub struct Mcp {
    /// Folders and URLs under which the client may launch; the first is its default [default: the current folder]
    #[arg(value_name = "PLACE")]
    places: Vec<String>,
}

impl Mcp {
    pub async fn run(self, launcher: &Launcher) -> anyhow::Result<()> {
        Ok(serve(launcher.clone(), Reach::new(&self.places)?, tokio::io::stdin(), tokio::io::stdout()).await?)
    }
}
