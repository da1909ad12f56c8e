//! What a preset keeps for its project.

use rustix::process::Signal;

use super::{as_agent, world};
use crate::support::{Run, Sandbox, World, eventually};

fn launch<'a>(world: &'a World, args: &[&str]) -> Sandbox<'a> {
    world.launch(&[&["--no-repo", "--agent", "claude"], args].concat())
}

#[track_caller]
fn act(sandbox: &Sandbox, text: &str) -> String {
    sandbox.run("exec", &["--", "claude", text]).ok().stdout
}

#[track_caller]
fn in_a_new_launch(world: &World, text: &str) -> String {
    world.run(&as_agent(text)).ok().stdout
}

#[test]
fn history_outlives_every_end_of_a_sandbox() {
    let world = world();
    let sandbox = launch(&world, &[]);
    act(&sandbox, "echo restart >>log");
    sandbox.run("restart", &[]).ok();
    act(&sandbox, "echo stop >>log");
    sandbox.run("stop", &[]).ok();
    in_a_new_launch(&world, "echo meanwhile >>log");
    sandbox.run("start", &[]).ok();
    act(&sandbox, "echo rm >>log; touch ~/work");
    sandbox.run("rm", &["--force"]).ok();

    let mut running = world.command(&as_agent("echo killed >>log; echo begun; sleep 600")).start();
    running.wait_for("begun");
    running.signal(Signal::KILL);
    world.expect_no_sandbox();

    let crashed = launch(&world, &[]);
    act(&crashed, "echo crash >>log");
    world.kill_keepers();
    crashed.run("rm", &[]).ok();
    assert_eq!(in_a_new_launch(&world, "xargs <log"), "restart stop meanwhile rm killed crash\n");
}

#[test]
fn launches_that_run_at_once_keep_each_others_history() {
    let world = world();
    in_a_new_launch(&world, "echo 0 >history.jsonl; echo old | tee .credentials.json gone >edited");
    let (one, two) = (launch(&world, &[]), launch(&world, &[]));
    act(&one, "echo 1 | tee -a history.jsonl >one; echo new | tee .credentials.json >edited; rm gone");
    eventually("a running launch to share its sign-in", || in_a_new_launch(&world, "cat .credentials.json") == "new\n");
    act(&two, "echo 2 | tee -a history.jsonl >two; touch .credentials.json; rm edited");
    two.run("rm", &[]).ok();
    act(&one, "echo 3 >>history.jsonl");
    one.run("rm", &[]).ok();
    let kept = in_a_new_launch(&world, "ls | xargs; cat history.jsonl .credentials.json | xargs");
    assert_eq!(kept, "edited history.jsonl one two\n0 1 2 3 new\n");
}

#[test]
fn what_an_agent_saved_stays_from_setup_from_other_projects_and_from_the_hosts_files() {
    let world = world();
    let secret = "tangerine-90417x";
    in_a_new_launch(
        &world,
        &format!("echo {secret} >.credentials.json; ln -s /etc link; mkfifo pipe; mkdir debug; :>debug/a"),
    );
    assert_eq!(world.stored_files_holding(secret, &["machine", "launches"]), "");

    let sandbox =
        launch(&world, &["--on-failure", "fail", "--script", &world.script("[ ! -e /opt/prestage-agent/state ]")]);
    sandbox.run("restart", &[]).ok();
    assert_eq!(act(&sandbox, "ls; cat .credentials.json"), format!("{secret}\n"));
    world.run(&["run", world.repo("other", &[]).path(), "--agent", "claude", "--", "cat .credentials.json"]).exits(1);
    world.typed("run --no-repo -- ls /opt/prestage-agent").exits(2);
}

#[test]
fn files_come_back_as_they_were_and_an_emptied_folder_loses_none() {
    let world = world();
    let describe = "stat -c '%n %a %s %Y %U' 'a b'/*; cksum 'a b'/*";
    let make = "umask 077; mkdir 'a b'; seq 1500000 >'a b/long'; install -m 700 /dev/null 'a b/-é'; touch -d 2020-01-01 'a b'/*";
    let made = in_a_new_launch(&world, &format!("{make}; {describe}"));
    in_a_new_launch(&world, "sudo rm -r $PWD");
    assert_eq!(in_a_new_launch(&world, describe), made);
}

#[test]
fn a_sandbox_whose_history_cannot_be_kept_is_not_removed() {
    let world = world();
    world.run(&as_agent("truncate -s 5G huge")).ok().says("over 4 GiB").says("stopped and kept");
    let id = world.launches()[0]["id"].as_str().unwrap().to_owned();
    world.run(&["rm", &id]).exits(125).says("--force");
    world.run(&["run", "--resume", &id, "--", "claude", "rm huge; echo kept >note"]).ok();
    world.expect_no_sandbox();
    assert_eq!(in_a_new_launch(&world, "cat note"), "kept\n");
}
