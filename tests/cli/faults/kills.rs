//! `kill -9` at each stage of a launch with its snapshot, and of a restart.

use crate::faults::interrupt::{Victim, kill_at_every_stage};

#[test]
fn the_cli_can_die_at_any_stage() {
    kill_at_every_stage(&[Victim::Cli]);
}

#[test]
fn a_keeper_can_die_at_any_stage() {
    kill_at_every_stage(&[Victim::Keeper]);
}

#[test]
fn a_server_can_die_at_any_stage() {
    kill_at_every_stage(&[Victim::Server]);
}

#[test]
fn the_machine_can_go_down_at_any_stage() {
    kill_at_every_stage(&[Victim::Machine]);
}
