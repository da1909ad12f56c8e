//! The client, the keeper, the worker or the runner dies, and every call still gets its true answer.

use rustix::process::Signal;
use serde_json::json;

use super::{Inside, SCOPE, begin, call, launch};
use crate::support::{Ran, Run, Sandbox, World, eventually, until_running, with_time_enough};

const WORKER: &str = "prestage-worker";
const RUNNER: &str = "prestage-runner";
const WAIT: &str = "until [ -e ~/go ]; do sleep 0.02; done";

fn wait_for_event(sandbox: &Sandbox<'_>, kind: &str) -> serde_json::Value {
    eventually(kind, || !sandbox.events(kind).is_empty());
    sandbox.events(kind).remove(0)
}

fn wait_until_journalled(sandbox: &Sandbox<'_>, id: &str) {
    eventually(id, || sandbox.run("calls", &["--json"]).ok().json_lines().iter().any(|call| call["id"] == id));
}

/// A `finish` that has given up after at least one look at the session.
#[track_caller]
fn held_session(sandbox: &Sandbox<'_>) -> Ran {
    with_time_enough(|limit| {
        let ran = sandbox.run("finish", &["--timeout", &format!("{limit}ms")]).exits(125);
        (!sandbox.events("session_held").is_empty()).then_some(ran)
    })
}

#[test]
fn a_client_that_comes_back_gets_the_answer_and_nothing_runs_twice() {
    let world = World::new();
    let sandbox = launch(&world, &[]);
    let args = ["--call", "once", "-c", &format!("echo x >> count; echo began; {WAIT}; echo done; (exit 4)")];
    drop(begin(&world, &sandbox, &args));
    let (first, second) = (begin(&world, &sandbox, &args), begin(&world, &sandbox, &args));
    sandbox.sh("touch go").ok();
    assert_eq!([first.finish().exits(4).stdout, second.finish().exits(4).stdout], ["began\ndone\n"; 2]);
    assert_eq!(call(&sandbox, "cat count").ok().stdout, "x\n");
    sandbox.run("exec", &["--call", "once", "-c", "echo other"]).exits(125).says("other text");
    sandbox.run("stop", &[]).ok();
    assert_eq!(sandbox.run("exec", &args).exits(4).stdout, "began\ndone\n");
    call(&sandbox, "true").exits(125).says("is stopped");
}

#[test]
fn calls_that_an_end_kills_are_on_the_timeline_ahead_of_it() {
    let world = World::new();
    let sandbox = launch(&world, &[]);
    let last_kinds = || sandbox.timeline().iter().rev().take(2).map(|event| event["kind"].clone()).collect::<Vec<_>>();
    let args = ["-c", "echo began; sleep 600"];
    let running = begin(&world, &sandbox, &args);
    sandbox.run("stop", &[]).ok();
    assert_eq!(last_kinds(), ["stopped", "call_finished"]);
    running.finish();

    // The next keeper finds the sandbox gone, and the call open.
    sandbox.run("start", &[]).ok();
    let inside = Inside::of(&sandbox);
    drop(begin(&world, &sandbox, &args));
    world.kill_keepers();
    inside.signal("prestage-init", Signal::KILL);
    sandbox.run("stop", &[]).ok();
    assert_eq!(last_kinds(), ["stopped", "call_finished"]);

    sandbox.run("start", &[]).ok();
    let running = begin(&world, &sandbox, &args);
    sandbox.run("rm", &["--force"]).ok();
    assert_eq!(last_kinds(), ["removed", "call_finished"]);
    running.finish();
}

#[test]
fn commands_outlive_their_keepers_with_no_byte_lost_or_repeated() {
    let world = World::new();
    world.command(&["env", "set", "KEY", "--sensitive", "--scope", SCOPE]).finish_with("tangerine-90417x").ok();
    let sandbox = launch(&world, &[]);
    let text = "echo began; for i in {1..30}; do seq -f \"$i %g $KEY\" 9000; sleep 0.02; done; (exit 6)";
    let lines = (1..=30).flat_map(|round| (1..=9000).map(move |line| format!("{round} {line} ***\n")));
    let expected = format!("began\n{}", lines.collect::<String>());
    let running = [begin(&world, &sandbox, &["-c", text]), begin(&world, &sandbox, &["--", "bash", "-c", text])];
    let mut copying = begin(&world, &sandbox, &["--", "bash", "-c", "echo began; cat"]);
    for part in expected.as_bytes().chunks(expected.len() / 4) {
        copying.write(part);
        world.kill_keepers();
    }
    for running in running {
        let ran = running.finish().exits(6);
        assert!(ran.stdout == expected, "{} bytes in place of {}: {}", ran.stdout.len(), expected.len(), ran.stderr);
    }
    assert!(copying.finish().ok().stdout == format!("began\n{expected}"));
}

#[test]
fn the_agent_of_run_outlives_its_keeper_and_still_ends_the_launch() {
    let world = World::new();
    let mut running =
        world.command(&["run", "--no-repo", "--", "bash", "-c", "echo began; read -r code; exit $code"]).start();
    running.wait_for("began");
    world.kill_keepers();
    running.write("9\n");
    assert_eq!(running.finish().exits(9).stdout, "began\n");
    world.expect_no_sandbox();
}

#[test]
fn when_a_worker_ends_each_open_call_is_told_what_is_known() {
    let world = World::new();
    let sandbox = launch(&world, &[]);
    call(&sandbox, "cd /tmp; export K=1; (while seq 9000; do touch alive; sleep 0.02; done) &").ok();
    let started = begin(&world, &sandbox, &["-c", "echo began; sleep 600; touch after"]);
    let queued = world.command(&["exec", &sandbox.id, "--call", "queued", "-c", "touch queued"]).start();
    wait_until_journalled(&sandbox, "queued");
    Inside::of(&sandbox).signal(WORKER, Signal::KILL);

    assert_eq!(started.finish().exits(125).says("outcome unknown").stdout, "began\n");
    queued.finish().exits(125).says("did not run").says("issue it again");
    let after = "for i in 1 2 3 4; do rm alive; until [ -e alive ]; do sleep 0.02; done; done; echo $PWD $K *; pgrep -cf '^sleep 600'";
    assert_eq!(call(&sandbox, after).stdout, "/tmp 1 alive\n0\n");
    assert_eq!(wait_for_event(&sandbox, "worker_replaced")["silent"], false);
}

#[test]
fn a_silent_worker_is_replaced_and_a_quiet_command_is_left_alone() {
    let mut world = World::new();
    world.set("PRESTAGE_WORKER_SILENCE", "5s");
    let (quiet, sandbox) = (launch(&world, &[]), launch(&world, &[]));
    let quiet = begin(&world, &quiet, &["-c", "echo began; sleep 6; echo quiet"]);
    call(&sandbox, "true").ok();
    let inside = Inside::of(&sandbox);
    inside.freeze(RUNNER);
    inside.freeze(WORKER);
    call(&sandbox, "touch never").exits(125).says("did not run");
    assert_eq!(call(&sandbox, "ls").ok().stdout, "");
    assert_eq!(wait_for_event(&sandbox, "worker_replaced")["silent"], true);
    assert_eq!(quiet.finish().ok().stdout, "began\nquiet\n");
}

#[test]
fn the_host_starts_one_runner_and_tells_a_caller_who_would_have_to_wait_for_the_next() {
    let world = World::new();
    let sandbox = launch(
        &world,
        &["--script", &world.script(format!("sleep 601 & echo kept > ~/file; {}", until_running(1, "sleep 601")))],
    );
    let inside = Inside::of(&sandbox);
    world.kill_keepers();
    inside.signal(RUNNER, Signal::KILL);
    eventually("the worker's end", || inside.named(WORKER).is_empty());
    let watchers = ["a", "b", "c"].map(|shell| {
        world
            .command(&[
                "exec",
                &sandbox.id,
                "--shell",
                shell,
                "-c",
                "cat file; pgrep -cx sleep; pgrep -cx prestage-runner",
            ])
            .start()
    });
    for watcher in watchers {
        assert_eq!(watcher.finish().ok().stdout, "kept\n1\n1\n");
    }
    wait_for_event(&sandbox, "runner_started");

    let open = begin(&world, &sandbox, &["-c", "echo began; sleep 600"]);
    inside.signal(RUNNER, Signal::KILL);
    open.finish().exits(125).says("outcome unknown");
    call(&sandbox, "true").exits(125).says("the next starts in 1");
    wait_for_event(&sandbox, "runner_missing");
    world.kill_keepers();
    call(&sandbox, "true").exits(125).says("the next starts in 1");
    held_session(&sandbox).says("cannot be read");
    assert_eq!((inside.named(RUNNER).len(), sandbox.events("runner_started").len()), (0, 1));
    sandbox.run("stop", &[]).ok();
    sandbox.run("start", &[]).ok();
    assert_eq!(call(&sandbox, "cat file").ok().stdout, "kept\n");
}

#[test]
fn a_session_ends_only_once_every_call_has_its_answer() {
    let mut world = World::new();
    world.set("PRESTAGE_SESSION_RECHECK", "100ms");
    let sandbox = launch(&world, &[]);
    drop(begin(&world, &sandbox, &["-c", "echo began; until [ -e /tmp/go ]; do sleep 0.02; done"]));
    held_session(&sandbox).says("no answer yet");
    let finishing = world.command(&["finish", &sandbox.id, "--json"]).start();
    sandbox.sh("touch /tmp/go").ok();
    let finished = finishing.finish().ok().json();
    assert_eq!(
        [&finished["complete"], &finished["calls"], &finished["launch"]["status"]],
        [&json!(true), &json!(1), &json!("removed")]
    );
    assert!(!sandbox.events("session_held").is_empty() && sandbox.events("session_ended").len() == 1);
}

#[test]
fn a_session_whose_push_was_lost_is_not_reported_complete() {
    let mut world = World::new();
    world.set("PRESTAGE_SESSION_RECHECK", "100ms");
    let repo = world.repo("shop", &[("a", "1\n")]);
    for issued_again in [false, true] {
        let sandbox = world.launch(&[repo.path()]);
        call(&sandbox, "git init -q --bare /tmp/remote; echo 2 > a; git commit -qam Work").ok();
        let (inside, push) = (Inside::of(&sandbox), "git push -q /tmp/remote HEAD:refs/heads/work");
        inside.freeze(WORKER);
        let client = world.command(&["exec", &sandbox.id, "--call", "push", "-c", push]).start();
        wait_until_journalled(&sandbox, "push");
        // No one is left who knows of the call, and the next attempt has nothing to do.
        drop(client);
        world.kill_keepers();
        inside.signal(RUNNER, Signal::KILL);
        eventually("the worker's end", || inside.named(WORKER).is_empty());
        assert_eq!(sandbox.sh("git -C /tmp/remote branch").ok().stdout, "");

        if issued_again {
            call(&sandbox, push).ok();
        }
        let finished = sandbox.run("finish", &["--json"]).exits(if issued_again { 0 } else { 125 }).json();
        assert_eq!(finished["lost"], if issued_again { json!([]) } else { json!(["push"]) });
        assert_eq!((&finished["complete"], sandbox.status()), (&json!(issued_again), "stopped".into()));
        sandbox.run("exec", &["--call", "push", "-c", push]).exits(125).says("did not run");
    }
}
