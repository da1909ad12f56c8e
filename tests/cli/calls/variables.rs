//! A project's variables.

use rustix::process::{Signal, kill_process};

use super::{SCOPE, begin, call, launch};
use crate::support::{Ran, Run, Terminal, World, eventually, freeze, until_running};

const VALUE: &str = "tangerine-90417x";

#[track_caller]
fn env(world: &World, args: &[&str]) -> Ran {
    world.run(&[&["env"], args, &["--scope", SCOPE]].concat())
}

fn set_sensitive(world: &World, name: &str, value: &str) {
    world
        .command(&["env", "set", name, "--sensitive", "--scope", SCOPE])
        .finish_with(format!("{value}\n"))
        .ok()
        .never_says(value);
}

#[test]
fn a_change_reaches_the_next_call_and_leaves_the_folder_the_exports_and_the_services() {
    let world = World::new();
    env(&world, &["set", "KEPT=project", "GONE=1"]).ok();
    let (sandbox, other) = (launch(&world, &[]), world.launch(&["--no-repo"]));
    call(
        &sandbox,
        "cd /tmp; export KEPT=mine NEW=mine; (while echo tick; do sleep 0.02; done; touch died) & sleep 601 &",
    )
    .ok();
    call(&sandbox, &until_running(1, "sleep 601")).ok();
    let during = begin(&world, &sandbox, &["-c", "echo began; until [ -e go ]; do sleep 0.02; done"]);

    assert_eq!(env(&world, &["set", "NEW=it's $(new)\nhere", "--json"]).ok().json()["reached"][0], *sandbox.id);
    env(&world, &["rm", "GONE"]).ok().says("1 running sandbox");
    sandbox.sh("touch /tmp/go").ok();
    during.finish().ok();
    let seen = call(&sandbox, r#"echo "$PWD $KEPT $NEW ${GONE-unset}"; ls; pgrep -cf '^sleep 601'"#)
        .ok()
        .says("variables changed");
    assert_eq!(seen.stdout, "/tmp mine it's $(new)\nhere unset\ngo\n1\n");
    assert_eq!(call(&sandbox, "true").ok().stderr, "");
    sandbox.run("exec", &["--", "printenv", "GONE"]).exits(1);
    other.run("exec", &["--", "printenv", "NEW"]).exits(1);

    let file = sandbox.sh("stat -f -c %T /run/prestage/project-env.json >&2; cat /run/prestage/project-env.json").ok();
    assert_eq!((&*file.stderr, &file.json()["variables"]["KEPT"]), ("tmpfs\n", &"project".into()));
    eventually("both changes on the timeline", || sandbox.events("variables_changed").len() == 2);
}

#[test]
fn an_agent_inside_gets_a_change_in_the_next_bash_that_it_starts() {
    let world = World::new();
    env(&world, &["set", "OLD=1", "OWN=project"]).ok();
    let sandbox = launch(&world, &[]);
    // Node gives its children sockets, on which bash may take itself for a remote shell.
    let agent = r#"use Socket; $| = 1; print "began\n"; <STDIN>; $ENV{OWN} = "agent";
        socketpair(A, B, AF_UNIX, SOCK_STREAM, 0); open STDIN, "<&A";
        system "bash", "-euc", 'echo $NEW ${OLD-unset} $OWN; NEW=inner bash -c "echo \$NEW"'"#;
    let mut inside = begin(&world, &sandbox, &["--", "perl", "-e", agent]);
    let (_terminal, mut person) = Terminal::start(world.command(&["shell", &sandbox.id]));
    person.wait_for("$ ");
    env(&world, &["set", "NEW=fresh"]).ok();
    env(&world, &["rm", "OLD"]).ok();
    inside.write("\n");
    assert_eq!(inside.finish().ok().stdout, "began\nfresh unset agent\ninner\n");
    person.write("true\recho is-$NEW\r");
    person.wait_for("is-fresh");
}

#[test]
fn a_sandbox_that_could_not_be_reached_catches_up_before_its_next_command() {
    let world = World::new();
    let sandbox = launch(&world, &[]);
    call(&sandbox, "true").ok();
    world.keepers().into_iter().for_each(freeze);
    env(&world, &["set", "A=1"]).ok().says("did not answer");
    world.keepers().into_iter().for_each(|pid| _ = kill_process(pid, Signal::CONT));
    assert_eq!(call(&sandbox, "echo $A").ok().stdout, "1\n");
    sandbox.run("stop", &[]).ok();
    env(&world, &["set", "A=2"]).ok();
    sandbox.run("start", &[]).ok();
    assert_eq!(call(&sandbox, "echo $A").ok().stdout, "2\n");
}

#[test]
fn the_hand_over_wins_at_launch_and_a_later_variable_wins_over_both() {
    let world = World::new();
    world.typed("env set WIDE=org A=org --scope acme").ok();
    env(&world, &["set", "A=project", "B=project"]).ok();
    let sandbox = launch(&world, &["--script", &world.script(r#"echo "A=script+$A" >> "$PS_ENV""#)]);
    let seen = || [call(&sandbox, "echo $A $B $WIDE").ok().stdout, sandbox.sh("echo $A $B $WIDE").ok().stdout];
    assert_eq!(seen(), ["script+project project org\n"; 2]);
    env(&world, &["set", "A=project"]).ok();
    world.typed("env set WIDE=later B=hidden --scope acme").ok();
    assert_eq!(seen(), ["project project later\n"; 2]);
    env(&world, &["rm", "A", "B"]).ok();
    assert_eq!(seen(), ["script+project hidden later\n"; 2]);
}

#[test]
fn a_sensitive_value_is_masked_everywhere_and_stops_no_launch() {
    let world = World::new();
    set_sensitive(&world, "KEY", VALUE);
    let script = r#"echo "setup $KEY"; echo "$KEY" > ~/kept; echo "URL=x:$KEY" >> "$PS_ENV"
        (until [ -e ~/go ]; do sleep 0.02; done; cat ~/go) &"#;
    let sandbox = launch(&world, &["--script", &world.script(script)]);
    assert_eq!(sandbox.warnings(), "");
    let print = format!("printf tanger; sleep 0.1; echo ine-90417x $URL ${{#KEY}}; cat kept >&2 # {VALUE}");
    for ran in [call(&sandbox, &print), sandbox.sh(&print)] {
        assert_eq!((&*ran.stdout, &*ran.stderr), ("*** x:*** 16\n", "***\n"));
    }
    set_sensitive(&world, "KEY", "pomelo-55-second");
    call(&sandbox, "echo service $KEY > tmp; mv tmp go").ok();
    eventually("the service's line", || sandbox.logs() == "setup ***\nservice ***\n");
    world.kill_keepers();
    assert_eq!(call(&sandbox, "echo $KEY; cat kept").ok().stdout, "***\n***\n");

    let (_terminal, mut person) = Terminal::start(world.command(&["shell", &sandbox.id]));
    person.write("echo is-$KEY\r");
    person.wait_for("is-***");
    person.write("#tan");
    person.wait_for("#tan");

    env(&world, &["list", "--json"]).ok().says("KEY").never_says("pomelo");
    sandbox.run("calls", &["--json"]).ok().says("# ***");
    assert_eq!([VALUE, "pomelo-55"].map(|value| world.stored_files_holding(value, &["machine"])), ["", ""]);
    world.run(&["cp", &format!("{}:kept", sandbox.id), "."]).ok();
    assert_eq!(std::fs::read_to_string(world.dir().join("kept")).unwrap(), format!("{VALUE}\n"));
}

#[test]
fn import_reads_a_dotenv_file_whole_or_not_at_all() {
    let world = World::bare();
    let file = world.file(
        ".env",
        format!(
            "\u{feff}export A=\"x # y\" # note\r\nB=\r\nC=\"top\r\nD=inner\"\r\nAPI_KEY={VALUE}\r\nE=${{HOME}}\r\n"
        ),
    );
    env(&world, &["import", &file]).ok().says("API_KEY (sensitive)").says("line 6").never_says(VALUE);
    env(&world, &["import", &world.file("bad", format!("Z=1\n{VALUE}\n"))]).exits(125).says("line 2").never_says(VALUE);
    let listed = env(&world, &["list", "--json"]).ok().json();
    let pairs: Vec<_> =
        listed.as_array().unwrap().iter().map(|it| (it["name"].as_str().unwrap(), it["value"].as_str())).collect();
    assert_eq!(
        pairs,
        [("A", Some("x # y")), ("API_KEY", None), ("B", Some("")), ("C", Some("top\nD=inner")), ("E", Some("${HOME}"))]
    );
}

#[test]
fn bad_variables_are_refused_with_their_cause() {
    let world = World::bare();
    env(&world, &["set", "A=1", "1B=2"]).exits(125).says("no digit first");
    env(&world, &["set", "PS_ENV=1"]).exits(125).says("itself");
    env(&world, &["set", &format!("A={VALUE}"), "--sensitive"]).exits(125).says("command line").never_says(VALUE);
    env(&world, &["set", &format!("A={}", "x".repeat(70_000))]).exits(125).says("64 KiB");
    env(&world, &["rm", "A"]).exits(125).says("no variable A");
}

#[test]
fn a_scan_counts_a_variable_as_set() {
    let world = World::sharing_plugins();
    let repo = world.repo("shop", &[(".env.example", "STRIPE_SECRET_KEY=\n")]);
    set_sensitive(&world, "STRIPE_SECRET_KEY", VALUE);
    assert_eq!(world.run(&["scan", repo.path(), "--scope", SCOPE, "--json"]).ok().json()["variables"][0]["set"], true);
}
