//! The end of a [`World`]. Nothing here panics, since it also runs while a test is failing.

use std::fs;
use std::path::Path;
use std::process::Command;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use super::process::{PATIENCE, wait};
use super::{Engine, World, command_lines};

impl World {
    /// As a user would, which takes the store, its key and the backend.
    pub fn remove_sandboxes(&self) {
        if !["sandboxes", "containers"].iter().any(|dir| self.home().join("machine").join(dir).exists()) {
            return;
        }
        let run = |args: &[&str]| self.program("timeout").args(["60", &self.binary]).args(args).output();
        let listed = run(&["ls", "--json"]).map(|output| output.stdout).unwrap_or_default();
        for launch in serde_json::from_slice::<Vec<Value>>(&listed).unwrap_or_default() {
            _ = run(&["rm", "--force", launch["id"].as_str().unwrap_or_default()]);
        }
        // Until then a keeper may still be writing to the state folder.
        wait(PATIENCE / 20, || self.processes().next().is_none());
    }

    /// Native sandboxes' inits, and the helpers that work on layers. Their program is in the state folder.
    pub fn helpers(&self) -> Vec<Pid> {
        let is_ours = |pid: &Pid| fs::read_link(format!("/proc/{pid}/exe")).is_ok_and(|it| it.starts_with(self.home()));
        command_lines().map(|(pid, _)| pid).filter(is_ours).collect()
    }

    /// Kills this world's processes and native sandboxes, and tells whether they have all ended.
    pub fn kill_all(&self) -> bool {
        wait(PATIENCE, || {
            let ours: Vec<_> = self.processes().map(|(pid, _)| pid).chain(self.helpers()).collect();
            ours.iter().for_each(|&pid| _ = kill_process(pid, Signal::KILL));
            ours.is_empty()
        })
    }

    /// For the sandboxes that `rm` could not reach, as when the database or the key went first.
    fn sweep(&self) {
        let left = |dir: &str| -> Vec<String> {
            let entries = fs::read_dir(self.home().join("machine").join(dir)).into_iter().flatten().flatten();
            entries.map(|entry| format!("prestage-{}", entry.file_name().display())).collect()
        };
        let (native, containers) = (left("sandboxes"), left("containers"));
        if !native.is_empty() || !containers.is_empty() {
            self.kill_all();
        }
        native.iter().for_each(|name| remove_control_groups(name));
        let engine = self.get("DOCKER_HOST").unwrap_or_default();
        if !containers.is_empty() && Path::new(engine.trim_start_matches("unix://")).exists() {
            _ = self.program(Engine::client()).args(["rm", "--force", "--volumes"]).args(containers).output();
        }
    }
}

/// A group stays busy for a moment after its last process was killed.
fn remove_control_groups(name: &str) {
    let mut find = Command::new("find");
    find.args(["/sys/fs/cgroup", "-type", "d", "(", "-name", name, "-o", "-path", &format!("*/{name}/*"), ")"]);
    find.args(["-print", "-delete"]);
    wait(PATIENCE / 4, || find.output().is_ok_and(|found| found.stdout.is_empty()));
}

impl Drop for World {
    fn drop(&mut self) {
        self.remove_sandboxes();
        self.sweep();
    }
}
