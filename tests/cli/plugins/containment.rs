//! A plugin that misbehaves is named with the limit that it broke, and harms nothing else.

use std::os::unix::fs::symlink;

use super::{MISBEHAVING, add, author, github_token};
use crate::support::World;

const FAULTS: [(&str, &str); 6] = [
    ("does=loop", "ran past its limit of"),
    ("does=hog", "more than its limit of 256 MiB of memory"),
    ("does=recurse", "overflowed its stack of 512 KiB"),
    ("does=panic", "crashed"),
    ("does=flood", "returned more than its limit of"),
    ("does=garble", "returned a malformed result"),
];

#[track_caller]
fn assert_names(message: &str, limit: &str) {
    assert!(message.contains("plugin `misbehaving` 0.1.0") && message.contains(limit), "no {limit:?} in {message}");
}

#[test]
fn a_broken_parser_costs_only_its_own_result() {
    let world = World::new();
    for (fault, limit) in FAULTS {
        add(&world, &MISBEHAVING, "acme", &["as=parser", fault]).ok();
        let sandbox =
            world.set_up("echo BOOM; echo BOOM; echo ::step::After; echo A=1 >>$PS_ENV", &["--scope", "acme"]);
        let failures = sandbox.events("plugin_failed");
        assert_eq!(failures.len(), 1, "{failures:?}");
        assert_names(failures[0]["error"]["message"].as_str().unwrap(), limit);
        assert_names(&sandbox.launched.stderr, limit);
        assert_eq!(sandbox.events("step_started")[0]["name"], "After");
        assert!(sandbox.logs().contains("BOOM\nBOOM\n"));
        assert_eq!(sandbox.sh("echo $A").ok().stdout, "1\n");
    }
}

#[test]
fn what_a_broken_policy_was_judging_is_withheld_and_never_quoted() {
    let world = World::new();
    let script = "echo before; echo BOOM unjudged; echo after; echo A=BOOM-unjudged >>$PS_ENV; echo B=2 >>$PS_ENV";
    for (fault, limit) in FAULTS {
        add(&world, &MISBEHAVING, "acme", &["as=policy", fault]).ok();
        let sandbox = world.set_up(script, &["--scope", "acme"]);
        assert_names(sandbox.events("plugin_failed")[0]["error"]["message"].as_str().unwrap(), limit);
        assert_names(&sandbox.warnings(), limit);
        assert_eq!(sandbox.logs(), "before\n[line withheld by plugin `misbehaving`]\nafter\n");
        assert_eq!(sandbox.sh("echo \"$A,$B\"").ok().stdout, ",2\n");
        sandbox.run("timeline", &["--json"]).never_says("unjudged");
        sandbox.launched.clone().never_says("unjudged");
    }
}

#[test]
fn a_file_that_a_broken_policy_could_not_judge_stops_the_launch() {
    let world = World::new();
    add(&world, &MISBEHAVING, "acme", &["as=policy", "does=panic"]).ok();
    let script = world.script("echo BOOM >~/notes");
    let launched = world.try_launch(&["--no-repo", "--scope", "acme", "--script", &script]).launched;
    launched.exits(125).says("/notes: it was not judged: plugin `misbehaving` 0.1.0 crashed");
}

#[test]
fn a_broken_detector_costs_only_its_own_findings() {
    let world = World::sharing_plugins();
    let repo = world.repo("shop", &[("BOOM", ""), (".nvmrc", "22\n")]);
    for (fault, limit) in FAULTS {
        add(&world, &MISBEHAVING, "acme", &["as=detector", fault]).ok();
        let scan = world.run(&["scan", repo.path(), "--scope", "acme", "--json"]).ok().json();
        assert_names(&scan["warnings"].to_string(), limit);
        assert_eq!(scan["pins"][0]["version"], "22");
    }
}

#[test]
fn a_detector_reads_nothing_outside_the_repository() {
    let world = World::sharing_plugins();
    let outside = world.file("outside.txt", "private notes");
    let repo = world.repo("shop", &[("BOOM", "")]);
    symlink(&outside, format!("{}/link", repo.path())).unwrap();
    for path in ["../outside.txt", &outside, "link"] {
        add(&world, &MISBEHAVING, "acme", &["as=detector", "does=tell", &format!("reads={path}")]).ok();
        let scan = world.run(&["scan", repo.path(), "--scope", "acme", "--json"]).ok().never_says("private notes");
        scan.says(if path == "link" { "link" } else { "plugin `misbehaving` 0.1.0" }).says("repository");
    }
}

#[test]
fn no_plugin_sees_a_known_secret_and_a_lax_policy_loosens_nothing() {
    let mut world = World::new();
    world.set("TOKEN", "tangerine-90417x");
    add(&world, &MISBEHAVING, "acme", &["as=parser", "does=tell"]).ok();
    let flags = ["--scope", "acme", "--secret", "TOKEN"];
    let script = format!("echo BOOM $TOKEN {}; echo COPY=$TOKEN >>$PS_ENV", github_token());
    let sandbox = world.set_up(&script, &flags);
    assert_eq!(sandbox.events("step_started")[0]["name"], "BOOM *** ***");
    assert_eq!(sandbox.sh("echo $COPY").ok().stdout, "\n");

    let script = world.script("echo $TOKEN >~/kept");
    world.try_launch(&[&["--no-repo", "--script", &script], &flags[..]].concat()).launched.exits(125).says("/kept");
}

#[test]
fn what_is_not_a_plugin_for_this_prestage_is_refused_by_name() {
    let world = World::bare();
    let importing = |name: &str| wat::parse_str(format!(r#"(component (import "{name}" (instance)))"#)).unwrap();
    let whole = std::fs::read(&*MISBEHAVING).unwrap();
    for (content, message) in [
        (b"#!/bin/sh\n".to_vec(), "odd.wasm is not WebAssembly"),
        (Vec::new(), "odd.wasm is not WebAssembly"),
        (wat::parse_str("(module)").unwrap(), "odd.wasm is a core WebAssembly module"),
        (whole[..whole.len() / 2].to_vec(), "odd.wasm is not a valid component"),
        ([whole, vec![0; 64 << 20]].concat(), "odd.wasm is larger than the limit of 64 MiB"),
        (wat::parse_str("(component)").unwrap(), "odd.wasm is a component, but exports no Prestage world"),
        (importing("acme:net/fetch@1.0.0"), "odd.wasm imports `acme:net/fetch@1.0.0`, which no plugin gets"),
        (importing("prestage:plugin/host@0.2.0"), "odd.wasm is for prestage:plugin@0.2.0, and this Prestage has 0.1"),
    ] {
        add(&world, &world.file("odd.wasm", content), "acme", &[]).exits(125).says(message).says("hint:");
    }
    world.run(&["project", "list", "--json"]).ok().never_says("acme");
}

#[test]
fn machine_code_is_never_taken_for_a_plugin() {
    let world = World::bare();
    add(&world, &MISBEHAVING, "acme", &[]).ok();
    let code = super::scopes::cached_files(&world).into_iter().find(|file| file.ends_with(".code")).unwrap();
    add(&world, &code, "acme", &[]).exits(125).says("is not WebAssembly");
}

#[test]
fn an_author_gets_the_log_and_the_panic_message_and_no_update_hides_them() {
    let world = World::bare();
    world.file("broken/plugin.wasm", std::fs::read(&*MISBEHAVING).unwrap());
    world.file("broken/tests/a.output", "BOOM 17\n");
    world.file("broken/tests/defaults.toml", "settings = { as = 'policy', does = 'panic' }");
    let ran = author(&world, &["test", "broken", "--update"]).exits(1);
    ran.says("log: about to misbehave").says("src/lib.rs:").says("cannot read BOOM 17").says("error[plugin.crash]");
    assert!(!world.dir().join("broken/tests/a.output.expected").exists());
}
