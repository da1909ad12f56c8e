//! Finds a sandbox's init through its socket, never by a process id that may have been reused.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::Duration;

use prestage_model::{Context, Result};
use prestage_wire::{Boot, descriptors};
use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::io::Errno;
use rustix::process::Signal;

use crate::Connection;

const PATIENCE: Duration = Duration::from_secs(60);

pub struct Init {
    process: OwnedFd,
    link: OwnedFd,
}

/// A path to `name` in `dir` that fits a socket's address however deep `dir` is. It lasts while `dir` is open.
pub fn short_path(dir: &File, name: &str) -> PathBuf {
    format!("/proc/self/fd/{}/{name}", dir.as_raw_fd()).into()
}

/// `None` when nothing listens there.
fn connect(dir: &Path, socket: &str) -> io::Result<Option<UnixStream>> {
    match File::open(dir).and_then(|dir| UnixStream::connect(short_path(&dir, socket))) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::ConnectionRefused) => Ok(None),
        connected => connected.map(Some),
    }
}

/// Connects to the sandbox whose sockets are in `dir`, or finds that it is not running.
pub async fn dial(dir: PathBuf) -> Result<Option<Connection>> {
    let dial = move || {
        let Some(init) = Init::find(&dir)? else { return Ok(None) };
        let Some(runner) = connect(&dir, Boot::RUNNER_SOCKET)? else { return Ok(None) };
        runner.set_nonblocking(true)?;
        let runner = Box::new(tokio::net::UnixStream::from_std(runner)?);
        io::Result::Ok(Some(Connection { runner, link: Some(init.link) }))
    };
    crate::blocking(move || dial().or_fail("sandbox.connect", "reach the sandbox")).await
}

pub fn is_running(dir: &Path) -> Result<bool> {
    connect(dir, Boot::INIT_SOCKET).map(|init| init.is_some()).or_fail("sandbox.connect", "reach the sandbox")
}

impl Init {
    pub fn find(dir: &Path) -> io::Result<Option<Self>> {
        let Some(socket) = connect(dir, Boot::INIT_SOCKET)? else { return Ok(None) };
        socket.set_read_timeout(Some(PATIENCE))?;
        let mut files = descriptors::receive(&socket)?.into_iter();
        Ok(files.next().zip(files.next()).map(|(link, process)| Self { process, link }))
    }

    /// Returns when every process in the sandbox has ended and its files are unmounted.
    pub fn kill(self) -> io::Result<()> {
        match rustix::process::pidfd_send_signal(&self.process, Signal::KILL) {
            Err(Errno::SRCH) => return Ok(()),
            sent => sent?,
        }
        let patience = Timespec::try_from(PATIENCE).ok();
        let mut ended = [PollFd::new(&self.process, PollFlags::IN)];
        match rustix::io::retry_on_intr(|| rustix::event::poll(&mut ended, patience.as_ref()))? {
            0 => Err(io::Error::other("a process in it is stuck in the kernel")),
            _ => Ok(()),
        }
    }
}
