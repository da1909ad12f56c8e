//! When a binding begins and ends, and what a rotation does.

use super::calling;
use super::lab::{API, Lab, TOKEN};
use crate::support::{Run, eventually};

const ROTATED: &str = "damson-55128y-Rw7";
const SCOPE: &str = "--scope local/default/no-repo";

#[test]
fn a_profiles_binding_ends_at_the_hand_over_on_open_connections_too() {
    let lab = Lab::new();
    lab.store("secret set KEY", TOKEN).ok();
    let script = calling(
        r#"call /
        echo "https://ci:$KEY@api.example.test" > ~/login; echo "KEY=$KEY" >> $PS_ENV
        (call /events -N > ~/events || touch ~/cut) &
        mkfifo ~/requests
        openssl s_client -ign_eof -connect api.example.test:443 <> ~/requests &> ~/idle &
        until grep -qs first ~/events && grep -qs 'Verify return' ~/idle; do sleep 0.05; done"#,
    );
    lab.world.typed("plugin add bundled:strict-leaks").ok();
    let sandbox = lab.world.set_up(&script, &["--secret", &format!("KEY@{API}"), "--on-failure", "fail"]);
    assert_eq!((sandbox.warnings().as_str(), sandbox.logs().lines().next()), ("", Some("welcome")));
    eventually("the stream to be cut", || sandbox.sh("test -e ~/cut").code == 0);
    assert_eq!(sandbox.sh(&calling("call /")).ok().stdout, "refused\n");
    let late = r"printf 'GET / HTTP/1.1\r\nHost: api.example.test\r\nX-Api-Key: %s\r\n\r\n' $KEY > ~/requests
        until grep HTTP/1.1 ~/idle; do sleep 0.05; done";
    sandbox.sh(late).ok().says(" 401 ");
    lab.expect_no_token_in(&sandbox);
}

#[test]
fn a_placeholder_in_a_snapshot_serves_the_start_script_of_a_warm_launch() {
    let lab = Lab::new();
    lab.store(&format!("secret set KEY --host {API}"), TOKEN).ok();
    lab.store(&format!("env set OTHER --host {API}"), TOKEN).ok();
    let (setup, start) =
        (lab.world.script("echo $KEY $OTHER > ~/keys"), calling("for KEY in $(< ~/keys); do call /; done"));
    let add = format!("profile add app --default --snapshot --secret KEY --script {setup} --start");
    lab.world.typed(&format!("{add} {}", lab.world.script(start))).ok();
    lab.world.launch(&["--no-repo"]);
    let warm = lab.world.launch(&["--no-repo"]);
    assert_eq!((warm.launched.json()["warm"].as_bool(), warm.logs().as_str()), (Some(true), "welcome\nwelcome\n"));
}

#[test]
fn a_secret_that_is_rotated_during_setup_is_sent_with_the_next_request() {
    let lab = Lab::new();
    lab.store(&format!("secret set KEY --host {API}"), TOKEN).ok();
    let script = lab.world.script(calling("until call /waiting | grep welcome; do sleep 0.1; done"));
    lab.accept(ROTATED);
    let launch = lab.world.command(&["launch", "--no-repo", "--script", &script, "--secret", "KEY"]).start();
    eventually("a request", || !lab.heard().is_empty());
    lab.store("secret set KEY", ROTATED).ok().says("only for api.example.test");
    launch.finish().ok().never_says("warning");
}

#[test]
fn a_variables_binding_lasts_from_when_it_is_made_until_it_is_removed() {
    let lab = Lab::new();
    let sandbox = lab.world.launch(&["--no-repo"]);
    sandbox.sh("! printenv JAVA_TOOL_OPTIONS").ok();
    lab.store(&format!("env set KEY --host {API} {SCOPE}"), TOKEN).ok().says("1 running sandbox");
    sandbox.sh("echo $KEY > ~/key; grep -c placeholder /run/prestage/project-env.json").ok();
    let answer = || sandbox.sh(&calling("KEY=$(< ~/key); call /")).ok().stdout;
    assert_eq!(answer(), "welcome\n");
    lab.world.kill_keepers();
    assert_eq!(answer(), "welcome\n");
    sandbox.run("stop", &[]).ok();
    sandbox.run("start", &[]).ok();
    assert_eq!(answer(), "welcome\n");

    // One connection, with a request on each side of the rotation.
    let client = ["exec", &sandbox.id, "--", "openssl", "s_client", "-quiet", "-connect", "api.example.test:443"];
    let mut open = lab.world.command(&client).start();
    let request = |path: &str| {
        format!("GET {path} HTTP/1.1\r\nHost: {API}\r\nX-Api-Key: prestage-placeholder-variable-KEY\r\n\r\n")
    };
    open.write(request("/"));
    open.wait_for("welcome");
    lab.accept(ROTATED);
    lab.store("env set KEY", ROTATED).ok().says("only for api.example.test");
    open.write(request("/v2/"));
    open.wait_for("{}");

    lab.world.typed("env rm KEY").ok();
    open.finish();
    assert_eq!(answer(), "refused\n");
}
