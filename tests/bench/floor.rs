//! The least that a sandbox can cost: new namespaces, an overlay root and `bash -c true`. It has no network, no control
//! group and no record, and is started from this process.

use std::ffi::CString;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::{fs, io};

use rustix::fs::{Mode, OFlags};
use rustix::mount::{MountFlags, mount};
use rustix::process::{Pid, WaitOptions};
use rustix::thread::UnshareFlags as Flags;
use tempfile::TempDir;

use crate::support::{Run, root_tar};

pub struct Floor(TempDir);

impl Floor {
    pub fn new() -> Self {
        let dir = TempDir::with_prefix_in("floor-", env!("CARGO_TARGET_TMPDIR")).unwrap();
        fs::create_dir(dir.path().join("image")).unwrap();
        Command::new("tar").args(["-xf", root_tar(), "-C"]).arg(dir.path().join("image")).finish().ok();
        Self(dir)
    }

    /// As in a launch, making its folders is timed and deleting them is not.
    pub fn time(&self) -> f64 {
        let launch = || {
            let dir = TempDir::new_in(self.0.path()).unwrap();
            ["upper", "work", "root"].iter().for_each(|name| fs::create_dir(dir.path().join(name)).unwrap());
            let at = dir.path().display();
            let options = CString::new(format!(
                "lowerdir={at}/../image,upperdir={at}/upper,workdir={at}/work,userxattr,volatile"
            ));
            let (mut bash, options) = (Command::new("/bin/bash"), options.unwrap());
            // SAFETY: it only makes system calls, and allocates nothing.
            unsafe { bash.pre_exec(move || enter(&options)) };
            crate::measure::time(bash.args(["-c", "true"]).env_clear().current_dir(dir.path()));
            dir
        };
        crate::measure::milliseconds(launch).0
    }
}

fn enter(overlay: &CString) -> io::Result<()> {
    let all = Flags::NEWUSER | Flags::NEWNS | Flags::NEWPID | Flags::NEWNET | Flags::NEWIPC | Flags::NEWUTS;
    // SAFETY: the table of descriptors is not among them.
    unsafe { rustix::thread::unshare_unsafe(all | Flags::NEWCGROUP)? };
    for (file, text) in
        [(c"/proc/self/setgroups", "deny"), (c"/proc/self/uid_map", "0 0 1"), (c"/proc/self/gid_map", "0 0 1")]
    {
        rustix::io::write(rustix::fs::open(file, OFlags::WRONLY | OFlags::CLOEXEC, Mode::empty())?, text.as_bytes())?;
    }
    // Only a child is in the new PID namespace. SAFETY: this process has one thread.
    if let Some(child) = Pid::from_raw(unsafe { libc::fork() }) {
        let code = rustix::process::waitpid(Some(child), WaitOptions::empty())?.and_then(|(_, it)| it.exit_status());
        // SAFETY: nothing here needs to be flushed.
        unsafe { libc::_exit(code.unwrap_or(1)) };
    }
    mount(c"overlay", c"root", c"overlay", MountFlags::empty(), overlay.as_c_str())?;
    mount(c"proc", c"root/proc", c"proc", MountFlags::NOSUID | MountFlags::NODEV | MountFlags::NOEXEC, None)?;
    rustix::process::chroot(c"root")?;
    Ok(rustix::process::chdir(c"/")?)
}
