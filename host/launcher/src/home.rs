use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;
use prestage_model::{Context, Result};

/// The folder that holds all of Prestage's state. Only its owner can enter it.
#[derive(Debug, Clone)]
pub struct Home(PathBuf);

impl Home {
    /// Uses `PRESTAGE_HOME`, or else `prestage` in the XDG data folder.
    pub fn from_env() -> Result<Self> {
        match std::env::var_os("PRESTAGE_HOME").filter(|path| !path.is_empty()) {
            Some(path) => Self::at(path),
            None => {
                let xdg = etcetera::choose_base_strategy().or_fail("home", "find your home folder")?;
                Self::at(xdg.data_dir().join("prestage"))
            }
        }
    }

    /// Uses this folder, which is made on first use.
    pub fn at(path: impl AsRef<Path>) -> Result<Self> {
        std::path::absolute(path).map(Self).or_fail("home", "find the state folder")
    }

    /// The folder itself.
    pub fn path(&self) -> &Path {
        &self.0
    }

    /// A private folder inside it, made if it is missing.
    pub(crate) fn dir(&self, name: impl AsRef<Path>) -> Result<PathBuf> {
        let dir = self.0.join(name);
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&dir)
            .or_fail("home", format_args!("make {}", dir.display()))
            .map_err(|error| error.hint("set PRESTAGE_HOME to a folder that you can write to"))?;
        Ok(dir)
    }
}
