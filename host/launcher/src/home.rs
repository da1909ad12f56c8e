use std::fs::DirBuilder;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;
use prestage_model::{Context, Error, Result};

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
        self.refuse_anothers()?;
        let dir = self.0.join(name);
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&dir)
            .or_fail("home", format_args!("make {}", dir.display()))?;
        Ok(dir)
    }

    /// Root can enter anyone's state, and would leave files there that its owner cannot use or remove.
    fn refuse_anothers(&self) -> Result<()> {
        if !rustix::process::geteuid().is_root() {
            return Ok(());
        }
        // The folder itself may be a volume that someone else made.
        match ["store", "machine"].iter().find_map(|made| self.0.join(made).metadata().ok()).map(|made| made.uid()) {
            None | Some(0) => Ok(()),
            Some(owner) => Err(Error::new("home", format!("the state in {} is user {owner}'s", self.0.display()))
                .hint(format!("run as that user, with `sudo -u '#{owner}'`, or set PRESTAGE_HOME to another folder"))),
        }
    }
}
