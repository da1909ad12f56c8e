//! Warm snapshots and start scripts.

use serde_json::Value;

use crate::support::{Repo, Run, Sandbox, World, eventually, until_running};

const SECRET: &str = "tangerine-90417x";
/// Leaves a mark that tells one run of setup from another.
const INSTALL: &str = "mkdir deps; cat lock > deps/lock; date +%s%N > deps/stamp; echo made > generated
    echo TOOL=1 >> $PS_ENV; echo /opt/tool >> $PS_PATH";

fn shop(world: &World) -> Repo<'_> {
    let repo = world.repo("shop", &[("lock", "v1\n"), ("app", "1\n"), ("old", ""), (".gitignore", "deps\n")]);
    world.run(&["project", "add", "acme/web/shop", "--repo", repo.path()]).ok();
    repo
}

fn add_profile(world: &World, script: &str, flags: &[&str]) {
    world
        .run(
            &[&["profile", "add", "app", "--scope", "acme", "--snapshot", "--script", &world.script(script)], flags]
                .concat(),
        )
        .ok();
}

fn set_secret(world: &World, value: &str) {
    world.command(&["secret", "set", "TOKEN", "--scope", "acme"]).finish_with(value).ok();
}

fn is_warm(sandbox: &Sandbox) -> bool {
    sandbox.launched.json()["warm"] == true
}

fn reason(sandbox: &Sandbox, kind: &str) -> String {
    sandbox.events(kind).last().map_or(format!("no {kind}"), |event| event["reason"].as_str().unwrap().into())
}

fn snapshots(world: &World) -> Vec<Value> {
    serde_json::from_value(world.run(&["snapshot", "list", "--all", "--json"]).ok().json()).unwrap()
}

#[test]
fn a_warm_launch_gets_setups_files_and_hand_over_and_nothing_of_an_earlier_agent_or_user() {
    let world = World::new();
    let repo = shop(&world);
    add_profile(&world, INSTALL, &[]);
    let look = "cat deps/stamp generated; echo $TOOL ${PATH%%:*}; git status -s; ls ~";
    let cold = world.launch(&[repo.path()]);
    let seen = cold.sh(look).ok().says("made\n1 /opt/tool\n?? generated").stdout;
    cold.sh("echo agent > deps/stamp; touch ~/agent").ok();
    repo.git(&["config", "user.name", "Another User"]);

    let warm = world.launch(&[repo.path()]);

    assert_eq!((is_warm(&cold), is_warm(&warm), warm.events("setup_started").len()), (false, true, 0));
    assert_eq!(warm.sh(look).ok().stdout, seen);
    assert_eq!(warm.sh("git config user.name").ok().stdout, "Another User\n");
    warm.run("pull", &[]).ok().says("no work");
    warm.sh("echo 2 > app").ok();
    warm.run("restart", &[]).ok();
    warm.run("diff", &["--stat"]).ok().says("1 file changed");
}

#[test]
fn a_miss_says_what_changed() {
    let world = World::new();
    let repo = shop(&world);
    set_secret(&world, SECRET);
    add_profile(&world, INSTALL, &["--secret", "TOKEN"]);
    let miss = || reason(&world.launch(&[repo.path()]), "snapshot_missed");
    assert_eq!(miss(), "there is none yet");
    set_secret(&world, "another-value-4471");
    assert_eq!(miss(), "secret TOKEN changed");
    world.run(&["profile", "edit", "app", "--scope", "acme", "--timeout", "1m"]).ok();
    assert_eq!(miss(), "the profile changed");
    repo.write("app", "2\n");
    assert_eq!(miss(), "the repository's content changed");
    world.run(&["plugin", "add", "bundled:strict-leaks", "--scope", "acme"]).ok();
    assert_eq!(miss(), "the plugins changed");
    world.run(&["env", "set", "MODE=test", "--scope", "acme/web/shop"]).ok();
    assert_eq!(miss(), "variable MODE changed");
    assert_eq!(miss(), "no snapshot_missed");
}

#[test]
fn with_watched_globs_a_warm_launch_still_gets_the_commit_and_the_edits() {
    let world = World::new();
    let repo = shop(&world);
    add_profile(&world, INSTALL, &["--watch", "lock"]);
    repo.write("draft", "of the first launch");
    world.launch(&[repo.path()]);
    repo.git(&["clean", "-qf"]);
    repo.git(&["rm", "-q", "old"]);
    repo.git(&["switch", "-qc", "next"]);
    let commit = repo.commit("Next", &[("app", "2\n")]);
    repo.write("edit", "new\n");

    let warm = world.launch(&[repo.path()]);

    assert!(is_warm(&warm));
    let seen = warm.sh("git rev-parse HEAD; git status -sb; ls; cat app").ok().stdout;
    assert_eq!(seen, format!("{commit}\n## next\n?? edit\n?? generated\napp\ndeps\nedit\ngenerated\nlock\n2\n"));
    warm.run("rm", &[]).ok();
    repo.write("lock", "v2\n");
    let cold = world.launch(&[repo.path()]);
    assert_eq!(reason(&cold, "snapshot_missed"), "lock changed");
    assert_eq!(cold.sh("cat deps/lock").ok().stdout, "v2\n");
}

#[test]
fn services_stop_cleanly_for_the_snapshot_and_the_start_script_brings_them_back() {
    let world = World::new();
    let repo = shop(&world);
    set_secret(&world, SECRET);
    let setup = "(trap 'echo flushed > ~/data; exit' TERM; echo 57 > ~/db.pid; sleep 600 & wait) &";
    let start = r#"echo ::step::Serve; echo "token ${TOKEN-none}"; sleep 700 & echo URL=up >> $PS_ENV"#;
    let start = world.script(format!("{start}\n{}", until_running(1, "sleep 700")));
    add_profile(
        &world,
        &format!("{setup} {}", until_running(1, "sleep 600")),
        &["--start", &start, "--secret", "TOKEN"],
    );
    let look =
        "cat ~/data; ls ~; echo $URL; pgrep -a sleep | cut -d' ' -f2-; ! sudo grep -qs t[a]ngerine /proc/*/environ";

    for warm in [false, true] {
        let sandbox = world.launch(&[repo.path()]);
        assert_eq!(is_warm(&sandbox), warm);
        assert_eq!(sandbox.sh(look).ok().stdout, "flushed\ndata\nup\nsleep 700\n");
        assert_eq!(sandbox.events("step_finished").last().unwrap()["name"], "Serve");
        sandbox.run("stop", &[]).ok();
        sandbox.run("start", &[]).ok().says("token none").never_says("are down");
        assert_eq!(sandbox.sh(look).ok().stdout, "flushed\ndata\nup\nsleep 700\n");
        assert!(sandbox.logs().contains("token ***"));
    }
}

#[test]
fn no_snapshot_is_made_of_a_failure_a_lone_service_or_a_secret() {
    let world = World::new();
    let repo = shop(&world);
    set_secret(&world, SECRET);
    world
        .command(&["env", "set", "API_KEY", "--sensitive", "--scope", "acme/web/shop"])
        .finish_with("lime-4471-fig")
        .ok();
    add_profile(&world, "exit 3", &["--secret", "TOKEN"]);
    let with = |script: &str| {
        world.run(&["profile", "edit", "app", "--scope", "acme", "--script", &world.script(script)]).ok();
        world.try_launch(&[repo.path()])
    };
    assert_eq!(reason(&with("exit 4"), "snapshot_skipped"), "setup failed");
    let sandbox = with(&format!("sleep 600 & {}", until_running(1, "sleep 600")));
    assert!(reason(&sandbox, "snapshot_skipped").contains("left services running (sleep)"));
    sandbox.sh("pgrep sleep").ok();
    let sandbox = with("echo $API_KEY > ~/.env");
    assert!(reason(&sandbox, "snapshot_skipped").contains("/home/sandbox/.env holds the sensitive variable API_KEY"));
    sandbox.sh("test -s ~/.env").ok();
    with("echo $TOKEN > ~/.npmrc").launched.exits(125).says(".npmrc");
    assert_eq!(snapshots(&world).len(), 0);
}

#[test]
fn a_sensitive_variable_reaches_a_warm_launch_and_is_in_no_stored_file() {
    let world = World::new();
    let repo = shop(&world);
    world
        .command(&["env", "set", "API_KEY", "--sensitive", "--scope", "acme/web/shop"])
        .finish_with("lime-4471-fig")
        .ok();
    add_profile(&world, "echo COPY=$API_KEY >> $PS_ENV", &[]);
    for warm in [false, true] {
        let sandbox = world.launch(&[repo.path()]);
        assert_eq!(is_warm(&sandbox), warm);
        sandbox.sh(r#"test "$API_KEY $COPY" = "lime-4471-fig lime-4471-fig""#).ok();
    }
    assert_eq!(world.stored_files_holding("lime-4471-fig", &["usr"]), "");
}

#[test]
fn twenty_launches_at_once_run_setup_once() {
    let world = World::new();
    let repo = shop(&world);
    add_profile(&world, &format!("sleep 1; {INSTALL}"), &[]);
    let running: Vec<_> =
        (0..20).map(|_| world.command(&["run", repo.path(), "--", "cat", "deps/stamp"]).start().slow()).collect();
    let stamps: std::collections::BTreeSet<_> = running.into_iter().map(|run| run.finish().ok().stdout).collect();
    assert_eq!((stamps.len(), snapshots(&world).len()), (1, 1));
}

#[test]
fn removing_a_snapshot_spares_the_sandboxes_on_it_and_the_quota_holds() {
    let mut world = World::new();
    let path = shop(&world).path().to_owned();
    add_profile(&world, "head -c 3M /dev/urandom > ~/big", &[]);
    let on_disk = |world: &World| {
        let layers = std::fs::read_dir(world.home().join("machine/layers")).unwrap();
        layers.filter(|layer| layer.as_ref().unwrap().path().join("home/sandbox/big").exists()).count()
    };
    let sandbox = world.launch(&[&path]);
    sandbox.run("stop", &[]).ok();
    world.run(&["snapshot", "rm", snapshots(&world)[0]["id"].as_str().unwrap()]).ok();
    world.run(&["gc"]).ok();
    sandbox.run("start", &[]).ok();
    sandbox.sh("test -s ~/big").ok();
    sandbox.run("rm", &[]).ok();
    eventually("the layer is freed", || world.run(&["snapshot", "gc"]).code == 0 && on_disk(&world) == 0);

    world.set("PRESTAGE_SNAPSHOT_QUOTA", "5MiB");
    for content in ["2", "3"] {
        world.file("shop/app", content);
        world.run(&["run", &path, "--", "true"]).ok().says("Saved snapshot");
    }
    eventually("the older one is evicted", || world.run(&["gc"]).code == 0 && on_disk(&world) == 1);
    world.run(&["run", &path, "--", "true"]).ok().never_says("No snapshot");
    world.set("PRESTAGE_SNAPSHOT_QUOTA", "1MiB");
    world.file("shop/app", "4");
    world.run(&["run", &path, "--", "true"]).ok().says("PRESTAGE_SNAPSHOT_QUOTA allows");
}

#[test]
fn new_branches_reach_a_warm_launch_and_are_no_work() {
    let world = World::new();
    let repo = world.repo("shop", &[("a", "1\n")]);
    let add = ["profile", "add", "app", "--snapshot", "--script", &world.script("echo made > made")];
    world.command(&add).current_dir(repo.path()).finish().ok();
    repo.write("a", "edited\n");
    world.run(&["run", repo.path(), "--", "true"]).ok();

    let other = repo.git(&["commit-tree", "-p", "HEAD", "-m", "Other", "HEAD^{tree}"]);
    repo.git(&["branch", "other", &other]);
    repo.git(&["switch", "--quiet", "--create", "same"]);
    let sandbox = world.launch(&[repo.path()]);
    assert_eq!(sandbox.launched.json()["warm"], true);
    let seen = sandbox.sh("git branch --show-current; git log -1 --format=%s other; git status --short; cat a made");
    assert_eq!(seen.ok().stdout, "same\nOther\n M a\n?? made\nedited\nmade\n");
    sandbox.run("rm", &[]).ok();
}
