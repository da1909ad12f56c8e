//! The one check that nothing is left.

use std::collections::HashSet;
use std::fs;
use std::path::Path;

use crate::support::{Cluster, Run, World, eventually, on_docker, on_kubernetes};

/// All that a state folder with no sandbox may hold: the store, caches, logs and empty lock files. `%` is a launch.
const KEPT: &[&str] = &[
    "store/prestage.db*",
    "store.key",
    "checkouts/[0-9a-f]*",
    "launches/%/log.*",
    "machine/authority/*.pem",
    "machine/engines/*",
    "machine/ids.json",
    "machine/pushed*",
    "machine/runner-*",
    "machine/seals/*",
    "mirrors/*",
    "plugin-cache/*",
    "images/*.lock",
    "scratch/snapshot-*",
    "setups/*.lock",
    "turns/*",
];

fn find(world: &World, dir: &Path, expression: &str) -> Vec<String> {
    let found = world.program("find").arg(dir).args(shlex::split(expression).unwrap()).finish();
    found.stdout.lines().map(String::from).collect()
}

fn files(world: &World, launches: &[String]) -> Vec<String> {
    let home = world.home();
    let spare = |path: &&str| format!("! -path '{}/{}' ", home.display(), path.replace('%', &"?".repeat(10)));
    let kept: String = KEPT.iter().map(spare).collect();
    let mut left = find(world, home, &format!("-name layers -prune -o ! -type d {kept} -print"));
    let names = |dir: &str| find(world, &home.join(dir), "-mindepth 1 -maxdepth 1 -printf '%f\\n'");
    let layers = names("machine/layers");
    left.extend(layers.iter().filter(|name| name.contains('.')).map(|name| format!("layer {name}")));
    left.extend(names("machine/seals").into_iter().filter(|it| !layers.contains(it)).map(|it| format!("seal {it}")));
    left.extend(names("launches").into_iter().filter(|it| !launches.contains(it)).map(|it| format!("folder {it}")));
    left.extend(find(world, &home.join("launches"), "-mindepth 2 -type d"));
    left.extend(["machine/sandboxes", "machine/containers"].into_iter().flat_map(names));
    left
}

/// An engine may keep one image of each stack of layers that the store has.
fn in_engine(world: &World) -> Vec<String> {
    let mut left =
        [&["ps", "--all", "--format", "container {{.Names}}"], &["volume", "ls", "--format", "volume {{.Name}}"]]
            .map(|listing| world.in_engine(listing))
            .concat();
    let mut stacks = HashSet::new();
    for image in world.in_engine(&["images", "--all", "--format", "{{.ID}} {{.Repository}}"]) {
        let (id, name) = image.split_once(' ').unwrap();
        let versions =
            world.docker(&["inspect", "--format", r#"{{index .Config.Labels "prestage.layers"}}"#, id]).stdout;
        let layers = versions.split(',').filter_map(|version| version.split(':').next());
        let layers: Vec<_> = layers.map(|layer| world.home().join("machine/layers").join(layer)).collect();
        if name != "localhost/prestage" || !layers.iter().all(|layer| layer.exists()) || !stacks.insert(layers) {
            left.push(format!("image {image} of {versions}"));
        }
    }
    left
}

fn in_cluster(world: &World) -> Vec<String> {
    let listed =
        Cluster::shared().kubectl(&["get", "pods,pvc", "--output", "name", "--selector", &world.store_label()]);
    listed.ok().stdout.lines().map(String::from).collect()
}

fn leftovers(world: &World) -> Vec<String> {
    let all = world.run(&["ls", "--all", "--limit", "1000000", "--json"]).ok().json();
    let launches: Vec<String> = all.as_array().unwrap().iter().map(|it| it["id"].as_str().unwrap().into()).collect();
    let mut left = files(world, &launches);
    left.extend(world.processes().map(|(_, line)| line));
    left.extend(world.helpers().iter().map(|pid| format!("process {pid}")));
    // A control group goes only once it is empty, so this covers all that a sandbox started.
    let groups = find(world, "/sys/fs/cgroup".as_ref(), "-type d -name 'prestage-*'");
    left.extend(groups.into_iter().filter(|group| launches.iter().any(|id| group.contains(id))));
    let (mounts, inside) = (fs::read_to_string("/proc/thread-self/mountinfo").unwrap(), world.home().join(""));
    left.extend(mounts.lines().filter(|mount| mount.contains(inside.to_str().unwrap())).map(String::from));
    left.extend(on_docker().then(|| in_engine(world)).into_iter().flatten());
    left.extend(on_kubernetes().then(|| in_cluster(world)).into_iter().flatten());
    left
}

/// Removes every launch, and asks that `gc` then leaves no process, mount, control group or file, and nothing in
/// the engine or the cluster.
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
