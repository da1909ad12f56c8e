//! A real terminal to run a command on.

use std::fs::File;
use std::io;
use std::os::fd::BorrowedFd;
use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};
use rustix::termios::{LocalModes, Winsize, tcgetattr, tcsetwinsize};

use super::Running;

pub struct Terminal(File);

impl Terminal {
    /// Starts a command on a new terminal of 24 rows and 80 columns. Writing to it types, and its stdout is the screen.
    pub fn start(mut command: Command) -> (Self, Running) {
        let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
        let terminal = Self(openpt(flags).unwrap().into());
        unlockpt(&terminal.0).unwrap();
        terminal.resize(24, 80);
        let side = || ioctl_tiocgptpeer(&terminal.0, flags).unwrap();
        command.env("TERM", "xterm-256color").stdin(side()).stdout(side()).stderr(side());
        // SAFETY: the closure makes two system calls, on a descriptor that the child has open.
        unsafe {
            command.pre_exec(|| {
                rustix::process::setsid()?;
                Ok(rustix::process::ioctl_tiocsctty(BorrowedFd::borrow_raw(0))?)
            });
        }
        let child = command.spawn().unwrap();
        let [keys, screen] = [(); 2].map(|()| terminal.0.try_clone().unwrap());
        let running = Running::new(&command, child, Some(Box::new(keys)), screen, io::empty());
        (terminal, running)
    }

    pub fn resize(&self, rows: u16, columns: u16) {
        tcsetwinsize(&self.0, Winsize { ws_row: rows, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 }).unwrap();
    }

    /// Whether it is as a shell's user expects to find it, and not in raw mode.
    pub fn is_cooked(&self) -> bool {
        tcgetattr(&self.0).unwrap().local_modes.contains(LocalModes::ECHO | LocalModes::ICANON | LocalModes::ISIG)
    }
}
