//! A host that shuts down sends `SIGTERM`, and waits for each process to end.

use rustix::process::{Signal, kill_process};

use crate::faults::shop::{expect_work, shop, with_work};
use crate::support::{World, eventually};

#[test]
fn a_sandbox_ends_on_the_hosts_sigterm_and_not_on_its_own() {
    let world = World::new();
    let repo = shop(&world);
    let sandbox = with_work(&world, &repo, &[]);
    sandbox.sh("sudo bash -c 'kill 1'").ok();
    sandbox.sh("pgrep -x sleep").ok();

    world.helpers().into_iter().for_each(|pid| _ = kill_process(pid, Signal::TERM));
    eventually("the sandbox has ended", || world.helpers().is_empty());
    eventually("it is known to have stopped", || sandbox.status() == "stopped");
    expect_work(&sandbox);
}
