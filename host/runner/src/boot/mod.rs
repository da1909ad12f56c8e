//! The helper that the host starts for all that needs a user namespace. It has one thread, so it may fork.

pub mod container;
mod docker;
mod init;
mod link;
mod mounts;
mod namespaces;
pub mod pod;
pub mod relay;
mod seccomp;
mod sockets;

use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::os::fd::AsFd;
use std::path::Path;

use prestage_wire::{Boot, Helper, IdMap, Job, frame};
use rustix::fs::Mode;
use rustix::process::Pid;

use crate::changes::Changes;
use crate::os::{Doing, become_user, if_present};
use crate::unpack::Owners;
use namespaces::Side;
use sockets::Sockets;

/// What init writes to the helper once the sandbox is up.
const READY: &[u8] = b"\0";

pub fn run() -> io::Result<()> {
    forget_the_caller();
    let input = File::from(io::stdin().as_fd().try_clone_to_owned()?);
    let (Helper { ids, job }, _) = frame::read(&input).doing("read the request")?;
    let owners = if ids.is_some() { Owners::Real } else { Owners::Noted };
    match job {
        Job::Boot(boot) => {
            drop(input);
            start_sandbox(ids.ok_or_else(|| io::Error::other("a sandbox needs ids"))?, &boot)
        }
        Job::Unpack(dir) => as_mapped_root(ids, || {
            std::fs::create_dir(&dir)?;
            crate::unpack::unpack(&dir, owners, BufReader::with_capacity(1 << 20, input))
        }),
        Job::Pack(dir, first_id) => as_mapped_root(ids, || {
            crate::pack::pack(&dir, owners, first_id, File::from(io::stdout().as_fd().try_clone_to_owned()?))
        }),
        Job::Survey(dir) => as_mapped_root(ids, || crate::pack::survey(&dir, io::stdout().lock())),
        Job::Stow(dir) => as_mapped_root(ids, || docker::stow(&dir.join(Boot::DOCKER_DATA), &dir.join(Boot::CHANGES))),
        Job::Move(from, to) => as_mapped_root(ids, || std::fs::rename(from, to)),
        Job::Remove(dirs) => as_mapped_root(ids, || dirs.iter().try_for_each(|dir| remove_tree(dir))),
    }
}

/// Drops the descriptors, ignored signals and file mode mask that happened to be inherited.
fn forget_the_caller() {
    rustix::process::umask(Mode::from_raw_mode(0o022));
    // SAFETY: nothing in this process owns a descriptor above 2 or has set a handler yet.
    unsafe {
        libc::syscall(libc::SYS_close_range, 3, u32::MAX, 0);
        for signal in (1..libc::SIGSYS).filter(|signal| *signal != libc::SIGPIPE) {
            libc::signal(signal, libc::SIG_DFL);
        }
    }
}

fn remove_tree(dir: &Path) -> io::Result<()> {
    if_present(std::fs::remove_dir_all(dir)).map(drop).doing(format_args!("remove {}", dir.display()))
}

fn as_mapped_root(ids: Option<IdMap>, work: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
    let Some(ids) = ids else { return work() };
    match namespaces::fork_for_files(ids)? {
        Side::Child => {
            become_user(0, 0, &[])?;
            rustix::process::set_parent_process_death_signal(Some(rustix::process::Signal::KILL))?;
            work()
        }
        Side::Parent(child) => exit_with(child),
    }
}

fn exit_with(child: Pid) -> io::Result<()> {
    let status = rustix::process::waitpid(Some(child), rustix::process::WaitOptions::empty())?;
    std::process::exit(status.and_then(|(_, status)| status.exit_status()).unwrap_or(1))
}

fn start_sandbox(ids: IdMap, boot: &Boot) -> io::Result<()> {
    let (mut report, mut reporter) = io::pipe()?;
    match namespaces::fork_for_sandbox(ids, &boot.cgroups)? {
        Side::Child => {
            drop(report);
            // Until the change of user, this process can enter the caller's private folders.
            let dir = File::open(&boot.dir).doing("open the sandbox's folder")?;
            std::env::set_current_dir(&boot.layers_dir)?;
            let enter = || mounts::enter_root(&dir, &boot.layers).map(Changes::Upper);
            let init = init::Init::set_up(Sockets::in_dir(&dir)?, link::open()?, enter, &boot.rlimits, true)?;
            reporter.write_all(READY)?;
            drop(reporter);
            init.run(dir)
        }
        Side::Parent(_) => {
            drop(reporter);
            // On failure init has given its own reason, on the standard error that we share.
            std::process::exit(i32::from(report.read_exact(&mut [0]).is_err()))
        }
    }
}
