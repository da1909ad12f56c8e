use std::os::fd::AsFd;

use prestage::Launcher;
use prestage::model::LaunchId;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// Look after one launch; other commands start this by themselves
#[derive(clap::Args)]
pub struct Keeper {
    id: LaunchId,
}

impl Keeper {
    pub async fn run(self, launcher: &Launcher) -> anyhow::Result<()> {
        let first_client = std::io::stdin().as_fd().try_clone_to_owned()?;
        rustix::stdio::dup2_stdin(std::fs::File::open("/dev/null")?)?;
        allow_many_files();
        Ok(launcher.keep(self.id, first_client).await?)
    }
}

/// Each of a sandbox's connections is a socket of its keeper's.
pub fn allow_many_files() {
    let files = getrlimit(Resource::Nofile);
    let _ = setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files });
}

/// Leaves the terminal, and lets go of any pipe that the shell passed down, whose reader would wait for us.
///
/// # Safety
///
/// Nothing in this process may own a descriptor above 2 yet.
pub unsafe fn detach() {
    let _ = rustix::process::setsid();
    // SAFETY: the caller vouches for it.
    unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, 0) };
}
