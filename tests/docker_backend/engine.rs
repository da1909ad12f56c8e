//! What only the Docker backend has: an engine, which holds records of its own and may go away.

use serde_json::json;

use crate::support::{Engine, IMAGE, MINI_IMAGE, Run, Sandbox, World, eventually, process_running};

const SECRET: &str = "tangerine-90417x";

fn container(sandbox: &Sandbox) -> String {
    format!("prestage-{}-1", sandbox.id)
}

fn world_on(engine: &Engine) -> World {
    let mut world = World::new();
    world.use_engine(engine);
    world
}

#[test]
fn the_engine_learns_no_secret_and_the_sandbox_gets_no_way_to_the_engine() {
    let (mut world, engine) = (World::new(), Engine::shared());
    world.set("S", SECRET);
    let sandbox =
        world.set_up("echo $S; echo $S >&2; echo $S > /tmp/a; echo made > ~/file; sleep 600 &", &["--secret", "S"]);
    let name = container(&sandbox);
    engine.docker(&["inspect", &name]).ok().says("\"Privileged\": false").never_says(SECRET).never_says("docker.sock");
    assert_eq!(engine.docker(&["logs", &name]).ok().never_says(SECRET).stdout, "");
    let image = engine.docker(&["commit", &name]).ok().stdout;
    engine.docker(&["save", image.trim()]).ok().says("home/sandbox/file").never_says(SECRET);
    sandbox.sh("prestage-docker start").exits(1).says("sysbox").says("PRESTAGE_DOCKER_PRIVILEGED");
}

/// Root finds neither the runner's memory and pipes nor its sockets, whatever it unmounts.
fn assert_runner_is_closed(sandbox: &Sandbox) {
    let pry = "for pid in $(pgrep '^prestage-(init|runner)'); do echo tried; cat /proc/$pid/maps; readlink /proc/$pid/fd/*; done
        umount -l /dev; ls /dev/.prestage/sandbox; cat /dev/.prestage/prestage-container; true";
    assert_eq!(sandbox.run("exec", &["--", "sudo", "bash", "-c", pry]).stdout, "tried\ntried\n");
}

#[test]
fn root_reaches_neither_the_runner_nor_the_program_of_the_next_start() {
    let world = World::new();
    let sandbox = world.launch(&["--no-repo"]);
    assert_runner_is_closed(&sandbox);
    sandbox.run("stop", &[]).ok();
    sandbox.run("start", &[]).ok();
    sandbox.sh("getent hosts sandbox").ok();
}

#[test]
fn a_launch_remembers_its_backend_and_its_engine() {
    let mut world = World::new();
    let (docker, native) = (world.launch(&["--no-repo"]).id, world.launch(&["--no-repo", "--backend", "native"]).id);
    world.unset("PRESTAGE_BACKEND");
    world.set("DOCKER_HOST", "unix:///nowhere/docker.sock");
    let backend = |id: &str| world.launches().into_iter().find(|launch| launch["id"] == id).unwrap()["backend"].clone();
    assert_eq!((backend(&docker), backend(&native)), (json!("docker"), json!("native")));
    for verb in ["stop", "start", "restart"] {
        world.run(&[verb, &docker]).ok();
    }
    world.run(&["exec", &docker, "--", "test", "-e", "/.dockerenv"]).ok();
    world.run(&["rm", &docker]).ok();
    Engine::shared().docker(&["ps", "--all"]).ok().never_says(&docker);
}

#[test]
fn gc_removes_strays_and_unused_images_and_touches_nothing_else() {
    let (world, other, engine) = (World::new(), World::new(), Engine::shared());
    let (kept, others) = (world.launch(&["--no-repo"]), other.launch(&["--no-repo"]));
    let store = format!("prestage.store={}", world.home().canonicalize().unwrap().display());
    let image = engine.docker(&["inspect", "--format", "{{.Image}}", &container(&kept)]).ok().stdout;
    let create = |name: &str| {
        let labels = ["--label", &store, "--label", "prestage.sandbox=0000000000-1"];
        engine.docker(&[&["create", "--name", name], &labels[..], &[image.trim(), "true"]].concat()).ok();
    };
    create("prestage-0000000000-1");
    create("bystander");
    assert_eq!(world.run(&["gc", "--json"]).ok().json()["sandboxes"], 1);
    let left = engine.docker(&["ps", "--all"]).ok().says("bystander").says(&kept.id).says(&others.id);
    left.never_says("prestage-0000000000-1");

    engine.docker(&["rm", "bystander"]).ok();
    kept.run("rm", &[]).ok();
    world.run(&["image", "rm", IMAGE]).ok();
    world.run(&["gc"]).ok();
    assert_eq!(engine.docker(&["images", "--quiet", "--filter", &format!("label={store}")]).ok().stdout, "");
    others.sh("true").ok();
}

#[test]
fn an_engine_that_restarts_or_vanishes_is_named_and_no_work_is_lost() {
    let mut engine = Engine::start();
    let world = world_on(&engine);
    let repo = world.repo("shop", &[("a", "1\n")]);
    let script = world.script("echo waiting; sleep 600");
    let sandbox = world.launch(&[repo.path()]);
    for (round, disturb) in [Engine::restart, Engine::vanish].into_iter().enumerate() {
        sandbox.sh(&format!("echo precious {round} >> b")).ok();
        let launching = world.command(&["launch", "--no-repo", "--script", &script]).start();
        launching.wait_for("waiting");
        disturb(&mut engine);
        launching.finish().exits(125).says("Docker Engine");
        eventually("the sandbox to be seen as stopped", || sandbox.status() == "stopped");
        if round == 1 {
            sandbox.run("start", &[]).exits(125).says("does not answer");
            world.run(&["gc"]).ok();
            sandbox.run("rm", &[]).exits(125);
            engine.revive();
        }
        sandbox.run("start", &[]).ok();
    }
    sandbox.run("diff", &[]).ok().says("+precious 0\n+precious 1\n");
    world.run(&["gc"]).ok();
    assert_eq!(engine.docker(&["ps", "--all", "--quiet"]).ok().stdout.lines().count(), 1);

    sandbox.run("stop", &[]).ok();
    engine.docker(&["rm", "--force", &container(&sandbox)]).ok();
    sandbox.run("start", &[]).exits(125).says("was removed");
}

#[test]
fn a_user_without_an_id_map_is_told_and_gets_docker_and_later_the_same_image_natively() {
    let mut world = World::of_user_with("");
    world.unset("PRESTAGE_BACKEND");
    let probe = "stat -c '%U %G %a' /etc/shadow /usr/bin/sudo ~; sudo id -u";
    let run = |args: &[&str]| {
        world.command(&[&["run", "--no-repo"], args, &["--", "bash", "-c", probe]].concat()).start().slow().finish()
    };
    let expected = "root shadow 640\nroot root 4755\nsandbox sandbox 755\n0\n";
    assert_eq!(run(&[]).ok().says("subordinate ids").says("using Docker").stdout, expected);
    run(&["--backend", "native"]).exits(125).says("usermod");
    world.run(&["doctor"]).ok().says("✗ subordinate ids").says("✓ a trial sandbox");

    for table in ["etc/subuid", "etc/subgid"] {
        world.file(table, "tester:1500000000:65536\n");
    }
    assert_eq!(run(&[]).ok().never_says("Docker").stdout, expected);
}

#[test]
fn settings_that_cannot_be_had_are_refused_with_the_way_out() {
    for (name, value, says) in [
        ("DOCKER_HOST", "unix:///nowhere/docker.sock", "does not answer"),
        ("DOCKER_HOST", "ssh://example.com", "forward its socket"),
        ("PRESTAGE_DOCKER_RUNTIME", "sysbox-runc", "has no runtime"),
        ("PRESTAGE_DOCKER_PRIVILEGED", "maybe", "set it to 1"),
        ("PRESTAGE_BACKEND", "dokcer", "native, docker or kubernetes"),
    ] {
        let mut world = World::new();
        world.set(name, value);
        world.run(&["launch", "--no-repo"]).exits(125).says(says);
        world.run(&["doctor"]).exits(125).says(says);
    }
}

#[test]
fn an_engine_that_remaps_users_and_a_runtime_setting_are_used() {
    let runc = Engine::client().replace("bin/docker", "sbin/runc");
    let engine = Engine::with(json!({"userns-remap": "daemon", "runtimes": {"other": {"path": runc}}}));
    let mut world = world_on(&engine);
    world.set("PRESTAGE_DOCKER_RUNTIME", "other");
    world.run(&["doctor"]).ok().says("the engine remaps them");
    let marker = format!("sleep 606.{}", std::process::id());
    let script = world.script(format!("sudo {marker} & until pgrep -u root -fx '{marker}'; do sleep 0.05; done"));
    let sandbox = world.launch(&[world.repo("shop", &[("a", "1\n")]).path(), "--script", &script]);
    sandbox.sh("echo 2 >> a && git commit -qam Edit").ok();
    engine.docker(&["inspect", "--format", "{{.HostConfig.Runtime}}", &container(&sandbox)]).ok().says("other");
    let pid = process_running(&marker);
    assert!(std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap().contains("Uid:\t1600000000\t"));
    assert_runner_is_closed(&sandbox);
}

#[test]
fn with_consent_to_a_real_root_secrets_and_the_runner_stay_closed() {
    let mut world = World::new();
    world.set("PRESTAGE_DOCKER_REAL_ROOT", "1");
    world.set("S", SECRET);
    let sandbox = world.set_up("sleep 600 & echo $! > ~/pid; echo $S > /tmp/a", &["--secret", "S"]);
    sandbox.sh("kill -0 $(< ~/pid) && [ ! -e /tmp/a ] && grep -q 4294967295 /proc/self/uid_map").ok();
    sandbox.sh("cat /proc/$(< ~/pid)/maps").exits(1);
    for denied in ["mount -t tmpfs none /mnt", "mknod /tmp/null c 1 3", "tee /proc/sys/kernel/core_pattern < /dev/null"]
    {
        assert_ne!(sandbox.sh(&format!("sudo {denied}")).code, 0, "{denied}");
    }
    sandbox.sh(": < /dev/tcp/10.0.2.2/1").says("Connection refused");
    assert_runner_is_closed(&sandbox);
}

#[test]
fn with_consent_docker_runs_inside_and_an_image_built_here_keeps_its_data_and_deletions() {
    let mut world = World::new();
    world.set("PRESTAGE_DOCKER_PRIVILEGED", "1");
    let install = "sudo apt-get update -qq && sudo apt-get install -qq --no-install-recommends docker.io";
    let recipe = world.script(format!("set -e\n{install}\n{MINI_IMAGE}\nsudo rm /etc/issue"));
    world.command(&["image", "build", "inner", "--base", IMAGE, "--script", &recipe]).start().slow().finish().ok();
    for backend in ["docker", "native"] {
        let inside = "[ ! -e /etc/issue ] && docker run --rm mini bash -c 'echo hello'";
        let run = ["run", "--no-repo", "--image", "inner", "--backend", backend, "--", "bash", "-c", inside];
        assert_eq!(world.command(&run).start().slow().finish().ok().stdout, "hello\n");
    }
}

#[test]
fn a_kernel_without_user_namespaces_is_refused_until_the_operator_consents() {
    let mut world = World::new();
    world.unset("PRESTAGE_BACKEND");
    // The setting is the whole machine's, so only what Prestage reads of it is changed.
    let pretend = r#"mount --bind "$0" /proc/sys/user/max_user_namespaces && exec "$@""#;
    world.wrap(&["unshare", "--mount", "bash", "-c", pretend, &world.file("zero", "0\n")]);
    let run = ["run", "--no-repo", "--", "sudo", "id", "-u"];
    world.run(&run).exits(125).says("root outside").says("sysctl").says("PRESTAGE_DOCKER_REAL_ROOT=1");
    world.set("PRESTAGE_DOCKER_REAL_ROOT", "1");
    assert_eq!(world.run(&run).ok().says("using Docker").stdout, "0\n");
}
