//! The rest of the conformance suite. Each pod takes seconds to start, so `scripts/test` leaves these out.

#[path = "../cli/agent.rs"]
mod agent;
#[path = "../cli/calls/mod.rs"]
mod calls;
#[path = "../cli/crashes.rs"]
mod crashes;
#[path = "../cli/handover.rs"]
mod handover;
#[path = "../cli/presets/mod.rs"]
mod presets;
#[path = "../cli/repository.rs"]
mod repository;
#[path = "../cli/script.rs"]
mod script;
#[path = "../cli/snapshots.rs"]
mod snapshots;
#[path = "../cli/work.rs"]
mod work;

use crate::support::{IMAGE, MINI_IMAGE, Run, World};

#[test]
fn docker_runs_inside_and_its_data_outlives_a_capture_and_a_stop() {
    let world = World::new();
    let install = "sudo apt-get update -qq && sudo apt-get install -qq --no-install-recommends docker.io";
    let recipe = world.script(format!("set -e\n{install}\n{MINI_IMAGE}"));
    world.command(&["image", "build", "inner", "--base", IMAGE, "--script", &recipe]).start().slow().finish().ok();
    let id = world.command(&["launch", "--no-repo", "--image", "inner"]).start().slow().finish().ok().stdout;
    world.run(&["exec", id.trim(), "--", "docker", "tag", "mini", "later"]).ok();
    world.run(&["stop", id.trim()]).ok();
    world.run(&["start", id.trim()]).ok();
    world
        .run(&["exec", id.trim(), "--", "docker", "run", "--rm", "later", "bash", "-c", "echo hello"])
        .ok()
        .says("hello");
}
