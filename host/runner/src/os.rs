//! Small bridges to the kernel that several modules need.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::fs::{Mode, OFlags, ResolveFlags};
use rustix::io::Errno;
use rustix::process::{Gid, Pid, PidfdFlags, Uid, WaitId, WaitIdOptions};

/// Says what was being done when a call failed.
pub trait Doing<T> {
    fn doing(self, what: impl Display) -> io::Result<T>;
}

impl<T, E: Into<io::Error>> Doing<T> for Result<T, E> {
    fn doing(self, what: impl Display) -> io::Result<T> {
        self.map_err(Into::into).map_err(|error| io::Error::new(error.kind(), format!("{what}: {error}")))
    }
}

/// Turns libc's -1 into the error that it stands for.
pub fn check<T: From<i8> + PartialEq>(result: T) -> io::Result<T> {
    if result == T::from(-1) { Err(io::Error::last_os_error()) } else { Ok(result) }
}

/// Treats a file that is not there as nothing to do.
pub fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

/// Its releases all give this date for the kernel.
pub fn is_gvisor() -> bool {
    rustix::system::uname().version().to_string_lossy().ends_with("Sun Jan 10 15:06:54 PST 2016")
}

/// A path to whatever this descriptor is open on, even where its real path is out of reach.
pub fn path_of(fd: &impl AsRawFd) -> PathBuf {
    format!("/proc/self/fd/{}", fd.as_raw_fd()).into()
}

/// Makes a process that has one thread run as this user.
pub fn become_user(uid: u32, gid: u32, groups: &[Gid]) -> io::Result<()> {
    let (uid, gid) = (Uid::from_raw(uid), Gid::from_raw(gid));
    rustix::thread::set_thread_groups(groups)?;
    rustix::thread::set_thread_res_gid(gid, gid, gid)?;
    Ok(rustix::thread::set_thread_res_uid(uid, uid, uid)?)
}

/// Waits until some of these can be read or have closed, and tells which. At the timeout none has.
pub fn readable(fds: &[BorrowedFd<'_>], timeout: Option<Duration>) -> io::Result<Vec<bool>> {
    let mut polled: Vec<_> = fds.iter().map(|fd| PollFd::new(fd, PollFlags::IN)).collect();
    let timeout = timeout.and_then(|timeout| Timespec::try_from(timeout).ok());
    rustix::io::retry_on_intr(|| rustix::event::poll(&mut polled, timeout.as_ref()))?;
    Ok(polled.iter().map(|fd| !fd.revents().is_empty()).collect())
}

/// Can be read once this child has ended. It is not reaped.
pub fn end_of(child: Pid) -> io::Result<OwnedFd> {
    match rustix::process::pidfd_open(child, PidfdFlags::empty()) {
        // gVisor has none.
        Err(Errno::NOSYS) => {
            let (ended, tell) = io::pipe()?;
            std::thread::Builder::new().spawn(move || {
                let wait =
                    || rustix::process::waitid(WaitId::Pid(child), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT);
                drop((rustix::io::retry_on_intr(wait), tell));
            })?;
            Ok(ended.into())
        }
        opened => Ok(opened?),
    }
}

/// `openat2`. gVisor has none, and lets root open every process's descriptors anyway.
pub fn open_at(
    dir: impl AsFd,
    path: impl AsRef<Path>,
    flags: OFlags,
    mode: Mode,
    within: ResolveFlags,
) -> io::Result<File> {
    let no_link = if within.contains(ResolveFlags::NO_SYMLINKS) { OFlags::NOFOLLOW } else { OFlags::empty() };
    match rustix::fs::openat2(&dir, path.as_ref(), flags, mode, within) {
        Err(Errno::NOSYS) => Ok(rustix::fs::openat(dir, path.as_ref(), flags | no_link, mode)?.into()),
        opened => Ok(opened?.into()),
    }
}

/// Not `io::copy`, whose `splice` holds a pipe's lock while it waits for the socket. What has passed is erased.
pub fn pass(from: &mut impl Read, to: &mut impl Write) -> io::Result<()> {
    let mut chunk = vec![0; 64 << 10];
    loop {
        match from.read(&mut chunk)? {
            0 => return Ok(()),
            read => to.write_all(&chunk[..read]).map(|()| chunk[..read].fill(0))?,
        }
    }
}
