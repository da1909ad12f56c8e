//! Git for every image: the host's own, lent with its libraries, which Prestage always uses for the work tree and
//! the agent gets where the image has none.

use std::ffi::OsString;
use std::fs;
use std::io;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use prestage_wire::inside::TOOLS;

use crate::os::Doing;

pub fn run(called: Option<&PathBuf>, args: Vec<OsString>) -> io::Result<()> {
    let lent = Path::new(TOOLS).join("git");
    // Git starts its own subcommands through GIT_EXEC_PATH.
    let wants_lent = called.is_some_and(|called| called.starts_with(&lent))
        || std::env::var_os("GIT_EXEC_PATH").is_some_and(|dir| lent == dir);
    folders_to_move(&args).iter().try_for_each(|dir| make_movable(dir))?;
    let mut git = match super::images_own("git").filter(|_| !wants_lent) {
        Some(own) => Command::new(own),
        None => {
            let (loader, program) = (lent.join("loader"), lent.join("lib/git"));
            let mut git = Command::new(if loader.exists() { &loader } else { &program });
            if loader.exists() {
                git.arg("--library-path").arg(lent.join("lib")).arg(&program);
            }
            git.env("GIT_EXEC_PATH", &lent).env("GIT_TEMPLATE_DIR", "");
            git
        }
    };
    Err(git.args(args).exec()).doing("git")
}

/// The folders that `git mv` is asked to move.
fn folders_to_move(mut args: &[OsString]) -> Vec<PathBuf> {
    let mut base = PathBuf::new();
    loop {
        match args {
            [flag, dir, rest @ ..] if flag == "-C" => (base, args) = (base.join(dir), rest),
            [flag, _, rest @ ..] if flag == "-c" => args = rest,
            [command, sources @ .., _] if command == "mv" => {
                let is_folder = |path: &PathBuf| path.symlink_metadata().is_ok_and(|file| file.is_dir());
                return sources
                    .iter()
                    .map(|source| base.join(source).components().collect())
                    .filter(is_folder)
                    .collect();
            }
            _ => return Vec::new(),
        }
    }
}

/// An overlay in a user namespace cannot rename a folder that comes from a layer. `mv` then copies; git gives up.
fn make_movable(dir: &Path) -> io::Result<()> {
    let mut aside = dir.as_os_str().to_owned();
    aside.push(".prestage-moving");
    let aside = PathBuf::from(aside);
    let moved = move_tree(dir, &aside).and_then(|()| fs::rename(&aside, dir));
    if moved.is_ok() || !aside.exists() || fs::remove_dir(&aside).is_ok() {
        // After a failure that has moved nothing, git says what is wrong.
        return Ok(());
    }
    moved.doing(format_args!("git mv: files of {} are left in {}", dir.display(), aside.display()))
}

fn move_tree(from: &Path, to: &Path) -> io::Result<()> {
    match fs::rename(from, to) {
        Err(error) if error.kind() == io::ErrorKind::CrossesDevices => {
            fs::create_dir(to)?;
            for entry in fs::read_dir(from)?.collect::<io::Result<Vec<_>>>()? {
                move_tree(&entry.path(), &to.join(entry.file_name()))?;
            }
            fs::set_permissions(to, from.metadata()?.permissions())?;
            fs::remove_dir(from)
        }
        moved => moved,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_that_a_move_has_left_aside_are_named() {
        let root = tempfile::tempdir().unwrap();
        for dir in ["src/stayed", "src.prestage-moving/moved"] {
            fs::create_dir_all(root.path().join(dir)).unwrap();
        }
        let error = make_movable(&root.path().join("src")).unwrap_err();
        assert!(error.to_string().contains("src.prestage-moving"), "{error}");
    }
}
