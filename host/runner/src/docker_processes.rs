//! The processes of the Docker daemon inside a sandbox. All of them stay below its helper, which adopts orphans.

use std::collections::HashSet;
use std::io;
use std::time::{Duration, Instant};

use prestage_wire::Process;
use prestage_wire::inside::DOCKER_HELPER;
use rustix::process::Signal;

use crate::processes;

/// How long the daemon gets to write its state once its containers are gone.
const DAEMON_GRACE: Duration = Duration::from_secs(4);
const POLL: Duration = Duration::from_millis(10);

fn is_helper(process: &Process) -> bool {
    process.parent == 1 && process.name == DOCKER_HELPER
}

/// The descendants of the chosen processes, which are listed oldest first.
pub fn below(all: &[Process], chosen: impl Fn(&Process) -> bool) -> HashSet<i32> {
    let (tops, mut found): (HashSet<_>, _) =
        (all.iter().filter(|it| chosen(it)).map(|it| it.pid).collect(), HashSet::new());
    for process in all {
        if tops.contains(&process.parent) || found.contains(&process.parent) {
            found.insert(process.pid);
        }
    }
    found
}

/// The processes whose memory a privileged container could read: those that share the daemon's Landlock domain, or
/// all of them if a script has started a daemon of its own, which is in none.
pub fn within_reach(all: &[Process]) -> HashSet<i32> {
    let ours = below(all, is_helper);
    let is_foreign = |process: &Process| {
        ["dockerd", "containerd", "podman", "buildkitd"].contains(&process.name.as_str())
            && !ours.contains(&process.pid)
    };
    if all.iter().any(is_foreign) { all.iter().map(|process| process.pid).collect() } else { ours }
}

/// Ends every process. The daemon goes last, and stops its containers in its own way.
pub fn end_all(grace: Duration) -> io::Result<()> {
    let all = processes::list()?;
    if all.is_empty() {
        return Ok(());
    }
    if !grace.is_zero() && all.iter().any(is_helper) {
        let dockers = below(&all, is_helper);
        let others = all.iter().filter(|process| !is_helper(process) && !dockers.contains(&process.pid));
        let others: HashSet<_> = others.map(|process| process.pid).collect();
        processes::end(grace, |process| others.contains(&process.pid))?;
        stop(grace)?;
        return processes::end(Duration::ZERO, |_| true);
    }
    processes::end(grace, |_| true)
}

/// Stops the daemon, killing containers that outlast `grace`. Tells whether it ended.
pub fn stop(grace: Duration) -> io::Result<bool> {
    let Some(helper) = processes::list()?.into_iter().find(is_helper) else { return Ok(true) };
    let (began, mut asked) = (Instant::now(), HashSet::new());
    while began.elapsed() < grace + DAEMON_GRACE {
        let all = processes::list()?;
        if !all.iter().any(|process| (process.pid, process.started) == (helper.pid, helper.started)) {
            return Ok(true);
        }
        let daemon = all.iter().filter(|process| process.parent == helper.pid && process.name == "dockerd");
        processes::signal(&daemon.map(|it| it.pid).filter(|pid| asked.insert(*pid)).collect::<Vec<_>>(), Signal::TERM);
        if began.elapsed() >= grace {
            let contained = below(&all, |process| process.name.starts_with("containerd-shim"));
            processes::signal(&Vec::from_iter(contained), Signal::KILL);
        }
        std::thread::sleep(POLL);
    }
    Ok(false)
}
