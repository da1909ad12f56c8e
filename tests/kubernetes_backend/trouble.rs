//! What the cluster does to a sandbox shows on its timeline, and loses no work.

use std::fs;

use rustix::process::Pid;
use serde_json::json;

use crate::support::{Cluster, Run, Sandbox, World, command_lines, eventually};
use crate::{name, pod_of};

#[track_caller]
fn expect_stop(sandbox: &Sandbox<'_>, reason: &str) {
    eventually("the stop", || sandbox.status() == "stopped");
    let event = sandbox.events("stopped").pop().unwrap().to_string();
    assert!(event.contains(reason), "{event}");
}

#[test]
fn a_pod_that_no_node_takes_fails_its_launch_with_the_schedulers_reason() {
    let mut world = World::new();
    world.set("PRESTAGE_KUBERNETES_PATIENCE", "1s");
    world.set("PRESTAGE_KUBERNETES_NODE_SELECTOR", "pool=nowhere");
    let sandbox = world.try_launch(&["--no-repo"]);
    sandbox.run("timeline", &[]).ok().says("no node can take the sandbox's pod").says("selector");
    assert_eq!(sandbox.launched.code, 125);
    world.expect_no_sandbox();
}

#[test]
fn a_pull_that_fails_fails_its_launch_with_the_nodes_reason() {
    let mut world = World::new();
    // The registry has this address only in the machine's network, and not in the node's.
    let registry = world.program("printenv").arg("PRESTAGE_KUBERNETES_REGISTRY").finish().stdout;
    let (address, repository) = registry.trim().split_once('/').unwrap();
    let mut forwarder = world.program("socat");
    let forwarder = forwarder.args(["-d", "-d", "TCP-LISTEN:0,bind=127.0.0.1,fork", &format!("TCP:{address}")]).start();
    let port = || Some(forwarder.printed().split_once("127.0.0.1:")?.1.split_once('\n')?.0.to_owned());
    eventually("a port", || port().is_some());
    world.set("PRESTAGE_KUBERNETES_REGISTRY", format!("127.0.0.1:{}/{repository}", port().unwrap()));
    world.set("PRESTAGE_KUBERNETES_PATIENCE", "1s");
    let sandbox = world.try_launch(&["--no-repo"]);
    sandbox.run("timeline", &[]).ok().says("the node could not pull the sandbox's image");
    assert_eq!(sandbox.launched.code, 125);
}

#[test]
fn an_evicted_sandbox_says_so_and_keeps_its_work_and_a_lost_volume_is_never_replaced() {
    let (cluster, world) = (Cluster::shared(), World::new());
    let sandbox = world.launch(&["--no-repo"]);
    sandbox.sh("echo precious > work").ok();
    let pod = name(&pod_of(&sandbox));
    let eviction = json!({ "apiVersion": "policy/v1", "kind": "Eviction", "metadata": { "name": pod } });
    let path = format!("/api/v1/namespaces/sandboxes/pods/{pod}/eviction");
    cluster.command(&["create", "--raw", &path, "-f", "-"]).finish_with(eviction.to_string()).ok();
    expect_stop(&sandbox, "the cluster evicted the sandbox's pod");
    sandbox.run("start", &[]).ok();
    sandbox.sh("cat work").ok().says("precious");

    sandbox.run("stop", &[]).ok();
    cluster.kubectl(&["delete", "pvc", &pod, "--wait=false"]).ok();
    sandbox.run("start", &[]).exits(125).says("deleted behind Prestage's back");
}

#[test]
fn a_sandbox_that_is_killed_for_its_memory_says_so_and_keeps_its_work() {
    let world = World::new();
    let sandbox = world.launch(&["--no-repo", "--memory", "128MiB", "--cpus", "0.5"]);
    let namespace = sandbox.sh("echo precious > work; readlink /proc/self/ns/pid").ok().stdout;
    // Control groups of version 2 kill a whole container. With version 1, init is made the kernel's first choice.
    let is_init = |pid: &Pid| {
        fs::read_link(format!("/proc/{pid}/ns/pid")).is_ok_and(|link| link.as_os_str() == namespace.trim())
            && fs::read_to_string(format!("/proc/{pid}/comm")).is_ok_and(|name| name == "prestage-init\n")
    };
    let init = command_lines().map(|(pid, _)| pid).find(is_init).unwrap();
    fs::write(format!("/proc/{init}/oom_score_adj"), "1000").unwrap();
    sandbox.sh("cat /dev/zero > /dev/shm/fill");
    expect_stop(&sandbox, "the sandbox ran out of memory at its limit of");
    sandbox.run("start", &[]).ok();
    sandbox.sh("cat work").ok().says("precious");
}

#[test]
fn a_restart_of_the_api_server_strands_and_doubles_no_call_and_loses_no_launch() {
    let (cluster, mut world) = (Cluster::start(), World::new());
    world.use_cluster(&cluster);
    let id = world.set_up("sleep 600 &", &[]).id;
    let text = "echo once >> runs; echo began; until [ -e go ]; do sleep 0.05; done; cat runs; exit 6";
    let call = world.command(&["exec", &id, "-c", text]).start().slow();
    call.wait_for("began");

    let launch = world.command(&["launch", "--no-repo"]).start().slow();
    cluster.restart_api_server();

    world.run(&["exec", &id, "--", "bash", "-c", "pgrep -fx 'sleep 600' && touch go"]).ok();
    assert_eq!(call.finish().exits(6).stdout, "began\nonce\n");
    launch.finish().ok();

    crate::servers::restart_the_api_server_under_load(&cluster);
}
