//! sudo where the kernel ignores the setuid bit, as gVisor does: init runs the command, on its caller's input and output.

use std::ffi::OsString;
use std::fs::{self, Permissions};
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::net::{UnixListener, UnixStream};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use prestage_wire::inside::UID;
use prestage_wire::{descriptors, frame};
use rustix::fs::Mode;
use rustix::process::{Pid, Signal};

use crate::os::{Doing, end_of, readable};
use crate::processes;

const SOCKET: &str = "/run/prestage-sudo.sock";

/// The caller's arguments, variables, folder and file mode mask.
type Request = (Vec<OsString>, Vec<(OsString, OsString)>, PathBuf, u32);

pub fn is_needed() -> bool {
    rustix::thread::no_new_privs().unwrap_or(false)
}

/// The socket's owner is the one user who may use sudo.
pub fn listen() -> io::Result<UnixListener> {
    let listener = UnixListener::bind(SOCKET).doing("listen for sudo")?;
    chown(SOCKET, Some(UID), None)?;
    fs::set_permissions(SOCKET, Permissions::from_mode(0o600)).map(|()| listener)
}

/// The caller's side. It exits with the command's code.
pub fn ask(args: Vec<OsString>) -> io::Result<()> {
    let init = UnixStream::connect(SOCKET).doing("sudo")?;
    let mask = rustix::process::umask(Mode::empty()).bits();
    descriptors::send(&init, &[io::stdin().as_fd(), io::stdout().as_fd(), io::stderr().as_fd()])?;
    let request: Request = (args, std::env::vars_os().collect(), std::env::current_dir().unwrap_or("/".into()), mask);
    frame::write(&init, &request, &[])?;
    std::process::exit(frame::read(&init).doing("sudo")?.0)
}

/// Init's side, in a process of its own for each caller.
pub fn answer(caller: &UnixStream) -> io::Result<()> {
    let files: Result<[OwnedFd; 3], _> = descriptors::receive(caller)?.try_into();
    let [input, output, errors] = files.map_err(|_| io::ErrorKind::InvalidInput)?;
    let ((args, variables, dir, mask), _): (Request, _) = frame::read(caller)?;
    rustix::process::umask(Mode::from_raw_mode(mask));
    let mut sudo = Command::new(format!("{}/bin/sudo", prestage_wire::inside::TOOLS));
    sudo.args(args).env_clear().envs(variables).current_dir(dir).process_group(0);
    let mut child = sudo.stdin(input).stdout(output).stderr(errors).spawn()?;
    drop(sudo);
    let pid = Pid::from_child(&child);
    // A timeout or Ctrl-C ends the caller, of which the command is no descendant.
    if !readable(&[end_of(pid)?.as_fd(), caller.as_fd()], None)?[0] {
        let _ = rustix::process::kill_process_group(pid, Signal::TERM);
        processes::end(processes::GRACE, |process| process.pid == pid.as_raw_pid())?;
    }
    frame::write(caller, &processes::exit_code(child.wait()?), &[])
}
