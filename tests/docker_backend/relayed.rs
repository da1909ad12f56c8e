//! Sandboxes that are reached through their engine: under gVisor, and as on an engine of another machine.

use std::io::Write;
use std::thread;

use crate::support::{Engine, Namespace, World};

const SECRET: &str = "tangerine-90417x";

/// The whole main job, with each safety rule that rests on the kernel.
fn holds_with(name: &str, value: &str, kernel_says: &str) {
    let (host, outside) = Namespace::host_and_world();
    let listener = outside.listen("0.0.0.0:7000");
    thread::spawn(move || {
        listener.incoming().flatten().for_each(|mut client| _ = client.write_all(&vec![0; 5_000_000]))
    });
    let mut world = World::new();
    world.move_to(&host);
    world.set(name, value);
    world.set("S", SECRET);
    let repo = world.repo("shop", &[("a", "1\n")]);
    let script =
        world.script("echo $S; echo $S > /tmp/a; sudo touch /opt/made; sleep 600 & echo SERVICE=$! >> $PS_ENV");
    let sandbox = world.launch(&[repo.path(), "--script", &script, "--secret", "S"]);
    sandbox.run("logs", &[]).ok().never_says(SECRET);
    sandbox.sh("uname -r; echo user $(id -un)").ok().says(kernel_says).says("user sandbox");
    sandbox.sh("[ -O /opt/made ] || [ -e /tmp/a ] || stat -c %U /opt/made").ok().says("root");
    sandbox.sh("kill -0 $SERVICE && echo alive; sudo cat /proc/$SERVICE/environ").says("alive").never_says(SECRET);
    assert_eq!(sandbox.sh("echo in | sudo sh -c 'cat; id -u; exit 3'").exits(3).stdout, "in\n0\n");
    sandbox.sh("sudo dd if=/proc/1/mem count=0").exits(1);
    assert_eq!(sandbox.sh("wc -c < /dev/tcp/192.0.2.2/7000").ok().stdout, "5000000\n");
    sandbox.sh(": < /dev/tcp/192.0.2.1/7000").says("Connection refused");

    let call = |args: &[&str]| sandbox.run("exec", args);
    call(&["-c", "cd /tmp; export KEPT=yes; sleep 601 &"]).ok();
    // Processes that come and go while the call is being ended must not cost the earlier call's service its life.
    let lingering = "sudo sleep 602 & sh -c 'trap \"sleep 0.1; sleep 0.1\" TERM; sleep 603'";
    call(&["--timeout", "2s", "-c", lingering]).exits(124);
    crate::support::eventually("the call's processes to end", || sandbox.sh("pgrep -f '^sleep 60[23]'").code == 1);
    assert_eq!(call(&["-c", "echo $PWD $KEPT; pgrep -cfx 'sleep 601'"]).ok().stdout, "/tmp yes\n1\n");

    assert!(call(&["-c", "seq 100000"]).ok().stdout.ends_with("\n100000\n"));

    sandbox.sh("echo 2 >> a && git commit -qam Edit").ok();
    sandbox.run("stop", &[]).ok();
    sandbox.run("start", &[]).ok();
    sandbox.run("diff", &[]).ok().says("+2");
    let mounts = ["inspect", "--format", "{{range .Mounts}}{{.Type}} {{end}}", &format!("prestage-{}-1", sandbox.id)];
    Engine::shared().docker(&mounts).ok().says("volume").never_says("bind");

    let leak = world.script("echo $S > ~/left");
    world.run(&["launch", "--no-repo", "--script", &leak, "--secret", "S"]).exits(125).says("/home/sandbox/left");
}

#[test]
fn gvisor_runs_the_main_job_under_the_safety_rules() {
    Engine::install_gvisor();
    holds_with("PRESTAGE_DOCKER_RUNTIME", "gvisor", "4.4.0");
}

#[test]
fn an_engine_that_shares_no_files_runs_the_main_job_under_the_safety_rules() {
    holds_with("PRESTAGE_DOCKER_RELAY", "1", "");
}
