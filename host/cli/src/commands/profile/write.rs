use std::path::PathBuf;

use prestage::Launcher;
use prestage::devcontainer::{Devcontainer, ImportDevcontainer};
use prestage::model::{Name, Profile};
use prestage::profiles::{AddProfile, ArchiveProfile, EditProfile, ProfileChanges, SavedProfile, Setting};

use super::editor;
use super::settings::SettingFlags;
use crate::commands::flags::one_of;
use crate::output;
use crate::scope::{ScopeFlag, note_if_new};

#[derive(clap::Args)]
pub struct Target {
    /// The profile's name
    name: Name,
    #[command(flatten)]
    scope: ScopeFlag,
}

impl Target {
    pub async fn archive(self, launcher: &Launcher, archived: bool) -> anyhow::Result<()> {
        let scope = self.scope.resolve(launcher).await?;
        let saved = launcher.run(ArchiveProfile { scope, name: self.name, archived }).await?;
        report(if archived { "Archived" } else { "Restored" }, &saved);
        Ok(())
    }
}

/// Store a new profile
#[derive(clap::Args)]
#[command(
    group = clap::ArgGroup::new("source").required(true),
    after_help = "Example:\n  prestage profile add node --scope acme --script setup.sh --secret NPM_TOKEN --default"
)]
pub struct Add {
    #[command(flatten)]
    target: Target,
    /// Mark it as its level's default
    #[arg(long)]
    default: bool,
    /// Take the image and the scripts from a devcontainer.json: this file, or that of this folder [default: .]
    #[arg(long, value_name = "PATH", group = "source", num_args = 0..=1, default_missing_value = ".")]
    from_devcontainer: Option<PathBuf>,
    #[command(flatten)]
    settings: SettingFlags,
}

impl Add {
    pub async fn run(self, launcher: &Launcher) -> anyhow::Result<()> {
        let (name, scope) = (self.target.name, self.target.scope.resolve(launcher).await?);
        let mut settings = self.settings.into_changes()?;
        if let Some(path) = self.from_devcontainer {
            let import = ImportDevcontainer { path, with_image: settings.image.is_none() };
            let Devcontainer { settings: made, left_out } = launcher.run(import).await?;
            left_out.iter().for_each(|what| output::warn(format!("left out {what}")));
            let (start, image) = (settings.start.or(made.start), settings.image.or(made.image));
            settings = ProfileChanges { script: made.script, start, image, ..settings };
        }
        report("Added", &launcher.run(AddProfile { scope, name, settings, default: self.default }).await?);
        Ok(())
    }
}

/// Make a new revision of a profile: in $EDITOR, or from the flags that are given
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  prestage profile edit node --scope acme\n  prestage profile edit node --timeout 10m"
)]
pub struct Edit {
    #[command(flatten)]
    target: Target,
    /// Mark it as its level's default, in place of any other
    #[arg(long)]
    default: bool,
    /// Take its mark away
    #[arg(long, conflicts_with = "default")]
    no_default: bool,
    #[command(flatten)]
    settings: SettingFlags,
    /// Clear a setting first; without this, --secret and --allow-path add to their lists
    #[arg(long, value_name = "SETTING", value_parser = one_of::<Setting>(&["secrets", "allow-paths", "start", "snapshot", "watch", "image", "limits"]))]
    unset: Vec<Setting>,
}

impl Edit {
    pub async fn run(self, launcher: &Launcher) -> anyhow::Result<()> {
        let (name, scope) = (self.target.name, self.target.scope.resolve(launcher).await?);
        let changes = ProfileChanges { unset: self.unset, ..self.settings.into_changes()? };
        let default = (self.default || self.no_default).then_some(self.default);
        let saved = if default.is_none() && changes == ProfileChanges::default() {
            editor::edit(launcher, scope, name).await?
        } else {
            launcher.run(EditProfile { scope, name, changes, default, based_on: None }).await?
        };
        report("Saved", &saved);
        Ok(())
    }
}

fn report(verb: &str, saved: &SavedProfile) {
    let Profile { name, scope, revision, .. } = &saved.profile;
    note_if_new(saved.new_scope, scope);
    let verb = if saved.changed { verb } else { "Nothing changed in" };
    output::note(format!("{verb} `{name}`, revision {revision}. Now {}.", saved.level));
    saved.warnings.iter().for_each(output::warn);
}
