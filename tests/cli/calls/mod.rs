//! An agent outside the sandbox: its shell, files, ports and variables, and a true answer whatever dies.

mod carry;
mod fault_run;
mod shell;
mod supervision;
mod variables;

use std::fs;
use std::path::PathBuf;

use rustix::process::{Pid, Signal, kill_process};

use crate::support::{Ran, Run, Running, Sandbox, World, command_lines, freeze};

const SCOPE: &str = "acme/web/shop";

/// A launch with no repository, in a project.
fn launch<'a>(world: &'a World, args: &[&str]) -> Sandbox<'a> {
    world.run(&["project", "add", SCOPE]);
    world.launch(&[&["--no-repo", "--scope", SCOPE], args].concat())
}

#[track_caller]
fn call(sandbox: &Sandbox<'_>, text: &str) -> Ran {
    sandbox.run("exec", &["-c", text])
}

/// Starts `exec` with these arguments, and waits until it has printed `began`.
#[track_caller]
fn begin(world: &World, sandbox: &Sandbox<'_>, args: &[&str]) -> Running {
    let running = world.command(&["exec", &sandbox.id]).args(args).start();
    running.wait_for("began");
    running
}

/// The processes of one sandbox, as the host sees them.
struct Inside(PathBuf);

impl Inside {
    fn of(sandbox: &Sandbox<'_>) -> Self {
        Self(sandbox.sh("readlink /proc/self/ns/pid").ok().stdout.trim().into())
    }

    fn named(&self, name: &str) -> Vec<Pid> {
        let is_ours = |pid: &Pid| fs::read_link(format!("/proc/{pid}/ns/pid")).is_ok_and(|ns| ns == self.0);
        let has_name = |pid: &Pid| fs::read_to_string(format!("/proc/{pid}/comm")).is_ok_and(|it| it.trim() == name);
        command_lines().map(|(pid, _)| pid).filter(is_ours).filter(has_name).collect()
    }

    fn freeze(&self, name: &str) {
        self.named(name).into_iter().for_each(freeze);
    }

    /// Spares a child that still has its parent's name because it has not called `exec` yet.
    fn signal(&self, name: &str, signal: Signal) {
        let all = self.named(name);
        let has_parent = |pid: &Pid, parent: &Pid| {
            fs::read_to_string(format!("/proc/{pid}/status")).is_ok_and(|it| it.contains(&format!("PPid:\t{parent}\n")))
        };
        all.iter()
            .copied()
            .filter(|pid| !all.iter().any(|parent| has_parent(pid, parent)))
            .for_each(|pid| _ = kill_process(pid, signal));
    }
}
