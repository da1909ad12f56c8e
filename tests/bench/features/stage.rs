//! A running sandbox for each interface, and a container for Docker.

use std::cell::{LazyCell, RefCell};

use prestage::Operation;
use serde_json::Value;

use super::Via;
use super::mcp::Client;
use crate::Bench;
use crate::docker::Docker;
use crate::interfaces::Interfaces;
use crate::launch::repository;
use crate::measure::{milliseconds, time};
use crate::support::{Repo, Run, World, eventually};

pub(super) struct Stage<'a> {
    pub world: &'a World,
    pub repo: &'a Repo<'a>,
    pub all: &'a Interfaces<'a>,
    pub mcp: RefCell<Client>,
    bench: &'a Bench,
    container: &'a dyn Fn() -> String,
}

impl Stage<'_> {
    /// The repository has this many files.
    pub fn with(bench: &Bench, files: usize, work: impl FnOnce(&Stage)) {
        let world = &World::new();
        let (repo, script) = (&repository(world, files), world.script("true"));
        let all = &Interfaces::new(world, repo.path(), &["--script", &script, "--snapshot"]);
        let (mcp, container) =
            (Client::start(world, repo.path()).into(), LazyCell::new(|| bench.docker().container(&[])));
        work(&Stage { world, repo, all, mcp, bench, container: &|| container.clone() });
    }

    pub fn peer(&self) -> &Docker {
        self.bench.docker()
    }

    /// The sandbox or container of an interface. MCP shares the CLI's, since both talk to a keeper of its own.
    pub fn id(&self, via: Via) -> String {
        match via {
            Via::Docker => (self.container)(),
            Via::Mcp => self.id(Via::Cli),
            _ => self.all.ids[via as usize].clone(),
        }
    }

    /// Runs bash text in a sandbox or a container, and gives its output.
    pub fn sh(&self, via: Via, id: &str, text: &str) -> String {
        let mut command = match via {
            Via::Docker => self.peer().command(&["exec", id]),
            _ => self.world.command(&["exec", id, "--"]),
        };
        command.args(["bash", "-ec", text]).start().slow().finish().ok().stdout.trim().into()
    }

    /// The same in the world's working folder.
    pub fn on_host(&self, text: &str) {
        self.world.program("bash").args(["-ec", text]).start().slow().finish().ok();
    }

    /// Waits until only the interfaces' own sandboxes are left, since the others are deleted after their answers.
    pub fn settle(&self) {
        eventually("the removal", || self.world.sandbox_dirs().len() == self.all.ids.len());
    }

    // Each of these gives the time of something that must succeed.

    pub fn cli(&self, args: &[&str]) -> f64 {
        time(&mut self.world.command(args))
    }

    pub fn library(&self, operation: impl Operation) -> f64 {
        milliseconds(|| self.all.run(operation)).0
    }

    pub fn http(&self, method: &str, path: &str, body: Value) -> f64 {
        let body = if body.is_null() { String::new() } else { body.to_string() };
        milliseconds(|| self.all.server.send(method, path, body).ok()).0
    }

    pub fn tool(&self, name: &str, arguments: Value) -> f64 {
        self.mcp.borrow_mut().call(name, arguments).0
    }

    pub fn docker(&self, args: &[&str]) -> f64 {
        time(&mut self.peer().command(args))
    }
}
