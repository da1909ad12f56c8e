//! A user who is not root. The account exists only in each command's private mount namespace.

use std::fs;

use super::{IMAGE, PRESTAGE, Run, World, root_tar};

const ID: &str = "54321";

const BECOME_USER: &str = r#"set -e
for file in "$0"/*; do mount --bind "$file" "/etc/${file##*/}"; done
# Most systems let anyone open this device, but not every machine that runs tests does.
mount -t tmpfs -o mode=755 none /dev/net
mknod -m 666 /dev/net/tun c 10 200
exec setpriv --reuid tester --regid tester --clear-groups "$@""#;

impl World {
    /// A world whose commands run as `tester`, who has subordinate ids and no control group, with the test image.
    /// Files that the test writes belong to root; make repositories with [`World::program`].
    pub fn of_ordinary_user() -> Self {
        Self::of_user_with("tester:1500000000:65536\n")
    }

    /// The same, with this text as `/etc/subuid` and `/etc/subgid`.
    pub fn of_user_with(subordinate_ids: &str) -> Self {
        let mut world = Self::bare_in(&std::env::temp_dir());
        let with = |file: &str, line: String| world.file(file, fs::read_to_string(format!("/{file}")).unwrap() + &line);
        with("etc/passwd", format!("tester:x:{ID}:{ID}::{}:/bin/sh\n", world.dir().display()));
        with("etc/group", format!("tester:x:{ID}:\n"));
        for file in ["etc/subuid", "etc/subgid"] {
            world.file(file, subordinate_ids);
        }
        // The build folder may be closed to other users.
        world.program("cp").args([PRESTAGE, root_tar(), "."]).finish().ok();
        world.binary = world.dir().join("prestage").display().to_string();
        world.program("chown").arg(format!("{ID}:{ID}")).args([world.home(), world.dir()]).finish().ok();
        let accounts = world.dir().join("etc").display().to_string();
        world.wrap(&["unshare", "--mount", "bash", "-c", BECOME_USER, &accounts]);
        world.command(&["image", "import", IMAGE, root_tar().rsplit('/').next().unwrap()]).start().slow().finish().ok();
        world
    }
}
