use std::path::{Path, PathBuf};
use std::process::ExitCode;

use bytesize::ByteSize;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use console::style;
use prestage::Launcher;
use prestage::plugins::author::{self, CaseResult, Language};
use prestage::plugins::{InspectPlugin, Settings, Source, World};

use crate::output;

/// Start a plugin's project, with a test that it passes
#[derive(clap::Args)]
#[command(after_help = "Example:\n  prestage plugin new gradle-steps --kind output-parser --lang python")]
pub struct New {
    /// The folder to make, whose name the plugin takes [default: my-KIND]
    dir: Option<PathBuf>,
    /// What the plugin does
    #[arg(long, value_parser = one_of(World::ALL, World::as_str))]
    kind: World,
    /// What to write it in
    #[arg(long, default_value = "rust", value_parser = one_of(Language::ALL, Language::as_str))]
    lang: Language,
}

fn one_of<T: Copy + Send + Sync + 'static>(
    all: [T; 3],
    name: fn(T) -> &'static str,
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(all.map(name))
        .try_map(move |given| all.into_iter().find(|it| name(*it) == given).ok_or("unknown"))
}

impl New {
    pub fn run(self) -> anyhow::Result<()> {
        let dir = self.dir.unwrap_or_else(|| format!("my-{}", self.kind.as_str()).into());
        author::new_project(&dir, self.kind, self.lang)?;
        let dir = dir.to_string_lossy();
        output::note(format!("Made {dir}. Next: prestage plugin test {}", shlex::try_quote(&dir)?));
        Ok(())
    }
}

/// Build a project's plugin.wasm, and check that Prestage can run it
#[derive(clap::Args)]
#[command(after_help = "Example:\n  prestage plugin build gradle-steps")]
pub struct Build {
    /// The project's folder
    #[arg(default_value = ".")]
    dir: PathBuf,
}

impl Build {
    pub async fn run(self, launcher: &Launcher) -> anyhow::Result<()> {
        let built = author::build(&self.dir, || std::io::stderr().into())?.display().to_string();
        let source = Source::read(Path::new(""), &built)?;
        let plugin = launcher.run(InspectPlugin { source, settings: Settings::new() }).await?.plugin;
        output::note(format!("Built {plugin} ({}, {}).", super::kinds(&plugin.worlds()), ByteSize(plugin.size)));
        Ok(output::line(built)?)
    }
}

/// Build a project, and run the cases in its tests/ folder through the real host
#[derive(clap::Args)]
#[command(after_help = "Example:\n  prestage plugin test gradle-steps --update")]
pub struct Test {
    /// The project's folder
    #[arg(default_value = ".")]
    dir: PathBuf,
    /// Save what the plugin gives as what is expected
    #[arg(long)]
    update: bool,
    /// Print JSON, one case a line
    #[arg(long)]
    json: bool,
}

impl Test {
    pub fn run(self, launcher: &Launcher) -> anyhow::Result<ExitCode> {
        let built = author::build(&self.dir, || std::io::stderr().into())?;
        let (mut passed, mut failed, mut differed) = (0, 0, false);
        for case in author::cases(&self.dir)? {
            let result = case.run(launcher.plugin_host(), &built, self.update)?;
            if self.json { output::json(&result) } else { show(&result) }?;
            *(if result.passed { &mut passed } else { &mut failed }) += 1;
            differed |= !result.passed && result.error.is_none();
        }
        let way_out = if differed { " If the plugin is right, --update saves what it gave." } else { "" };
        output::note(format!("{passed} passed, {failed} failed.{way_out}"));
        Ok(if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}

fn show(CaseResult { name, passed, updated, diff, error, log }: &CaseResult) -> std::io::Result<()> {
    use std::io::Write;

    let mut out = std::io::stdout().lock();
    let status = match (passed, updated) {
        (_, true) => style("updated").yellow(),
        (true, _) => style("ok").green(),
        _ => style("FAILED").red().bold(),
    };
    writeln!(out, "{status:7} {}", output::plain(name))?;
    for line in output::plain(log).lines() {
        writeln!(out, "  {} {line}", style("log:").dim())?;
    }
    if let Some(error) = error {
        writeln!(out, "  {} {}", style(format!("error[{}]:", error.code)).red(), output::plain(&error.message))?;
    }
    for line in output::plain(diff).lines() {
        let line = match line.bytes().next() {
            Some(b'-') => style(line).red(),
            Some(b'+') => style(line).green(),
            _ => style(line),
        };
        writeln!(out, "  {line}")?;
    }
    Ok(())
}
