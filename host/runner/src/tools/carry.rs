//! Moves files and connections between its own input and output and the sandbox, with no more rights than the agent.

use std::ffi::OsString;
use std::fs::{self, File, Permissions};
use std::io::{self, BufReader, BufWriter, Read};
use std::net::{Shutdown, TcpStream};
use std::os::fd::AsFd;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::Path;

use prestage_wire::{MAX_CHUNK, archive};

use crate::os::{if_present, pass};

pub fn run(args: &[OsString]) -> io::Result<()> {
    let input = File::from(io::stdin().as_fd().try_clone_to_owned()?);
    let output = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    let verb = args.first().and_then(|verb| verb.to_str());
    if verb != Some("connect") {
        [&input, &output].into_iter().for_each(widen);
    }
    match (verb, args.get(1..).unwrap_or_default()) {
        (Some("read"), [path]) => read(path.as_ref(), output),
        (Some("write"), [path, size]) => write(path.as_ref(), number(size)?, input),
        (Some("pack"), [path]) => archive::pack(path.as_ref(), BufWriter::with_capacity(MAX_CHUNK, output)),
        (Some("unpack"), [path, name]) => {
            archive::unpack(BufReader::with_capacity(MAX_CHUNK, input), path.as_ref(), name.as_ref())
        }
        (Some("connect"), [port]) => connect(number(port)?, input, output),
        _ => Err(io::Error::other("this program is for Prestage's own use")),
    }
}

/// A pipe of the usual 64 KiB wakes every process between here and the client four times for each chunk.
fn widen(pipe: &File) {
    let _ = rustix::pipe::fcntl_setpipe_size(pipe, 2 * MAX_CHUNK);
}

fn number<T: std::str::FromStr>(text: &OsString) -> io::Result<T> {
    text.to_str().and_then(|text| text.parse().ok()).ok_or_else(|| io::ErrorKind::InvalidInput.into())
}

fn not_a_file() -> io::Error {
    io::Error::other("it is not a regular file")
}

fn read(path: &Path, mut output: File) -> io::Result<()> {
    let mut file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path)?;
    if !file.metadata()?.is_file() {
        return Err(not_a_file());
    }
    io::copy(&mut file, &mut output).map(drop)
}

/// Replaces the file in one step, or the one that it is a link to, and keeps its mode.
fn write(path: &Path, size: u64, input: File) -> io::Result<()> {
    let path = if_present(fs::canonicalize(path))?.map_or_else(|| std::path::absolute(path), Ok)?;
    let before = if_present(path.metadata())?;
    if let Some(before) = &before {
        if !before.is_file() {
            return Err(not_a_file());
        }
        rustix::fs::access(&path, rustix::fs::Access::WRITE_OK)?;
    }
    let dir = path.parent().ok_or_else(not_a_file)?;
    fs::create_dir_all(dir)?;
    let mut draft = tempfile::Builder::new().prefix(".prestage-").tempfile_in(dir)?;
    if io::copy(&mut input.take(size), &mut draft)? < size {
        return Err(io::Error::other("the content was cut off"));
    }
    draft.as_file().set_permissions(before.map_or(Permissions::from_mode(0o644), |before| before.permissions()))?;
    draft.persist(&path).map(drop).map_err(|failure| failure.error)
}

fn connect(port: u16, mut input: File, mut output: File) -> io::Result<()> {
    let mut service =
        TcpStream::connect(("127.0.0.1", port)).or_else(|error| TcpStream::connect(("::1", port)).or(Err(error)))?;
    service.set_nodelay(true)?;
    let mut to_service = service.try_clone()?;
    std::thread::Builder::new().spawn(move || {
        let _ = pass(&mut input, &mut to_service);
        let _ = to_service.shutdown(Shutdown::Write);
    })?;
    // A user's pipes share an allowance, so only a connection that carries much gets a wide one.
    pass(&mut (&service).take(4 * MAX_CHUNK as u64), &mut output)?;
    widen(&output);
    pass(&mut service, &mut output)
}
