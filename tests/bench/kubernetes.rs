//! The Kubernetes backend beside `kubectl` on the same cluster, with the same image already on its node.

use std::process::Command;
use std::time::Instant;

use crate::Bench;
use crate::launch::repository;
use crate::measure::{in_turns, milliseconds, rounds, time};
use crate::report::{Row, Target};
use crate::support::{Cluster, Run, Running, Server, World, eventually};

/// Milliseconds until it prints `began`.
fn until_output(command: &mut Command) -> (f64, Running) {
    let (began, running) = (Instant::now(), command.start().slow());
    while !running.printed().contains("began") {
        assert!(began.elapsed().as_secs() < 120, "no output but {}", running.printed());
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
    (began.elapsed().as_secs_f64() * 1000.0, running)
}

pub fn launch_and_call(bench: &Bench) -> Vec<Row> {
    let (cluster, mut world) = (Cluster::start(), World::new());
    world.use_cluster(&cluster);
    world.set("PRESTAGE_KUBERNETES_POOL", "1");
    let repo = repository(&world, 200);
    world.run(&["project", "add", "acme/web/shop", "--repo", repo.path()]).ok();
    world
        .run(&["profile", "add", "app", "--scope", "acme", "--snapshot", "--script", &world.script("touch ~/made")])
        .ok();
    let id = world.launch(&[repo.path()]).id;
    let pod = cluster.list("pods", &format!("prestage.launch={id}")).remove(0);
    let (name, image) = (pod["metadata"]["name"].as_str().unwrap(), &pod["spec"]["containers"][0]["image"]);

    // Neither side is timed while the node is still busy with the other's pods.
    let settle = |pods: usize| {
        eventually("one spare pod and nothing under way", || {
            let states = cluster.kubectl(&["get", "pods", "--no-headers"]).ok().stdout;
            states.lines().count() == pods && states.matches("Running").count() == pods
        });
    };
    let mut ours = world.command(&["run", repo.path(), "--", "echo", "began"]);
    let mut peer = cluster.command(&["run", "peer", "--restart=Never", "--image", image.as_str().unwrap()]);
    // The pod stays, so that the time is to the first command's output, and not to the node's report of its end.
    peer.args(["--attach", "--quiet", "--command", "--", "bash", "-c", "while echo began; do sleep 0.005; done"]);
    let launches = rounds(bench.size(15, 3), || {
        settle(2);
        let (ours, running) = until_output(&mut ours);
        running.finish().ok();
        settle(2);
        let (theirs, _) = until_output(&mut peer);
        cluster.kubectl(&["delete", "pod", "peer", "--now"]).ok();
        [ours, theirs]
    });

    settle(2);
    let (runs, peer) = (bench.size(100, 10), || cluster.command(&["exec", name, "--", "true"]));
    let from_cli = in_turns(runs, [world.command(&["exec", &id, "--", "true"]), peer()]);

    let server = Server::start(&world);
    let kept = server.launch(serde_json::json!({ "scope": "acme/web/shop", "choice": "none" }));
    settle(3);
    let call = || assert_eq!(server.call(&kept, "echo done")["stdout"], "done\n");
    let over_http = rounds(runs, || [milliseconds(call).0, time(&mut peer())]);
    vec![
        Row::timed(
            "`run` from the pool to first output, 200 files",
            "`kubectl run`",
            launches,
            Target::TimesFaster(5.0),
        ),
        Row::timed("`exec -- true` on Kubernetes", "`kubectl exec`", from_cli, Target::TimesFaster(10.0)),
        Row::timed("A shell call through the server", "`kubectl exec`", over_http, Target::TimesFaster(10.0)),
    ]
}
