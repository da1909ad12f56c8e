//! The faults of `tests/cli/faults`, but for the full disk: the test cluster's volumes have no size of their own.

mod not_in_ci;

#[path = "../../cli/faults/interrupt.rs"]
mod interrupt;
#[path = "../../cli/faults/leftovers.rs"]
mod leftovers;
#[path = "../../cli/faults/shop.rs"]
mod shop;
