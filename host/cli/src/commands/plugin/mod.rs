mod author;
mod inspect;

use std::path::Path;
use std::process::ExitCode;

use prestage::Launcher;
use prestage::plugins::{AddPlugin, InspectPlugin, Installed, ListPlugins, RemovePlugin, Settings, Source, World};

use crate::output;
use crate::scope::{ListFlags, ScopeFlag, note_if_new};

/// Write, test and add plugins: detectors, output parsers and leak policies
#[derive(clap::Subcommand)]
#[command(after_help = "Example:\n  prestage plugin new acme-keys --kind leak-policy\n  \
    prestage plugin test acme-keys\n  prestage plugin add acme-keys --scope acme")]
pub enum Plugin {
    New(author::New),
    Build(author::Build),
    Test(author::Test),
    /// Show a component's worlds, imports, settings, triggers and size
    #[command(after_help = "Example:\n  prestage plugin inspect acme-keys/plugin.wasm")]
    Inspect {
        #[command(flatten)]
        component: Component,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Compile a plugin and add it to a scope and all inside it, in place of any of its name there
    #[command(after_help = "Example:\n  prestage plugin add acme-keys --scope acme --set prefix=acme_\n  \
        prestage plugin add oci://registry.example.com/platform/acme-keys:1.2.0 --scope acme\n  \
        prestage plugin add bundled:strict-leaks --scope acme")]
    Add {
        #[command(flatten)]
        component: Component,
        #[command(flatten)]
        scope: ScopeFlag,
        /// Refuse the component unless it has this digest, as `plugin inspect` shows it
        #[arg(long, value_name = "sha256:HEX")]
        digest: Option<String>,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// List the plugins that a scope uses, in the order in which they run
    #[command(alias = "ls", after_help = "Example:\n  prestage plugin list --scope acme/web/shop")]
    List(ListFlags),
    /// Remove a plugin from the scope that it was added to
    #[command(after_help = "Example:\n  prestage plugin rm acme-keys --scope acme")]
    Rm {
        /// The plugin's name
        name: String,
        #[command(flatten)]
        scope: ScopeFlag,
    },
}

#[derive(clap::Args)]
pub struct Component {
    /// A component's file, a built plugin's folder, oci://HOST/NAME:TAG or bundled:NAME
    source: String,
    /// Give one of the plugin's settings a value, which is kept as plain text
    #[arg(long = "set", value_name = "NAME=VALUE", value_parser = name_and_value)]
    settings: Vec<(String, String)>,
}

fn name_and_value(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, value)| (name.into(), value.into())).ok_or("write NAME=VALUE")
}

impl Component {
    fn read(self) -> prestage::Result<(Source, Settings)> {
        Ok((Source::read(Path::new(""), &self.source)?, self.settings.into_iter().collect()))
    }
}

impl Plugin {
    pub async fn run(self, launcher: &Launcher) -> anyhow::Result<ExitCode> {
        match self {
            Self::New(command) => command.run()?,
            Self::Build(command) => command.run(launcher).await?,
            Self::Test(command) => return command.run(launcher),
            Self::Inspect { component, json } => {
                let (source, settings) = component.read()?;
                let inspection = launcher.run(InspectPlugin { source, settings }).await?;
                if json { output::json(&inspection) } else { inspect::show(&inspection) }?;
            }
            Self::Add { component, scope, digest, json } => {
                prestage::plugins::author::check_built(component.source.as_ref())?;
                let ((source, settings), scope) = (component.read()?, scope.resolve(launcher).await?);
                let added = launcher.run(AddPlugin { scope: scope.clone(), source, settings, digest }).await?;
                note_if_new(added.new_scope, &scope);
                let plugin = &added.installed.plugin;
                output::note(format!(
                    "Added {plugin} ({}) to {scope}, pinned at {}.",
                    kinds(&plugin.worlds()),
                    plugin.digest
                ));
                if json {
                    output::json(&added)?;
                }
            }
            Self::List(flags) => {
                let plugins = launcher.run(ListPlugins { scope: flags.resolve(launcher).await? }).await?;
                flags.print("plugins", &plugins, ["NAME", "VERSION", "KIND", "SCOPE", "DIGEST"], row)?;
            }
            Self::Rm { name, scope } => {
                let scope = scope.resolve(launcher).await?;
                launcher.run(RemovePlugin { scope: scope.clone(), name: name.clone() }).await?;
                output::note(format!("Removed `{name}` from {scope}."));
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn row(Installed { scope, plugin, .. }: &Installed) -> [String; 5] {
    let scope = scope.as_ref().map_or("(bundled)".into(), ToString::to_string);
    let manifest = &plugin.manifest;
    [manifest.name.clone(), manifest.version.clone(), kinds(&plugin.worlds()), scope, format!("{:.19}", plugin.digest)]
}

fn kinds(worlds: &[World]) -> String {
    worlds.iter().map(|world| world.as_str()).collect::<Vec<_>>().join(", ")
}
