//! New projects, and the SDK that each gets a copy of.

use std::path::Path;

use include_dir::{Dir, File, include_dir};
use prestage_model::{Context, Error, Result};
use prestage_plugin::{World, is_word};

use super::{Language, write};

/// The folder in a project that holds what Prestage provides. Git ignores it, and each build brings it up to date.
pub(super) const SDK_FOLDER: &str = ".sdk";

static SDK: Dir = include_dir!("$CARGO_MANIFEST_DIR/../../plugins/sdk");
/// A project is `LANGUAGE/shared`, `LANGUAGE/WORLD` and `fixtures/WORLD` laid over each other.
static TEMPLATES: Dir = include_dir!("$CARGO_MANIFEST_DIR/templates");

/// Makes a project that builds and passes its own test. The plugin takes the name of the folder.
pub fn new_project(dir: &Path, world: World, language: Language) -> Result<()> {
    let absolute = std::path::absolute(dir).or_fail("plugin.file", "find the project's folder")?;
    let name = absolute.file_name().unwrap_or_default().to_string_lossy();
    if !is_word(&name) || !name.starts_with(|c: char| c.is_ascii_alphabetic()) {
        return Err(Error::new("plugin.name", format!("`{name}` cannot name a plugin"))
            .hint("name the folder with up to 64 lower-case letters, digits and `-`, a letter first"));
    }
    if dir.read_dir().is_ok_and(|mut entries| entries.any(|entry| !entry.is_ok_and(|it| it.file_name() == ".git"))) {
        return Err(Error::new("plugin.file", format!("{} is not empty", dir.display())).hint("give a new folder"));
    }
    let (language, world) = (language.as_str(), world.as_str());
    for layer in [format!("{language}/shared"), format!("{language}/{world}"), format!("fixtures/{world}")] {
        for file in files(&TEMPLATES) {
            let Ok(path) = file.path().strip_prefix(&layer) else { continue };
            // The suffix keeps git and cargo from taking a template for the real thing.
            let path = path.to_string_lossy();
            let text = String::from_utf8_lossy(file.contents()).replace("NAME-OF-PLUGIN", &name);
            write(&dir.join(path.trim_end_matches(".in")), text.replace("NAME-OF-WORLD", world).as_bytes())?;
        }
    }
    write_sdk(dir)
}

/// Writes the Rust SDK, which holds the WIT files that every language needs.
pub(super) fn write_sdk(project: &Path) -> Result<()> {
    let sdk = project.join(SDK_FOLDER);
    write(&sdk.join(".gitignore"), b"*\n")?;
    files(&SDK).into_iter().try_for_each(|file| write(&sdk.join(file.path()), file.contents()))
}

fn files<'a>(dir: &Dir<'a>) -> Vec<&'a File<'a>> {
    dir.files().chain(dir.dirs().flat_map(files)).collect()
}
