//! Stand-ins that come first on a sandbox's `PATH`. Each hands over to the image's own program where there is one.

pub mod carry;
pub mod docker;
pub mod elevate;
pub mod git;
pub mod sudo;

use std::path::{Path, PathBuf};

use prestage_wire::inside::TOOLS;

/// The first program of this name on `PATH` that is not ours.
fn images_own(name: &str) -> Option<PathBuf> {
    let ours = Path::new(TOOLS).join("bin");
    let path = std::env::var_os("PATH")?;
    // Only what comes after us: a wrapper ahead of us may be the very program that called.
    let dirs: Vec<_> = std::env::split_paths(&path).collect();
    let after_ours = dirs.iter().rposition(|dir| *dir == ours).map_or(0, |at| at + 1);
    dirs[after_ours..].iter().map(|dir| dir.join(name)).find(|program| program.is_file())
}
