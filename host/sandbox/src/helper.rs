//! Starts the runner's program on the host for whatever needs a user namespace, so that the library never forks.

use std::fs::{self, Permissions};
use std::io::{self, BufReader, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use prestage_model::{Context, Error, Result};
use prestage_wire::{Boot, Helper, IdMap, Job, MAX_CHUNK, frame};

use crate::layers::names_in;

pub static RUNNER: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/runner"));
pub const RUNNER_DIGEST: &str = env!("RUNNER_DIGEST");

const PREFIX: &str = "runner-";

/// Holds a folder for each of the Docker backend's sandboxes, made before its container and removed after it.
pub const CONTAINERS: &str = "containers";

/// In such a folder, a link to the program that the container is bound to, and without which it cannot start again.
pub const BOUND_RUNNER: &str = "runner";

/// Does a job in `dir`, the folder of this machine's layers and sandboxes. `input` follows the request.
///
/// A user who can have no user namespace still gets layers, for a container engine to run.
pub fn run(dir: &Path, job: Job, input: &mut dyn Read) -> Result<()> {
    run_as(dir, Helper { ids: crate::ids::of_store(dir).ok(), job }, input, Stdio::null())
}

/// Starts a sandbox. A `starter` is given the helper's program as its last argument, and becomes it.
pub fn boot(dir: &Path, boot: Boot, starter: Option<Command>) -> Result<()> {
    let request = Helper { ids: Some(crate::ids::of_store(dir)?), job: Job::Boot(boot) };
    run_through(starter, dir, request, &mut io::empty(), Stdio::null())
}

/// Finds out whether a user namespace with these ids can be had.
pub fn try_ids(dir: &Path, ids: IdMap) -> Result<()> {
    run_as(dir, Helper { ids: Some(ids), job: Job::Remove(Vec::new()) }, &mut io::empty(), Stdio::null())
}

pub fn run_as(dir: &Path, request: Helper, input: &mut dyn Read, output: Stdio) -> Result<()> {
    run_through(None, dir, request, input, output)
}

fn run_through(
    starter: Option<Command>,
    dir: &Path,
    request: Helper,
    input: &mut dyn Read,
    output: Stdio,
) -> Result<()> {
    let (code, doing) = match &request.job {
        Job::Boot(_) => ("sandbox.start", "start the sandbox"),
        Job::Unpack(_) => ("layer.unpack", "unpack a layer"),
        Job::Pack(..) | Job::Survey(_) => ("layer.pack", "read a layer"),
        Job::Move(..) | Job::Stow(_) => ("layer.capture", "keep a sandbox's files as a layer"),
        Job::Remove(dirs) if dirs.is_empty() => ("host.namespaces", "make a user namespace"),
        Job::Remove(_) => ("sandbox.remove", "remove files"),
    };
    let mut helper = start(starter, dir, output).or_fail(code, "start Prestage's helper program")?;
    let mut pipe = helper.stdin.take().expect("it is piped");
    // A helper that has stopped reading says why below. The input is still read to its end, where it may fail.
    let _ = frame::write(&mut pipe, &request, &[]);
    let fed = if matches!(request.job, Job::Unpack(_)) {
        // With room between them, decompressing goes on while the helper makes many small files.
        let _ = rustix::pipe::fcntl_setpipe_size(&pipe, 4 * MAX_CHUNK);
        io::copy(&mut BufReader::with_capacity(MAX_CHUNK, &mut *input), &mut pipe)
    } else {
        io::copy(input, &mut pipe)
    };
    drop(pipe);
    let ended = helper.wait_with_output().or_fail(code, doing)?;
    match fed {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error).or_fail(code, doing),
        _ if !ended.status.success() => {
            let reason = String::from_utf8_lossy(&ended.stderr);
            let reason = if reason.is_empty() { ended.status.to_string() } else { reason.trim().into() };
            Err(Error::new(code, format!("could not {doing}: {reason}"))
                .hint("`prestage doctor` names what this host lacks"))
        }
        _ => io::copy(input, &mut io::sink()).map(drop).or_fail(code, doing),
    }
}

fn start(starter: Option<Command>, dir: &Path, output: Stdio) -> io::Result<Child> {
    let file = unpacked(dir)?;
    let mut command = match starter {
        Some(mut starter) => {
            // The sandbox can read its init's command line, which should name no folder of the host's.
            starter.arg(program("/proc/self/cwd".as_ref()));
            starter
        }
        None => {
            let mut command = Command::new(file);
            command.arg0("prestage-init").env_clear();
            command
        }
    };
    command.current_dir(dir).envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    command.stdin(Stdio::piped()).stdout(output).stderr(Stdio::piped());
    for _ in 0..100 {
        match command.spawn() {
            // Another thread's child inherited the file while it was being written, and has yet to exec.
            Err(error) if error.kind() == io::ErrorKind::ExecutableFileBusy => {
                std::thread::sleep(std::time::Duration::from_millis(5));
            }
            // Another version's `gc` has just taken it.
            Err(error) if error.kind() == io::ErrorKind::NotFound => drop(unpacked(dir)?),
            started => return started,
        }
    }
    command.spawn()
}

/// Where in `dir` this version unpacks the runner's program.
pub fn program(dir: &Path) -> PathBuf {
    dir.join(format!("{PREFIX}{RUNNER_DIGEST}"))
}

/// The runner's program, as a file in `dir`.
pub fn unpacked(dir: &Path) -> io::Result<PathBuf> {
    let path = program(dir);
    if !path.exists() {
        let mut file = tempfile::NamedTempFile::new_in(dir)?;
        file.write_all(RUNNER)?;
        file.as_file().set_permissions(Permissions::from_mode(0o755))?;
        file.as_file().sync_all()?;
        file.into_temp_path().persist(&path)?;
    }
    Ok(path)
}

/// Removes the programs of other versions to which no container is bound. A native sandbox needs none: one that runs
/// never opens the file again, and one that is started gets the program of whichever version starts it.
pub fn collect(dir: &Path) -> Result<()> {
    let mut unused = names_in(dir)?;
    unused.retain(|name| name.strip_prefix(PREFIX).is_some_and(|digest| digest != RUNNER_DIGEST));
    let containers = dir.join(CONTAINERS);
    if containers.exists() {
        let bound = |name: &String| fs::read_link(containers.join(name).join(BOUND_RUNNER)).ok();
        for program in names_in(&containers)?.iter().filter_map(bound) {
            unused.retain(|name| !program.ends_with(name));
        }
    }
    unused.iter().for_each(|name| drop(fs::remove_file(dir.join(name))));
    Ok(())
}
