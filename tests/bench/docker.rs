//! The peer: a Docker Engine of our own, with the test image.

use std::process::Command;

use crate::support::{Engine, IMAGE, Run, root_tar};

pub struct Docker {
    pub engine: Engine,
}

impl Docker {
    pub fn start() -> Self {
        let engine = Engine::start();
        engine.docker(&["import", root_tar(), IMAGE]).ok();
        Self { engine }
    }

    /// `docker` with these arguments.
    pub fn command(&self, args: &[&str]) -> Command {
        self.engine.command(args)
    }

    /// Starts an idle container of the test image, and gives its id.
    pub fn container(&self, options: &[&str]) -> String {
        let run = [&["run", "--detach", "--network", "none"], options, &[IMAGE, "sleep", "infinity"]].concat();
        self.command(&run).finish().ok().stdout.trim().to_owned()
    }
}
