//! Process 1 of a sandbox. It reaps, holds what must outlive a runner or a keeper, and starts the runner.

use std::fs::File;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, FromRawFd, OwnedFd};
use std::os::unix::net::UnixListener;

use prestage_wire::inside::HOSTNAME;
use prestage_wire::{Rlimits, descriptors};
use rustix::process::{self, DumpableBehavior, Pid, PidfdFlags, Resource, Rlimit, Signal, WaitOptions};

use super::docker::OnDemand;
use super::sockets::Sockets;
use super::{link, seccomp};
use crate::changes::Changes;
use crate::os::{Doing, become_user, check, readable};
use crate::serve::{self, Inheritance};
use crate::tools::elevate;

pub struct Init {
    keepers: UnixListener,
    tun: OwnedFd,
    docker: OnDemand,
    sudo: Option<UnixListener>,
    inheritance: Inheritance,
}

impl Init {
    /// As the sandbox's root, calls `enter` to set its file systems up.
    pub fn set_up(
        sockets: Sockets,
        tun: OwnedFd,
        enter: impl FnOnce() -> io::Result<Changes>,
        rlimits: &Rlimits,
        allow_docker: bool,
    ) -> io::Result<Self> {
        // The first process of a container leads a session already.
        let _ = process::setsid();
        become_user(0, 0, &[]).doing("become the sandbox's root")?;
        process::set_dumpable_behavior(DumpableBehavior::NotDumpable)?;

        let changes = enter()?;
        let docker = OnDemand::listen(allow_docker)?;
        link::bring_up(&tun)?;
        rustix::system::sethostname(HOSTNAME.as_bytes())?;
        limit(rlimits).doing("set resource limits")?;
        seccomp::apply()?;
        let inheritance = Inheritance::new(sockets.runner, changes)?;
        let sudo = elevate::is_needed().then(elevate::listen).transpose()?;

        let null = File::options().read(true).write(true).open("/dev/null")?;
        rustix::stdio::dup2_stdin(&null)?;
        rustix::stdio::dup2_stdout(&null)?;
        rustix::stdio::dup2_stderr(&null)?;
        Ok(Self { keepers: sockets.init, tun, docker, sudo, inheritance })
    }

    /// Takes the host's folder, which nothing in the sandbox may have open.
    pub fn run(mut self, dir: File) -> io::Result<()> {
        drop(dir);
        rustix::thread::set_name(c"prestage-init")?;
        let signals = watch_signals()?;
        // A kernel without these has its sandboxes stopped by their engine.
        let own_process = process::pidfd_open(process::getpid(), PidfdFlags::empty()).ok();
        // After the first, only the host asks for a runner; and since only this loop starts one, there are never two.
        let (mut runner, mut wanted) = (None, true);
        loop {
            if std::mem::take(&mut wanted) {
                // SAFETY: init has one thread.
                match check(unsafe { libc::fork() }) {
                    Ok(0) => {
                        drop((self.keepers, self.tun, self.docker, self.sudo, signals, own_process));
                        block_only(&[]);
                        return serve::run(self.inheritance);
                    }
                    started => runner = started.ok().and_then(Pid::from_raw),
                }
            }
            let hosts = runner.is_none().then(|| self.inheritance.listener());
            let mut watched = vec![signals.as_fd(), self.keepers.as_fd()];
            watched.extend(self.sudo.iter().map(AsFd::as_fd).chain(hosts).chain(self.docker.waiting()));
            let mut ready = readable(&watched, self.docker.timeout())?;
            if let Some(Ok((caller, _))) = self.sudo.as_ref().filter(|_| ready.remove(2)).map(UnixListener::accept) {
                // SAFETY: init has one thread.
                if unsafe { libc::fork() } == 0 {
                    drop((self, signals, own_process));
                    block_only(&[]);
                    rustix::thread::set_name(c"sudo")?;
                    return elevate::answer(&caller);
                }
            }
            if runner.is_none() && ready.remove(2) {
                wanted = self.inheritance.greet_without_runner().unwrap_or(false);
            }
            self.docker.step(ready.get(2) == Some(&true));
            if ready[0] {
                if is_told_to_end(&signals) {
                    return Ok(());
                }
                while let Ok(Some((child, status))) = process::wait(WaitOptions::NOHANG | WaitOptions::UNTRACED) {
                    if !status.stopped() {
                        runner = runner.filter(|runner| *runner != child);
                        self.docker.reaped(child);
                    } else if runner == Some(child) {
                        let _ = process::kill_process(child, Signal::CONT);
                    }
                }
            }
            if ready[1] {
                // A keeper that left without its answer will ask again.
                let _ = self.answer_keeper(own_process.as_ref());
            }
        }
    }

    fn answer_keeper(&self, own_process: Option<&OwnedFd>) -> io::Result<()> {
        let files: Vec<_> = [&self.tun].into_iter().chain(own_process).map(AsFd::as_fd).collect();
        descriptors::send(self.keepers.accept()?.0, &files)
    }
}

fn limit(rlimits: &Rlimits) -> io::Result<()> {
    // A core file would hand a service's memory, secrets included, to whoever can signal it.
    let wanted = [(Resource::Core, Some(0)), (Resource::Data, rlimits.memory), (Resource::Nproc, rlimits.processes)];
    for (resource, most) in wanted {
        let Some(most) = most else { continue };
        let most = Some(most.min(process::getrlimit(resource).maximum.unwrap_or(u64::MAX)));
        process::setrlimit(resource, Rlimit { current: most, maximum: most })?;
    }
    // Builds open many files; but some programs close every possible descriptor, one by one.
    let maximum = process::getrlimit(Resource::Nofile).maximum;
    Ok(process::setrlimit(Resource::Nofile, Rlimit { current: maximum.map(|most| most.min(65536)), maximum })?)
}

/// Takes one signal. A host that shuts down sends `SIGTERM`, and would wait a long time for a process 1 that ignored it.
fn is_told_to_end(signals: &File) -> bool {
    let mut bytes = [0u8; size_of::<libc::signalfd_siginfo>()];
    let _ = rustix::io::read(signals, &mut bytes);
    // SAFETY: it is all integers.
    let signal: libc::signalfd_siginfo = unsafe { std::mem::transmute(bytes) };
    // A sender outside the sandbox has no process id in here.
    (signal.ssi_signo, signal.ssi_code, signal.ssi_pid) == (libc::SIGTERM as u32, libc::SI_USER, 0)
}

fn watch_signals() -> io::Result<File> {
    let signals = block_only(&[libc::SIGCHLD, libc::SIGTERM]);
    // SAFETY: `signals` is initialized, and the descriptor that comes back is new.
    unsafe { Ok(File::from_raw_fd(check(libc::signalfd(-1, &signals, libc::SFD_CLOEXEC))?)) }
}

pub fn block_only(signals: &[i32]) -> libc::sigset_t {
    let mut set = MaybeUninit::uninit();
    // SAFETY: `sigemptyset` initializes the set before anything reads it.
    unsafe {
        libc::sigemptyset(set.as_mut_ptr());
        for signal in signals {
            libc::sigaddset(set.as_mut_ptr(), *signal);
        }
        libc::sigprocmask(libc::SIG_SETMASK, set.as_ptr(), std::ptr::null_mut());
        set.assume_init()
    }
}
