//! The first process of a container. It runs as the engine's root, from a mount that the sandbox cannot write to, and
//! starts the sandbox in a user namespace of its own, where none of the container's privileges count.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{MetadataExt, lchown};
use std::path::Path;

use prestage_wire::inside::{DOCKER_DATA, HOSTNAME, HOSTS};
use prestage_wire::{Contained, IdMap, Rlimits, Root, frame};
use rustix::mount::UnmountFlags;
use rustix::thread::CapabilitySet;

use super::init::Init;
use super::namespaces::{self, Side};
use super::sockets::Sockets;
use super::{docker, link, mounts};
use crate::changes::Changes;
use crate::os::{Doing, become_user, if_present};

/// What an engine may mount that a sandbox has no use for. Podman does, even with no network.
const ENGINES_MOUNTS: [&str; 7] =
    ["/etc/group", "/etc/hostname", "/etc/hosts", "/etc/passwd", "/etc/resolv.conf", "/run/secrets", "/sys/fs/cgroup"];

pub fn run() -> io::Result<()> {
    super::forget_the_caller();
    let dir = File::open(Contained::DIR).doing("open the sandbox's folder")?;
    let Some(Contained { root, created, docker, stow, relayed }) = take_request().doing("read the request")? else {
        return idle();
    };
    for ours in if relayed { &[Contained::OURS][..] } else { &[Contained::DIR, Contained::PROGRAM] } {
        rustix::mount::unmount(*ours, UnmountFlags::DETACH).doing(format_args!("detach {ours}"))?;
    }
    for theirs in ENGINES_MOUNTS {
        let _ = rustix::mount::unmount(theirs, UnmountFlags::DETACH);
    }
    refuse_a_root_that_forgets()?;
    let sockets = if relayed { Sockets::hidden() } else { Sockets::in_dir(&dir) }?;
    if root != Root::Real {
        enter_namespaces(root)?;
    }
    if stow {
        become_user(0, 0, &[])?;
        return docker::stow(DOCKER_DATA.as_ref(), "/".as_ref());
    }
    let enter = || {
        if root == Root::Real { keep_privileges_to_ourselves() } else { mounts::cover_containers() }?;
        replace_placeholders();
        Ok(Changes::since(created))
    };
    Init::set_up(sockets, link::open()?, enter, &Rlimits::default(), docker)?.run(dir)
}

/// Each serves one start, so that an engine which restarts the container starts no sandbox.
fn take_request() -> io::Result<Option<Contained>> {
    let path = Path::new(Contained::DIR).join(Contained::REQUEST);
    let Some(file) = if_present(File::open(&path))? else { return Ok(None) };
    fs::remove_file(path)?;
    frame::read(file).map(|(request, _)| Some(request))
}

/// Keeps a stopped sandbox's container running, since the engine's `prune` deletes any other with its files.
fn idle() -> io::Result<()> {
    rustix::thread::set_name(c"prestage-idle")?;
    Sockets::refuse_relays()?;
    loop {
        std::thread::park();
    }
}

/// By default gVisor lays an overlay of its own, which names no folders, over the engine's, and drops it at each stop.
fn refuse_a_root_that_forgets() -> io::Result<()> {
    let forgets = |mount: &str| mount.contains(" / overlay ") && !mount.contains("lowerdir");
    if fs::read_to_string("/proc/self/mounts")?.lines().any(forgets) {
        return Err(io::Error::other(Contained::FORGETS));
    }
    Ok(())
}

/// Returns only in the child. The parent stays as the container's process until the child ends.
fn enter_namespaces(root: Root) -> io::Result<()> {
    let own_ids = fs::read_to_string("/proc/self/uid_map")?;
    if root == Root::Remapped && own_ids.split_whitespace().eq(["0", "0", "4294967295"]) {
        return Err(io::Error::other("the engine was taken to remap user ids, and does not"));
    }
    let first = root.first_id();
    if fs::metadata("/")?.uid() < first {
        lchown("/", Some(first), Some(first)).doing("give the sandbox its root folder")?;
    }
    match namespaces::fork_in_container(IdMap { first_uid: first, first_gid: first })? {
        Side::Child => Ok(()),
        Side::Parent(child) => super::exit_with(child),
    }
}

/// Init and the runner never call `exec`, so they keep these, and nothing that they start can get them back.
pub fn keep_privileges_to_ourselves() -> io::Result<()> {
    for ours in [CapabilitySet::SYS_ADMIN, CapabilitySet::SYS_PTRACE, CapabilitySet::NET_ADMIN, CapabilitySet::MKNOD] {
        rustix::thread::remove_capability_from_bounding_set(ours).doing("give up privileges")?;
    }
    let mut sets = rustix::thread::capabilities(None)?;
    sets.inheritable = CapabilitySet::empty();
    Ok(rustix::thread::set_capabilities(None, sets)?)
}

/// Docker hides the image's copies behind empty files. A sandbox that has broken them must still start.
fn replace_placeholders() {
    for (path, content) in [("/etc/hostname", format!("{HOSTNAME}\n")), ("/etc/hosts", HOSTS.into())] {
        if fs::symlink_metadata(path).is_ok_and(|file| file.is_file() && file.size() == 0) {
            let _ = fs::remove_file(path).and_then(|()| fs::write(path, content));
        }
    }
}
