//! The CLI or a keeper dies at any moment, and the next command carries on or cleans up.

use std::os::unix::fs::MetadataExt;
use std::time::{Duration, Instant};

use rustix::process::Signal;

use crate::support::{Run, Running, World, command_lines, eventually};

/// Interrupts a whole `run` at moments spread over its length, then asks that nothing is stuck or left behind.
fn interrupt_at_many_moments(interrupt: impl Fn(&World, &mut Running)) {
    const MOMENTS: u32 = 16;
    let world = World::new();
    let repo = world.repo("shop", &[("a", "1\n")]);
    let service = format!("sleep 604.{}", world.home().metadata().unwrap().ino());
    let script = world.script(format!("echo ::step::Start; {service} &"));
    let run = ["run", repo.path(), "--script", &script, "--", "true"];
    world.run(&run).ok();
    let began = Instant::now();
    world.run(&run).ok();
    let length: Duration = began.elapsed();

    for moment in 0..MOMENTS {
        let mut running = world.command(&run).start();
        std::thread::sleep(length * moment / MOMENTS);
        interrupt(&world, &mut running);
        running.finish();
    }
    world.run(&run).ok();

    eventually("every launch to settle", || {
        world.run(&["gc"]).ok();
        world.launches().iter().all(|launch| launch["status"] != "starting")
    });
    for launch in
        world.launches().iter().filter(|launch| ["ready", "stopped"].map(Some).contains(&launch["status"].as_str()))
    {
        world.run(&["rm", "--force", launch["id"].as_str().unwrap()]).ok();
    }
    world.expect_no_sandbox();
    eventually("every process to end", || {
        world.keepers().is_empty() && command_lines().all(|(_, line)| line != service)
    });
}

#[test]
fn ctrl_c_at_any_moment_leaves_nothing_behind() {
    interrupt_at_many_moments(|_, running| running.signal(Signal::INT));
}

#[test]
fn killing_the_cli_at_any_moment_leaves_nothing_behind() {
    interrupt_at_many_moments(|_, running| running.signal(Signal::KILL));
}

#[test]
fn killing_the_keeper_at_any_moment_leaves_nothing_behind() {
    interrupt_at_many_moments(|world, _| _ = world.kill_keepers());
}

#[test]
fn ctrl_c_during_setup_ends_the_script_and_starts_no_agent() {
    let world = World::new();
    let script = world.script("echo waiting; sleep 600");
    let mut running = world.command(&["run", "--no-repo", "--script", &script, "--", "echo", "AGENT"]).start();
    running.wait_for("waiting");
    running.signal(Signal::INT);
    assert_ne!(running.finish().never_says("AGENT").code, 0);
    world.expect_no_sandbox();
}

#[test]
fn work_survives_the_death_of_the_cli_and_the_keeper() {
    let world = World::new();
    let repo = world.repo("shop", &[("a", "1\n")]);
    let mut running =
        world.command(&["run", repo.path(), "--", "bash", "-c", "echo precious > b; echo saved; sleep 600"]).start();
    running.wait_for("saved");
    world.kill_keepers();
    running.signal(Signal::KILL);
    running.finish();
    world.run(&["gc"]).ok();
    let id = world.launches()[0]["id"].as_str().unwrap().to_owned();
    world.run(&["rm", &id]).exits(125).says("--force");
    world.run(&["diff", &id]).ok().says("+precious");
}

#[test]
fn a_new_keeper_takes_over_the_services_the_network_and_the_masking() {
    let mut world = World::new();
    world.set("S", "tangerine-90417x");
    let script = r#"encoded=$(printf %s "$S" | tr a-z A-Z); (until [ -e ~/go ]; do sleep 0.05; done; echo "later $(echo "$encoded" | tr A-Z a-z)") &"#;
    let id = world.set_up(script, &["--secret", "S"]).id;
    world.unset("S");
    assert_eq!(world.kill_keepers(), 1);

    // Only a keeper answers for the gateway.
    world.run(&["exec", &id, "--", "bash", "-c", "touch ~/go; : < /dev/tcp/10.0.2.2/1"]).says("Connection refused");
    eventually("the service's line", || world.run(&["logs", &id]).ok().stdout.contains("later"));
    assert_eq!(world.run(&["logs", &id]).stdout, "later ***\n");
}

#[test]
fn a_command_whose_keeper_dies_is_never_called_a_success() {
    let world = World::new();
    let sandbox = world.launch(&["--no-repo"]);
    let waiting = "echo began; until [ -e ~/go ]; do sleep 0.05; done; exit 6";
    let running = world.command(&["exec", &sandbox.id, "--", "bash", "-c", waiting]).start();
    running.wait_for("began");
    world.kill_keepers();
    sandbox.sh("touch ~/go").ok();
    let ran = running.finish();
    assert!(ran.code == 6 || (ran.code == 125 && ran.stderr.contains("unknown")), "{ran}");
}
