//! The conformance suite on the Docker backend: the same modules as in `tests/cli`, where they run on the native one.
//! In this program every `World` launches on an engine that the tests start.

#[path = "../cli/support/mod.rs"]
mod support;

mod engine;
mod faults;
mod relayed;

#[path = "../cli/agent.rs"]
mod agent;
#[path = "../cli/broker/mod.rs"]
mod broker;
#[path = "../cli/calls/mod.rs"]
mod calls;
#[path = "../cli/crashes.rs"]
mod crashes;
#[path = "../cli/handover.rs"]
mod handover;
#[path = "../cli/isolation.rs"]
mod isolation;
#[path = "../cli/local.rs"]
mod local;
#[path = "../cli/network/mod.rs"]
mod network;
#[path = "../cli/planted_secret/mod.rs"]
mod planted_secret;
#[path = "../cli/presets/mod.rs"]
mod presets;
#[path = "../cli/repository.rs"]
mod repository;
#[path = "../cli/script.rs"]
mod script;
#[path = "../cli/secrecy.rs"]
mod secrecy;
#[path = "../cli/snapshots.rs"]
mod snapshots;
#[path = "../cli/work.rs"]
mod work;
