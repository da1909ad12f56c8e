//! The setup script's contract, and scripts that would hang a launch.

use serde_json::json;

use crate::support::{Run, Sandbox, Terminal, World, until_running, with_time_enough};

fn step_names(sandbox: &Sandbox) -> Vec<String> {
    sandbox.events("step_started").iter().map(|event| event["name"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn the_script_runs_as_sandbox_in_the_repository_before_the_agent() {
    let world = World::new();
    let repo = world.repo("shop", &[("marker", "tracked\n")]);
    let script =
        world.script(r#"sleep 0.2; echo "${BASH_VERSION:+bash} $(whoami) $(sudo whoami) $(cat marker)" > ~/seen"#);
    let ran = world.run(&["run", repo.path(), "--script", &script, "--", "bash", "-c", "cat ~/seen marker"]).ok();
    assert_eq!(ran.stdout, "bash sandbox root tracked\ntracked\n");
    assert!(world.set_up("echo in $PWD", &[]).logs().contains("in /home/sandbox\n"));
}

#[test]
fn a_prompt_gets_no_answer_even_when_the_caller_has_a_terminal() {
    let world = World::new();
    let check = r#"echo "$COREPACK_ENABLE_DOWNLOAD_PROMPT $GIT_TERMINAL_PROMPT $DEBIAN_FRONTEND""#;
    let script = format!(
        "read -p 'Proceed? ' x || echo no-input >> ~/seen
         (: < /dev/tty) 2> /dev/null || [ -t 1 ] || echo no-terminal >> ~/seen
         {check} >> ~/seen"
    );
    let agent = format!("cat ~/seen; {check}");
    let run = world.command(&["run", "--no-repo", "--script", &world.script(script), "--", "bash", "-c", &agent]);
    let (_terminal, running) = Terminal::start(run);
    running.finish().ok().says("no-input\r\nno-terminal\r\n0 0 noninteractive\r\n0 0 noninteractive\r\n");
}

#[test]
fn steps_go_on_the_timeline_with_their_durations() {
    let world = World::new();
    let sandbox = world.set_up("echo ::step::First one; echo out; echo ::step::Second; echo err >&2", &[]);
    assert_eq!(sandbox.launched.json()["status"], "ready");
    assert_eq!(step_names(&sandbox), ["First one", "Second"]);
    let finished = sandbox.events("step_finished");
    assert!(finished.len() == 2 && finished.iter().all(|step| step["ok"] == true && step["duration_ms"].is_u64()));
    let timeline = sandbox.timeline();
    assert!(timeline.iter().zip(1..).all(|(event, seq)| event["seq"] == seq && event["time"].is_string()));
    assert!(sandbox.logs().contains("out\n") && sandbox.logs().contains("err\n"));
    sandbox.run("timeline", &[]).ok().says("First one");
    sandbox.launched.says("First one").never_says("\x1b");
}

#[test]
fn a_terminal_shows_the_current_step_and_its_latest_output_live() {
    let world = World::new();
    let script = world.script(r"echo ::step::Fetch; printf 'title\033]0;taken\007\n'; echo still-going; sleep 600");
    let (_terminal, running) = Terminal::start(world.command(&["launch", "--no-repo", "--script", &script]));
    running.wait_for("Fetch");
    running.wait_for("still-going");
    assert!(!running.printed().contains("\x1b]0;"), "the script drove the terminal");
}

#[test]
fn a_launch_that_hangs_can_be_looked_into() {
    let world = World::new();
    let script = world.script("echo ::step::Wait for the database; echo connecting; sleep 600");
    let launching = world.command(&["launch", "--no-repo", "--script", &script]).start();
    launching.wait_for("connecting");
    let launch = world.launches().remove(0);
    assert_eq!(launch["status"], "starting");
    let id = launch["id"].as_str().unwrap();
    world.run(&["timeline", id]).ok().says("Wait for the database");
    world.run(&["logs", id]).ok().says("connecting");
    world.run(&["rm", "--force", id]).ok();
    launching.finish().exits(125);
}

#[test]
fn under_continue_a_failure_is_a_warning_that_stays_in_sight() {
    let world = World::new();
    let script = "echo EARLY=1 >> $PS_ENV; echo ::step::Migrate; exit 7";
    let sandbox = world.set_up(script, &[]);
    assert_eq!(sandbox.status(), "ready");
    assert!(sandbox.warnings().contains("Migrate") && sandbox.warnings().contains('7'), "{}", sandbox.launched);
    assert_eq!(sandbox.events("step_finished")[0]["ok"], false);
    sandbox.sh(r#"[ "$EARLY" = 1 ] && cat "$PRESTAGE_STATUS""#).ok().says("Migrate");
    world.run(&["ls"]).ok().says("Migrate");

    let ran =
        world.run(&["run", "--no-repo", "--script", &world.script(script), "--", "sh", "-c", "echo AGENT >&2"]).ok();
    let (before, after) = ran.stderr.split_once("AGENT").unwrap();
    assert!([before, after].iter().all(|shown| shown.contains("warning") && shown.contains("Migrate")), "{ran}");
}

#[test]
fn under_fail_a_failure_stops_the_launch_and_keeps_its_record() {
    let world = World::new();
    let script = "echo ::step::Migrate; echo no such table; exit 7";
    let sandbox = world.set_up(script, &["--on-failure", "fail"]);
    assert_eq!(sandbox.launched.clone().exits(125).says("Migrate").says("7").json()["status"], "failed");
    assert!(sandbox.logs().contains("no such table"));
    assert_eq!(sandbox.events("setup_finished")[0]["outcome"], json!({"result": "exited", "code": 7}));
    sandbox.sh("true").exits(125);
    let run = ["run", "--no-repo", "--script", &world.script(script), "--on-failure", "fail", "--", "echo", "AGENT"];
    world.run(&run).exits(125).never_says("AGENT");
    world.expect_no_sandbox();
}

#[test]
fn a_timeout_runs_exit_traps_and_leaves_no_child() {
    let world = World::new();
    let script = format!(
        "trap 'echo cleaned > ~/trap' EXIT; echo ::step::Stuck
        (trap '' TERM; sleep 600) & setsid sleep 600 & (setsid sudo sleep 600 &)
        {}; : > ~/began; wait",
        until_running(3, "sleep 600")
    );
    let sandbox = with_time_enough(|limit| {
        Some(world.set_up(&script, &["--timeout", &format!("{limit}ms")])).filter(|sandbox| sandbox.has("~/began"))
    });
    assert!(sandbox.warnings().contains("Stuck"), "{}", sandbox.launched);
    assert_eq!(sandbox.events("setup_finished")[0]["outcome"]["result"], "timed_out");
    assert_eq!(sandbox.sh("cat ~/trap; pgrep -cf '^sleep '").stdout, "cleaned\n0\n");
}

#[test]
fn settings_past_their_limits_are_refused_before_anything_starts() {
    let world = World::new();
    for wrong in
        [["--script", &world.script("true"), "--timeout", "61m"], ["--script", "missing.sh", "--timeout", "1m"]]
    {
        let ran = world.run(&[&["launch", "--no-repo"], &wrong[..]].concat());
        assert!(
            [2, 125].contains(&ran.code) && ["60", "missing.sh"].iter().any(|cause| ran.stderr.contains(cause)),
            "{ran}"
        );
    }
    world.expect_no_sandbox();
}

#[test]
fn a_service_neither_holds_up_the_launch_nor_dies_of_a_closed_pipe() {
    let world = World::new();
    let service =
        "(until [ -e ~/go ]; do sleep 0.05; done; seq 200000; echo tick; touch ~/alive) & sleep 600 & echo ready";
    let sandbox = world.set_up(service, &[]);
    assert_eq!(sandbox.warnings(), "");
    sandbox.sh("touch ~/go; until [ -e ~/alive ]; do sleep 0.05; done").ok();
    sandbox.sh(&until_running(1, "sleep 600")).ok();
    crate::support::eventually("the service's output", || sandbox.logs().contains("tick"));
}

#[test]
fn a_service_that_never_stops_printing_does_not_hold_up_the_launch() {
    let world = World::new();
    let sandbox = world.set_up("yes chatter 2>&1 & echo $! > ~/pid", &[]);
    assert_eq!(sandbox.warnings(), "");
    sandbox.sh("kill $(cat ~/pid)").ok();
}

#[test]
fn a_huge_line_or_stray_bytes_hide_no_step_and_the_log_keeps_head_and_tail() {
    let world = World::new();
    let script = r"echo first; head -c 50000000 /dev/zero | tr '\0' x; echo; echo ::step::Next
                   printf 'a\377\000b\n'; echo ::step::Last; yes 'a line of an ordinary build, one of very many' | head -c 50000000; echo last";
    let sandbox = world.set_up(script, &[]);
    assert_eq!(step_names(&sandbox), ["Next", "Last"]);
    let logs = sandbox.logs();
    assert!(logs.starts_with("first\n") && logs.ends_with("last\n") && logs.len() < 25_000_000, "{} bytes", logs.len());
}

#[test]
fn a_script_saved_on_windows_runs() {
    let world = World::new();
    let sandbox = world.set_up("\u{feff}set -euo pipefail\r\necho ::step::One\r\necho A=1 >> \"$PS_ENV\"\r\n", &[]);
    assert_eq!((sandbox.warnings(), step_names(&sandbox)), (String::new(), vec!["One".to_owned()]));
    assert_eq!(sandbox.sh("echo $A").ok().stdout, "1\n");
}
