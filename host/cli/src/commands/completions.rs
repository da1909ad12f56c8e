use std::io::Write;

use clap::CommandFactory;

/// Print a shell's completion script
#[derive(clap::Args)]
#[command(after_help = "Example:\n  prestage completions bash > ~/.local/share/bash-completion/completions/prestage")]
pub struct Completions {
    /// The shell to complete in
    shell: clap_complete::Shell,
}

impl Completions {
    pub fn run(self) -> anyhow::Result<()> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut crate::Cli::command(), "prestage", &mut script);
        Ok(std::io::stdout().write_all(&script)?)
    }
}
