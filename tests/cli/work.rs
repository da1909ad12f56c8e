//! The agent's work is never lost: safety rule 8, with `diff`, `pull`, `rm` and `restart`.

use super::repository::with_submodule;
use crate::support::{Repo, Run, Sandbox, World};

const LINES: &str = "1\n2\n3\n4\n5\n6\n7\n8\n9\n";

fn shop(world: &World) -> Repo<'_> {
    world.repo("shop", &[("a", LINES), ("b", LINES), (".gitignore", "build\n")])
}

/// Pulls, and runs the merge command that it printed.
#[track_caller]
fn pull_and_merge(world: &World, sandbox: &Sandbox) {
    let command = sandbox.run("pull", &[]).ok().stdout;
    assert!(command.contains(" merge "), "{command}");
    world.program("bash").args(["-ec", &command]).finish().ok();
}

#[test]
fn gc_keeps_an_old_copy_of_a_repository_until_no_launch_needs_it() {
    let world = World::new();
    world.file("notes/a", "1\n");
    let sandbox = world.launch(&["notes"]);
    sandbox.sh("echo 2 > a").ok();
    let copies_after_gc = || {
        let mirrors = world.home().join("mirrors");
        world.program("sh").args(["-c", "touch -d '40 days ago' *"]).current_dir(&mirrors).finish().ok();
        world.run(&["gc"]).ok();
        std::fs::read_dir(mirrors).unwrap().count()
    };
    assert_eq!(copies_after_gc(), 1);
    sandbox.run("diff", &[]).ok().says("+2");
    sandbox.run("rm", &["--force"]).ok();
    assert_eq!(copies_after_gc(), 0);
}

#[test]
fn gc_passes_over_an_old_copy_that_it_cannot_lock() {
    let world = World::bare();
    let make = "mkdir -p mirrors/free; ln -s nowhere/x mirrors/unlockable; touch -hd '40 days ago' mirrors/*";
    world.run(&["gc"]).ok();
    world.program("sh").args(["-ec", make]).current_dir(world.home()).finish().ok();
    world.run(&["gc"]).ok();
    assert_eq!(world.program("ls").arg(world.home().join("mirrors")).finish().ok().stdout, "unlockable\n");
}

#[test]
fn every_kind_of_work_keeps_the_sandbox_and_nothing_else_does() {
    let world = World::new();
    let repo = shop(&world);
    repo.write("b", "the user's edit\n");
    let script = world.script("echo made > by-setup; echo more >> a");
    let kept = |work: &str| {
        world.run(&["run", repo.path(), "--script", &script, "--", "bash", "-ec", work]).ok();
        let launches = world.launches();
        world.remove_sandboxes();
        launches.first().map(|launch| format!("{} {}", launch["status"], launch["work"]).replace('"', ""))
    };
    for idle in ["git status", "mkdir build; echo 1 > build/out; touch a", "echo 1 > new; rm new", "echo 1 > ~/note"] {
        assert_eq!(kept(idle), None, "{idle}");
    }
    let on_a_branch = "git switch -qc other; git commit -q --allow-empty -m Other; git switch -q main";
    for work in [
        "echo 1 >> a",
        "echo 1 > new",
        "rm by-setup",
        "chmod +x a",
        "git commit -qam Work",
        on_a_branch,
        "git stash -q",
    ] {
        assert_eq!(kept(work).as_deref(), Some("stopped unpulled"), "{work}");
    }
    for unsure in ["rm -rf .git", "git init -q inner", "git worktree add -q --detach ~/other"] {
        assert_eq!(kept(unsure).as_deref(), Some("stopped unknown"), "{unsure}");
    }
}

#[test]
fn without_a_repository_the_home_folder_is_the_work() {
    let world = World::new();
    world.run(&["run", "--no-repo", "--", "bash", "-c", "mkdir .cache; echo 1 > .bash_history"]).ok();
    assert_eq!(world.launches().len(), 0);
    world.run(&["run", "--no-repo", "--", "bash", "-c", "echo kept > notes"]).ok().says("stopped and kept");
    let id = world.launches()[0]["id"].as_str().unwrap().to_owned();
    world.run(&["rm", &id]).exits(125).says("--force");
    world.run(&["restart", &id]).exits(125).says("cannot carry over");
    assert_eq!(world.run(&["run", "--resume", &id[..4], "--", "cat", "notes"]).ok().stdout, "kept\n");
}

#[test]
fn diff_and_pull_hold_the_agents_work_but_not_setups_or_the_users() {
    let world = World::new();
    let repo = shop(&world);
    repo.write("b", "the user's edit\n");
    let sandbox = world.launch(&[repo.path(), "--script", &world.script("echo made > by-setup")]);
    sandbox.run("pull", &[]).ok().says("no work");
    sandbox.sh(r"sed -i s/1/one/ a; git commit -qm 'Spell it' a; printf '\0\377' > binary").ok();
    sandbox.run("stop", &[]).ok();

    let patch =
        sandbox.run("diff", &[]).ok().says("+one").says("GIT binary patch").never_says("by-setup").never_says("user's");
    world.program("git").args(["-C", repo.path(), "apply", "--check"]).finish_with(patch.bytes).ok();
    sandbox.run("rm", &[]).exits(125).says("prestage pull");
    world.run(&["gc"]).ok();
    pull_and_merge(&world, &sandbox);

    assert_eq!(
        repo.git(&["log", "--format=%s"]),
        format!("Uncommitted work of launch {}\nSpell it\nBegin", sandbox.id)
    );
    assert_eq!(repo.git(&["ls-files"]), ".gitignore\na\nb\nbinary");
    assert_eq!(repo.git(&["status", "-s"]), " M b");
    assert_eq!(sandbox.status(), "stopped");
    sandbox.run("rm", &[]).ok();
    assert_eq!(world.sandbox_dirs().len(), 0);
}

#[test]
fn pull_can_be_repeated_and_never_moves_a_branch_that_the_user_has_changed() {
    let world = World::new();
    let repo = shop(&world);
    let sandbox = world.launch(&[repo.path()]);
    let branch = format!("prestage/{}", sandbox.id);
    sandbox.sh("sed -i s/1/one/ a").ok();
    pull_and_merge(&world, &sandbox);
    let first = repo.git(&["rev-parse", &branch]);
    sandbox.run("pull", &[]).ok().says("nothing to merge");
    assert_eq!(repo.git(&["rev-parse", &branch]), first);

    sandbox.sh("sed -i s/one/uno/ a; git commit -qam Translate").ok();
    sandbox.run("rm", &[]).exits(125);
    pull_and_merge(&world, &sandbox);
    assert!(repo.read("a").starts_with("uno\n"));

    repo.git(&["switch", "-q", &branch]);
    let own = repo.commit("The user's own", &[("c", "")]);
    repo.git(&["switch", "-q", "main"]);
    sandbox.sh("echo last >> b").ok();
    assert_eq!(sandbox.run("pull", &["--json"]).ok().json()["branch"], format!("{branch}-2"));
    assert_eq!(repo.git(&["rev-parse", &branch]), own);
    sandbox.run("rm", &[]).ok();
}

#[test]
fn the_merge_command_works_over_the_users_uncommitted_edits() {
    let world = World::new();
    let agent = "sed -i s/2/agent/ a; echo agent >> 'new file'; git add -A; git commit -qm Work";
    type Change = fn(&Repo);
    let later: [(&str, Change); 4] = [
        ("as launched", |_| {}),
        ("moved on and staged", |repo| {
            repo.git(&["commit", "-q", "--allow-empty", "-m", "Moved on"]);
            repo.write("c", "staged\n");
            repo.git(&["add", "c"]);
        }),
        ("committed", |repo| drop(repo.commit("Finish", &[]))),
        ("edited again", |repo| repo.write("a", LINES.replace('1', "user").replace('9', "again"))),
    ];
    for (name, change) in later {
        let repo = world.repo(name, &[("a", LINES)]);
        repo.write("a", LINES.replace('1', "user"));
        repo.write("new file", "user\n");
        let sandbox = world.launch(&[repo.path()]);
        sandbox.sh(agent).ok();
        change(&repo);
        pull_and_merge(&world, &sandbox);
        assert!(repo.read("a").starts_with("user\nagent\n3\n"), "{name}");
        assert_eq!(repo.read("new file"), "user\nagent\n", "{name}");
        assert_eq!(repo.read("a").ends_with("again\n"), name == "edited again");
    }
}

#[test]
fn other_branches_stashes_and_staged_versions_come_out_too() {
    let world = World::new();
    let repo = shop(&world);
    let sandbox = world.launch(&[repo.path()]);
    let work =
        "git switch -qc try/it; echo branch > a; git commit -qam Try; git switch -q main; echo stash > a; git stash -q
        echo staged > b; git add b; echo final > b; touch .git/index.lock";
    sandbox.sh(work).ok();
    sandbox.run("diff", &["--stat"]).ok().says("refs/heads/try/it").says("the stash");
    let pulled = sandbox.run("pull", &["--json"]).ok().json();
    let show = |branch: &serde_json::Value, file| repo.git(&["show", &format!("{}:{file}", branch.as_str().unwrap())]);
    let others = &pulled["other_branches"];
    assert_eq!(show(&pulled["branch"], "b"), "final");
    assert_eq!([show(&others[0], "a"), show(&others[1], "a"), show(&others[2], "b")], ["branch", "stash", "staged"]);
    sandbox.run("rm", &[]).ok();
}

#[test]
fn work_in_a_submodule_is_pulled_into_it() {
    let world = World::new();
    let repo = with_submodule(&world);
    let sandbox = world.launch(&[repo.path()]);
    sandbox.sh("echo 2 >> vendor/lib/lib.txt").ok();
    sandbox.run("diff", &[]).ok().says("b/vendor/lib/lib.txt");
    sandbox.run("rm", &[]).exits(125);
    pull_and_merge(&world, &sandbox);
    repo.git(&["submodule", "update", "--no-fetch"]);
    assert_eq!(repo.read("vendor/lib/lib.txt"), "1\n2\n");
    sandbox.run("rm", &[]).ok();
}

#[test]
fn a_launch_from_a_url_is_pulled_into_a_checkout_of_it_or_a_new_folder() {
    let world = World::new();
    let repo = shop(&world);
    let url = format!("file://{}", repo.path());
    let sandbox = world.launch(&[&url]);
    sandbox.sh("echo work > c").ok();
    sandbox.run("pull", &[]).exits(125).says("--into");
    world.program("git").args(["clone", "-q", &url, "clone"]).finish().ok();
    let merge = world.command(&["pull", &sandbox.id]).current_dir(world.dir().join("clone")).finish().ok().stdout;
    assert_eq!(merge, format!("git merge prestage/{}\n", sandbox.id));
    let merge = sandbox.run("pull", &["--into", "fresh"]).ok().stdout;
    assert_eq!(
        world.program("bash").args(["-ec", &format!("{{ {merge}}} >&2; cat fresh/c")]).finish().ok().stdout,
        "work\n"
    );
}

#[test]
fn nothing_that_the_agent_configured_runs_on_the_host() {
    let world = World::new();
    let repo = shop(&world);
    let sandbox = world.launch(&[repo.path()]);
    let marker = world.dir().join("ran");
    let plant = format!(
        "printf '#!/bin/sh\\ntouch {}' > ~/hook; chmod +x ~/hook; mkdir -p .git/hooks; cp ~/hook .git/hooks/reference-transaction
        git config core.fsmonitor ~/hook; git config diff.external ~/hook; ln -s {} link; sudo rm /usr/bin/git",
        marker.display(),
        world.file("private", "lime-4471"),
    );
    sandbox.sh(&plant).ok();
    sandbox.run("diff", &[]).ok().says("new file mode 120000").never_says("lime-4471");
    sandbox.run("pull", &[]).ok();
    assert!(!marker.exists());
}

#[test]
fn restart_carries_commits_branches_stashes_and_edits_over_a_fresh_setup() {
    let world = World::new();
    let repo = shop(&world);
    repo.write("users", "as launched\n");
    let sandbox = world.launch(&[repo.path(), "--script", &world.script("ls > seen-by-setup; date +%N > stamp")]);
    let work =
        "git switch -qc feature; echo 1 > c; git add c; git commit -qm Commit; echo stash > a; git stash -qm Later
        echo staged > d; git add d; echo unstaged >> d; rm b; echo new > e; mkdir build; touch build/out";
    sandbox.sh(work).ok();
    let look =
        "git status -sb; git log --format=%H; git stash list; git diff; git diff --cached; cat users seen-by-setup";
    let (before, stamp) = (sandbox.sh(look).ok().stdout, sandbox.sh("cat stamp").ok().stdout);
    repo.commit("Too late for this launch", &[("users", "changed since\n")]);

    let restarted = sandbox.run("restart", &["--json"]).ok().says("do not carry over").json();

    assert_eq!((&restarted["id"], &restarted["status"]), (&sandbox.id.as_str().into(), &"ready".into()));
    assert_eq!(sandbox.sh(look).ok().stdout, before);
    assert_ne!(sandbox.sh("test ! -e build && cat stamp").ok().stdout, stamp);
    assert_eq!(world.sandbox_dirs().len(), 1);
    sandbox.run("rm", &[]).exits(125);
    sandbox.run("diff", &["--stat"]).ok().says("4 files changed");
}

#[test]
fn a_restart_that_fails_keeps_the_old_sandbox() {
    let world = World::new();
    let repo = shop(&world);
    let script = world.script(r#"test "$GATE" = open-sesame-1"#);
    let launch = ["launch", repo.path(), "--json", "--script", &script, "--secret", "GATE", "--on-failure", "fail"];
    let sandbox = Sandbox::new(&world, world.command(&launch).env("GATE", "open-sesame-1").finish().ok());
    sandbox.sh("echo work > c").ok();
    sandbox.run("restart", &[]).ok();

    let failed = world.command(&["restart", &sandbox.id, "--json"]).env("GATE", "shut-tight-22").finish().exits(125);

    assert_eq!(failed.says("is kept").json()["status"], "failed");
    sandbox.run("start", &[]).ok();
    assert_eq!(sandbox.sh("cat c").ok().stdout, "work\n");
}
