//! What the backends that limit a sandbox with control groups share.

use prestage_model::Limits;

pub const DEFAULT_PROCESSES: u64 = 8192;
/// A quota of processor time is a share of this.
pub const CPU_PERIOD_MICROS: u64 = 100_000;

/// Three quarters of the machine's, so that one sandbox cannot starve the host.
pub fn default_memory() -> u64 {
    let machine = rustix::system::sysinfo();
    machine.totalram * u64::from(machine.mem_unit) / 4 * 3
}

/// The first limit that was asked for and has no controller: that controller, and the word for what it limits.
pub fn unenforceable(limits: &Limits, has: impl Fn(&str) -> bool) -> Option<(&'static str, &'static str)> {
    let asked = [
        limits.memory.and(Some(("memory", "memory"))),
        limits.cpus.and(Some(("cpu", "CPU"))),
        limits.processes.and(Some(("pids", "processes"))),
    ];
    asked.into_iter().flatten().find(|(controller, _)| !has(controller))
}
