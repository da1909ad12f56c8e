//! The bundled parsers and policies, in launches.

use super::{add, github_token};
use crate::support::{Run, World};

#[test]
fn a_script_written_for_github_actions_carries_over() {
    let world = World::new();
    let script = "echo ::group::Lint; echo '::warning file=app.js,line=7::Missing semicolon'; echo ::endgroup::
        echo ::error::No tests found";
    let sandbox = world.set_up(script, &[]);
    assert_eq!(sandbox.events("step_finished")[0]["name"], "Lint");
    let annotations = sandbox.events("annotation");
    assert_eq!(
        [&annotations[0]["file"], &annotations[0]["plugin"], &annotations[1]["level"]],
        ["app.js", "steps", "error"]
    );
    sandbox.run("timeline", &[]).ok().says("app.js:7").says("Missing semicolon");
}

#[test]
fn unknown_credentials_and_real_private_keys_are_redacted_even_from_a_service() {
    let world = World::new();
    let mut script = format!("echo token={}\n", github_token());
    let mut material = Vec::new();
    for command in [
        "openssl genpkey -algorithm RSA",
        "openssl ecparam -name prime256v1 -genkey -noout",
        "openssl genpkey -algorithm ED25519",
    ] {
        let key = world.program("bash").args(["-c", command]).finish().ok().stdout;
        material.extend(key.lines().filter(|line| !line.starts_with('-') && line.len() > 8).map(String::from));
        script +=
            &format!("key='{key}'; echo \"$key\"; echo $key; echo \"$key\" | sed 's/^/#5 0.31 /'; echo ${{key@Q}}\n");
    }
    script += &format!("(until [ -e /tmp/go ]; do sleep 0.05; done; echo later {}) &", github_token());
    let sandbox = world.set_up(&script, &[]);
    sandbox.sh("touch /tmp/go").ok();
    crate::support::eventually("the service's line", || sandbox.logs().contains("later ***"));
    let shown = sandbox.logs() + &sandbox.launched.stderr;
    assert!(shown.contains("token=***") && material.iter().all(|line| !shown.contains(line)), "{shown}");
    sandbox.run("timeline", &[]).ok().says("github-token").says("private-key").says("leaks");
}

#[test]
fn real_install_logs_lockfiles_and_local_urls_raise_no_alarm() {
    let world = World::new();
    let lockfile = std::fs::read_to_string(crate::support::project_path("Cargo.lock")).unwrap();
    let repo = world.repo("shop", &[("Cargo.lock", &lockfile)]);
    let script = world.script(
        "cat Cargo.lock /var/lib/dpkg/status /etc/ssl/certs/ca-certificates.crt
        sudo apt-get update; sudo apt-get install -y ssl-cert; dpkg -L ssl-cert
        echo postgres://app:app@localhost/app; echo DATABASE_URL=postgres://app:app@localhost/app >>$PS_ENV",
    );
    add(&world, "bundled:strict-leaks", "acme", &[]).ok();
    let sandbox = world.launch_slowly(&[repo.path(), "--scope", "acme", "--script", &script, "--on-failure", "fail"]);
    assert_eq!(sandbox.events("credential_found"), Vec::<serde_json::Value>::new());
    assert_eq!(sandbox.warnings(), "");
    sandbox.sh("sudo grep -q PRIVATE /etc/ssl/private/ssl-cert-snakeoil.key").ok();
}

#[test]
fn only_a_team_that_opts_in_has_files_and_hand_over_judged_for_unknown_credentials() {
    let world = World::new();
    let hand_over = format!("echo GH={} >>$PS_ENV; echo PORT=1 >>$PS_ENV", github_token());
    let write = format!("echo token={} >~/.npmrc", github_token());
    let sandbox = world.set_up(&format!("{hand_over}; {write}"), &[]);
    assert_eq!(sandbox.sh("echo $GH").ok().stdout.trim(), github_token());

    add(&world, "bundled:strict-leaks", "acme", &[]).ok();
    let sandbox = world.set_up(&hand_over, &["--scope", "acme"]);
    assert_eq!(sandbox.sh("echo $GH,$PORT").ok().stdout, ",1\n");
    assert!(sandbox.warnings().contains("github-token") && sandbox.warnings().contains("strict-leaks"));
    let stopped = world.try_launch(&["--no-repo", "--scope", "acme", "--script", &world.script(&write)]).launched;
    stopped.exits(125).says(".npmrc").says("strict-leaks").never_says(&github_token());
    world.set_up(&write, &["--scope", "acme", "--allow-path", "~/.npmrc"]);
}
