//! A project's agent, and the presets. They use a stand-in for npm, whose agent runs the bash that it is given.

mod memory;

use crate::support::{IMAGE, Run, World};

pub fn world() -> World {
    let mut world = World::new();
    let npm = format!("sudo install /dev/stdin /usr/bin/npm <<'NPM'\n{}NPM\n", include_str!("npm.sh"));
    world.run(&["image", "build", "installer", "--base", IMAGE, "--script", &world.script(npm)]).ok();
    world.set("PRESTAGE_AGENT_IMAGE", "installer");
    world
}

/// The command that runs bash text as the preset, in the project that has no repository.
fn as_agent(text: &str) -> [&str; 6] {
    ["run", "--no-repo", "--agent", "claude", "--", text]
}

#[test]
fn run_starts_the_agent_of_the_narrowest_scope_that_chose_one() {
    let world = World::new();
    let repo = world.repo("shop", &[]);
    world.run(&["project", "add", "acme/web/shop", "--repo", repo.path()]).ok();
    let run =
        |args: &[&str]| world.command(&[&["run", repo.path()], args].concat()).finish_with("echo shell").ok().stdout;
    assert_eq!(run(&[]), "shell\n");
    world.typed("agent set --scope acme -- echo 'the org'").ok();
    assert_eq!(run(&[]), "the org\n");
    world.command(&["agent", "set", "echo project"]).current_dir(repo.path()).finish().ok().says("no preset");
    assert_eq!(run(&[]), "project\n");
    assert_eq!(run(&["--agent", "printf '%s|' '$HOME'", "--", "a b"]), "$HOME|a b|");
    assert_eq!(run(&["--", "echo", "given"]), "given\n");

    assert_eq!(world.typed("agent list --scope acme/web --json").ok().json().as_array().unwrap().len(), 2);
    world.typed("agent unset --scope acme/web/shop").ok();
    world.typed("agent unset --scope acme/web/shop").exits(125).says("agent list");
    let shown = world.typed("agent show --scope acme/web/shop --json").ok().json();
    assert_eq!((shown["chosen_at"].as_str(), shown["agent"][1].as_str()), (Some("acme"), Some("the org")));
    assert_eq!(world.run(&["run", "--resume", &world.launch(&[repo.path()]).id]).ok().stdout, "the org\n");
    world.run(&["run", "--agent", "'open"]).exits(2).says("quote");
    world.run(&["agent", "set", ""]).exits(2).says("needs a program");
    world.typed("agent show --scope acme/wbe").exits(125).says("no scope");
}

#[test]
fn a_preset_is_installed_once_until_it_is_updated() {
    let world = world();
    let at_once = [(); 3].map(|()| world.command(&as_agent("--version")).start());
    let [first, second, third] = at_once.map(|running| running.finish().ok().stdout);
    assert!(first.starts_with("1.0.0+") && first == second && first == third, "{first}{second}{third}");
    world.run(&as_agent("[ ! -e /etc/from-the-installer ] && ! echo >>../run")).ok();
    let earlier = world.launch(&["--no-repo", "--agent", "claude"]);

    world
        .typed("agent update claude --to 0.0.0")
        .exits(125)
        .says("could not install Claude Code")
        .says("prestage logs");
    world.typed("agent update claude --to 'npm:other; true'").exits(125).says("is not a version");
    world.run(&["gc"]).ok();
    assert_eq!(world.run(&as_agent("--version")).ok().stdout, first);
    world.typed("agent update claude --to 2.0.0").ok().says("Claude Code 2.0.0");
    world.run(&["gc"]).ok();
    assert!(world.run(&as_agent("--version")).ok().stdout.starts_with("2.0.0"));
    assert_eq!(earlier.sh("claude --version").ok().stdout, first);
    assert_eq!(world.launches().len(), 1);
}

#[test]
fn a_preset_names_its_key_until_it_has_that_or_a_sign_in() {
    let world = world();
    let supply = "prestage env set ANTHROPIC_API_KEY --sensitive --scope local/default/no-repo";
    world.typed("agent set claude-code -- 'echo chosen'").ok().says(supply);
    assert_eq!(world.run(&["run", "--no-repo"]).ok().says(supply).stdout, "chosen\n");
    assert_eq!(world.typed("run --no-repo -- claude 'echo typed'").ok().stdout, "typed\n");
    world.typed("run --no-repo -- codex").exits(127).says("--agent codex");

    world.command(&[]).args(supply.split(' ').skip(1)).finish_with("tangerine-90417x").ok();
    world.run(&as_agent("[[ $ANTHROPIC_API_KEY == prestage-placeholder-* ]]")).ok().never_says("needs a key");
    world.typed("env rm ANTHROPIC_API_KEY").ok();
    world.run(&as_agent("echo token >.credentials.json")).ok().says("needs a key");
    world.run(&as_agent("true")).ok().never_says("needs a key");
    assert_eq!(world.typed("agent show --json").ok().json()["signed_in"], true);
    world.typed("project rm local/default/no-repo").exits(125).says("sign-in");
    world.typed("agent forget claude").ok().says("1 files");
    world.run(&as_agent("true")).ok().says("needs a key");
}
