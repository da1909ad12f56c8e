//! The harness's own promise: a world takes its sandboxes with it, whatever went before it.

use std::fs;

use crate::support::{World, command_lines, eventually, process_running};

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
