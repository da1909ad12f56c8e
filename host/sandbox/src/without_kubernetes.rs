//! Takes the Kubernetes backend's place in a build without the `kubernetes` feature.

use prestage_model::{Error, Progress, Result};

use crate::cluster::Setting;
use crate::{Backend, Check, Cluster, LayerId, Layers, OpenRepository};

/// Stands for the clients of Kubernetes clusters.
#[derive(Debug, Clone)]
pub struct Clusters;

#[derive(Debug, Clone)]
pub enum Kubernetes {}

fn left_out() -> Error {
    Error::new("kubernetes.left_out", "this build of Prestage has no Kubernetes backend")
        .hint("build it with the `kubernetes` feature")
}

impl Clusters {
    /// No cluster can be used.
    pub fn new(_: OpenRepository) -> Self {
        Self
    }
}

impl Cluster {
    /// Always an error.
    pub fn find(_: Setting, _: String) -> Result<Self> {
        Err(left_out())
    }
}

impl Kubernetes {
    pub fn new(_: &Clusters, _: Layers, _: Box<Cluster>) -> Result<Self> {
        Err(left_out())
    }

    pub fn backend(&self) -> &dyn Backend {
        match *self {}
    }

    pub fn cluster(&self) -> Box<Cluster> {
        match *self {}
    }

    pub async fn preload(&self, _: &[LayerId], _: &Progress) -> Result<()> {
        match *self {}
    }

    pub async fn collect(&self) -> Result<usize> {
        match *self {}
    }

    pub async fn doctor(&self) -> Vec<Check> {
        match *self {}
    }
}
