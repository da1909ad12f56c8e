//! Safety rules 1 to 3: a script's secret never reaches the agent, by output, hand-over, service or file.

use crate::support::{Run, Sandbox, World, command_lines, eventually, with_time_enough};

const SECRET: &str = "tangerine-90417x";
/// Matches the secret without holding it, so that a search does not find itself.
const PATTERN: &str = "tangerine-9041[7]x";

fn world() -> World {
    let mut world = World::new();
    world.set("S", SECRET);
    world
}

fn set_up<'a>(world: &'a World, script: &str, args: &[&str]) -> Sandbox<'a> {
    let sandbox = world.set_up(script, &[&["--secret", "S"], args].concat());
    sandbox.launched.clone().never_says(SECRET);
    for verb in ["timeline", "logs"] {
        sandbox.run(verb, &[]).ok().never_says(SECRET);
    }
    sandbox
}

#[test]
fn output_is_masked_in_every_form_however_it_is_written() {
    let mut world = world();
    world.set("LINES_", "aaa111\nbbb222");
    world.set("ODD", "k/9 z'@lime77");
    let script = r#"printf 'split %s' "${S::6}"; sleep 0.3; echo "${S:6}"
        printf 'streams %s' "${S::6}"; echo "${S:6}" >&2
        echo flat $LINES_
        echo "base64 $(echo "$S" | base64)"
        printf 'quoted %q\n' "$ODD"
        (set -x; : "$ODD")
        echo "::step::Use $S""#;
    let sandbox = set_up(&world, script, &["--secret", "LINES_", "--secret", "ODD"]);
    let logs = sandbox.logs();
    assert!(logs.starts_with("split ***\nstreams ***\nflat ***\nbase64 ***\nquoted ***\n+ : '***'\n"), "{logs}");
    assert_eq!(sandbox.events("step_started")[0]["name"], "Use ***");
}

#[test]
fn the_cut_of_a_long_line_never_shows_part_of_a_secret() {
    let world = world();
    let sandbox = set_up(&world, r#"printf ::step::; yes "$S" | head -n 400000 | tr '\n' ' '; echo"#, &[]);
    assert!(sandbox.logs().contains("***") && !sandbox.logs().contains("tang"));
    sandbox.run("timeline", &["--json"]).ok().never_says("tang");
}

#[test]
fn the_secret_is_in_no_environment_command_line_or_stored_file() {
    // Other tests put the usual value on command lines, and this one reads those of the whole machine.
    let (mut world, secret, pattern) = (World::new(), "bergamot-73092kq", "bergamot-7309[2]kq");
    world.set("S", secret);
    let sandbox = world.set_up(r#"echo "length ${#S} of $S"; sleep 600 &"#, &["--secret", "S"]);

    assert!(sandbox.logs().contains("length 16 of ***"));
    sandbox.launched.clone().never_says(secret);
    for verb in ["timeline", "logs"] {
        sandbox.run(verb, &[]).ok().never_says(secret);
    }
    sandbox.sh(r#"env; cat "$PRESTAGE_STATUS""#).ok().never_says(secret);
    sandbox
        .sh(&format!("sudo grep -rlsa -D skip '{pattern}' /home /tmp /run /etc /var /dev/shm /.prestage; true"))
        .ok()
        .never_says("/");
    assert_eq!(command_lines().find(|(_, line)| line.contains(secret)), None);
    assert_eq!(world.stored_files_holding(secret, &["layers"]), "");
}

#[test]
fn an_unresolved_secret_keeps_the_script_from_running() {
    let world = World::new();
    let sandbox = world.set_up("touch ~/ran", &["--secret", "NOWHERE"]);
    assert!(sandbox.warnings().contains("NOWHERE"), "{}", sandbox.launched);
    sandbox.sh("[ ! -e ~/ran ]").ok();
    world.set_up("true", &["--secret", "NOWHERE", "--on-failure", "fail"]).launched.exits(125).says("NOWHERE");
}

#[test]
fn a_handed_over_secret_is_refused_in_any_form_and_the_other_lines_apply() {
    let mut world = world();
    world.set("KEY", "aaa111\nBBB=222333");
    let script = r#"{ echo BEFORE=1; echo "PLAIN=$S"; echo "AUTH=$(printf u:%s "$S" | base64)"; echo "SPANS=$KEY"
          printf 'BLOCK<<E\nx\n%s\nE\n' "$S"; echo "$S"; echo AFTER=2; } >> "$PS_ENV"
        printf '/opt/%s/bin\n/opt/fine\n' "$S" >> "$PS_PATH""#;
    let sandbox = set_up(&world, script, &["--secret", "KEY"]);
    assert!(
        ["PLAIN", "AUTH", "BLOCK", "KEY"].iter().all(|name| sandbox.warnings().contains(name)),
        "{}",
        sandbox.launched
    );
    let env = sandbox.sh("env").ok().says("BEFORE=1").says("AFTER=2").says("PATH=/opt/fine:").never_says(SECRET);
    env.never_says("AUTH=").never_says("BLOCK=").never_says("aaa111").never_says("222333");
}

#[test]
fn a_service_lives_on_and_root_finds_its_secret_in_no_process() {
    let world = world();
    let script = r#"sleep 600 &
        setsid perl -e 'my $kept = "heap $ENV{S}"; sleep 600' "$S" &
        sudo -E sleep 600 &
        (until [ -e ~/go ]; do sleep 0.05; done; echo "later $S") &
        until [ "$(pgrep -cfx 'sleep 600')" = 2 ] && pgrep -x perl; do sleep 0.05; done"#;
    let sandbox = set_up(&world, script, &["--on-failure", "fail"]);
    sandbox.sh("pgrep -x perl && [ $(pgrep -cfx 'sleep 600') = 2 ]").ok();

    // It must find the plain word, or it proves nothing.
    assert!(sandbox.processes_holding("sleep").contains("/cmdline"));
    assert_eq!(sandbox.processes_holding(PATTERN), "");

    sandbox.sh("touch ~/go").ok();
    eventually("the service's line", || sandbox.logs().contains("later"));
    assert!(!sandbox.logs().contains(SECRET));
}

#[test]
fn a_secret_left_in_a_file_stops_the_launch_whatever_became_of_the_script() {
    let world = world();
    let succeeded = set_up(&world, r#"echo "//registry.example.com/:_authToken=$S" > ~/.npmrc"#, &[]);
    let failed = set_up(&world, r#"printf u:%s "$S" | base64 | sudo install -m 0 /dev/stdin /etc/auth; exit 1"#, &[]);
    let timed_out = with_time_enough(|limit| {
        let script = r#"echo "$S" | sudo tee -a /etc/issue; echo written; sleep 600"#;
        let sandbox = set_up(&world, script, &["--timeout", &format!("{limit}ms")]);
        if sandbox.logs().contains("written") {
            return Some(sandbox);
        }
        sandbox.run("rm", &["--force"]).ok();
        None
    });
    for (sandbox, path) in [(succeeded, "/home/sandbox/.npmrc"), (failed, "/etc/auth"), (timed_out, "/etc/issue")] {
        assert_eq!(sandbox.launched.exits(125).says(path).says(" S").says("allow").json()["status"], "failed");
    }
    world.expect_no_sandbox();
}

#[test]
fn a_secret_in_a_name_or_a_link_is_found_too() {
    let world = world();
    for script in [r#"touch ~/"$S""#, r#"ln -s "$S" ~/link"#, r#"mkdir ~/"$S""#] {
        set_up(&world, script, &[]).launched.exits(125).says("/home/sandbox/");
    }
}

#[test]
fn a_secret_in_a_temporary_file_is_deleted_and_other_files_stay() {
    let world = world();
    let sandbox = set_up(&world, r#"echo "$S" | tee /tmp/a /var/tmp/b /dev/shm/c; echo kept > /tmp/d"#, &[]);
    assert_eq!(sandbox.sh("cat /tmp/a /var/tmp/b /dev/shm/c /tmp/d").stdout, "kept\n");
}

#[test]
fn a_common_value_is_masked_and_stops_nothing() {
    let mut world = World::new();
    world.set("PASSWORD", "postgres");
    let sandbox = world.set_up(r#"echo "is $PASSWORD"; echo 'user = postgres' > ~/db.conf"#, &["--secret", "PASSWORD"]);
    assert!(sandbox.logs().contains("is ***"));
    assert!(sandbox.warnings().contains("PASSWORD"), "{}", sandbox.launched);
    sandbox.sh("cat ~/db.conf").ok().says("postgres");
}

#[test]
fn a_secret_does_not_appear_when_the_launch_is_refused() {
    let world = world();
    let script = world.script("true");
    let refused =
        world.command(&["launch", "--no-repo", "--script", &script, "--secret", &format!("S=x{SECRET:.9}")]).finish();
    assert_ne!(refused.never_says("tangerine").code, 0);
}
