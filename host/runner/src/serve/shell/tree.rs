//! Tells the processes of one call from the services that earlier calls started in the same shell.

use std::collections::HashSet;
use std::io;
use std::time::Duration;

use prestage_wire::Process;
use rustix::process::Signal;
use rustix::time::{ClockId, clock_gettime};

use crate::processes::{self, Stat};

/// All that a shell starts after one moment.
#[derive(Clone, Copy)]
pub struct Tree {
    pub shell: i32,
    /// The moment, in the clock ticks by which processes are dated.
    pub tick: u64,
    /// The newest process then, which settles the order within that tick.
    pub last_pid: i32,
}

impl Tree {
    pub fn from_now(shell: i32) -> Self {
        let (now, rate) = (clock_gettime(ClockId::Boottime), rustix::param::clock_ticks_per_second());
        let load = std::fs::read_to_string("/proc/loadavg").unwrap_or_default();
        let last_pid = load.split_whitespace().nth(4).and_then(|pid| pid.parse().ok()).unwrap_or(0);
        // gVisor does not tell.
        if last_pid == 0
            && let Some((tick, last_pid)) = date_a_thread()
        {
            return Self { shell, tick, last_pid };
        }
        Self { shell, tick: now.tv_sec as u64 * rate + now.tv_nsec as u64 * rate / 1_000_000_000, last_pid }
    }

    fn holds(&self, process: &Process) -> bool {
        let is_child = process.parent == self.shell || (process.parent == 1 && process.session == self.shell);
        is_child && (process.started, process.pid) > (self.tick, self.last_pid)
    }

    /// Ends them and the shell, which goes first so that it starts nothing more. It is not stopped instead: gVisor hangs
    /// up on a whole process group, services included, when a member ends while another is stopped.
    pub fn end(&self, grace: Duration) -> io::Result<()> {
        let started = Stat::of(self.shell).and_then(|stat| stat.field::<u64>(22));
        if started.is_some_and(|started| started > self.tick) {
            // The id has passed to another process.
            return Ok(());
        }
        // A child with a session of its own is known only by its parent.
        let before = processes::list();
        processes::signal(&[self.shell], Signal::KILL);
        let children: HashSet<_> = before?.iter().filter(|it| self.holds(it)).map(|it| (it.pid, it.started)).collect();
        processes::end(grace, |process| self.holds(process) || children.contains(&(process.pid, process.started)))
    }
}

/// A new thread takes its date and its id from the same counts as a process.
fn date_a_thread() -> Option<(u64, i32)> {
    let date = || {
        let id = rustix::thread::gettid().as_raw_pid();
        Some((Stat::of(id)?.field(22)?, id))
    };
    std::thread::Builder::new().spawn(date).ok()?.join().ok()?
}
