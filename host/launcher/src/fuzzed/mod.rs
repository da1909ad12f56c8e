//! Random input for what this crate parses.

mod dotenv;
#[path = "../../../../tests/fuzz/mod.rs"]
mod fuzz;
mod runner;
