//! The persistent shell.

use prestage::calls::{CallOutput, CancelCall, ShellCall};
use prestage::model::Outcome;
use rustix::process::Signal;

use super::{begin, call, launch};
use crate::support::{World, eventually, until_running, with_time_enough};

#[test]
fn a_shell_keeps_its_state_and_gives_each_call_its_own_output_and_code() {
    let world = World::new();
    let sandbox = launch(&world, &[]);
    assert_eq!(call(&sandbox, "cat").ok().stdout, "");
    call(&sandbox, "cd /tmp; export K=1; declare plain=2; f() { echo 3; }; (until [ -e go ]; do sleep 0.02; done; echo late; touch alive) &").ok();
    let third = call(
        &sandbox,
        "touch go; until [ -e alive ]; do sleep 0.02; done; echo $PWD $K $plain $(f); echo oops >&2; (exit 7)",
    );
    assert_eq!((third.code, &*third.stdout, &*third.stderr), (7, "/tmp 1 2 3\n", "oops\n"));
    assert_eq!(call(&sandbox, r"printf 'a\377\000b'; false").exits(1).bytes, b"a\xff\0b");
    assert_eq!(call(&sandbox, "echo a > /dev/stdout; id -un").ok().stdout, "a\nsandbox\n");
    assert_eq!(sandbox.run("exec", &["--shell", "other", "-c", "echo $PWD $K"]).ok().stdout, "/home/sandbox\n");
}

#[test]
fn no_text_confuses_the_shell() {
    let world = World::new();
    let sandbox = launch(&world, &[]);
    let pid = call(&sandbox, "echo $$").ok().stdout;
    assert_eq!(call(&sandbox, "cat <<E\nhi\nE").ok().stdout, "hi\n");
    assert_eq!(call(&sandbox, "echo a # note").ok().stdout, "a\n");
    call(&sandbox, "echo \"open").exits(2).says("unexpected EOF");
    call(&sandbox, "if true; then").exits(2);
    call(&sandbox, "return 4").exits(4);
    let odd =
        ["", "true &", "break", "continue", "exec >/dev/null 2>&1 </dev/null", "exec 3>&1 10>&1", "IFS=0; set -Cu"];
    for text in odd.into_iter().chain(["read() { :; }; echo() { :; }; unset -f echo", "set -x", "set +x"]) {
        call(&sandbox, text).ok();
    }
    let after = call(&sandbox, "echo \"$$\"").ok();
    assert_eq!((after.stdout, &*after.stderr), (pid, ""));
}

#[test]
fn a_shell_that_dies_answers_at_once_and_is_replaced_with_its_folder_and_exports() {
    let world = World::new();
    let sandbox = launch(&world, &[]);
    call(&sandbox, "mkdir 'a b'; cd 'a b'; export K=$'1\\n\\'2'; unset LANG; sleep 601 &").ok();
    call(&sandbox, &until_running(1, "sleep 601")).ok();
    for (text, code) in [("exit 3", 3), ("exec true", 0), ("kill -9 $$", 137), ("set -e; false; echo ran", 1)] {
        call(&sandbox, text).exits(code).says("the shell ended").never_says("ran");
        let next = call(&sandbox, "echo \"$PWD $K ${LANG-none}\"; pgrep -cx sleep").ok();
        assert_eq!((&*next.stdout, &*next.stderr), ("/home/sandbox/a b 1\n'2 none\n1\n", ""), "after {text}");
    }
    call(&sandbox, "export K=last; exit").ok();
    let pid = call(&sandbox, "echo $$").ok().stdout;
    sandbox.sh(&format!("kill -9 {pid}")).ok();
    assert_eq!(call(&sandbox, "echo $K").ok().says("the shell had ended").stdout, "last\n");
    assert_eq!(call(&sandbox, "kill -STOP $$; echo woken").ok().stdout, "woken\n");
}

#[test]
fn a_call_never_runs_in_another_folder_than_its_caller_expects() {
    let world = World::new();
    let sandbox = launch(&world, &[]);
    call(&sandbox, "mkdir gone; cd gone; rmdir ../gone; exit").ok();
    call(&sandbox, "touch wrong").exits(125).says("did not run").says("folder is gone");
    assert_eq!(call(&sandbox, "pwd; ls").ok().stdout, "/home/sandbox\n");
}

#[test]
fn a_timeout_or_a_cancellation_ends_the_whole_tree_and_spares_earlier_services() {
    let world = World::new();
    let sandbox = launch(&world, &[]);
    call(&sandbox, "cd /tmp; sleep 601 & (setsid sleep 601 &)").ok();
    call(&sandbox, &until_running(2, "sleep 601")).ok();
    let tree = "(setsid sleep 602 &); sleep 602 & echo began; : > ~/began; while :; do :; done; touch after";
    // By its command line, so that no process counts that has ended and has yet to be reaped.
    let left = || call(&sandbox, "pgrep -af '^sleep ' | cut -d' ' -f3; ls; pwd").ok().stdout;

    let timed_out = with_time_enough(|limit| {
        let ran = sandbox
            .run("exec", &["--timeout", &format!("{limit}ms"), "-c", &format!("(trap '' TERM; sleep 602) & {tree}")]);
        sandbox.has("~/began").then_some(ran)
    });
    timed_out.exits(124).says("began");
    assert_eq!(left(), "601\n601\n/tmp\n");
    let mut interrupted = begin(&world, &sandbox, &["-c", tree]);
    interrupted.signal(Signal::INT);
    interrupted.finish().exits(130).says("cancelled");
    assert_eq!(left(), "601\n601\n/tmp\n");
    let named = begin(&world, &sandbox, &["--call", "slow", "-c", tree]);
    sandbox.run("calls", &["--cancel", "slow"]).ok().says("130");
    named.finish().exits(130);
    assert_eq!(left(), "601\n601\n/tmp\n");
}

#[test]
fn named_shells_run_side_by_side_and_one_shell_takes_turns() {
    let world = World::new();
    let sandbox = launch(&world, &[]);
    let waiting = begin(&world, &sandbox, &["-c", "echo began; until [ -e go ]; do sleep 0.02; done"]);
    sandbox.run("exec", &["--timeout", "100ms", "-c", "touch early"]).exits(125).says("did not run").says("busy");
    assert_eq!(sandbox.run("exec", &["--shell", "two", "-c", "ls; touch go"]).ok().stdout, "");
    waiting.finish().ok();
}

#[test]
fn all_output_is_streamed_and_what_is_kept_is_bounded() {
    let world = World::new();
    let sandbox = launch(&world, &[]);
    let expected: String = (1..=1_000_000).map(|number| format!("{number}\n")).collect();
    let args = ["--call", "long", "-c", "seq 1000000"];
    assert!(sandbox.run("exec", &args).ok().stdout == expected);

    let again = sandbox.run("exec", &args).ok().says("were not kept").stdout;
    assert!(again.len() < 2 << 20 && again.starts_with("1\n2\n") && again.ends_with("\n1000000\n"));
    let answer = sandbox.run("exec", &["--json", "--max-output", "8B", "-c", "seq 1000000"]).ok().json();
    assert_eq!(answer["stdout"], format!("1\n2\n\n[{} bytes left out]\n000\n", expected.len() - 8));
    let mixed = call(&sandbox, "for i in {1..20000}; do printf a; printf b >&2; done").ok();
    assert_eq!((mixed.stdout.len(), mixed.stderr.len()), (20_000, 20_000));
    let endless = with_time_enough(|limit| {
        let text = "seq 1000; : > ~/began; yes";
        let ran = sandbox.run("exec", &["--timeout", &format!("{limit}ms"), "--max-output", "1KiB", "-c", text]);
        sandbox.has("~/began").then_some(ran)
    });
    endless.exits(124).says("left out");
}

#[test]
fn a_shell_cannot_look_into_a_service_that_had_a_secret() {
    let mut world = World::new();
    world.set("S", "tangerine-90417x");
    let sandbox = world.set_up(&format!("sleep 603 & {}", until_running(1, "sleep 603")), &["--secret", "S"]);
    let look = "env; sudo cat /proc/$(pgrep -x sleep)/{environ,maps} /proc/$PPID/maps";
    call(&sandbox, look).exits(1).says("Permission denied").never_says("tangerine").never_says("[heap]");
}

#[tokio::test]
async fn the_library_streams_cancels_and_answers() {
    let world = World::new();
    let sandbox = launch(&world, &[]);
    let (launcher, id) = (world.launcher(), sandbox.id.parse().unwrap());
    let mut running = launcher.call(ShellCall::new(&id, "echo began; sleep 600")).await.unwrap();
    assert!(matches!(running.next().await.unwrap(), CallOutput::Bytes(_, bytes) if bytes == b"began\n"));
    launcher.run(CancelCall { id: id.clone(), call: running.id().into() }).await.unwrap();
    assert_eq!(running.answer().await.unwrap().outcome, Outcome::Exited { code: 130 });

    let answered = launcher.run(ShellCall::new(&id, format!("wc -c <<< {}", "x".repeat(1 << 20)))).await.unwrap();
    assert_eq!((answered.outcome, &answered.stdout[..]), (Outcome::Exited { code: 0 }, &b"1048577\n"[..]));
    assert_eq!(launcher.run(ShellCall::new(&id, "a\0b")).await.unwrap_err().code, "call.text");
    eventually("both calls on the timeline", || sandbox.events("call_finished").len() == 2);
}
