//! What a sandbox's pod is given and what outlives it.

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
    let (kinds, rules) = (&policy["spec"]["policyTypes"], [&policy["spec"]["ingress"], &policy["spec"]["egress"]]);
    assert_eq!((kinds, rules), (&json!(["Ingress", "Egress"]), [&json!(null); 2]));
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
