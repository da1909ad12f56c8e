//! A work tree that moves between any two contents arrives whole, and the move is never taken for work.

use crate::support::{Repo, Run, Sandbox, World};

/// Each can follow any other. Between them a path is by turns a file, a folder, a link and nothing.
const CHANGES: [&str; 10] = [
    "echo $N >> app",
    "rm -rf thing; echo $N > thing",
    "rm -rf thing; mkdir -p thing/in; echo $N > thing/in/file",
    "rm -rf thing; ln -s app thing",
    "rm -rf thing",
    "if [ -x app ]; then chmod -x app; else chmod +x app; fi",
    "echo $N > \":odd $N\"",
    "if grep -q cache .gitignore; then echo '*.log' > .gitignore; else echo cache >> .gitignore; fi",
    "echo $N > forced-$N.log; git add --force forced-$N.log",
    "git switch --quiet --create branch-$N",
];
const COMMIT: &str = "git add --all; git commit --quiet --allow-empty -m $N";
const LIST: &str = r"git rev-parse HEAD; git branch --show-current
    find . \( -name .git -o -name cache -o -name made \) -prune -o ! -type d -printf '%p %y %l\n' \
        -type f -exec cat {} \; -executable -printf 'executable\n' | LC_ALL=C sort";

fn on_host(repo: &Repo, world: &World, text: &str) -> String {
    world.program("bash").args(["-ec", text]).current_dir(repo.path()).finish().ok().stdout
}

#[track_caller]
fn expect_no_work(sandbox: &Sandbox, story: &str) {
    // With no file touched, git would not be asked.
    sandbox.sh("touch lock").ok();
    assert_eq!(sandbox.run("diff", &[]).ok().stdout, "", "after {story}");
    sandbox.run("rm", &[]).ok();
}

fn follows_the_checkout(seed: u64, setup: Option<&str>) {
    let (world, mut random) = (World::new(), fastrand::Rng::with_seed(seed));
    let repo = world.repo("shop", &[("lock", ""), ("app", ""), ("thing", ""), (".gitignore", "*.log\ncache\n")]);
    if let Some(setup) = setup {
        let add = ["profile", "add", "app", "--snapshot", "--watch", "lock", "--script", &world.script(setup)];
        world.command(&add).current_dir(repo.path()).finish().ok();
        world.launch(&[repo.path()]).run("rm", &[]).ok();
    }
    let (mut changes, mut story) = (CHANGES, String::new());
    random.shuffle(&mut changes);
    for (number, change) in changes.iter().enumerate() {
        let step = format!("N={number}; {change}; {}\n", if random.u8(..3) == 0 { COMMIT } else { ":" });
        story += &step;
        on_host(&repo, &world, &step);

        let sandbox = world.launch(&[repo.path()]);

        assert_eq!(sandbox.launched.json()["warm"], setup.is_some());
        assert_eq!(sandbox.sh(LIST).ok().stdout, on_host(&repo, &world, LIST), "after {story}");
        assert_eq!(sandbox.has("cache/kept"), setup.is_some(), "after {story}");
        expect_no_work(&sandbox, &story);
    }
}

#[test]
fn cold_launches_follow_a_checkout_through_every_kind_of_change() {
    follows_the_checkout(1, None);
}

#[test]
fn warm_launches_do_so_where_setup_made_only_ignored_files() {
    follows_the_checkout(2, Some("mkdir cache; touch cache/kept"));
}

#[test]
fn warm_launches_do_so_where_setup_made_and_staged_files_of_its_own() {
    follows_the_checkout(3, Some("mkdir cache; touch cache/kept; date +%N > made; git add made"));
}

#[test]
fn a_restart_carries_every_kind_of_change() {
    let world = World::new();
    let repo = world.repo("shop", &[("app", ""), ("thing", ""), (".gitignore", "*.log\n")]);
    let sandbox = world.launch(&[repo.path(), "--script", &world.script("date +%N > made")]);
    for (number, change) in CHANGES.iter().enumerate() {
        let look = format!("{LIST}; git status --short");
        let before = sandbox.sh(&format!("N={number}; {change}; {look}")).ok().stdout;
        sandbox.run("restart", &[]).ok();
        assert_eq!(sandbox.sh(&look).ok().stdout, before, "after {change}");
    }
}

#[test]
fn git_trusts_the_index_of_a_new_checkout_and_still_sees_an_edit_that_keeps_the_size() {
    let world = World::new();
    let repo = world.repo("shop", &[("app", "1\n"), ("deep/er/file", "")]);
    let sandbox = world.launch(&[repo.path()]);
    let seconds = sandbox.sh("stat -c %Y .git/index app deep/er/file; echo 2 > app").ok().stdout;
    let seconds: Vec<u64> = seconds.lines().map(|line| line.parse().unwrap()).collect();
    assert!(seconds[1..].iter().all(|file| *file < seconds[0]), "{seconds:?}");
    assert_eq!(sandbox.sh("git diff-files --name-only").ok().stdout, "app\n");
}

#[test]
fn a_warm_launch_at_a_later_commit_makes_no_layer_and_restarts_cold_with_its_own_content() {
    let world = World::new();
    let repo = world.repo("shop", &[("lock", ""), ("app", "1\n")]);
    let add = ["profile", "add", "app", "--snapshot", "--watch", "lock", "--script", &world.script("true")];
    world.command(&add).current_dir(repo.path()).finish().ok();
    let first = world.launch(&[repo.path()]);
    let second = world.launch(&[repo.path()]);
    let layers =
        || std::fs::read_dir(world.home().join("machine/layers")).unwrap().flatten().filter(|it| it.path().is_dir());
    let before = layers().count();
    repo.commit("Later", &[("app", "2\n")]);
    repo.write("edit", "at the launch\n");

    let later = world.launch(&[repo.path()]);

    assert_eq!((&later.launched.json()["warm"], layers().count()), (&true.into(), before));
    later.sh("echo work > work").ok();
    repo.commit("Later still", &[("app", "3\n"), ("edit", "since\n")]);
    let revise = |script| {
        let edit = ["profile", "edit", "app", "--script", &world.script(script)];
        world.command(&edit).current_dir(repo.path()).finish().ok();
    };
    revise(": second");
    assert_eq!(later.run("restart", &["--json"]).ok().json()["warm"], false);
    assert_eq!(later.sh("cat app edit work").ok().stdout, "2\nat the launch\nwork\n");

    // One that was launched at the snapshot's own commit needs the repository no more.
    first.run("rm", &[]).ok();
    revise(": third");
    std::fs::remove_dir_all(repo.path()).unwrap();
    second.run("restart", &[]).ok();
    assert_eq!(second.sh("cat app").ok().stdout, "1\n");
}
