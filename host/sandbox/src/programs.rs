//! The host's programs, and how to get one that it lacks.

use std::path::PathBuf;

/// The first program of this name on `PATH`.
pub fn on_path(program: &str) -> Option<PathBuf> {
    std::env::split_paths(&std::env::var_os("PATH")?).map(|dir| dir.join(program)).find(|path| path.is_file())
}

/// The command that installs a package, by its names in the Debian and Red Hat families.
pub fn install_command(debian: &str, red_hat: &str) -> String {
    match on_path("dnf") {
        Some(_) => format!("sudo dnf install {red_hat}"),
        None => format!("sudo apt-get install {debian}"),
    }
}
