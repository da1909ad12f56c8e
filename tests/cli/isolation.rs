//! Safety rule 7, and the limits on a sandbox.

use crate::support::{Run, World, process_running, until_running};

#[test]
fn a_sandbox_sees_no_file_process_or_variable_of_the_host_or_of_another_sandbox() {
    let mut world = World::new();
    world.set("HOST_ONLY", "1");
    let host_file = world.file("private", "1");
    let _host_process = world.program("sleep").arg("601").start();
    let script = format!("touch /tmp/mine; ipcmk -M 7340033; sleep 602 & {}", until_running(1, "sleep 602"));
    let (first, second) = (world.set_up(&script, &[]), world.launch(&["--no-repo"]));
    first.sh("ps -eo args; ipcs -m").ok().says("sleep 602").says("7340033");
    second
        .sh("sudo ps -eo args; ipcs -m; env")
        .ok()
        .never_says("sleep 60")
        .never_says("7340033")
        .never_says("HOST_ONLY");
    second.sh(&format!("sudo test ! -e /tmp/mine -a ! -e {host_file} -a ! -e {}", world.home().display())).ok();
    first.sh("sudo rm /usr/bin/curl && echo changed | sudo tee /etc/issue").ok();
    second.sh("test -x /usr/bin/curl && cat /etc/issue").ok().says("Debian");
}

#[test]
fn root_inside_is_not_root_outside() {
    let world = World::new();
    let marker = format!("sleep 603.{}", std::process::id());
    let sandbox =
        world.set_up(&format!("sudo {marker} & until pgrep -u root -fx '{marker}'; do sleep 0.05; done"), &[]);
    let pid = process_running(&marker);
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    assert!(!status.contains("Uid:\t0\t") && status.contains("Seccomp:\t2"), "{status}");
    sandbox.sh("sudo mknod /tmp/null c 1 3").exits(1);
    sandbox.sh("sudo test -w /proc/sys/kernel/core_pattern").exits(1);
    assert_eq!(sandbox.sh("sudo find /dev -type b").ok().stdout, "");
}

#[test]
fn orphans_are_reaped() {
    let world = World::new();
    let sandbox = world.launch(&["--no-repo"]);
    sandbox.sh("for _ in $(seq 500); do (true &); done; while ps -eo stat | grep -q Z; do sleep 0.05; done").ok();
}

#[test]
fn a_command_past_the_memory_limit_is_killed_and_the_sandbox_lives() {
    let world = World::new();
    let sandbox = world.launch(&["--no-repo", "--memory", "128MiB"]);
    let hold = |megabytes: u32| sandbox.sh(&format!("exec dd if=/dev/zero of=/dev/null bs={megabytes}M count=1"));
    hold(400).exits(137);
    hold(32).ok();
}

#[test]
fn a_cpu_limit_reaches_the_kernel() {
    let world = World::new();
    let marker = format!("sleep 607.{}", std::process::id());
    world.set_up(&format!("{marker} &"), &["--cpus", "0.5"]);
    let pid = process_running(&marker);
    let read = "for group in $(cut -d: -f3 /proc/$0/cgroup); do cat /sys/fs/cgroup{$group/cpu.max,/cpu$group/cpu.cfs_quota_us}; done";
    world.program("bash").args(["-c", read, &pid.to_string()]).finish().says("50000");
}
