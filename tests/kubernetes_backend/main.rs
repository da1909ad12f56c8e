//! The conformance suite on the Kubernetes backend, and the tests of what is particular to it. In this program every
//! `World` launches on a cluster that the tests start.

#[path = "../cli/support/mod.rs"]
mod support;

mod broker;
mod faults;
mod gvisor;
mod network;
mod not_in_ci;
mod pods;
mod pool;
mod servers;
mod trouble;

#[path = "../cli/isolation.rs"]
mod isolation;
#[path = "../cli/planted_secret/mod.rs"]
mod planted_secret;
#[path = "../cli/secrecy.rs"]
mod secrecy;

use serde_json::Value;
use support::{Cluster, Sandbox};

fn name(object: &Value) -> String {
    object["metadata"]["name"].as_str().unwrap().into()
}

#[track_caller]
fn pod_of(sandbox: &Sandbox<'_>) -> Value {
    Cluster::shared().list("pods", &format!("prestage.launch={}", sandbox.id)).remove(0)
}
