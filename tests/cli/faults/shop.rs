//! The project that meets each fault, and the work that must outlive it.

use crate::support::{Repo, Sandbox, World};

pub const SHOP: &str = "acme/web/shop";
pub const SECRET: &str = "tangerine-90417x";
pub const WORK: &str = "echo first > one; git add one; git commit -qm Precious; echo second > two";

/// A project with local edits, whose profile takes a secret, keeps a snapshot and starts a service.
pub fn shop(world: &World) -> Repo<'_> {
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
pub fn with_work<'a>(world: &'a World, repo: &Repo<'_>, args: &[&str]) -> Sandbox<'a> {
    let sandbox = world.launch(&[&[repo.path()], args].concat());
    sandbox.sh(WORK).ok();
    sandbox
}

#[track_caller]
pub fn expect_work(sandbox: &Sandbox<'_>) {
    sandbox.run("start", &[]).ok();
    assert_eq!(sandbox.sh("git log -1 --format=%s; cat one two edit").ok().stdout, "Precious\nfirst\nsecond\nlocal\n");
    sandbox.run("diff", &[]).ok().says("+first").says("+second").never_says("app");
}
