//! Init's part in Docker inside a sandbox: it listens on Docker's socket, and starts the helper when someone calls.
//!
//! So the daemon descends from no script and has none of its secrets, and there is never more than one.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt, chown};
use std::os::unix::net::UnixListener;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use prestage_wire::inside::{DOCKER_HELPER, DOCKER_SEED, DOCKER_SOCKET, TOOLS, UID, WORKSPACE};
use rustix::process::Pid;

use crate::domain;
use crate::os::{Doing, if_present};
use crate::unpack::Owners;

const COMPOSE_FILES: [&str; 4] = ["compose.yaml", "compose.yml", "docker-compose.yaml", "docker-compose.yml"];

/// The launch gets the processor first, and a sandbox that is gone by then never pays for a daemon.
const HEAD_START: Duration = Duration::from_millis(200);

/// Keeps a helper that cannot run from taking a whole core.
const RESTART_PAUSE: Duration = Duration::from_millis(100);

pub struct OnDemand {
    socket: UnixListener,
    allowed: bool,
    helper: Option<Pid>,
    /// When to see whether the daemon is wanted before anyone calls.
    look_at: Option<Instant>,
    resting_until: Option<Instant>,
}

impl OnDemand {
    pub fn listen(allowed: bool) -> io::Result<Self> {
        let socket = UnixListener::bind(DOCKER_SOCKET).doing("listen on Docker's socket")?;
        chown(DOCKER_SOCKET, Some(0), Some(UID))?;
        fs::set_permissions(DOCKER_SOCKET, Permissions::from_mode(0o660))?;
        if allowed {
            // A mount cannot be unlinked, so a script's own `dockerd &` gives up and leaves the socket to us.
            rustix::mount::mount_bind(DOCKER_SOCKET, DOCKER_SOCKET).doing("pin Docker's socket")?;
        }
        let look_at = allowed.then(|| Instant::now() + HEAD_START);
        Ok(Self { socket, allowed, helper: None, look_at, resting_until: None })
    }

    /// The socket, while a caller there would have to start the helper.
    pub fn waiting(&self) -> Option<BorrowedFd<'_>> {
        (self.helper.is_none() && self.resting_until.is_none()).then(|| self.socket.as_fd())
    }

    /// How soon [`OnDemand::step`] has something to do unasked.
    pub fn timeout(&self) -> Option<Duration> {
        self.look_at.into_iter().chain(self.resting_until).min().map(|at| at.saturating_duration_since(Instant::now()))
    }

    pub fn reaped(&mut self, ended: Pid) {
        if self.helper.take_if(|helper| *helper == ended).is_some() {
            self.resting_until = Some(Instant::now() + RESTART_PAUSE);
        }
    }

    pub fn step(&mut self, called: bool) {
        self.resting_until.take_if(|at| *at <= Instant::now());
        let is_due = self.look_at.take_if(|at| *at <= Instant::now()).is_some();
        if self.helper.is_none() && (called || (is_due && is_wanted_early())) {
            self.helper = self.start().ok();
            if self.helper.is_none() && called {
                let _ = self.socket.accept();
            }
        }
    }

    fn start(&self) -> io::Result<Pid> {
        // Whoever can reach the daemon is root in all that it starts, so it too is kept out of services' memory.
        let domain = domain::create().ok();
        let before_exec = move || {
            super::init::block_only(&[]);
            rustix::process::setsid()?;
            domain.as_ref().map_or(Ok(()), domain::enter)
        };
        let mut helper = Command::new(format!("{TOOLS}/bin/{DOCKER_HELPER}"));
        helper.arg(if self.allowed { "daemon" } else { "refuse" }).env_clear();
        helper.stdin(OwnedFd::from(self.socket.try_clone()?));
        // SAFETY: init has one thread.
        unsafe { helper.pre_exec(before_exec) }.spawn().map(|child| Pid::from_child(&child))
    }
}

fn is_wanted_early() -> bool {
    let has_compose_file = |dir: fs::DirEntry| COMPOSE_FILES.iter().any(|name| dir.path().join(name).is_file());
    crate::tools::docker::engine().is_some()
        && (Path::new(crate::tools::docker::ENABLED).exists()
            || fs::read_dir(WORKSPACE).into_iter().flatten().flatten().take(16).any(has_compose_file))
}

/// Packs the stopped daemon's `data`, if there is any, into the files under `root`, so that a layer of them has it.
///
/// A tar, because the data has whiteouts of its own that an overlay would act on.
pub fn stow(data: &Path, root: &Path) -> io::Result<()> {
    let is_unused = fs::read_dir(data)?.next().is_none() || data.join(crate::tools::docker::RESTORING).exists();
    if is_unused {
        return Ok(());
    }
    let seed = root.join(DOCKER_SEED.trim_start_matches('/'));
    if_present(fs::remove_file(&seed))?;
    let file = File::options().write(true).create_new(true).mode(0o600).open(seed)?;
    crate::pack::pack(data, Owners::Real, 0, file).doing("keep Docker's data")
}
