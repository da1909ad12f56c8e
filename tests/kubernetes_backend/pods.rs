//! What a sandbox's pod is given, what it reaches, and what outlives it.

use std::io::Write;
use std::thread;

use serde_json::json;

use crate::support::{Cluster, Run, World, eventually};
use crate::{name, pod_of};

#[test]
fn a_pod_has_the_operators_settings_and_no_secret_or_token() {
    let (cluster, mut world) = (Cluster::shared(), World::new());
    let class = "{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: plain}, handler: runc}";
    cluster.command(&["create", "-f", "-"]).finish_with(format!("---\n{class}")).ok();
    world.set("PRESTAGE_KUBERNETES_RUNTIME_CLASS", "plain");
    world.set("PRESTAGE_KUBERNETES_NODE_SELECTOR", "kubernetes.io/hostname=node");
    world.set("PRESTAGE_KUBERNETES_LIMITS", "memory=1Gi,cpu=1");
    world.set("S", "tangerine-90417x");
    let sandbox = world.set_up("echo $S; echo $S >&2; sleep 600 &", &["--secret", "S", "--memory", "256MiB"]);

    let pod = pod_of(&sandbox);
    let (spec, container) = (&pod["spec"], &pod["spec"]["containers"][0]);
    assert_eq!(spec["runtimeClassName"], "plain");
    assert_eq!(spec["nodeSelector"]["kubernetes.io/hostname"], "node");
    assert_eq!(container["resources"]["limits"], json!({ "cpu": "1", "memory": "268435456" }));
    assert_eq!(spec["volumes"].as_array().unwrap().len(), 1);
    cluster.kubectl(&["get", "pods,pvc,events", "--output", "yaml"]).ok().never_says("tangerine");
    assert_eq!(cluster.kubectl(&["logs", &name(&pod)]).ok().stdout, "");
    sandbox.sh("env; sudo ls -A /run /var/run/ /dev").ok().never_says("KUBERNETES").never_says("secrets");
    let policy = cluster.kubectl(&["get", "networkpolicy", "prestage-sandboxes", "--output", "json"]).ok().json();
    assert_eq!((&policy["spec"]["policyTypes"], &policy["spec"]["ingress"]), (&json!(["Ingress"]), &json!(null)));
}

#[test]
fn a_launch_with_a_bound_value_is_refused_since_no_keeper_carries_a_pods_traffic() {
    let world = World::new();
    world.command(&["env", "set", "KEY", "--host", "api.example.com"]).finish_with("tangerine-90417x").ok();
    world.try_launch(&["--no-repo"]).launched.exits(125).says("cannot broker").says("KEY");
}

/// This cluster enforces no NetworkPolicy, so it is the pods' own firewall that is tested.
#[test]
fn a_sandbox_reaches_the_world_and_neither_its_node_nor_the_cluster_nor_another_sandbox() {
    let (node, mut world) = (Cluster::shared().network(), World::new());
    let [outside, private, link_local, nodes_own, gateway] =
        ["192.0.2.2", "172.31.0.7", "169.254.7.7", "172.30.1.1", "172.30.128.1"];
    for address in [outside, private, link_local] {
        node.ip(&format!("addr add {address}/32 dev lo"));
    }
    let listener = node.listen("0.0.0.0:7000");
    thread::spawn(move || listener.incoming().flatten().for_each(|mut client| _ = writeln!(client, "served")));
    let serve = r#"perl -MIO::Socket -e '$s = IO::Socket::INET->new(Listen => 5, LocalPort => 7000); sleep' &
        until (: < /dev/tcp/127.0.0.1/7000) 2> /dev/null; do sleep 0.05; done"#;
    world.unset("PRESTAGE_KUBERNETES_REACH");
    let usual = world.set_up(serve, &[]);
    let neighbour = pod_of(&usual)["status"]["podIP"].as_str().unwrap().to_owned();

    let fetch = |address: &str| format!("cat < /dev/tcp/{address}/7000");
    usual.sh(&fetch(outside)).ok().says("served");
    for address in [private, link_local, nodes_own, gateway] {
        node.connect(&format!("{address}:7000")).unwrap();
        usual.sh(&fetch(address)).exits(1).says("Connection refused");
    }
    usual.sh(r"getent hosts $(grep -oPm 1 '//\K[^/:]+' /etc/apt/sources.list)").ok();

    // Even an operator who opens every range opens only what is neither of these.
    world.set("PRESTAGE_KUBERNETES_REACH", "0.0.0.0/0");
    let opened = world.launch(&["--no-repo"]);
    opened.sh(&fetch(private)).ok().says("served");
    for address in [link_local, nodes_own, gateway, &neighbour] {
        opened.sh(&fetch(address)).exits(1).says("Connection refused");
    }
    // Nor does a way in open for a neighbour that routes to the sandbox's own address through its pod.
    node.ip(&format!("route add 192.0.0.2/32 via {neighbour}"));
    assert_eq!(node.connect("192.0.0.2:7000").unwrap_err().kind(), std::io::ErrorKind::ConnectionRefused);
}

#[test]
fn a_stopped_sandbox_has_no_pod_and_comes_back_with_every_file() {
    let world = World::new();
    let repo = world.repo("shop", &[("a", "1\n")]);
    let sandbox = world.launch(&[repo.path()]);
    let first = pod_of(&sandbox);
    sandbox
        .sh("echo work > b; echo home > ~/c; echo root | sudo tee /etc/d; sudo rm /etc/issue; touch /dev/shm/e")
        .ok();
    // What a sandbox does to the pod's program stays in the sandbox.
    sandbox.sh("sudo rm /.prestage/prestage-pod").ok();

    sandbox.run("stop", &[]).ok();
    assert_eq!(Cluster::shared().list("pods", &world.store_label()).len(), 0);
    sandbox.run("rm", &[]).exits(125).says("--force");
    sandbox.run("start", &[]).ok();

    assert_ne!(pod_of(&sandbox)["metadata"]["uid"], first["metadata"]["uid"]);
    let seen = sandbox.sh("cat b ~/c /etc/d; ls -A /dev/shm; test ! -e /etc/issue").ok().stdout;
    assert_eq!(seen, "work\nhome\nroot\n");
    sandbox.run("pull", &[]).ok();
    sandbox.run("rm", &[]).ok();
    world.expect_no_sandbox();
}

#[test]
fn a_machine_that_has_only_the_database_reaches_resumes_and_removes_a_sandbox() {
    let (first, second) = (World::new(), World::bare());
    let id = first.set_up("echo kept > ~/file; sleep 600 &", &[]).id;
    first.processes().for_each(|(pid, _)| _ = rustix::process::kill_process(pid, rustix::process::Signal::KILL));
    eventually("the keeper's end", || first.processes().next().is_none());
    let copy = r#"cp -a "$0"/store* "$1""#;
    second.program("bash").args(["-c", copy]).args([first.home(), second.home()]).finish().ok();

    second.run(&["exec", &id, "--", "pgrep", "sleep"]).ok();
    second.run(&["stop", &id]).ok();
    second.run(&["start", &id]).ok();
    second.run(&["exec", &id, "--", "cat", "file"]).ok().says("kept");
    second.run(&["rm", "--force", &id]).ok();
    first.expect_no_sandbox();
}

#[test]
fn what_cannot_be_enforced_or_found_is_refused() {
    let mut world = World::new();
    world.try_launch(&["--no-repo", "--processes", "40"]).launched.exits(125).says("cannot be enforced");
    world.set_up("echo RAN", &["--network", "none"]).launched.exits(125).says("cannot enforce").never_says("RAN");
    world.run(&["project", "add", "acme/web/shop"]).ok();
    let bind = ["env", "set", "TOKEN", "--scope", "acme/web/shop", "--host", "api.example.com"];
    world.command(&bind).finish_with("tangerine-90417x").ok();
    world.run(&["launch", "--no-repo", "--scope", "acme/web/shop"]).exits(125).says("cannot broker");
    world.expect_no_sandbox();
    world.run(&["doctor"]).ok().says("Kubernetes v1.34").says("started and removed");
    world.set("PRESTAGE_KUBERNETES_PATIENCE", "0s");
    world.set("PRESTAGE_KUBERNETES_NAMESPACE", "default");
    world.run(&["launch", "--no-repo"]).exits(125).says("the cluster refused").says("forbidden");
    world.unset("PRESTAGE_KUBERNETES_NAMESPACE");
    world.set("PRESTAGE_KUBERNETES_CONTEXT", "other");
    world.run(&["launch", "--no-repo"]).exits(125).says("no context \"other\"");
    world.unset("PRESTAGE_KUBERNETES_REGISTRY");
    world.run(&["launch", "--no-repo"]).exits(125).says("set PRESTAGE_KUBERNETES_REGISTRY");
}
