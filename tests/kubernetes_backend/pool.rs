//! Ready pods for a snapshot, and `gc`.

use std::collections::BTreeSet;

use crate::support::{Cluster, Run, Sandbox, World, eventually};
use crate::{name, pod_of};

fn ready_spares(world: &World) -> BTreeSet<String> {
    let spares = Cluster::shared().list("pods", &format!("{},prestage.pool", world.store_label()));
    spares.iter().filter(|pod| pod["status"]["phase"] == "Running").map(name).collect()
}

#[test]
fn each_ready_pod_serves_one_launch_and_gc_removes_only_its_own_stores() {
    let mut world = World::new();
    world.set("PRESTAGE_KUBERNETES_POOL", "2");
    let script = world.script("echo made > ~/made; sudo rm /etc/issue");
    world.run(&["project", "add", "acme/web/shop"]).ok();
    world.run(&["profile", "add", "app", "--scope", "acme", "--snapshot", "--script", &script]).ok();
    let launch = ["launch", "--json", "--no-repo", "--scope", "acme/web/shop"];
    world.run(&launch).ok();
    eventually("the pool to fill", || ready_spares(&world).len() == 2);
    let spares = ready_spares(&world);

    let mut other = World::new();
    other.set("PRESTAGE_KUBERNETES_POOL", "0");
    other.run(&["gc"]).ok();
    world.run(&["gc"]).ok();
    assert_eq!(ready_spares(&world), spares);

    let running = [(); 3].map(|()| world.command(&launch).start());
    let sandboxes = running.map(|launch| Sandbox::new(&world, launch.finish().ok()));
    let pods: BTreeSet<_> = sandboxes.iter().map(|sandbox| name(&pod_of(sandbox))).collect();
    assert!(pods.len() == 3 && pods.is_superset(&spares), "{pods:?} of {spares:?}");
    for sandbox in &sandboxes {
        assert_eq!(sandbox.sh("ls; touch mine; test ! -e /etc/issue").ok().stdout, "made\n");
    }

    let id = sandboxes[0].id.clone();
    world.set("PRESTAGE_KUBERNETES_POOL", "0");
    eventually("the pool to go", || {
        world.run(&["gc"]).ok();
        ["pods", "pvc"].iter().all(|kind| Cluster::shared().list(kind, &world.store_label()).len() == 4)
    });
    world.run(&["exec", &id, "--", "test", "-e", "mine"]).ok();
}
