//! `prestage apply`.

use serde_json::json;

use crate::support::{World, project_path};

/// The example in the docs, with its script, in a folder that is not the working one.
fn documented(world: &World) -> String {
    let page = std::fs::read_to_string(project_path("docs/profiles.md")).unwrap();
    world.file("team/node.sh", "set -euo pipefail\nnpm ci\n");
    page.split("```toml\n").nth(1).unwrap().split("```").next().unwrap().into()
}

/// Applies this text, and gives each change as a line.
#[track_caller]
fn apply(world: &World, text: &str, flags: &[&str]) -> Vec<String> {
    let file = world.file("team/prestage.toml", text);
    let applied = world.run(&[&["apply", "--json", &file], flags].concat()).ok().json();
    let line = |change: &serde_json::Value| {
        let words = ["action", "kind", "name"].map(|field| &change[field]).into_iter();
        let words = words.chain(change["fields"].as_array().unwrap()).map(|word| word.as_str().unwrap());
        words.collect::<Vec<_>>().join(" ")
    };
    applied["changes"].as_array().unwrap().iter().map(line).collect()
}

#[test]
fn a_dry_run_says_exactly_what_applying_does_and_a_second_run_does_nothing() {
    let world = World::bare();
    let text = documented(&world);
    let planned = apply(&world, &text, &["--dry-run"]);
    assert_eq!(world.typed("project list --json").ok().json(), json!([]));
    assert_eq!(apply(&world, &text, &[]), planned);
    assert_eq!(
        planned,
        [
            "add scope acme",
            "add profile node",
            "add profile python",
            "mark profile node",
            "add secret NPM_TOKEN",
            "add plugin strict-leaks",
            "add scope acme/web/shop",
            "add repository git@example.com:acme/shop.git",
            "add automation nightly",
        ]
    );
    let from_windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    assert_eq!(apply(&world, &from_windows, &[]), [""; 0]);
    world.typed("profile explain --scope acme/web/shop").ok().says("runs `node` of acme").says("comes from acme");
}

#[test]
fn what_leaves_the_file_leaves_its_scopes_but_values_and_other_scopes_stay() {
    let world = World::bare();
    let text = documented(&world);
    apply(&world, &text, &[]);
    world.set_secret("acme", "BY_HAND", "tangerine-90417x").ok();
    world.typed("profile add own --scope acme/web --example starter").ok();

    world.file("team/node.sh", "set -euo pipefail\nnpm install\n");
    assert_eq!(apply(&world, &text.replace("10m", "20m"), &[]), ["change profile node script timeout"]);
    let moved = "[scopes.acme]\n[scopes.'acme/web/shop']\n[scopes.'acme/api/shop']\n\
                 repositories = ['https://example.com/acme/shop']";
    assert_eq!(
        apply(&world, moved, &[]),
        [
            "archive profile node",
            "archive profile python",
            "remove secret NPM_TOKEN",
            "remove plugin strict-leaks",
            "add scope acme/api/shop",
            "add repository https://example.com/acme/shop",
            "remove repository git@example.com:acme/shop.git",
            "remove automation nightly",
        ]
    );
    world.typed("secret check BY_HAND --scope acme").ok();
    world.typed("profile explain --scope acme/web/shop").ok().says("runs `own`");
}

#[test]
fn a_file_with_any_fault_changes_nothing_and_names_the_cause() {
    let world = World::bare();
    world.set_secret("b", "TOKEN", "tangerine-90417x").ok();
    for (text, cause) in [
        ("[scopes.b.profiles.x]\ninline = ''\ntimeuot = '1m'", "line 5: unknown field `timeuot`"),
        ("[scopes.b.secrets]\nTOKEN = 'tangerine-90417x'", "line 4: expected"),
        ("[scopes.b.secrets.TOKEN]\ncommand = 'true'", "has a stored value"),
        ("[scopes.b.profiles.x]\ninline = 'fi'", "profile x of b: the script is not valid bash"),
        ("[scopes.b.profiles.x]\nscript = 'gone.sh'", "gone.sh"),
        ("[scopes.b.profiles.x]\ninline = ''\nexample = 'node'", "exactly one of"),
        (
            "[scopes.b.profiles]\nx = {inline = '', default = true}\ny = {inline = '', default = true}",
            "both `x` and `y`",
        ),
        ("[scopes.A]", "listed twice"),
        ("[scopes.b]\nrepositories = ['example.com:x']", "only a project has repositories"),
        ("[scopes]\n'b/c/d'.repositories = ['h:x']\n'b/c/e'.repositories = ['ssh://h/x']", "already belongs to b/c/d"),
        ("[scopes.'b/c/d'.automations.x]\nagent = ['true']\nprofile = 'a/first'", "no profile \"a/first\""),
        ("[[scopes.b.plugins]]\nsource = 'bundled:strict-leaks'\ndigest = 'sha256:00'", "has the digest"),
    ] {
        let file = world.file("bad.toml", format!("[scopes.a.profiles.first]\nexample = 'starter'\n{text}"));
        world.run(&["apply", &file]).exits(125).says(cause).never_says("tangerine");
    }
    assert_eq!(world.typed("project list --json").ok().json(), json!([{"scope": "b", "repositories": []}]));
}

#[test]
fn the_published_schema_is_current() {
    let published = std::fs::read_to_string(project_path("docs/apply.schema.json")).unwrap();
    let current = World::bare().typed("apply --schema").ok().stdout;
    assert!(published == current, "run `prestage apply --schema > docs/apply.schema.json`");
}
