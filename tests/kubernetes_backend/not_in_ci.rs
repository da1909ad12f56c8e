//! The rest of the conformance suite. Each pod takes seconds to start, so `scripts/test` leaves these out.

#[path = "../cli/agent.rs"]
mod agent;
#[path = "../cli/calls/mod.rs"]
mod calls;
#[path = "../cli/crashes.rs"]
mod crashes;
#[path = "../cli/handover.rs"]
mod handover;
#[path = "../cli/presets/mod.rs"]
mod presets;
#[path = "../cli/repository.rs"]
mod repository;
#[path = "../cli/script.rs"]
mod script;
#[path = "../cli/snapshots.rs"]
mod snapshots;
#[path = "../cli/work.rs"]
mod work;
