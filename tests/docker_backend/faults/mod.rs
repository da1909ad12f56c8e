//! The faults of `tests/cli/faults`, and those that only an engine has.

mod not_in_ci;
mod prune;

#[path = "../../cli/faults/disk.rs"]
mod disk;
#[path = "../../cli/faults/interrupt.rs"]
mod interrupt;
#[path = "../../cli/faults/leftovers.rs"]
mod leftovers;
#[path = "../../cli/faults/shop.rs"]
mod shop;

use interrupt::{Victim, kill_at_every_stage};

#[test]
fn something_can_die_at_each_stage() {
    kill_at_every_stage(&[Victim::Keeper, Victim::Server, Victim::Machine, Victim::Cli]);
}
