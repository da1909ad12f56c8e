//! Each pod takes seconds to start, so `scripts/test` leaves these out.

#[path = "../../cli/faults/key.rs"]
mod key;
#[path = "../../cli/faults/kills.rs"]
mod kills;
#[path = "../../cli/faults/layers.rs"]
mod layers;
#[path = "../../cli/faults/leaks.rs"]
mod leaks;
