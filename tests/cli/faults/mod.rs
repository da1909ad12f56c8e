//! Processes die, the disk fills, files are damaged or lost. The store still opens, the agent's work is still there,
//! and `gc` leaves nothing behind. The other backends' programs include these modules one by one.

mod disk;
mod interrupt;
mod key;
mod kills;
mod layers;
mod leaks;
mod leftovers;
mod making_room;
mod migration;
mod orphans;
mod shop;
mod shutdown;
