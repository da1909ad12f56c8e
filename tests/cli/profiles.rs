//! Keeping profiles and projects. `choice.rs` has the launches that use them.

use serde_json::{Value, json};

use crate::support::{Run, World};

const STRICT: &str = "set -euo pipefail\necho one\n";

fn world_with_node() -> World {
    let world = World::bare();
    world.file("setup.sh", STRICT);
    world.typed("profile add node --scope acme --script setup.sh").ok().says("new scope acme").never_says("warning");
    world
}

fn node(world: &World) -> Value {
    world.typed("profile show acme/node --json").ok().json()
}

#[test]
fn explain_goes_level_by_level_to_the_narrowest_default() {
    let world = world_with_node();
    world.typed("project add acme/web/shop").ok();
    let default = || world.typed("profile explain --scope acme/web/shop --json").ok().json()["profile"]["name"].take();
    assert_eq!(default(), "node");
    world.typed("profile add a --scope acme/web --script setup.sh").ok();
    assert_eq!(default(), "a");
    world.typed("profile add b --scope acme/web --script setup.sh").ok().says("acme/web no longer has a default");
    assert_eq!(
        world.typed("profile explain --scope acme/web/shop").ok().stdout,
        "A launch of acme/web/shop runs `node` of acme, revision 1:\n  acme/web/shop has no profile\n  \
         acme/web has several profiles and marks none as its default\n  acme has one profile, `node`\n"
    );
    world.typed("profile add c --scope acme/web --script setup.sh --default").ok();
    assert_eq!(default(), "c");
    world.typed("profile edit b --scope acme/web --default").ok();
    assert_eq!(default(), "b");
    world.typed("profile archive b --scope acme/web").ok();
    assert_eq!(default(), "node", "the mark moved from c, and an archived one does not count");
    world.typed("profile restore b --scope acme/web").ok();
    assert_eq!(default(), "b");
}

#[test]
fn an_edit_makes_a_revision_and_keeps_the_rest() {
    let world = world_with_node();
    world.typed("profile edit node --scope acme --timeout 90s --secret A --secret b-ro:B --memory 1GiB").ok();
    world.typed("profile edit node --scope acme --secret b-rw:B --on-failure fail").ok().says("revision 3");
    world.typed("profile edit node --scope acme --secret A --script setup.sh").ok().says("Nothing changed");
    let shown = node(&world);
    assert_eq!(
        shown["secrets"],
        json!([{"name": "A", "variable": "A", "hosts": []}, {"name": "b-rw", "variable": "B", "hosts": []}])
    );
    assert_eq!((&shown["timeout"]["secs"], &shown["limits"]["memory"]), (&json!(90), &json!(1 << 30)));
    world.typed("profile edit node --scope acme --unset secrets").ok();
    assert_eq!(node(&world)["secrets"], json!([]));
    assert_eq!(world.typed("profile show acme/node --revision 1 --json").ok().json()["timeout"]["secs"], 300);
}

#[test]
fn the_editor_saves_a_revision_and_a_draft_that_is_refused_is_kept() {
    let mut world = world_with_node();
    world.set("TMPDIR", world.dir().display().to_string());
    world.set("EDITOR", "sed -i s/one/two/");
    world.typed("profile edit node --scope acme").ok().says("revision 2");

    world.set("EDITOR", "sed -i 's/echo/if echo/'");
    let refused = world.typed("profile edit node --scope acme").exits(125).says("syntax error");
    let draft = refused.stderr.split("--script ").nth(1).unwrap().split('`').next().unwrap();
    assert!(std::fs::read_to_string(draft).unwrap().contains("if echo two"));

    let meanwhile =
        format!("{} profile edit node --scope acme --timeout 1m; sed -i s/two/three/", crate::support::PRESTAGE);
    world.set("EDITOR", meanwhile);
    world.typed("profile edit node --scope acme").exits(125).says("while you were editing").says("draft is kept");
    assert_eq!(node(&world)["script"], STRICT.replace("one", "two"));
}

#[test]
fn a_script_is_checked_and_mended_but_never_run_when_it_is_saved() {
    let world = World::bare();
    let add =
        |script: &[u8]| world.run(&["profile", "add", "node", "--scope", "acme", "--script", &world.script(script)]);
    add(b"true\nfi\n").exits(125).says("line 2");
    add(b"\r\n").exits(125).says("is empty");
    add(b"[[ a b ]]\n").exits(125).says("line 1");
    add(b"true\necho caf\xe9\n").exits(125).says("line 2").says("UTF-8");
    add(b"t\0r\0u\0e\0").exits(125).says("NUL");
    add(&vec![b'#'; 2 << 20]).exits(125).says("1 MiB");
    add(b"\xef\xbb\xbftouch ~/ran\r\nif true; then :; fi\r\n").ok().says("set -euo pipefail");
    assert_eq!(world.typed("profile show acme/node --script").ok().stdout, "touch ~/ran\nif true; then :; fi\n");
    assert!(!world.dir().join("ran").exists());
}

#[test]
fn settings_that_could_not_run_are_refused_and_nothing_is_saved() {
    let world = world_with_node();
    for (flags, cause) in [
        ("--timeout 61m", "at most 60 minutes"),
        ("--timeout 0s", "out of range"),
        ("--memory 512", "with its unit"),
        ("--cpus nan", "number of cores"),
        ("--secret A:PS_ENV", "needs that variable"),
        ("--secret npm-token", "npm-token:VARIABLE"),
        ("--secret A:X --secret B:X", "both be $X"),
        ("--secret TOKEN=tangerine", "never goes on the command line"),
        ("--allow-path [", "allowed path"),
        ("--example nope", "starter"),
    ] {
        world.typed(&format!("profile edit node --scope acme {flags}")).exits(125).says(cause).never_says("tangerine");
    }
    world.typed("profile add NODE --scope Acme --example node").exits(125).says("already has");
    world.typed("profile archive node --scope acme/web").exits(125).says("--scope acme`");
    world.typed("profile list --scope acne").exits(125).says("no scope acne");
    assert_eq!(node(&world)["revision"], 1);
}

#[test]
fn every_example_is_listed_and_can_be_added() {
    let world = World::bare();
    let listed = world.typed("profile examples --json").ok().json();
    for file in std::fs::read_dir(crate::support::project_path("examples/profiles")).unwrap() {
        let file = file.unwrap().path();
        let name = file.file_stem().unwrap().to_str().unwrap();
        assert!(listed.as_array().unwrap().iter().any(|it| it["name"] == name && it["description"] != ""), "{name}");
        world.run(&["profile", "add", name, "--scope", "acme", "--example", name]).ok();
        let script = world.run(&["profile", "show", name, "--scope", "acme", "--script"]).ok().stdout;
        assert_eq!(script, std::fs::read_to_string(&file).unwrap());
    }
}

#[test]
fn a_checkout_belongs_to_its_remotes_project_and_never_to_its_folders_name() {
    let world = World::bare();
    let project =
        |dir: &str| world.command(&["project", "show", "--json"]).current_dir(dir).finish().ok().json()["scope"].take();
    let (one, other) = (world.repo("one/shop", &[("src/a", "")]), world.repo("other/shop", &[]));
    assert!(project(one.path()).as_str().unwrap().starts_with("local/default/shop-"));
    assert_ne!(project(one.path()), project(other.path()));
    assert_eq!(project(one.path()), project(&format!("{}/src", one.path())));

    world
        .typed("project add acme/web/shop --repo https://ci:tangerine@example.com/acme/shop")
        .ok()
        .never_says("tangerine");
    one.git(&["remote", "add", "origin", "git@EXAMPLE.com:acme/shop.git"]);
    assert_eq!(project(one.path()), "acme/web/shop");
    world.typed("project list --json").ok().says("example.com/acme/shop").never_says("tangerine");
    world.typed("project add acme/web/rival --repo one/shop").exits(125).says("already belongs to acme/web/shop");

    world.typed("project add acme/web/other --repo other/shop").ok();
    assert_eq!(project(other.path()), "acme/web/other");
    world.typed("project rm acme/web/other --repo other/shop").ok();
    assert_ne!(project(other.path()), "acme/web/other");
}

#[test]
fn a_scope_that_keeps_something_is_removed_only_by_force() {
    let world = world_with_node();
    world.set_secret("acme/web/shop", "TOKEN", "tangerine-90417x").ok();
    world.typed("project rm acme --force").exits(125).says("is inside acme");
    world.typed("project rm acme/web/shop").exits(125).says("still keeps secrets");
    world.typed("project rm acme/web/shop --force").ok();
    assert_eq!(world.typed("secret list --all --json").ok().json(), json!([]));

    world.typed("env set MODE=test --scope acme/web/blog").ok();
    world.typed("project rm acme/web/blog").exits(125).says("still keeps variables");
    world.typed("env rm MODE --scope acme/web/blog").ok();
    world.typed("project rm acme/web/blog").ok();
}

#[test]
fn twenty_writers_at_once_make_the_store_and_lose_nothing() {
    let world = World::bare();
    world.file("setup.sh", STRICT);
    let all_at_once = |line: &str| {
        let start = |n: u32| world.command(&[]).args(line.replace('#', &n.to_string()).split(' ')).start();
        for writer in (0..20).map(start).collect::<Vec<_>>() {
            writer.finish().ok().never_says("locked");
        }
    };
    all_at_once("profile add p# --scope acme --script setup.sh --default");
    all_at_once("profile edit p0 --scope acme --secret S#");
    all_at_once("secret set S# --scope acme --command true");
    let profiles = world.typed("profile list --all --json").ok().json();
    assert_eq!(profiles.as_array().unwrap().len(), 20);
    assert_eq!(profiles.as_array().unwrap().iter().filter(|profile| profile["marked"] == true).count(), 1);
    let edited = world.typed("profile show acme/p0 --json").ok().json();
    assert_eq!((&edited["revision"], edited["secrets"].as_array().unwrap().len()), (&json!(21), 20));
    assert_eq!(world.typed("secret list --all --json").ok().json().as_array().unwrap().len(), 20);
}
