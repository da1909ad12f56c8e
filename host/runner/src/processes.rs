//! The sandbox's processes, as `/proc` shows them.

use std::collections::HashSet;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use prestage_wire::Process;
use rustix::process::{Pid, Signal};

/// How long `EXIT` traps get after a timeout.
pub const GRACE: Duration = Duration::from_secs(3);

const POLL: Duration = Duration::from_millis(5);

/// How long to wait for a killed process that is stuck in the kernel.
const KILL_WAIT: Duration = Duration::from_secs(5);

/// `/proc/PID/stat`.
pub struct Stat {
    name: String,
    after_name: Vec<String>,
}

impl Stat {
    /// `None` if the process is gone.
    pub fn of(pid: i32) -> Option<Self> {
        let bytes = std::fs::read(format!("/proc/{pid}/stat")).ok()?;
        let text = String::from_utf8_lossy(&bytes);
        let (name, rest) = text.split_once('(')?.1.rsplit_once(')')?;
        Some(Self { name: name.into(), after_name: rest.split_whitespace().map(Into::into).collect() })
    }

    /// A field by its number in proc_pid_stat(5).
    pub fn field<T: std::str::FromStr>(&self, number: usize) -> Option<T> {
        self.after_name.get(number - 3)?.parse().ok()
    }
}

/// Every live process but init, the runner's two, and relays, which have no parent here, oldest first.
pub fn list() -> io::Result<Vec<Process>> {
    let ours = [1, std::process::id() as i32, std::os::unix::process::parent_id() as i32];
    let describe = |pid: i32| {
        let stat = Stat::of(pid)?;
        // A process whose first thread has ended shows as a zombie while its other threads run.
        let is_dead = matches!(stat.field(3)?, 'Z' | 'X') && stat.field::<u32>(20)? <= 1;
        let (parent, session, started) = (stat.field(4)?, stat.field(6)?, stat.field(22)?);
        (!is_dead && parent != 0).then_some(Process { pid, parent, session, started, name: stat.name })
    };
    let mut processes: Vec<_> = pids()?.filter(|pid| !ours.contains(pid)).filter_map(describe).collect();
    processes.sort_by_key(|process| (process.started, process.pid));
    Ok(processes)
}

fn pids() -> io::Result<impl Iterator<Item = i32>> {
    Ok(std::fs::read_dir("/proc")?.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok()))
}

pub fn kill_other_relays(name: &str) -> io::Result<()> {
    let is_one = |pid: &i32| Stat::of(*pid).is_some_and(|stat| stat.name == name && stat.field(4) == Some(0));
    let others: Vec<_> = pids()?.filter(|pid| *pid != std::process::id() as i32).filter(is_one).collect();
    signal(&others, Signal::KILL);
    Ok(())
}

/// Sends TERM to the chosen processes and their descendants, and KILL to those that outlast `grace`.
pub fn end(grace: Duration, chosen: impl Fn(&Process) -> bool) -> io::Result<()> {
    let mut known = HashSet::new();
    let mut find = || -> io::Result<Vec<i32>> {
        let mut doomed = Vec::new();
        // Parents come before their children, and one that was found stays found when its parent dies.
        for process in list()? {
            let identity = (process.pid, process.started);
            if chosen(&process) || known.contains(&identity) || doomed.contains(&process.parent) {
                known.insert(identity);
                doomed.push(process.pid);
            }
        }
        Ok(doomed)
    };
    let began = Instant::now();
    let mut doomed = find()?;
    signal(&doomed, Signal::TERM);
    signal(&doomed, Signal::CONT);
    while !doomed.is_empty() && began.elapsed() < grace + KILL_WAIT {
        if began.elapsed() >= grace {
            signal(&doomed, Signal::KILL);
        }
        std::thread::sleep(POLL);
        doomed = find()?;
    }
    Ok(())
}

pub fn signal(pids: &[i32], signal: Signal) {
    for pid in pids.iter().filter_map(|pid| Pid::from_raw(*pid)) {
        // It may have ended by itself.
        let _ = rustix::process::kill_process(pid, signal);
    }
}

/// The exit code, or 128 plus the signal.
pub fn exit_code(status: ExitStatus) -> i32 {
    status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0))
}
