//! Many launches leak nothing. `TEST_LAUNCHES` sets how many.

use serde_json::json;

use crate::faults::leftovers;
use crate::faults::shop::{SHOP, shop};
use crate::support::{Server, World, eventually};

/// Pools of threads and connections grow a little. One leak for each launch is well past this.
const SLACK: usize = 10;

fn launches() -> usize {
    std::env::var("TEST_LAUNCHES").map_or(2 * SLACK, |count| count.parse().unwrap())
}

#[test]
fn launches_of_the_cli_leave_nothing() {
    let world = World::new();
    let repo = shop(&world);
    for _ in 0..launches() {
        world.run(&["run", repo.path(), "--", "true"]).ok();
    }
    // These go with no help from `gc`.
    world.expect_no_sandbox();
    eventually("every process to end", || world.processes().next().is_none() && world.helpers().is_empty());
    leftovers::expect_none(&world);
}

#[test]
fn launches_of_a_server_leave_it_no_descriptor_thread_or_child() {
    let world = World::new();
    shop(&world);
    world.typed(&format!("profile add plain --scope {SHOP} --default --script {}", world.script("sleep 600 &"))).ok();
    let server = Server::start(&world);
    let launch = || {
        let id = server.launch(json!({ "scope": SHOP }));
        assert_eq!(server.call(&id, "echo hello")["stdout"], "hello\n");
        server.delete(&format!("/v1/launches/{id}")).ok();
    };
    let entries = |dir: &str| std::fs::read_dir(format!("/proc/{}/{dir}", server.process.pid())).unwrap().flatten();
    let held = || {
        let children = entries("task").filter_map(|task| std::fs::read_to_string(task.path().join("children")).ok());
        [entries("fd").count(), entries("task").count(), children.map(|it| it.split_whitespace().count()).sum()]
    };
    launch();
    let before = held();
    (0..launches()).for_each(|_| launch());

    println!("descriptors, threads and children: {before:?} after one launch, {:?} after all", held());
    eventually("the server to let go", || held().into_iter().zip(before).all(|(now, before)| now <= before + SLACK));
    world.expect_no_sandbox();
    drop(server);
    leftovers::expect_none(&world);
}
