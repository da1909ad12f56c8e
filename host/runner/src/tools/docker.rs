//! `prestage-docker`: the helper that runs Docker's daemon inside a sandbox, and the commands to start and stop it.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::{UnixDatagram, UnixListener, UnixStream};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use prestage_wire::inside::{DOCKER_DATA, DOCKER_ENV, DOCKER_HELPER, DOCKER_SEED, DOCKER_SOCKET, TOOLS};
use rustix::mount::MountFlags;
use rustix::process::{Pid, PidfdFlags, WaitOptions};
use rustix::thread::UnshareFlags;

use super::sudo::SECURE_PATH;
use crate::os::{Doing, if_present, readable};
use crate::unpack::{Owners, unpack};
use crate::{docker_processes, processes};

/// With this file, the daemon starts along with the sandbox.
pub const ENABLED: &str = "/etc/prestage-docker.enabled";

/// In the data folder while it is being filled from a snapshot.
pub const RESTORING: &str = ".restoring";

const LOG: &str = "/run/prestage-docker.log";
const LOG_LINES_SHOWN: usize = 20;
/// Holds every pid file and socket of the daemon and its containerd.
const STATE: &str = "/run/docker";
const START_PATIENCE: Duration = Duration::from_secs(60);
const STOP_GRACE: Duration = Duration::from_secs(10);

const USAGE: &str = "usage: prestage-docker start    start Docker's daemon, and wait until it answers
       prestage-docker stop     stop it cleanly; the next `docker` command starts it again
       prestage-docker enable   start it now, without waiting, and whenever this sandbox starts";
const NO_ENGINE: &str = "this image has no Docker Engine: use the standard image, or install it (Debian: docker.io)";
const NO_CONSENT: &str = "Docker inside a sandbox on the Docker backend needs sysbox or the operator's consent: launch \
    with PRESTAGE_DOCKER_RUNTIME=sysbox-runc or PRESTAGE_DOCKER_PRIVILEGED=1, on a host that has user namespaces";

pub fn run(args: Vec<OsString>) -> io::Result<()> {
    let [action] = &args[..] else { return Err(io::Error::other(USAGE)) };
    match action.to_str().unwrap_or_default() {
        "start" => ping(),
        "stop" | "enable" if !rustix::process::geteuid().is_root() => {
            Err(Command::new("sudo").arg(format!("{TOOLS}/bin/{DOCKER_HELPER}")).arg(action).exec()).doing("sudo")
        }
        "stop" => docker_processes::stop(STOP_GRACE)?
            .then_some(())
            .ok_or_else(|| io::Error::other(with_log("Docker did not stop"))),
        "enable" => fs::write(ENABLED, "").and_then(|()| UnixStream::connect(DOCKER_SOCKET)).map(drop),
        // Init starts these two, with Docker's socket as their input.
        "daemon" => {
            turn_callers_away(&supervise().map_or_else(|error| error.to_string(), |()| "Docker has stopped".into()))
        }
        "refuse" => turn_callers_away(NO_CONSENT),
        _ => Err(io::Error::other(USAGE)),
    }
}

pub fn engine() -> Option<PathBuf> {
    SECURE_PATH.split(':').map(|dir| Path::new(dir).join("dockerd")).find(|program| program.is_file())
}

/// The call itself starts the daemon, and is answered by it or else by the helper.
fn ping() -> io::Result<()> {
    let mut socket = UnixStream::connect(DOCKER_SOCKET).doing("call Docker")?;
    socket.write_all(b"GET /_ping HTTP/1.0\r\n\r\n")?;
    let answer = io::read_to_string(socket).doing("call Docker")?;
    match answer.split_once("\r\n\r\n") {
        Some((_, "OK")) => Ok(()),
        Some((_, reason)) => Err(io::Error::other(reason)),
        None => Err(io::Error::other(with_log("Docker did not answer"))),
    }
}

fn supervise() -> io::Result<()> {
    let engine = engine().ok_or_else(|| io::Error::other(NO_ENGINE))?;
    rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
    // SAFETY: this process has one thread, and only its mounts are unshared.
    unsafe { rustix::thread::unshare_unsafe(UnshareFlags::NEWNS) }.doing("give Docker its own mounts")?;
    rustix::mount::mount("cgroup2", "/sys/fs/cgroup", "cgroup2", MountFlags::empty(), None).doing("mount cgroup2")?;
    // Init runs one helper at a time, and each ends all that it started: any pid file here is stale.
    if_present(fs::remove_dir_all(STATE))?;
    fs::create_dir(STATE)?;
    restore().doing("unpack Docker's data")?;

    let notices = UnixDatagram::bind(format!("{STATE}/notify"))?;
    let mut daemon = start(&engine).doing("start dockerd")?;
    let pid = Pid::from_child(&daemon);
    let failure = wait_until_ready(&notices, pid).err();
    if failure.is_some() {
        let _ = daemon.kill();
    }
    while rustix::process::wait(WaitOptions::empty())?.is_some_and(|(ended, _)| ended != pid) {}
    let own = std::process::id() as i32;
    processes::end(Duration::ZERO, |process| process.parent == own)?;
    failure.map_or(Ok(()), |failure| Err(io::Error::other(with_log(&format!("Docker did not start: {failure}")))))
}

/// Fills an empty data folder with what a snapshot or an image brought.
fn restore() -> io::Result<()> {
    let (data, marker) = (Path::new(DOCKER_DATA), Path::new(DOCKER_DATA).join(RESTORING));
    let Some(seed) = if_present(File::open(DOCKER_SEED))? else { return Ok(()) };
    if marker.exists() || fs::read_dir(data)?.next().is_none() {
        fs::write(&marker, "")?;
        unpack(data, Owners::Real, seed)?;
        fs::remove_file(marker)?;
    }
    Ok(())
}

fn start(engine: &Path) -> io::Result<Child> {
    let (log, settings) = (File::create(LOG)?, fs::read_to_string(DOCKER_ENV).unwrap_or_default());
    // The socket is handed over as systemd does it, which takes the daemon's own process id.
    let activate = r#"LISTEN_PID=$$ LISTEN_FDS=1 exec "$0" "$@" 3<&0 </dev/null"#;
    Command::new("bash")
        .args(["-c", activate])
        .arg(engine)
        .args(["--host=fd://", &format!("--pidfile={STATE}/docker.pid")])
        .envs(settings.lines().filter_map(|line| line.split_once('=')))
        .env("PATH", format!("{TOOLS}/docker:{SECURE_PATH}"))
        .env("NOTIFY_SOCKET", format!("{STATE}/notify"))
        .stdout(log.try_clone()?)
        .stderr(log)
        .spawn()
}

fn wait_until_ready(notices: &UnixDatagram, daemon: Pid) -> io::Result<()> {
    let (ended, began) = (rustix::process::pidfd_open(daemon, PidfdFlags::empty())?, Instant::now());
    loop {
        match readable(&[notices.as_fd(), ended.as_fd()], Some(START_PATIENCE.saturating_sub(began.elapsed())))?[..] {
            [true, _] => {
                let mut notice = [0; 256];
                let length = notices.recv(&mut notice)?;
                if notice[..length].starts_with(b"READY=1") {
                    // Later notices must not fill a queue that nobody reads.
                    return notices.shutdown(std::net::Shutdown::Read);
                }
            }
            [_, true] => return Err(io::Error::other("it ended")),
            _ => return Err(io::Error::other(format!("it did not answer in {} s", START_PATIENCE.as_secs()))),
        }
    }
}

fn with_log(what: &str) -> String {
    let log = String::from_utf8_lossy(&fs::read(LOG).unwrap_or_default()).into_owned();
    let lines: Vec<_> = log.lines().collect();
    format!("{what}. The end of {LOG}:\n{}", lines[lines.len().saturating_sub(LOG_LINES_SHOWN)..].join("\n"))
}

/// Answers every waiting caller with an error that Docker's clients print.
fn turn_callers_away(reason: &str) -> io::Result<()> {
    let socket = UnixListener::from(io::stdin().as_fd().try_clone_to_owned()?);
    let answer = |caller: UnixStream| {
        caller.set_read_timeout(Some(Duration::from_secs(1)))?;
        let head = BufReader::new((&caller).take(1 << 20)).lines().map_while(Result::ok);
        let is_head_request =
            head.take_while(|line| !line.is_empty()).filter(|line| line.starts_with("HEAD ")).count() > 0;
        let status = "HTTP/1.1 503 Service Unavailable\r\nConnection: close\r\nContent-Type: text/plain";
        let body = if is_head_request { "" } else { reason };
        write!(&caller, "{status}\r\nContent-Length: {}\r\n\r\n{body}", reason.len())
    };
    // A client asks several times in a row, and each would otherwise try the start again.
    let patience = Duration::from_millis(if reason.contains(LOG) { 500 } else { 0 });
    let began = Instant::now();
    while readable(&[socket.as_fd()], Some(patience.saturating_sub(began.elapsed())))?[0] {
        let _ = answer(socket.accept()?.0);
    }
    Ok(())
}
