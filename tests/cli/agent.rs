//! The agent on pipes and on a terminal, and a sandbox's stops and starts.

use crate::support::{Run, Terminal, World, eventually, until_running};

#[test]
fn on_pipes_the_streams_stay_apart_and_the_exit_code_is_the_agents() {
    let world = World::new();
    let agent = "[ -t 0 ] || [ -t 1 ] || tr a-z A-Z; echo aside >&2; exit 42";
    let ran = world.command(&["run", "--no-repo", "--", "bash", "-c", agent]).finish_with("hello\n").exits(42);
    assert_eq!(ran.says("aside").stdout, "HELLO\n");
    world.expect_no_sandbox();
}

#[test]
fn any_bytes_pass_through_a_command_unchanged() {
    let world = World::new();
    let sandbox = world.launch(&["--no-repo"]);
    let bytes: Vec<u8> = (0..20_000_000_u32).map(|number| (number % 251) as u8).collect();
    assert!(world.command(&["exec", &sandbox.id, "--", "cat"]).finish_with(&bytes).ok().bytes == bytes);
    assert_eq!(
        sandbox.run("exec", &["--", "printf", "%s|", "a b", "", "$HOME", "--json"]).ok().stdout,
        "a b||$HOME|--json|"
    );
}

#[test]
fn a_command_ends_with_its_own_code_or_with_the_reason_it_did_not_run() {
    let world = World::new();
    let sandbox = world.launch(&["--no-repo"]);
    sandbox.sh("kill -9 $$").exits(137);
    sandbox.sh("sleep 600 & exit 3").exits(3);
    let missing = sandbox.run("exec", &["--", "no-such-program"]).says("no-such-program");
    assert!([125, 127].contains(&missing.code), "{missing}");
    world.run(&["exec", "0000000000", "--", "true"]).exits(125).says("prestage ls");
}

#[test]
fn a_reader_that_has_had_enough_ends_the_command() {
    let world = World::new();
    let sandbox = world.launch(&["--no-repo"]);
    let pipeline = r#""$0" exec "$1" -- yes | head -n 1"#;
    let ran = world.program("bash").args(["-c", pipeline, crate::support::PRESTAGE, &sandbox.id]).finish().ok();
    assert_eq!((ran.stdout.as_str(), ran.stderr.as_str()), ("y\n", ""));
    eventually("the command's end", || sandbox.sh("pgrep -x yes").code == 1);
}

#[test]
fn on_a_terminal_the_agent_gets_its_size_resizes_and_ctrl_c() {
    let world = World::new();
    let agent = r#"trap 'echo "now $(stty size)"' WINCH; trap 'echo interrupted; exit 9' INT
        echo "$TERM $(stty size < /dev/tty)"; read -r line; echo "got $line"; while :; do sleep 0.05; done"#;
    let (terminal, mut running) = Terminal::start(world.command(&["run", "--no-repo", "--", "bash", "-c", agent]));
    running.wait_for("xterm-256color 24 80");
    running.write("tyq\x7fped\r");
    running.wait_for("got typed");
    terminal.resize(50, 132);
    running.wait_for("now 50 132");
    running.write("\x03");
    running.finish().exits(9).says("interrupted");
    assert!(terminal.is_cooked());
}

#[test]
fn a_shell_has_job_control_and_the_agents_environment() {
    let world = World::new();
    let sandbox = world.set_up("echo GREETING=violet >> $PS_ENV", &[]);
    let (_terminal, mut shell) = Terminal::start(world.command(&["shell", &sandbox.id]));
    shell.wait_for("$ ");
    shell.write("sudo sh -c \"echo $GREETING-$((6 * 7)); exec sleep 600\"\r");
    shell.wait_for("violet-42");
    sandbox.sh(&until_running(1, "sleep 600")).ok();
    shell.write("\x03");
    eventually("the job's end", || sandbox.sh("pgrep -f 'sleep 60[0]'").code == 1);
    shell.write("exit 5\r");
    shell.finish().exits(5).never_says("no job control");
}

#[test]
fn a_stopped_sandbox_comes_back_with_its_files_and_names_the_services_that_are_down() {
    let world = World::new();
    let service = format!("perl -e 'sleep 600' & {}", until_running(1, "perl -e sleep 600"));
    let sandbox = world.set_up(&format!("echo A=1 >> $PS_ENV; echo once >> ~/runs; {service}"), &[]);
    sandbox.sh("echo kept | sudo tee /etc/note").ok();
    sandbox.run("stop", &[]).ok();
    assert_eq!(sandbox.status(), "stopped");
    sandbox.sh("true").exits(125).says("prestage start");
    sandbox.run("start", &[]).ok().says("perl");
    assert_eq!(sandbox.sh("cat /etc/note ~/runs; echo $A").ok().stdout, "kept\nonce\n1\n");

    sandbox.run("stop", &[]).ok();
    assert_eq!(world.run(&["run", "--resume", &sandbox.id, "--", "cat", "/etc/note"]).ok().stdout, "kept\n");
}

#[test]
fn a_removed_sandbox_leaves_its_record_and_nothing_else() {
    let world = World::new();
    let sandbox = world.set_up("echo hello; sudo install -d -m 0 /opt/closed/deep", &[]);
    sandbox.run("rm", &["--force"]).ok();
    assert_eq!((sandbox.status(), sandbox.logs()), ("removed".into(), "hello\n".into()));
    world.expect_no_sandbox();
    sandbox.sh("true").exits(125);
}
