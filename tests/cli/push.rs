//! `push`: the agent's commits reach the remote from the host, and nothing else moves.

use crate::support::{Repo, Run, World};

/// A checkout of `main`, and the path of its `origin`.
fn cloned(world: &World) -> (Repo<'_>, String) {
    let (repo, origin) = (world.repo("shop", &[("a", "1\n")]), format!("{}/origin.git", world.dir().display()));
    repo.git(&["clone", "-q", "--bare", ".", &origin]);
    repo.git(&["remote", "add", "origin", &origin]);
    repo.git(&["fetch", "-q", "origin"]);
    (repo, origin)
}

fn refs(repo: &Repo, origin: &str) -> String {
    repo.git(&["-C", origin, "for-each-ref", "--format=%(refname:short) %(subject)"])
}

#[test]
fn the_agents_branch_goes_out_with_the_hosts_credential_and_the_checkout_is_not_written() {
    let world = World::new();
    let (repo, origin) = cloned(&world);
    // This stands for ssh with a key that only the checkout's own settings name.
    let ssh = world.executable("ssh", "[ \"$1\" = host-only-key ] && for last; do :; done && exec sh -c \"$last\"");
    repo.git(&["remote", "set-url", "origin", &format!("git@git.example.com:{origin}")]);
    for (key, value) in [
        ("core.sshCommand", format!("{ssh} host-only-key").as_str()),
        ("ssh.variant", "simple"),
        ("push.followTags", "true"),
        ("remote.origin.mirror", "true"),
    ] {
        repo.git(&["config", key, value]);
    }
    repo.git(&["tag", "-am", "Private", "v1"]);
    for hook in ["pre-push", "reference-transaction"] {
        world.executable(&format!("{}/.git/hooks/{hook}", repo.path()), "touch ~/hook-ran");
    }
    world.executable(&format!("{origin}/hooks/post-receive"), "echo Open a pull request");
    let sandbox = world.launch(&[repo.path()]);
    sandbox.sh("grep -rl host-only-key . ~").exits(1);
    sandbox.sh("git remote set-url origin /nowhere && git switch -qc fix && echo 2 >a && git commit -qam Fix").ok();

    let listing =
        || world.program("find").args([repo.path(), "-type", "f", "-printf", "%p %T@\n"]).finish().ok().stdout;
    let before = listing();
    assert_eq!(sandbox.run("push", &[]).ok().says("remote: Open a pull request").stdout, "fix\n");
    assert_eq!(listing(), before);
    assert!(!world.dir().join("hook-ran").exists());
    assert_eq!(refs(&repo, &origin), "fix Fix\nmain Begin");

    sandbox.sh("git commit -q --allow-empty -m More && git branch -q merged HEAD~").ok();
    assert_eq!(sandbox.run("push", &[]).ok().never_says("not pushed").stdout, "fix\n");
    assert_eq!(sandbox.events("pushed").len(), 2);
    sandbox.run("rm", &[]).ok();
}

#[test]
fn the_default_branch_and_other_peoples_move_only_when_named() {
    let world = World::new();
    let (repo, origin) = cloned(&world);
    repo.git(&["push", "-q", "origin", "main:production"]);
    let sandbox = world.launch(&[repo.path()]);
    let own = format!("prestage/{}", sandbox.id);
    sandbox.sh("git commit -q --allow-empty -m One").ok();
    sandbox.run("push", &[]).ok().says("main is the remote's default branch");
    for (switch, reason) in
        [("-c production", "already has"), ("--detach", "no branch"), ("-c refs/heads/main", "cannot name")]
    {
        sandbox.sh(&format!("git switch -q {switch} && git merge -q {}", sandbox.sh("git rev-parse HEAD").stdout)).ok();
        assert_eq!(sandbox.run("push", &[]).ok().says(reason).stdout.trim(), own);
    }
    assert_eq!(refs(&repo, &origin), format!("main Begin\n{own} One\nproduction Begin"));
    sandbox.run("push", &["--branch", "main"]).ok();
    assert!(refs(&repo, &origin).starts_with("main One"));
}

#[test]
fn a_branch_that_has_diverged_is_never_forced() {
    let world = World::new();
    let (repo, origin) = cloned(&world);
    repo.git(&["switch", "-qc", "topic"]);
    let sandbox = world.launch(&[repo.path()]);
    repo.commit("Theirs", &[]);
    repo.git(&["push", "-q", "origin", "topic"]);
    sandbox.sh("git commit -q --allow-empty -m Ours").ok();
    sandbox.run("push", &[]).exits(125).says("push.diverged").says("--branch");
    sandbox.run("push", &["--branch", "+topic"]).exits(125).says("cannot name a branch");
    world.executable(&format!("{origin}/hooks/pre-receive"), "echo Closed today; exit 1");
    sandbox.run("push", &["--branch", "new"]).exits(125).says("Closed today");
    assert_eq!(refs(&repo, &origin), "main Begin\ntopic Theirs");
    sandbox.run("rm", &[]).exits(125);
}

#[test]
fn what_is_not_pushed_is_named_and_stays_protected() {
    let world = World::new();
    let (repo, origin) = cloned(&world);
    repo.write("mine", "the user's own edit is no work\n");
    let sandbox = world.launch(&[&format!("file://{origin}")]);
    sandbox.sh("echo 2 >a").ok();
    sandbox.run("push", &[]).ok().says("no new commit").says("uncommitted edits");
    sandbox.sh("git switch -qc side && git commit -qam Side && git switch -qc fix main && git commit -q --allow-empty -m Fix").ok();
    sandbox.sh("echo 3 >a && git stash -q && echo new >b").ok();
    sandbox.run("stop", &[]).ok();
    sandbox.run("push", &[]).ok().says("uncommitted edits").says("side").says("stash");
    assert_eq!(refs(&repo, &origin), "fix Fix\nmain Begin");
    sandbox.run("rm", &[]).exits(125);

    let whole = world.launch(&[repo.path()]);
    whole.sh("git commit -q --allow-empty -m Whole").ok();
    whole.run("stop", &[]).ok();
    assert_eq!(whole.run("push", &["--json"]).ok().json()["left_behind"], serde_json::json!([]));
    whole.run("rm", &[]).ok();
}

#[test]
fn with_nowhere_to_push_the_way_out_is_named() {
    let world = World::new();
    let (repo, origin) = cloned(&world);
    repo.git(&["remote", "remove", "origin"]);
    let sandbox = world.launch(&[repo.path()]);
    sandbox.sh("git commit -q --allow-empty -m One").ok();
    sandbox.run("push", &[]).exits(125).says("has no remote").says("--remote");
    sandbox.run("push", &["--remote", "fork"]).exits(125).says("`fork`");
    sandbox.run("push", &["--remote", "./origin.git", "--branch", "one"]).ok();
    assert_eq!(refs(&repo, &origin), "main Begin\none One");
    world.launch(&["--no-repo"]).run("push", &[]).exits(125).says("has no repository");
}
