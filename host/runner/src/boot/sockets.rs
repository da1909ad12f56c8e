//! The two sockets at which the host reaches a sandbox.

use std::fs::{self, File};
use std::io;
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;

use prestage_wire::Boot;
use rustix::fs::{MemfdFlags, Mode, OFlags, SealFlags};

use crate::os::{Doing, check, if_present, path_of};

/// The descriptors by which a container's first process holds sockets that have no name.
pub const HIDDEN_INIT: RawFd = 100;
pub const HIDDEN_RUNNER: RawFd = 101;
/// See [`prestage_wire::Relay::PROGRAM_IN_GVISOR`].
const HIDDEN_PROGRAM: RawFd = 102;

pub struct Sockets {
    pub init: UnixListener,
    pub runner: UnixListener,
}

impl Sockets {
    /// In a folder that the host shares.
    pub fn in_dir(dir: &File) -> io::Result<Self> {
        let listen = |name| listen(&path_of(dir).join(name)).doing(format_args!("listen on {name}"));
        Ok(Self { init: listen(Boot::INIT_SOCKET)?, runner: listen(Boot::RUNNER_SOCKET)? })
    }

    /// With no name, so that only a [`super::relay`], which may look into process 1, finds them.
    pub fn hidden() -> io::Result<Self> {
        let hide = |number: RawFd| {
            let path = Path::new("/dev/.prestage-socket");
            let listener = listen(path)?;
            hold(rustix::fs::open(path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?, number)?;
            fs::remove_file(path).map(|()| listener)
        };
        let hide = |number| hide(number).doing("listen for the relay");
        if rustix::thread::no_new_privs()? {
            hold(sealed_program()?, HIDDEN_PROGRAM)?;
        }
        Ok(Self { init: hide(HIDDEN_INIT)?, runner: hide(HIDDEN_RUNNER)? })
    }

    /// For a process 1 that has no sandbox. A relay that found nothing at these numbers would wait for one.
    pub fn refuse_relays() -> io::Result<()> {
        [HIDDEN_INIT, HIDDEN_RUNNER].into_iter().try_for_each(|number| hold(File::open("/dev/null")?, number))
    }

    /// For a child of process 1, where relays never look.
    pub fn forget_hidden() {
        for number in [HIDDEN_INIT, HIDDEN_RUNNER, HIDDEN_PROGRAM] {
            // SAFETY: nothing owns these numbers.
            unsafe { libc::close(number) };
        }
    }
}

fn hold(file: impl AsRawFd, number: RawFd) -> io::Result<()> {
    // SAFETY: nothing else uses this number, and the copy stays open for good.
    check(unsafe { libc::dup3(file.as_raw_fd(), number, libc::O_CLOEXEC) }).map(drop)
}

/// A copy of this program that not even root can change.
fn sealed_program() -> io::Result<File> {
    let mut copy = File::from(rustix::fs::memfd_create("relay", MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING)?);
    io::copy(&mut File::open("/proc/self/exe")?, &mut copy)?;
    rustix::fs::fcntl_add_seals(&copy, SealFlags::WRITE | SealFlags::GROW | SealFlags::SHRINK | SealFlags::SEAL)?;
    Ok(copy)
}

pub fn connect_hidden(number: RawFd) -> io::Result<UnixStream> {
    UnixStream::connect(format!("/proc/1/fd/{number}"))
}

fn listen(path: &Path) -> io::Result<UnixListener> {
    if_present(fs::remove_file(path))?;
    // The keeper may be another user. The folders above keep everyone else out.
    let usual = rustix::process::umask(Mode::empty());
    let listener = UnixListener::bind(path);
    rustix::process::umask(usual);
    listener
}
