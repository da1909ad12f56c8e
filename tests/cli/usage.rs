//! What holds for the command line as a whole.

use crate::support::{Run, World};

#[test]
fn wrong_usage_exits_with_2_and_prints_no_data() {
    let ran = World::bare().run(&["no-such-command"]).exits(2);
    assert_eq!(ran.stdout, "");
}

#[test]
fn a_slip_is_answered_with_the_next_step() {
    let world = World::bare();
    world.file("bad.toml", "[scopes.acme/web]\n");
    for (line, code, step) in [
        ("run npm test", 2, "prestage run -- npm test"),
        ("run claude", 2, "prestage run --agent claude"),
        ("run --no-repo --script missing.sh", 125, "hint: check the spelling of the path"),
        ("run --no-repo --script .", 125, "hint: name a file"),
        ("profile list --scope a/b/c/d", 2, "write ORG, ORG/WORKSPACE"),
        ("profile add node --example node", 0, "give --scope"),
        ("apply bad.toml", 125, r#"[scopes."acme/web"]"#),
        ("serve --listen :7433", 2, "0.0.0.0:7433"),
        ("port 4f7k 80:http", 2, "write a port"),
        ("pull", 125, "`prestage ls` lists them"),
        ("ps", 0, "`prestage run` makes one"),
    ] {
        world.typed(line).exits(code).says(step);
    }
}

#[test]
fn a_token_is_revoked_by_a_name_that_only_it_has() {
    let world = World::bare();
    for name in ["ci", "twin", "twin"] {
        world.typed(&format!("token create {name} --scope acme --role view")).ok();
    }
    world.typed("token revoke twin").exits(125).says("several tokens");
    world.typed("token revoke ci").ok();
    assert_eq!(world.typed("token list --json").json().as_array().unwrap().len(), 2);
}

#[test]
fn the_only_launch_of_a_checkout_needs_no_id_and_exec_needs_no_dashes() {
    let world = World::new();
    let repo = world.repo("shop", &[("a", "")]);
    let in_repo = |args: &[&str]| world.command(args).current_dir(repo.path()).finish();
    let sandbox = world.launch(&[repo.path()]);
    assert_eq!(sandbox.run("exec", &["echo", "-n", "--", "--json"]).ok().stdout, "-- --json");
    sandbox.run("exec", &["touch new"]).exits(127).says("a word of its own");
    sandbox.run("exec", &["touch", "new"]).ok();
    in_repo(&["diff", "--stat"]).ok().says("new");

    let _second = world.launch(&[repo.path()]);
    in_repo(&["pull"]).exits(125).says("several launches");
    sandbox.run("rm", &["--force"]).ok();
    sandbox.run("diff", &[]).exits(125).says("has been removed");
}

#[test]
fn a_failure_in_json_has_the_next_step_that_the_terminal_shows() {
    let world = World::bare();
    let refused = world.run(&["launch", "--no-repo", "--script", "missing.sh", "--json"]).exits(125);
    let hint = refused.json()["error"]["hint"].as_str().unwrap().to_owned();
    refused.says(&format!("hint: {hint}")).says("check the spelling");
}
