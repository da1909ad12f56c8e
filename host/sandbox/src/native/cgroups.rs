//! Limits on memory, CPU and processes: control groups where we may make them, and else rlimits for the defaults.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::Duration;

use prestage_model::{Context, Error, Limits, Result};
use prestage_wire::{Cgroups, Rlimits};
use rustix::fs::Access;

use crate::SandboxId;
use crate::limits::{CPU_PERIOD_MICROS, DEFAULT_PROCESSES, default_memory, unenforceable};

const ROOT: &str = "/sys/fs/cgroup";
const RECORD: &str = "cgroups.json";
const CONTROLLERS: [&str; 3] = ["memory", "cpu", "pids"];

pub const DELEGATE: &str = "systemd-run --user --scope prestage run ...";

/// Where a controller's groups may be made.
#[derive(Debug, PartialEq)]
pub struct Parent {
    pub controller: &'static str,
    dir: PathBuf,
    unified: bool,
}

pub fn parents() -> Vec<Parent> {
    parents_under(ROOT.as_ref(), &fs::read_to_string("/proc/self/cgroup").unwrap_or_default())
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
        let enabled = || fs::read_to_string(dir.join("cgroup.subtree_control")).unwrap_or_default();
        let usable =
            [&dir, &dir.join("cgroup.procs")].iter().all(|path| rustix::fs::access(*path, Access::WRITE_OK).is_ok())
                && (!unified || enabled().split_whitespace().any(|name| name == controller));
        usable.then_some(Parent { controller, dir, unified })
    };
    CONTROLLERS.into_iter().filter_map(parent).collect()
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

pub fn create(sandbox: &Path, id: &SandboxId, limits: &Limits) -> Result<(Cgroups, Rlimits)> {
    let parents = parents();
    let has = |controller: &str| parents.iter().any(|parent| parent.controller == controller);
    if let Some((_, what)) = unenforceable(limits, has) {
        let message = format!("the limit on {what} cannot be enforced: no control group is delegated to this user");
        return Err(
            Error::new("limit.unenforceable", message).hint(format!("leave the limit out, or use `{DELEGATE}`"))
        );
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
    Ok((cgroups, rlimits))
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
}
