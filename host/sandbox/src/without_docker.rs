//! Takes the Docker backend's place in a build without the `docker` feature.

use prestage_model::{Error, Progress, Result};

use crate::{Backend, Check, Engine, LayerId, Layers, SandboxId, Spec};

#[derive(Debug, Clone)]
pub struct Docker;

fn left_out() -> Error {
    Error::new("docker.left_out", "this build of Prestage has no Docker backend")
        .hint("build it with the `docker` feature")
}

impl Docker {
    pub fn new(_: Layers, _: &prestage_model::Settings) -> Self {
        Self
    }

    pub fn is_offered(&self) -> bool {
        false
    }

    pub fn holding(&self, _: &SandboxId) -> Option<&dyn Backend> {
        None
    }

    pub fn sandboxes(&self) -> Result<Vec<SandboxId>> {
        Ok(Vec::new())
    }

    pub async fn find(&self) -> Result<Engine> {
        Err(left_out())
    }

    pub async fn preload(&self, _: &Engine, _: &[LayerId], _: &Progress) -> Result<()> {
        Err(left_out())
    }

    pub async fn start_on(&self, _: &Engine, _: &SandboxId, _: &Spec) -> Result<()> {
        Err(left_out())
    }

    pub async fn collect(&self) -> Result<usize> {
        Ok(0)
    }

    pub async fn doctor(&self) -> Vec<Check> {
        vec![Check::of(prestage_model::BackendKind::Docker, "engine", Err(left_out()))]
    }
}
