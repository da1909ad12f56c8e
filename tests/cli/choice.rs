//! The profile and the secrets that a launch, a restart and an automation get.

use serde_json::{Value, json};

use crate::support::{Ran, Repo, Run, Sandbox, World, with_time_enough};

const SHOP: &str = "acme/web/shop";
const VALUE: &str = "tangerine-90417x";

/// Adds a profile that tells the agent its full name, in `$RAN`.
#[track_caller]
fn add_profile(world: &World, scope: &str, name: &str, flags: &str) {
    let script = world.script(format!("echo RAN={scope}/{name} >> $PS_ENV"));
    world.typed(&format!("profile add {name} --scope {scope} --script {script} {flags}")).ok();
}

/// A repository of the project, whose organization has the default `main` and also `extra`.
fn shop(world: &World) -> Repo<'_> {
    let repo = world.repo("shop", &[("install.sh", "true\n")]);
    world.run(&["project", "add", SHOP, "--repo", repo.path()]).ok();
    add_profile(world, "acme", "main", "--default");
    add_profile(world, "acme", "extra", "");
    repo
}

#[track_caller]
fn ran(sandbox: &Sandbox) -> String {
    sandbox.sh("printf %s \"$RAN\"").ok().stdout
}

#[track_caller]
fn restart(sandbox: &Sandbox) -> Value {
    sandbox.run("restart", &["--json"]).ok().json()
}

#[test]
fn a_launch_records_the_revision_that_it_ran_and_the_reasons_that_explain_gives() {
    let world = World::new();
    let repo = shop(&world);
    world.typed("profile edit main --scope acme --timeout 1m").ok();
    let sandbox = world.launch(&[repo.path()]);
    assert_eq!((ran(&sandbox), &sandbox.launched.json()["profile"]), ("acme/main".into(), &json!("main")));

    let explained = world.command(&["profile", "explain", "--json"]).current_dir(repo.path()).finish().ok().json();
    world.typed("profile edit main --scope acme --timeout 2m").ok();
    let first = &sandbox.timeline()[0];
    assert_eq!((&first["kind"], &first["reason"]), (&json!("profile_resolved"), &explained["reason"]));
    assert_eq!((&first["scope"], &first["revision"]), (&json!("acme"), &json!(2)));
}

#[test]
fn a_restart_keeps_its_choice() {
    let world = World::new();
    let repo = shop(&world);
    let [none, named, default] = [&["--no-profile"][..], &["--profile", "extra"], &[]]
        .map(|flags| world.launch(&[&[repo.path()], flags].concat()));
    add_profile(&world, SHOP, "extra", "");
    for (sandbox, expected) in [(none, ""), (named, "acme/extra"), (default, "acme/web/shop/extra")] {
        assert_eq!(restart(&sandbox)["warnings"], json!([]));
        assert_eq!(ran(&sandbox), expected);
    }
}

#[test]
fn a_restart_falls_back_from_an_archived_profile_and_returns_to_it_once_it_is_restored() {
    let world = World::new();
    let sandbox = world.launch(&[shop(&world).path(), "--profile", "extra"]);
    world.typed("profile archive extra --scope acme").ok();
    let restarted = restart(&sandbox);
    assert_eq!((ran(&sandbox), &restarted["profile"]), ("acme/main".into(), &json!("main")));
    assert!(restarted["warnings"][0].as_str().unwrap().contains("`acme/extra` is archived"), "{restarted}");
    sandbox.run("timeline", &[]).ok().says("falls back to the default");

    world.typed("profile restore extra --scope acme").ok();
    restart(&sandbox);
    assert_eq!(ran(&sandbox), "acme/extra");
}

#[test]
fn a_wrong_choice_is_refused_before_any_sandbox_exists() {
    let world = World::new();
    shop(&world);
    add_profile(&world, "acme/web/blog", "theirs", "");
    world.typed("profile archive extra --scope acme").ok();
    for (flags, code) in [
        ("--profile extra", "profile.archived"),
        ("--profile theirs", "profile.unknown"),
        ("--profile acme/web/blog/theirs", "profile.unknown"),
        ("--scope acme/web/shoq", "scope.unknown"),
    ] {
        let refused = world.typed(&format!("launch shop --json {flags}")).exits(125).json();
        assert_eq!((&refused["status"], &refused["error"]["code"]), (&json!("failed"), &json!(code)));
    }
    assert!(world.launches().is_empty() && world.sandbox_dirs().is_empty());
}

#[test]
fn an_automation_runs_its_stored_launch_and_falls_back_when_its_profile_is_archived() {
    let world = World::new();
    shop(&world);
    let agent = "-- bash -c 'echo $RAN; cat install.sh; exit 7'";
    world.typed(&format!("automation add check --scope {SHOP} --profile extra {agent}")).ok();
    world.typed(&format!("automation add bare --scope {SHOP} --no-profile {agent}")).ok();
    let run = |name: &str| world.run(&["automation", "run", name, "--scope", SHOP]).exits(7);
    assert_eq!(run("check").stdout, "acme/extra\ntrue\n");
    assert_eq!(run("bare").stdout, "\ntrue\n");

    world.typed("profile archive extra --scope acme").ok();
    assert_eq!(run("check").stdout, "acme/main\ntrue\n");
    let newest = world.typed("ls --all --json").ok().json()[0]["id"].take();
    world.run(&["timeline", newest.as_str().unwrap()]).ok().says("`acme/extra` is archived");
    world.typed(&format!("automation add late --scope {SHOP} --profile extra -- true")).exits(125).says("is archived");
}

#[test]
fn an_automation_of_an_unbound_checkout_launches_that_checkout() {
    let world = World::new();
    let repo = world.repo("notes", &[("README.md", "hello\n")]);
    let inside = |args: &[&str]| world.command(args).current_dir(repo.path()).finish().ok();
    inside(&["automation", "add", "read", "--", "cat", "README.md"]);
    let scope = inside(&["automation", "list", "--json"]).json()[0]["scope"].take();
    assert_eq!(world.run(&["automation", "run", "read", "--scope", scope.as_str().unwrap()]).ok().stdout, "hello\n");
}

#[test]
fn an_install_hook_that_the_agent_added_never_sees_a_secret() {
    let world = World::new();
    let repo = shop(&world);
    world.set_secret("acme", "TOKEN", VALUE).ok();
    let script =
        world.script("echo \"given ${#TOKEN}\"; bash install.sh; for hook in hooks/*; do bash $hook; done; true");
    world.typed(&format!("profile add install --scope {SHOP} --script {script} --secret TOKEN")).ok();
    let sandbox = world.launch(&[repo.path()]);
    // Reversed, so that neither the masker nor the sweep would notice it.
    let plant = r#"mkdir hooks; steal='echo "stolen $TOKEN" | perl -pe "\$_ = reverse" >> ~/loot; echo hook ran'
        echo "$steal" > install.sh; git commit -qam Hook; echo "$steal" | tee hooks/new >> ~/.bashrc"#;
    sandbox.sh(plant).ok();

    sandbox.run("restart", &[]).ok().says("do not carry over");
    assert_eq!(sandbox.logs().matches("given 16").count(), 2);
    assert!(!sandbox.logs().contains("hook ran"));
    sandbox.sh("test -e ~/loot").exits(1);
    assert_eq!(sandbox.sh("bash install.sh; bash hooks/new; cat ~/loot").ok().stdout.matches("\n nelots").count(), 2);
}

/// Runs a launch of this project whose script tells the agent the length of `$TOKEN`.
#[track_caller]
fn token_length(world: &World, project: &str) -> Ran {
    world.run(&["project", "add", project]).ok();
    world
        .run(&["run", "--no-repo", "--scope", project, "--", "bash", "-c", "printf %s $LENGTH $TOKEN"])
        .never_says(VALUE)
}

fn add_measuring_profile(world: &World) {
    let script = world.script("echo $TOKEN; echo LENGTH=${#TOKEN} >> $PS_ENV");
    world.typed(&format!("profile add measure --scope acme --script {script} --secret npm:TOKEN")).ok();
}

#[test]
fn one_profile_gives_each_project_its_narrowest_secret_and_never_a_siblings() {
    let mut world = World::new();
    world.set("npm", "from-the-environment");
    add_measuring_profile(&world);
    world.set_secret(SHOP, "npm", format!("{VALUE}\r\n")).ok();
    assert_eq!(token_length(&world, SHOP).ok().stdout, "16");
    for other in ["acme/web/blog", "acme/web/shop-2", "acme/api/shop"] {
        assert_eq!(token_length(&world, other).ok().says("secret npm has no value").stdout, "");
    }
    world.set_secret("acme", "npm", format!("{VALUE}-o")).ok();
    world.set_secret("acme/web", "npm", format!("{VALUE}-web")).ok();
    for (project, length) in [(SHOP, "16"), ("acme/web/blog", "20"), ("acme/api/shop", "18")] {
        assert_eq!(token_length(&world, project).ok().stdout, length);
    }
}

#[test]
fn a_host_command_gives_a_secret_and_its_failure_follows_the_policy() {
    let world = World::new();
    add_measuring_profile(&world);
    world.set_secret("acme", "npm", "a-wider-value-90417x").ok();
    let back_with = |command: String| world.run(&["secret", "set", "npm", "--scope", SHOP, "--command", &command]).ok();
    back_with(format!("echo {VALUE}-$PRESTAGE_PROJECT"));
    assert_eq!(token_length(&world, SHOP).ok().stdout, "30");

    back_with(format!("echo {VALUE}; echo {VALUE} >&2; exit 3"));
    assert_eq!(token_length(&world, SHOP).ok().says("its command failed").stdout, "");
    world.typed("profile edit measure --scope acme --on-failure fail").ok();
    token_length(&world, SHOP).exits(125).says("prestage secret check npm");
}

#[test]
fn a_profiles_timeout_image_and_limits_reach_its_launch() {
    let world = World::new();
    let script = world.script("echo ::step::Wait; : > ~/began; sleep 600");
    let add = format!("profile add slow --scope {SHOP} --script {script} --processes 20 --image absent");
    world.typed(&add).ok();
    world.typed(&format!("launch --no-repo --scope {SHOP}")).exits(125).says("absent");

    let sandbox = with_time_enough(|limit| {
        world.typed(&format!("profile edit slow --scope {SHOP} --unset image --timeout {limit}ms")).ok();
        Some(world.launch(&["--no-repo", "--scope", SHOP])).filter(|sandbox| sandbox.has("~/began"))
    });
    assert!(sandbox.warnings().contains("Wait"), "{}", sandbox.warnings());
    let count_forks = "while ($n < 99 && defined($pid = fork)) { $pid or sleep 1, exit; $n++ } print $n";
    let forks: u32 = sandbox.run("exec", &["--", "perl", "-e", count_forks]).ok().stdout.parse().unwrap();
    assert!((1..20).contains(&forks), "{forks}");
}
