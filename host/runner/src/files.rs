//! Reads and writes for the host. The sandbox controls these paths, so none may lead into the runner's own process.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, chown, fchown};
use std::path::Path;

use prestage_wire::inside::UID;
use rustix::fs::{CWD, Mode, OFlags, ResolveFlags};

use crate::os::{Doing, if_present, open_at};

pub fn open_regular(path: &Path, flags: OFlags) -> io::Result<File> {
    let mode = Mode::from_raw_mode(if flags.contains(OFlags::CREATE) { 0o644 } else { 0 });
    let flags = flags | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let file = open_at(CWD, path, flags, mode, ResolveFlags::NO_MAGICLINKS)?;
    if !file.metadata()?.is_file() || rustix::fs::fstatfs(&file)?.f_type == rustix::fs::PROC_SUPER_MAGIC {
        return Err(io::Error::other("it is not a regular file"));
    }
    Ok(file)
}

pub fn read(path: &str, max_bytes: u64) -> io::Result<Vec<u8>> {
    let mut content = Vec::new();
    open_regular(path.as_ref(), OFlags::RDONLY)?.take(max_bytes + 1).read_to_end(&mut content)?;
    if content.len() as u64 > max_bytes {
        return Err(io::Error::other(format!("it is larger than {max_bytes} bytes")));
    }
    Ok(content)
}

/// The kernel's tables of TCP connections, unless the sandbox has mounted something else in their place.
pub fn connections() -> Vec<u8> {
    let mut tables = Vec::new();
    for name in ["net/tcp", "net/tcp6"] {
        let read = |proc| {
            let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
            let resolve = ResolveFlags::BENEATH | ResolveFlags::NO_XDEV | ResolveFlags::NO_MAGICLINKS;
            open_at(proc, name, flags, Mode::empty(), resolve)?.take(2 << 20).read_to_end(&mut tables)
        };
        let _ = File::open("/proc").and_then(read);
    }
    tables
}

pub fn write(path: &Path, content: &[u8]) -> io::Result<()> {
    replace(path, |file| file.write_all(content))
}

pub fn copy(from: &Path, to: &Path) -> io::Result<()> {
    let Some(mut original) = if_present(open_regular(from, OFlags::RDONLY)).doing(from.display())? else {
        return Ok(());
    };
    replace(to, |file| io::copy(&mut original, file).and_then(|_| file.set_modified(original.metadata()?.modified()?)))
}

fn replace(path: &Path, fill: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<()> {
    let mut partial = path.as_os_str().to_owned();
    partial.push(".prestage-partial");
    let attempt = || {
        path.parent().map(make_users_dir).transpose()?;
        if_present(fs::remove_file(&partial))?;
        let mut file = open_regular(partial.as_ref(), OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL)?;
        fchown(&file, Some(UID), Some(UID))?;
        fill(&mut file)?;
        fs::rename(&partial, path)
    };
    attempt().doing(format_args!("write {}", path.display()))
}

fn make_users_dir(dir: &Path) -> io::Result<()> {
    if !dir.exists() {
        dir.parent().map(make_users_dir).transpose()?;
        match fs::create_dir(dir) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
            made => made.and_then(|()| chown(dir, Some(UID), Some(UID)))?,
        }
    }
    Ok(())
}

pub fn remove(path: &[u8]) -> io::Result<()> {
    let path = Path::new(OsStr::from_bytes(path));
    let attempt = || {
        let file = path.symlink_metadata()?;
        if file.is_dir() {
            return fs::remove_dir_all(path);
        }
        if file.is_file() && file.nlink() == 1 {
            // A service that has it open would keep its content within reach. A running program cannot be emptied.
            let _ = open_regular(path, OFlags::WRONLY | OFlags::TRUNC | OFlags::NOFOLLOW);
        }
        fs::remove_file(path)
    };
    if_present(attempt()).map(drop).doing(format_args!("remove {}", path.display()))
}
