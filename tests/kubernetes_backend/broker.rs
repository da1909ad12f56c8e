//! The broker's harness, where the modules of `tests/cli` look for it.

#[allow(dead_code, reason = "the broker's own tests use the rest")]
#[path = "../cli/broker/lab.rs"]
pub mod lab;
