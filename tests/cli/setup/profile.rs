//! The record and the profile: what is read, what is written, and what is left alone.

use serde_json::json;

use super::{RECORD, TOKEN, app, at, next_launch_shows, serving, set_up, world};
use crate::support::{World, until_running};

#[test]
fn an_inherited_profile_is_not_shadowed_without_consent_and_can_run_first() {
    let world = world();
    let repo = app(&world, "shop", &serving("`${process.env.TEAM} ${process.env.VPN_KEY}`"));
    world.set_secret("local", "VPN_KEY", TOKEN).ok();
    let script = |team| world.script(format!("echo TEAM={team}-${{#VPN_KEY}} >> $PS_ENV"));
    world.run(&["profile", "add", "setup", "--scope", "local", "--script", &script("web"), "--secret", "VPN_KEY"]).ok();
    let run = set_up(&world, &repo, &[]).exits(3).json();
    assert_eq!((&run["existing_profile"]["scope"], &run["launches"]), (&json!("local"), &json!([])));
    at(&world, &repo, &["profile", "list"], "").ok().never_says("setup-2");

    assert_eq!(set_up(&world, &repo, &["--existing-profile", "first"]).ok().json()["profile"]["name"], "setup-2");
    assert_eq!(next_launch_shows(&world, &repo), "web-16 undefined");
    world.run(&["profile", "edit", "setup", "--scope", "local", "--script", &script("api")]).ok();
    assert_eq!(world.launch(&[repo.path()]).sh("curl -s localhost:4100").ok().stdout, "api-16 undefined");

    // A warm launch would lack the service, which no start script brings back.
    let service = world.script(format!("sleep 600 & {}", until_running(1, "sleep 600")));
    world.run(&["profile", "edit", "setup", "--scope", "local", "--script", &service]).ok();
    let sandbox = world.launch(&[repo.path()]);
    assert_eq!((sandbox.events("snapshot_skipped").len(), sandbox.sh("pgrep -x sleep").code), (1, 0));
}

#[test]
fn a_record_written_by_hand_is_followed_and_a_profile_edited_by_hand_is_a_persons() {
    let world = world();
    let repo = world.repo("site", &[("www/index.html", "<h1>By hand</h1>")]);
    let record =
        json!({"version": 1, "start": [{"dir": "www", "run": "python3 -m http.server 4100"}], "secrets": ["KEY"]});
    repo.commit("Describe", &[(RECORD, &format!("\u{feff}{record:#}\r\n"))]);
    world.set_secret("local", "KEY", TOKEN).ok();
    let url = format!("file://{}", repo.path());
    let remote = world.run(&["setup", "--json", &url]).ok().json();
    assert_eq!((&remote["proof"]["text"], &remote["record_file"]), (&json!("By hand"), &json!(null)));
    assert_eq!(remote["record"]["secrets"], json!(null));

    let [first, again] = [(); 2].map(|()| set_up(&world, &repo, &[]).ok().json());
    assert_eq!((&first["profile"], &first["record"]), (&again["profile"], &again["record"]));
    at(&world, &repo, &["profile", "edit", "setup", "--script", &world.script("echo mine")], "").ok();
    set_up(&world, &repo, &[]).exits(3);
    set_up(&world, &repo, &["--existing-profile", "replace"]).ok();
    at(&world, &repo, &["profile", "show", "setup"], "").ok().says("echo mine");
}

#[test]
fn a_record_that_fails_its_replay_is_taken_back_with_its_profile() {
    let world = world();
    // Only the replay has a profile that hands the URL over.
    let repo = app(&world, "flaky", &format!("if (process.env.PRESTAGE_APP_URL) process.exit(9); {}", serving("'Up'")));
    set_up(&world, &repo, &[]).exits(125).says("not in a second sandbox");
    assert_eq!(repo.git(&["status", "--porcelain", "--ignored"]), "");
    assert_eq!(world.launch(&[repo.path()]).launched.json()["profile"], json!(null));
}

#[test]
fn a_broken_record_is_refused_by_its_fault_and_a_link_is_not_followed() {
    let world = World::bare();
    let repo = app(&world, "shop", "");
    let cases = [
        ("{\n\"version\": 1,\n}", "line 3"),
        (r#"{"version": 2, "new": true}"#, "has version 2"),
        (r#"{"version": 1, "strat": []}"#, "unknown field `strat`"),
        (r#"{"version": 1, "packages": ["jq; reboot"]}"#, "names no package"),
        (r#"{"version": 1, "start": [{"run": "x", "url": "http://example.com"}]}"#, "no HTTP URL on localhost"),
    ];
    for (text, fault) in cases {
        repo.write(RECORD, text);
        at(&world, &repo, &["setup"], "").exits(125).says(fault).says("--fresh");
        assert_eq!(repo.read(RECORD), text);
    }
    let linked = app(&world, "linked", "");
    std::os::unix::fs::symlink(world.dir(), format!("{}/.prestage", linked.path())).unwrap();
    assert_eq!(set_up(&world, &linked, &["--fresh"]).exits(125).says("is a link").json()["status"], "failed");
}
