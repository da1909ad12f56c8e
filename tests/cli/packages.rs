//! The tarball and the Debian package, made from the program under test.

use std::process::Command;

use crate::support::{PRESTAGE, Run, World, project_path};

#[test]
fn the_tarball_runs_the_main_job_for_an_ordinary_user_and_the_deb_installs_and_leaves() {
    let world = World::of_ordinary_user();
    let mut package = Command::new(project_path("scripts/package"));
    let made = package.arg(world.dir()).arg(PRESTAGE).env("PRESTAGE_PACKAGE_LEVEL", "1").start().slow().finish().ok();
    let [tarball, deb] = made.stdout.lines().collect::<Vec<_>>()[..] else { panic!("{made}") };

    let job = r#"mkdir local && tar -xf "$0" --strip-components 1 -C local && PATH=$PWD/local/bin:$PATH
        git init -q shop && cd shop && echo 'echo tests pass in $STAGE' > test.sh
        echo '[ -n "$TOKEN" ] && echo STAGE=ci >> $PS_ENV' > ../setup.sh
        TOKEN=tangerine-90417x prestage run --script ../setup.sh --secret TOKEN -- sh test.sh"#;
    let ran = world.program("bash").args(["-c", job, tarball]).start().slow().finish();
    assert_eq!(ran.ok().stdout, "tests pass in ci\n");

    // A sandbox is the clean Debian machine.
    let sandbox = world.launch(&["--no-repo"]);
    world.command(&["cp", deb, &format!("{}:/tmp/prestage.deb", sandbox.id)]).start().slow().finish().ok();
    let install = r#"set -e; rm -f /etc/dpkg/dpkg.cfg.d/*
        apt-get update -qq && apt-get install -qq --no-install-recommends /tmp/prestage.deb >&2
        prestage --version; grep -c ^prestage: /etc/subuid
        zgrep -q Examples /usr/share/man/man1/prestage-run.1.gz
        source /usr/share/bash-completion/completions/prestage; complete -p prestage >&2
        dpkg --remove prestage >&2; [ ! -e /usr/bin/prestage ]"#;
    let installed = world.command(&["exec", &sandbox.id, "--", "sudo", "bash", "-c", install]).start().slow().finish();
    assert_eq!(installed.ok().stdout, format!("prestage {}\n1\n", env!("CARGO_PKG_VERSION")));
}
