//! Tools for a plugin's author: start a project, build it, and run its fixtures through the real host.
//!
//! They work on a local folder and block, so they are plain functions and not operations.

mod build;
mod fixtures;
mod scaffold;
mod transcript;

use std::fs;
use std::path::Path;

pub use build::{build, check_built};
pub use fixtures::{Case, CaseResult, cases};
use prestage_model::{Context, Result};
pub use scaffold::new_project;

/// The languages that Prestage can start and build a plugin in.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Language {
    /// With the SDK.
    Rust,
    /// With componentize-py.
    Python,
    /// With ComponentizeJS.
    Js,
}

impl Language {
    /// Every language.
    pub const ALL: [Self; 3] = [Self::Rust, Self::Python, Self::Js];

    /// Its name on the command line.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Rust => "rust",
            Self::Python => "python",
            Self::Js => "js",
        }
    }

    /// The file that marks a project of this language.
    fn manifest(self) -> &'static str {
        match self {
            Self::Rust => "Cargo.toml",
            Self::Python => "pyproject.toml",
            Self::Js => "package.json",
        }
    }
}

/// Leaves a file that already has this content alone, so that build tools see no change.
fn write(path: &Path, content: &[u8]) -> Result<()> {
    if fs::read(path).is_ok_and(|present| present == content) {
        return Ok(());
    }
    (path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(path, content)))
        .or_fail("plugin.file", format_args!("write {}", path.display()))
}
