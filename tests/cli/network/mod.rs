//! Network policy, from the profile to the wire. Every address here exists only in namespaces that the tests make.

pub mod servers;
pub mod site;
mod tools;

use serde_json::{Value, json};

use self::site::Site;
use crate::support::{Sandbox, World, eventually};

const PROJECT: [&str; 3] = ["--no-repo", "--scope", "acme/web/shop"];
/// Prints those of the hosts a, b and c that answer.
const PROBE: &str =
    "for host in a b c; do if curl -fs https://$host.example.com > /dev/null; then printf $host; fi; done; echo";

#[track_caller]
fn reached(sandbox: &Sandbox) -> String {
    sandbox.sh(PROBE).ok().stdout.trim().into()
}

/// Waits for the event about this host, and gives all that there are.
#[track_caller]
pub fn blocked(sandbox: &Sandbox, host: &str) -> Vec<Value> {
    eventually(format!("{host} on the timeline"), || {
        sandbox.events("connection_blocked").iter().any(|it| it["host"] == host)
    });
    sandbox.events("connection_blocked")
}

/// A site whose project has a profile with this script and these flags.
fn site_with(script: &str, flags: &str) -> Site {
    let site = Site::new(World::new());
    site.world.typed("project add acme/web/shop").ok();
    site.world.typed(&format!("profile add dev --scope acme --script {} {flags}", site.world.script(script))).ok();
    site
}

#[test]
fn each_phase_has_its_own_list_and_the_timeline_says_what_would_allow_the_rest() {
    let site = site_with(PROBE, "--allow a.example.com --setup-allow b.example.com");
    let sandbox = site.world.launch(&PROJECT);
    assert_eq!((sandbox.logs(), reached(&sandbox), reached(&sandbox)), ("ab\n".into(), "a".into(), "a".into()));
    sandbox.launched.clone().says("Blocked c.example.com: not allowed for setup by profile acme/dev");
    assert!(site.queries.all().iter().all(|query| !query.starts_with("c.")));

    sandbox.sh("sudo curl -sS https://192.0.2.2").exits(35).says("access denied");
    sandbox.sh("curl -sS -g 'http://[2001:db8::1]'").exits(7);
    sandbox.sh("sudo curl -sS --resolve d.example.com:443:192.0.2.2 https://d.example.com").exits(35);
    sandbox.sh("cat < /dev/tcp/a.example.com/22").exits(1).says("Connection refused");
    let events = blocked(&sandbox, "a.example.com");
    let listed: Vec<_> =
        events.iter().map(|it| format!("{} {} {}", it["phase"], it["host"], it["port"]).replace('"', "")).collect();
    let expected = [
        "setup c.example.com null",
        "agent b.example.com null",
        "agent c.example.com null",
        "agent 192.0.2.2 443",
        "agent d.example.com 443",
        "agent a.example.com 22",
    ];
    assert_eq!(listed, expected);
    assert_eq!(
        events[5]["allow_with"],
        json!(["prestage profile edit dev --scope acme --agent-allow a.example.com:22"])
    );

    site.world.typed(events[1]["allow_with"][0].as_str().unwrap().trim_start_matches("prestage")).ok();
    sandbox.run("restart", &[]).ok();
    assert_eq!(reached(&sandbox), "ab");
    site.world.typed("profile show acme/dev").ok().says("only a.example.com, b.example.com");
}

#[test]
fn the_hand_over_cuts_the_connections_that_the_agent_may_not_have() {
    let script = "for port in 7000 7001; do
            exec 3<> /dev/tcp/a.example.com/$port; read -r _ <&3
            { while [[ ! -e /tmp/go ]]; do sleep 0.05; done
              trap '' PIPE; echo alive >&3; read -r heard <&3; echo $port:$heard > /tmp/part.$port; mv /tmp/{part,heard}.$port; } &
        done";
    let site = Site::new(World::new());
    for port in [7000, 7001] {
        servers::greeter(site.outside.listen(&format!("192.0.2.2:{port}")));
    }
    let sandbox = site.world.set_up(script, &["--agent-allow", "a.example.com:7000"]);
    let heard =
        sandbox.sh("cd /tmp; touch go; until [[ -e heard.7000 && -e heard.7001 ]]; do sleep 0.05; done; cat heard.*");
    assert_eq!(heard.ok().stdout, "7000:alive\n7001:\n");
    assert_eq!(
        blocked(&sandbox, "a.example.com")[0]["allow_with"],
        json!(["prestage launch --agent-allow a.example.com:7001"])
    );
}

#[test]
fn a_new_keeper_and_a_resumed_start_script_have_the_agents_network() {
    let site = Site::new(World::new());
    servers::greeter(site.outside.listen("192.0.2.2:7000"));
    let (start, allow) = (site.world.script(PROBE), "a.example.com:*");
    let sandbox = site.world.set_up("true", &["--start", &start, "--agent-allow", allow]);
    assert_eq!(site.world.kill_keepers(), 1);
    assert_eq!(sandbox.sh("head -1 < /dev/tcp/192.0.2.2/7000").ok().stdout, "hello\n");
    assert_eq!(reached(&sandbox), "a");

    sandbox.run("stop", &[]).ok();
    sandbox.run("start", &[]).ok();
    assert_eq!(sandbox.logs(), "abc\na\n");
    sandbox.run("restart", &[]).ok();
    assert_eq!(reached(&sandbox), "a");
}

#[test]
fn a_ceiling_binds_every_launch_below_it_also_one_that_is_running_or_stopped() {
    let site = site_with(PROBE, "--allow b.example.com,c.example.com");
    let world = &site.world;
    let launch = |flags: &[&str]| world.launch(&[&PROJECT, flags].concat());
    let (running, stopped) = (launch(&["--no-profile"]), launch(&["--no-profile"]));
    stopped.run("stop", &[]).ok();
    assert_eq!(reached(&running), "abc");

    world.typed("network ceiling --scope acme --allow a.example.com,b.example.com").ok().never_says("warning");
    stopped.run("start", &[]).ok();
    assert_eq!([reached(&running), reached(&stopped)], ["ab", "ab"]);
    let with_profile = launch(&["--network", "open"]);
    assert_eq!((with_profile.logs(), reached(&with_profile)), ("b\n".into(), "b".into()));
    assert_eq!(launch(&["--script", &world.script(PROBE), "--allow", "*.example.com"]).logs(), "ab\n");
    let expected = json!(["prestage network ceiling --scope acme --agent-allow c.example.com"]);
    assert_eq!(blocked(&running, "c.example.com")[0]["allow_with"], expected);

    world.typed("network ceiling --scope acme/web --agent-network none").ok();
    running.run("restart", &[]).ok();
    assert_eq!(reached(&running), "");
    world.typed("network list --scope acme/web/shop").ok().says("only a.example.com, b.example.com").says("none");
    for scope in ["acme", "acme/web"] {
        world.typed(&format!("network ceiling --scope {scope} --network open")).ok().says("no ceiling");
    }
    assert_eq!(reached(&running), "abc");
}

#[test]
fn a_snapshot_serves_only_launches_whose_setup_has_the_same_network() {
    let site = site_with(&format!("({PROBE}) > ~/reached"), "--snapshot");
    let launch = |flags: &[&str]| {
        let sandbox = site.world.launch(&[&PROJECT, flags].concat());
        (sandbox.launched.json()["warm"] == true, sandbox.sh("cat ~/reached").ok().stdout + &reached(&sandbox))
    };
    assert_eq!(launch(&[]), (false, "abc\nabc".into()));
    assert_eq!(launch(&["--agent-network", "none"]), (true, "abc\n".into()));
    site.world.typed("network ceiling --scope acme --setup-allow a.example.com").ok();
    assert_eq!(launch(&[]), (false, "a\nabc".into()));
}

#[test]
fn a_blocked_name_that_holds_a_secret_is_masked() {
    let mut site = Site::new(World::new());
    site.world.set("TOKEN", "Tangerine-90417X");
    let script = "getent ahostsv4 $TOKEN.example.com ${TOKEN,,}.example.org; true";
    let sandbox = site.world.set_up(script, &["--secret", "TOKEN", "--network", "none"]);
    let events = blocked(&sandbox, "***.example.org");
    assert_eq!((&events[0]["host"], &events[0]["allow_with"]), (&json!("***.example.com"), &json!([])));
    sandbox.run("timeline", &["--json"]).ok().never_says("-90417");
    assert_eq!(site.queries.all(), [""; 0]);
}

#[test]
fn a_preset_follows_the_users_own_mirror_except_in_a_ceiling() {
    let mut site = Site::new(World::new());
    site.world.file(".npmrc", "\u{feff}registry = https://a.example.com/npm/\r\n");
    site.world.set("npm_config_registry", "https://b.example.com");
    let sandbox = site.world.launch(&["--no-repo", "--allow", "npm"]);
    assert_eq!(reached(&sandbox), "a");
    site.world.typed("network ceiling --scope local --allow npm").ok();
    assert_eq!(reached(&sandbox), "");
}

#[test]
fn self_setup_keeps_to_the_ceiling_and_to_the_profile_that_it_replaces_or_runs_first() {
    for consent in ["replace", "first"] {
        let site = site_with("true", "--allow b.example.com,c.example.com");
        let world = &site.world;
        world.typed("network ceiling --scope acme --allow a.example.com,b.example.com").ok();
        let record = json!({ "version": 1, "install": [{ "run": format!("[[ $({PROBE}) == b ]]") }], "test": [{ "run": "true" }] });
        let repo = world.repo("shop", &[(".prestage/env-setup.json", &record.to_string())]);
        world.run(&["setup", repo.path(), "--scope", PROJECT[2], "--existing-profile", consent]).ok();
        let sandbox = world.launch(&[repo.path(), "--scope", PROJECT[2]]);
        assert_eq!((&sandbox.launched.json()["profile"], reached(&sandbox)), (&json!("setup"), "b".into()));
    }
}
