//! Limits on memory, CPU and processes: control groups where we may make them, else systemd's for the limits that are
//! asked for, and rlimits for the defaults.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use prestage_model::{Context, Error, Limits, Result};
use prestage_wire::{Cgroups, Rlimits};
use rustix::fs::Access;

use super::systemd::Manager;
use crate::SandboxId;
use crate::limits::{CPU_PERIOD_MICROS, DEFAULT_PROCESSES, default_memory, unenforceable};

const ROOT: &str = "/sys/fs/cgroup";
const RECORD: &str = "cgroups.json";
pub const CONTROLLERS: [&str; 3] = ["memory", "cpu", "pids"];

const DELEGATE: &str = "add `Delegate=cpu memory pids` under `[Service]` with `sudo systemctl edit user@.service`";

/// Where a controller's groups may be made.
#[derive(Debug, PartialEq)]
struct Parent {
    controller: &'static str,
    dir: PathBuf,
    unified: bool,
}

/// A unit has groups below it only when systemd has delegated it.
fn is_unit(group: &Path) -> bool {
    group.extension().is_some_and(|kind| kind == "service" || kind == "scope")
}

/// Who enforces a sandbox's limits.
pub struct Enforcer {
    parents: Vec<Parent>,
    /// In place of those, when it is there.
    manager: Option<Manager>,
}

/// How a sandbox comes under its limits.
pub struct Limited {
    pub cgroups: Cgroups,
    pub rlimits: Rlimits,
    /// What its helper is started through.
    pub starter: Option<Command>,
}

impl Enforcer {
    /// Asking systemd takes longer than the rest of a launch, so the defaults do without.
    pub fn find(is_asked: bool) -> Self {
        let parents = parents_under(ROOT.as_ref(), &fs::read_to_string("/proc/self/cgroup").unwrap_or_default());
        // In a slice, systemd turns controllers on and off as its own units need them.
        let is_delegated = parents.iter().any(|parent| is_unit(&parent.dir));
        match (is_asked && !is_delegated).then(Manager::find) {
            Some(Ok(manager)) => Self { parents: Vec::new(), manager: Some(manager) },
            _ => Self { parents, manager: None },
        }
    }

    pub fn has(&self, controller: &str) -> bool {
        self.manager.as_ref().is_some_and(|manager| manager.has(controller))
            || self.parents.iter().any(|parent| parent.controller == controller)
    }

    pub fn is_systemd(&self) -> bool {
        self.manager.is_some()
    }
}

/// What would supply a controller that is missing.
pub fn way_out() -> String {
    Manager::find().err().unwrap_or_else(|| DELEGATE.into())
}

fn parents_under(root: &Path, membership: &str) -> Vec<Parent> {
    let own = |controller: &str| {
        membership.lines().find_map(|line| {
            let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
            controllers.split(',').any(|name| name == controller).then(|| Path::new(path.trim_start_matches('/')))
        })
    };
    let parent = |controller| {
        let (dir, unified) = match own(controller) {
            Some(path) => (root.join(controller).join(path), false),
            // In version 2 a group with processes cannot have limited children, so ours go beside our own.
            None => (root.join(own("")?.parent().unwrap_or("".as_ref())), true),
        };
        let usable =
            [&dir, &dir.join("cgroup.procs")].iter().all(|path| rustix::fs::access(*path, Access::WRITE_OK).is_ok())
                && (!unified || enable(&dir, controller));
        usable.then_some(Parent { controller, dir, unified })
    };
    CONTROLLERS.into_iter().filter_map(parent).collect()
}

/// Whether the groups below `dir` have the controller. systemd delegates a unit with all of them turned off.
fn enable(dir: &Path, controller: &str) -> bool {
    let control = dir.join("cgroup.subtree_control");
    fs::read_to_string(&control).unwrap_or_default().split_whitespace().any(|name| name == controller)
        || is_unit(dir) && fs::write(&control, format!("+{controller}")).is_ok()
}

/// The files to write, and whether each must exist. A kernel that does not count swap has no file for it.
fn settings(parent: &Parent, limits: &Limits) -> Vec<(&'static str, String, bool)> {
    let memory = || limits.memory.unwrap_or_else(default_memory).to_string();
    let quota = limits.cpus.map(|cpus| (cpus * CPU_PERIOD_MICROS as f64) as u64);
    match (parent.controller, parent.unified, quota) {
        ("memory", true, _) => vec![("memory.max", memory(), true), ("memory.swap.max", "0".into(), false)],
        ("memory", false, _) => {
            vec![("memory.limit_in_bytes", memory(), true), ("memory.memsw.limit_in_bytes", memory(), false)]
        }
        ("cpu", true, Some(quota)) => vec![("cpu.max", format!("{quota} {CPU_PERIOD_MICROS}"), true)],
        ("cpu", false, Some(quota)) => vec![("cpu.cfs_quota_us", quota.to_string(), true)],
        // A group of its own gives each sandbox an equal share of a busy machine.
        ("cpu", _, None) => vec![],
        _ => vec![("pids.max", limits.processes.unwrap_or(DEFAULT_PROCESSES).to_string(), true)],
    }
}

pub fn create(sandbox: &Path, id: &SandboxId, limits: &Limits) -> Result<Limited> {
    let enforcer = Enforcer::find(*limits != Limits::default());
    let (parents, has) = (&enforcer.parents, |controller: &str| enforcer.has(controller));
    if let Some((_, what)) = unenforceable(limits, has) {
        let message = format!("the limit on {what} cannot be enforced: no control group is delegated to this user");
        return Err(Error::new("limit.unenforceable", message).hint(format!("leave the limit out, or: {}", way_out())));
    }

    let groups: Vec<_> = parents.iter().map(|parent| parent.dir.join(format!("prestage-{id}"))).collect();
    let mut cgroups = Cgroups::default();
    let mut make = || {
        // Written first, so that whoever cleans up after a crash finds them.
        fs::write(sandbox.join(RECORD), serde_json::to_vec(&groups)?)?;
        for (parent, group) in parents.iter().zip(&groups) {
            fs::create_dir_all(group)?;
            for (file, value, _) in
                settings(parent, limits).iter().filter(|(file, _, must)| *must || group.join(file).exists())
            {
                fs::write(group.join(file), value)
                    .map_err(|error| io::Error::other(format!("{file} = {value}: {error}")))?;
            }
            if parent.unified { cgroups.v2 = Some(group.clone()) } else { cgroups.v1.push(group.clone()) }
        }
        io::Result::Ok(())
    };
    make().or_fail("limit.unenforceable", "set the sandbox's limits")?;
    let rlimits = Rlimits {
        memory: (!has("memory")).then(default_memory),
        processes: (!has("pids")).then_some(DEFAULT_PROCESSES),
    };
    Ok(Limited { cgroups, rlimits, starter: enforcer.manager.map(|manager| manager.scope(id, limits)) })
}

pub fn remove(sandbox: &Path) -> Result<()> {
    let record = fs::read(sandbox.join(RECORD)).unwrap_or_default();
    for group in serde_json::from_slice::<Vec<PathBuf>>(&record).unwrap_or_default() {
        let mut tries = 0..500;
        loop {
            match fs::remove_dir(&group) {
                // The last processes may still be on their way out.
                Err(error) if error.kind() == ErrorKind::ResourceBusy && tries.next().is_some() => {
                    std::thread::sleep(Duration::from_millis(10));
                }
                Err(error) if error.kind() == ErrorKind::NotFound => break,
                removed => break removed.or_fail("sandbox.stop", format_args!("remove {}", group.display()))?,
            }
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unified_groups_go_beside_our_own_for_the_controllers_that_are_enabled_there() {
        let root = tempfile::tempdir().unwrap();
        let slice = root.path().join("user.slice/app.slice");
        fs::create_dir_all(&slice).unwrap();
        fs::write(slice.join("cgroup.procs"), "").unwrap();
        fs::write(slice.join("cgroup.subtree_control"), "memory pids\n").unwrap();
        let expected = ["memory", "pids"].map(|controller| Parent { controller, dir: slice.clone(), unified: true });
        assert_eq!(parents_under(root.path(), "0::/user.slice/app.slice/terminal.scope\n"), expected);
    }

    #[test]
    fn the_controllers_of_a_delegated_unit_are_turned_on() {
        let root = tempfile::tempdir().unwrap();
        let unit = root.path().join("system.slice/prestage.service");
        fs::create_dir_all(&unit).unwrap();
        fs::write(unit.join("cgroup.procs"), "").unwrap();
        let expected = CONTROLLERS.map(|controller| Parent { controller, dir: unit.clone(), unified: true });
        assert_eq!(parents_under(root.path(), "0::/system.slice/prestage.service/server\n"), expected);
        assert_eq!(fs::read_to_string(unit.join("cgroup.subtree_control")).unwrap(), "+pids");
    }
}
