//! Processes die, the disk fills, files are damaged or lost. The store still opens, the agent's work is still there,
//! and `gc` leaves nothing behind.

mod disk;
mod key;
mod kills;
mod layers;
mod leaks;
mod leftovers;

use crate::support::{Repo, Sandbox, World};

const SHOP: &str = "acme/web/shop";
const SECRET: &str = "tangerine-90417x";

/// A project with local edits, whose profile takes a secret, keeps a snapshot and starts a service.
fn shop(world: &World) -> Repo<'_> {
    let repo = world.repo("shop", &[("app", "committed\n"), (".gitignore", "built\n")]);
    repo.write("edit", "local\n");
    world.run(&["project", "add", SHOP, "--repo", repo.path()]).ok();
    world.set_secret(SHOP, "TOKEN", SECRET).ok();
    let setup = world.script("cp app built; echo HANDED=over-41180 >> $PS_ENV");
    let start = world.script("sleep 600 &");
    world
        .typed(&format!("profile add app --scope {SHOP} --script {setup} --start {start} --secret TOKEN --snapshot"))
        .ok();
    repo
}

/// A launch in which the agent has made a commit and a new file.
fn with_work<'a>(world: &'a World, repo: &Repo<'_>, args: &[&str]) -> Sandbox<'a> {
    let sandbox = world.launch(&[&[repo.path()], args].concat());
    sandbox.sh("echo first > one; git add one; git commit -qm Precious; echo second > two").ok();
    sandbox
}

#[track_caller]
fn expect_work(sandbox: &Sandbox<'_>) {
    sandbox.run("start", &[]).ok();
    assert_eq!(sandbox.sh("git log -1 --format=%s; cat one two edit").ok().stdout, "Precious\nfirst\nsecond\nlocal\n");
    sandbox.run("diff", &[]).ok().says("+first").says("+second").never_says("app");
}
