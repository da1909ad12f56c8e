//! Forks into new namespaces, and maps the child's ids.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::process::Command;

use prestage_wire::{Cgroups, IdMap};
use rustix::process::{Pid, getegid, geteuid};

use crate::os::{Doing, check};

const CLONE_INTO_CGROUP: u64 = 1 << 33;
const SANDBOX: i32 = libc::CLONE_NEWUSER
    | libc::CLONE_NEWNS
    | libc::CLONE_NEWPID
    | libc::CLONE_NEWNET
    | libc::CLONE_NEWIPC
    | libc::CLONE_NEWUTS
    | libc::CLONE_NEWCGROUP;

pub enum Side {
    Parent(Pid),
    Child,
}

/// The child has a user namespace in which the caller's own ids are mapped too, so it can enter the caller's folders.
pub fn fork_for_files(ids: IdMap) -> io::Result<Side> {
    fork(libc::CLONE_NEWUSER, None, ids, true)
}

/// The child is the first process of a sandbox. The caller's own ids mean nothing there.
pub fn fork_for_sandbox(ids: IdMap, cgroups: &Cgroups) -> io::Result<Side> {
    // Moving a whole process waits about 10 ms for a kernel lock; a thread that moves itself, and a child born
    // into its group, do not.
    for cgroup in &cgroups.v1 {
        std::fs::write(cgroup.join("tasks"), "0").doing(format_args!("join {}", cgroup.display()))?;
    }
    let unified = cgroups.v2.as_ref().map(File::open).transpose().doing("open the control group")?;
    fork(SANDBOX, unified, ids, false)
}

/// The same from inside a container, whose control groups the engine has set.
pub fn fork_in_container(ids: IdMap) -> io::Result<Side> {
    fork(SANDBOX, None, ids, false)
}

/// gVisor has no namespace for control groups, and its root needs none for users.
pub fn fork_in_gvisor() -> io::Result<Side> {
    clone(SANDBOX & !(libc::CLONE_NEWUSER | libc::CLONE_NEWCGROUP), None)
}

fn clone(flags: i32, cgroup: Option<File>) -> io::Result<Side> {
    // The kernel's `clone_args`: flags come first, the exit signal fifth and the control group last.
    let mut args = [0u64; 11];
    args[0] = flags as u64 | if cgroup.is_some() { CLONE_INTO_CGROUP } else { 0 };
    args[4] = libc::SIGCHLD as u64;
    args[10] = cgroup.as_ref().map_or(0, |cgroup| cgroup.as_raw_fd() as u64);
    // SAFETY: without CLONE_VM this is a fork, and the process has one thread.
    let pid = check(unsafe { libc::syscall(libc::SYS_clone3, args.as_ptr(), size_of_val(&args)) })
        .doing("create namespaces")?;
    Ok(Pid::from_raw(pid as i32).map_or(Side::Child, Side::Parent))
}

fn fork(flags: i32, cgroup: Option<File>, ids: IdMap, map_caller: bool) -> io::Result<Side> {
    let (mut mapped, mut tell_mapped) = io::pipe()?;
    let Side::Parent(child) = clone(flags, cgroup)? else {
        drop(tell_mapped);
        if mapped.read_exact(&mut [0]).is_err() {
            std::process::exit(1);
        }
        return Ok(Side::Child);
    };
    let ranges = |first: u32, own: u32| {
        let caller = map_caller.then_some([IdMap::COUNT, own, 1]);
        // A range cannot span two of the parent's, and a rootless engine maps root apart from the rest.
        let sandbox =
            if first == 0 { vec![[0, 0, 1], [1, 1, IdMap::COUNT - 1]] } else { vec![[0, first, IdMap::COUNT]] };
        sandbox.into_iter().chain(caller).collect::<Vec<_>>()
    };
    let maps = [("uid", ranges(ids.first_uid, geteuid().as_raw())), ("gid", ranges(ids.first_gid, getegid().as_raw()))];
    if geteuid().is_root() { write_maps(child, &maps) } else { ask_for_maps(child, &maps) }?;
    tell_mapped.write_all(&[0])?;
    Ok(Side::Parent(child))
}

type Map = (&'static str, Vec<[u32; 3]>);

fn write_maps(pid: Pid, maps: &[Map]) -> io::Result<()> {
    maps.iter().try_for_each(|(kind, ranges)| {
        let text: String =
            ranges.iter().map(|[inside, outside, count]| format!("{inside} {outside} {count}\n")).collect();
        std::fs::write(format!("/proc/{pid}/{kind}_map"), text).doing(format_args!("map the sandbox's {kind}s"))
    })
}

fn ask_for_maps(pid: Pid, maps: &[Map]) -> io::Result<()> {
    let start = |(kind, ranges): &Map| {
        let program = format!("new{kind}map");
        let numbers = ranges.iter().flatten().map(u32::to_string);
        Command::new(&program).arg(pid.to_string()).args(numbers).spawn().doing(format_args!("run {program}"))
    };
    for mut program in maps.iter().map(start).collect::<io::Result<Vec<_>>>()? {
        if !program.wait()?.success() {
            return Err(io::Error::other("the subordinate ids were refused"));
        }
    }
    Ok(())
}
