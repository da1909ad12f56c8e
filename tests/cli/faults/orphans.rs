//! Sandboxes whose record is gone.

use std::fs;

use crate::faults::leftovers;
use crate::faults::shop::{shop, with_work};
use crate::support::{World, command_lines, eventually, process_running};

#[test]
fn gc_names_them_and_removes_them_only_when_asked() {
    let world = World::new();
    let id = with_work(&world, &shop(&world), &[]).id;
    world.kill_keepers();
    fs::remove_dir_all(world.home().join("store")).unwrap();

    world.run(&["gc"]).ok().says(&id).says("gc --unrecorded");
    assert_eq!(world.sandbox_dirs().len(), 1);
    assert!(world.run(&["gc", "--json"]).ok().json()["layers"].is_null());

    assert_eq!(world.run(&["gc", "--unrecorded", "--json"]).ok().json()["sandboxes"], 1);
    leftovers::expect_none(&world);
}

/// The harness's own promise.
#[test]
fn a_world_that_has_lost_its_store_leaves_no_process_or_control_group() {
    let (world, service) = (World::new(), format!("sleep 613.{}", std::process::id()));
    let id = world.set_up(&format!("{service} &"), &[]).id;
    process_running(&service);
    fs::remove_dir_all(world.home().join("store")).unwrap();
    world.kill_keepers();
    drop(world);
    eventually("the service to end", || command_lines().all(|(_, line)| line != service));
    let groups = std::process::Command::new("find").args(["/sys/fs/cgroup", "-name", &format!("*{id}*")]).output();
    assert_eq!(String::from_utf8_lossy(&groups.unwrap().stdout), "");
}
