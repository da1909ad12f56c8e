//! Terminals, made inside the sandbox so that the user's own is never within its reach.

use std::io;
use std::os::fd::OwnedFd;

use prestage_wire::WindowSize;
use prestage_wire::inside::UID;
use rustix::fs::Mode;
use rustix::pty::OpenptFlags;
use rustix::termios::{InputModes, OptionalActions, Winsize};

/// Our end, and the command's.
pub fn open(size: WindowSize) -> io::Result<(OwnedFd, OwnedFd)> {
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let ours = rustix::pty::openpt(flags)?;
    rustix::pty::unlockpt(&ours)?;
    // gVisor knows the other end only by its name.
    let by_name = |_| rustix::fs::open(rustix::pty::ptsname(&ours, [])?, flags.into(), Mode::empty());
    let theirs = rustix::pty::ioctl_tiocgptpeer(&ours, flags).or_else(by_name)?;
    std::os::unix::fs::fchown(&theirs, Some(UID), None)?;
    let mut modes = rustix::termios::tcgetattr(&theirs)?;
    modes.input_modes |= InputModes::IUTF8;
    rustix::termios::tcsetattr(&theirs, OptionalActions::Now, &modes)?;
    resize(&ours, size)?;
    Ok((ours, theirs))
}

pub fn resize(terminal: &OwnedFd, size: WindowSize) -> io::Result<()> {
    let size = Winsize { ws_row: size.rows, ws_col: size.columns, ws_xpixel: 0, ws_ypixel: 0 };
    Ok(rustix::termios::tcsetwinsize(terminal, size)?)
}
