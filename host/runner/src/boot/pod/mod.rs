//! The first process of a pod, and the orders that the host gives it through `exec`.
//!
//! It starts a sandbox as the native backend does: the container's root file system is the one layer, and the overlay's
//! upper folder is on the pod's volume. So all that a sandbox writes outlives its pod, and none of it is in the
//! container's own view, where this program and the relay run with privileges.

mod gvisor;

use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind};
use std::os::fd::AsFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use prestage_wire::{Boot, IdMap, Rlimits, pod};
use rustix::mount::MountFlags;
use rustix::process::{self, Pid, Signal, WaitOptions};

use super::init::{Init, block_only};
use super::namespaces::{self, Side};
use super::sockets::Sockets;
use super::{docker, link, mounts};
use crate::changes::Changes;
use crate::os::{Doing, check, is_gvisor};
use crate::unpack::Owners;

const IDS: IdMap = IdMap { first_uid: pod::FIRST_ID, first_gid: pod::FIRST_ID };
const LAYERS: &str = "/dev/.prestage/layers";
const SYSFS: &str = "/dev/.prestage/sys";
const IMAGE: &str = "image";

/// Asks the first process to end the sandbox, and stay.
const HALT: Signal = Signal::USR1;

/// How long a pod that is evicted stays after its sandbox, so that the keeper can read why.
const LAST_WORDS: Duration = Duration::from_secs(10);

/// How long the container runtime gets to hear of a kill for memory before it hears of our end.
const KILL_NOTICE: Duration = Duration::from_secs(2);

pub fn run(order: &str, what: &str) -> io::Result<()> {
    super::forget_the_caller();
    match order {
        pod::BOOT => boot(),
        pod::RELAY => super::relay::run(what),
        pod::SYNC => sync(),
        pod::HALT => halt().and_then(|()| sync()),
        pod::CAPTURE if is_gvisor() => halt().and_then(|()| gvisor::capture(output()?)),
        pod::CAPTURE => halt().and_then(|()| super::as_mapped_root(Some(IDS), capture)),
        _ => Err(ErrorKind::InvalidInput.into()),
    }
}

fn folder() -> PathBuf {
    Path::new(pod::VOLUME).join("sandbox")
}

/// Held for as long as anything in a sandbox can write to the volume.
fn lock_volume() -> io::Result<File> {
    File::open(pod::VOLUME).and_then(|volume| volume.lock().map(|()| volume)).doing("lock the volume")
}

fn sync() -> io::Result<()> {
    rustix::fs::syncfs(File::open(pod::VOLUME)?).doing("write the volume to disk")
}

fn halt() -> io::Result<()> {
    process::kill_process(Pid::INIT, HALT)?;
    lock_volume().map(drop)
}

fn capture() -> io::Result<()> {
    let changes = folder().join(Boot::CHANGES);
    docker::stow(&folder().join(Boot::DOCKER_DATA), &changes)?;
    crate::pack::pack(&changes, Owners::Real, 0, output()?)
}

fn output() -> io::Result<File> {
    io::stdout().as_fd().try_clone_to_owned().map(File::from)
}

fn boot() -> io::Result<()> {
    let signals = block_only(&[libc::SIGCHLD, libc::SIGTERM, HALT.as_raw()]);
    let (sockets, lock) = (Sockets::hidden()?, lock_volume()?);
    // The sandbox's root makes its folders here.
    fs::create_dir_all(folder())
        .and_then(|()| fs::set_permissions(folder(), Permissions::from_mode(0o777)))
        .doing("write to the volume")?;
    link::make_device()?;
    let is_gvisor = is_gvisor();
    let side = match is_gvisor {
        true => namespaces::fork_in_gvisor(),
        false => lay_out().and_then(|()| namespaces::fork_in_container(IDS)),
    };
    let Side::Parent(init) = side? else {
        drop(lock);
        Sockets::forget_hidden();
        let dir = File::open(folder())?;
        let enter = || {
            if is_gvisor {
                return gvisor::enter();
            }
            mounts::enter_root(&dir, &[IMAGE.into()]).map(Changes::Upper)
        };
        // Kubernetes has no limit on processes for one pod.
        let rlimits = Rlimits { memory: None, processes: Some(pod::PROCESSES) };
        return Init::set_up(sockets, link::open()?, enter, &rlimits, !is_gvisor)?.run(dir);
    };
    drop(sockets);
    outlive(init, lock, &signals)
}

fn lay_out() -> io::Result<()> {
    // The sandbox mounts its own of these two, which the kernel allows only beside ones that are not masked.
    let inert = MountFlags::NOSUID | MountFlags::NODEV | MountFlags::NOEXEC;
    mounts::mount("proc", "/proc", inert, "")?;
    fs::create_dir(SYSFS)?;
    mounts::mount("sysfs", SYSFS, inert | MountFlags::RDONLY, "")?;
    let image = format!("{LAYERS}/{IMAGE}");
    fs::create_dir_all(&image)?;
    mounts::attach(mounts::clone_mount("/".as_ref())?, &image)?;
    std::env::set_current_dir(LAYERS)
}

fn outlive(init: Pid, lock: File, signals: &libc::sigset_t) -> io::Result<()> {
    // SAFETY: the set is initialized, and no details are asked for.
    let wait = || check(unsafe { libc::sigwaitinfo(signals, std::ptr::null_mut()) }).unwrap_or(libc::SIGCHLD);
    let signal = loop {
        let signal = wait();
        if signal != libc::SIGCHLD {
            break signal;
        }
        if let Some((_, status)) = process::waitpid(Some(init), WaitOptions::NOHANG)? {
            sync()?;
            if status.signaled() {
                std::thread::sleep(KILL_NOTICE);
            }
            std::process::exit(status.exit_status().unwrap_or(128 + libc::SIGKILL));
        }
    };
    process::kill_process(init, Signal::KILL)?;
    process::waitpid(Some(init), WaitOptions::empty())?;
    drop(lock);
    if signal == libc::SIGTERM {
        std::thread::sleep(LAST_WORDS);
        return sync();
    }
    while wait() != libc::SIGTERM {}
    Ok(())
}
