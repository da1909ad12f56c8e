//! The one check that nothing is left.

use std::fs;
use std::path::Path;

use rustix::process::Pid;

use crate::support::{Run, World, command_lines, eventually};

/// All that a state folder with no sandbox may hold: the store, caches, logs and empty lock files. `%` is a launch.
const KEPT: [&str; 14] = [
    "store/prestage.db*",
    "store.key",
    "checkouts/[0-9a-f]*",
    "launches/%/log.*",
    "machine/authority/*.pem",
    "machine/ids.json",
    "machine/runner-*",
    "machine/seals/*",
    "mirrors/*",
    "plugin-cache/*",
    "images/*.lock",
    "scratch/snapshot-*",
    "setups/*.lock",
    "turns/*",
];

/// Sandboxes' inits and helpers, whose program is in the state folder.
pub fn helpers(world: &World) -> Vec<Pid> {
    let is_ours = |pid: &Pid| fs::read_link(format!("/proc/{pid}/exe")).is_ok_and(|it| it.starts_with(world.home()));
    command_lines().map(|(pid, _)| pid).filter(is_ours).collect()
}

fn find(world: &World, dir: &Path, expression: &str) -> Vec<String> {
    let found = world.program("find").arg(dir).args(shlex::split(expression).unwrap()).finish();
    found.stdout.lines().map(String::from).collect()
}

fn files(world: &World, launches: &[String]) -> Vec<String> {
    let home = world.home();
    let kept =
        KEPT.map(|path| format!("! -path '{}/{}'", home.display(), path.replace('%', &"?".repeat(10)))).join(" ");
    let mut left = find(world, home, &format!("-name layers -prune -o ! -type d {kept} -print"));
    let names = |dir: &str| find(world, &home.join(dir), "-mindepth 1 -maxdepth 1 -printf '%f\\n'");
    let layers = names("machine/layers");
    left.extend(layers.iter().filter(|name| name.contains('.')).map(|name| format!("layer {name}")));
    left.extend(names("machine/seals").into_iter().filter(|it| !layers.contains(it)).map(|it| format!("seal {it}")));
    left.extend(names("launches").into_iter().filter(|it| !launches.contains(it)).map(|it| format!("folder {it}")));
    left.extend(find(world, &home.join("launches"), "-mindepth 2 -type d"));
    left.extend(names("machine/sandboxes"));
    left
}

fn leftovers(world: &World) -> Vec<String> {
    let all = world.run(&["ls", "--all", "--limit", "1000000", "--json"]).ok().json();
    let launches: Vec<String> = all.as_array().unwrap().iter().map(|it| it["id"].as_str().unwrap().into()).collect();
    let mut left = files(world, &launches);
    left.extend(world.processes().map(|(_, line)| line));
    left.extend(helpers(world).iter().map(|pid| format!("process {pid}")));
    // A control group goes only once it is empty, so this covers all that a sandbox started.
    let groups = find(world, "/sys/fs/cgroup".as_ref(), "-type d -name 'prestage-*'");
    left.extend(groups.into_iter().filter(|group| launches.iter().any(|id| group.contains(id))));
    let (mounts, inside) = (fs::read_to_string("/proc/thread-self/mountinfo").unwrap(), world.home().join(""));
    left.extend(mounts.lines().filter(|mount| mount.contains(inside.to_str().unwrap())).map(String::from));
    left
}

/// Removes every launch, and asks that `gc` then leaves no process, mount, control group or file.
#[track_caller]
pub fn expect_none(world: &World) {
    for launch in world.launches() {
        world.run(&["rm", "--force", launch["id"].as_str().unwrap()]).ok();
    }
    // What a killed process had started may still be on its way out.
    let mut left = Vec::new();
    eventually("gc to leave nothing", || {
        let has_looked = world.run(&["gc", "--json"]).ok().json()["layers"].is_number();
        eventually("the keepers to end", || world.processes().next().is_none());
        let now = leftovers(world);
        if now != left {
            println!("left after gc: {now:#?}");
        }
        left = now;
        has_looked && left.is_empty()
    });
}
