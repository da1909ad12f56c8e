//! What holds on the native and Docker backends alone: the keeper carries a sandbox's traffic, and a control group
//! counts its processes.

use std::io::Write;
use std::thread;

use crate::support::{Namespace, Run, World, on_docker};

#[test]
fn a_sandbox_reaches_the_world_and_neither_its_host_nor_link_local_addresses() {
    let (host, outside) = Namespace::host_and_world();
    outside.ip("addr add 169.254.169.254/32 dev lo; addr add 10.1.2.3/32 dev lo");
    for (listener, name) in [(host.listen("0.0.0.0:7000"), "host"), (outside.listen("0.0.0.0:7000"), "world")] {
        thread::spawn(move || listener.incoming().flatten().for_each(|mut client| _ = writeln!(client, "{name}")));
    }
    let mut world = World::new();
    world.move_to(&host);
    let sandbox = world.launch(&["--no-repo"]);
    let fetch = |address: &str| sandbox.sh(&format!("cat < /dev/tcp/{address}/7000"));
    for address in ["192.0.2.2", "10.1.2.3"] {
        assert_eq!(fetch(address).ok().stdout, "world\n");
    }
    for address in ["127.0.0.1", "192.0.2.1", "169.254.169.254"] {
        host.connect(&format!("{address}:7000")).unwrap();
        fetch(address).exits(1).says("Connection refused");
    }
    fetch("10.0.2.2").exits(1).says("Connection refused");

    // The one way to the host is its own proxy, for the script and under sudo too.
    world.set("http_proxy", "http://127.0.0.1:7000");
    let behind_proxy = world.set_up("sudo printenv http_proxy; cat < /dev/tcp/10.0.2.2/7000", &[]);
    assert_eq!(behind_proxy.logs(), "http://10.0.2.2:7000\nhost\n");
}

#[test]
fn a_service_that_waits_on_a_dead_keepers_connection_gets_a_reset() {
    let (host, outside) = Namespace::host_and_world();
    let _silent_server = outside.listen("192.0.2.2:7000");
    let mut world = World::new();
    world.move_to(&host);
    let sandbox = world.set_up("exec 3< /dev/tcp/192.0.2.2/7000; cat <&3 2> ~/said &", &[]);
    assert_eq!(world.kill_keepers(), 1);
    sandbox.sh("until grep -q 'reset by peer' ~/said; do sleep 0.05; done").ok();
}

#[test]
fn processes_past_the_limit_cannot_start() {
    let world = World::new();
    let sandbox = world.launch(&["--no-repo", "--processes", "40"]);
    let count = "pipe R, W; for (1..200) { $pid = fork // last; $pid or close W, <R>, exit; $n++ } print $n";
    let started: u32 = sandbox.run("exec", &["--", "sudo", "perl", "-e", count]).ok().stdout.parse().unwrap();
    assert!((20..40).contains(&started), "{started}");
}

#[test]
fn gc_removes_the_runner_of_another_version_once_no_container_is_bound_to_it() {
    let world = World::new();
    let sandbox = world.launch(&["--no-repo"]);
    let machine = world.home().join("machine");
    let in_machine = |line: &str| world.program("sh").args(["-ec", line]).current_dir(&machine).finish().ok().stdout;
    let ours = in_machine("ls runner-*");
    in_machine("touch runner-oldest");
    world.run(&["gc"]).ok();
    assert_eq!(in_machine("ls runner-*"), ours);

    // As if another version had made the sandbox.
    let is_bound = on_docker() && world.get("PRESTAGE_DOCKER_RELAY").is_none();
    in_machine("mv runner-* runner-older");
    if is_bound {
        in_machine("cd containers/*; rm runner; ln -s ../../runner-older runner");
    }
    world.run(&["gc"]).ok();
    assert_eq!(machine.join("runner-older").exists(), is_bound);
    sandbox.sh("sudo true").ok();
    sandbox.run("rm", &["--force"]).ok();
    world.run(&["gc"]).ok();
    assert!(!machine.join("runner-older").exists());
}
