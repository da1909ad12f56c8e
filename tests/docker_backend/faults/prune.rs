//! The engine's own clean-up, which deletes every container that does not run.

use std::fs;

use rustix::process::{Pid, Signal, kill_process};

use super::leftovers;
use super::shop::{WORK, expect_work, with_work};
use crate::support::{Engine, Run, Sandbox, World, command_lines, eventually};

fn init_of(sandbox: &Sandbox<'_>) -> Pid {
    let namespace = sandbox.sh("readlink /proc/self/ns/pid").ok().stdout;
    let is_inside = |pid: &Pid| fs::read_link(format!("/proc/{pid}/ns/pid")).is_ok_and(|it| it == *namespace.trim());
    let is_init = |pid: &Pid| fs::read_to_string(format!("/proc/{pid}/comm")).is_ok_and(|it| it == "prestage-init\n");
    command_lines().map(|(pid, _)| pid).filter(is_inside).find(is_init).unwrap()
}

#[test]
fn prune_takes_no_sandbox_that_was_stopped_or_has_crashed_or_whose_machine_went_down() {
    let (mut engine, mut world) = (Engine::start(), World::new());
    world.use_engine(&engine);
    let repo = world.repo("shop", &[]);
    repo.write("edit", "local\n");
    let relayed = world.command(&["launch", "--json", repo.path()]).env("PRESTAGE_DOCKER_RELAY", "1").finish().ok();
    let sandboxes = [with_work(&world, &repo, &[]), Sandbox::new(&world, relayed)];
    sandboxes[1].sh(WORK).ok();

    let prune = || {
        let bystander = world.in_engine(&["images", "--quiet"]).remove(0);
        world.docker(&["create", "--name", "bystander", &bystander, "true"]).ok();
        world.docker(&["system", "prune", "--force", "--all", "--volumes"]).ok();
        world.docker(&["inspect", "bystander"]).exits(1);
        for sandbox in &sandboxes {
            eventually("the sandbox to be seen as stopped", || sandbox.status() == "stopped");
            sandbox.sh("true").exits(125).says("is stopped");
            expect_work(sandbox);
        }
    };
    let inside =
        |sandbox: &Sandbox| world.docker(&["top", &format!("prestage-{}-1", sandbox.id), "-o", "pid,comm"]).stdout;
    let until_idle = || {
        let is_idle = |listed: String| listed.lines().count() == 2 && listed.contains("prestage-idle");
        eventually("the containers to idle", || sandboxes.iter().map(inside).all(is_idle));
    };

    sandboxes.iter().for_each(|sandbox| _ = sandbox.run("stop", &[]).ok());
    prune();

    // A folder in the request's place makes the next start fail.
    let request = world.home().join(format!("machine/containers/{}-1/request", sandboxes[0].id));
    sandboxes.iter().for_each(|sandbox| _ = sandbox.run("stop", &[]).ok());
    until_idle();
    fs::create_dir(&request).unwrap();
    sandboxes[0].run("start", &[]).exits(125);
    fs::remove_dir(request).unwrap();
    until_idle();
    prune();

    // With no keeper, only the engine can act on a sandbox's end.
    let inits = sandboxes.each_ref().map(init_of);
    world.kill_keepers();
    inits.into_iter().for_each(|init| kill_process(init, Signal::KILL).unwrap());
    until_idle();
    prune();

    assert!(world.kill_all());
    engine.vanish();
    engine.revive();
    until_idle();
    prune();
    leftovers::expect_none(&world);
}
