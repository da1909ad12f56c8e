//! The host's git with the libraries that it needs, so that a work tree can be moved in and out of any image, by
//! the same version of git on both sides.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use prestage_model::{Error, Result};

use crate::programs::{install_command, on_path};

pub fn find() -> Result<PathBuf> {
    on_path("git")
        .ok_or_else(|| Error::new("host.git", "git is not installed on this host").hint(install_command("git", "git")))
}

/// Each file's place in the lent folder, and where it is on the host.
pub fn files(git: &Path) -> io::Result<Vec<(String, PathBuf)>> {
    // What is on PATH may be a wrapper script.
    let exec_path = Command::new(git).arg("--exec-path").output()?.stdout;
    let own = Path::new(String::from_utf8_lossy(&exec_path).trim()).join("git");
    let program = if own.exists() { own } else { git.into() };
    // For a static program this lists nothing.
    let listed = Command::new("ldd").arg(&program).env_remove("LD_PRELOAD").output()?.stdout;
    let mut files = libraries(&String::from_utf8_lossy(&listed));
    files.push(("lib/git".into(), program));
    Ok(files)
}

fn libraries(ldd: &str) -> Vec<(String, PathBuf)> {
    let library = |line: &str| {
        let line = line.trim().rsplit_once(" (")?.0;
        let (name, path) = line.split_once(" => ").unwrap_or((line, line));
        // Only the loader is asked for by its full path.
        let place = if name.starts_with('/') { "loader".into() } else { format!("lib/{name}") };
        path.starts_with('/').then(|| (place, path.into()))
    };
    ldd.lines().filter_map(library).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_loader_is_told_from_libraries_and_the_vdso_is_left_out() {
        let listed = "\tlinux-vdso.so.1 (0x7f)\n\tlibz.so.1 => /lib/libz.so.1 (0x7f)\n\t/lib64/ld-linux.so.2 (0x7f)\n";
        let expected =
            [("lib/libz.so.1".into(), "/lib/libz.so.1".into()), ("loader".into(), "/lib64/ld-linux.so.2".into())];
        assert_eq!(super::libraries(listed), expected);
    }
}
