//! A file or a folder as a tar stream, for copying in either direction. Whoever unpacks trusts nothing in it.

use std::fs;
use std::io::{self, Read, Write};
use std::path::Path;

use tar::{Archive, Builder, EntryType};

/// The name of the file or folder inside the stream.
const TOP: &str = "top";
/// The tar reader holds an entry's long names and attributes in memory.
pub const MAX_HEADER_BYTES: u64 = 1 << 20;
const BLOCK: usize = 512;

/// Writes a file, or a folder with all in it. Links inside a folder stay links; sockets and devices are left out.
pub fn pack(path: &Path, to: impl Write) -> io::Result<()> {
    // A builder that is dropped ends its archive, which would make a failure look like a whole copy.
    let mut tar = std::mem::ManuallyDrop::new(Builder::new(to));
    tar.follow_symlinks(false);
    tar.sparse(false);
    let mut pending = vec![(fs::canonicalize(path)?, Path::new(TOP).to_owned())];
    while let Some((path, name)) = pending.pop() {
        let named = |error: io::Error| io::Error::new(error.kind(), format!("{}: {error}", path.display()));
        let kind = path.symlink_metadata().map_err(named)?.file_type();
        if kind.is_dir() || kind.is_file() || kind.is_symlink() {
            tar.append_path_with_name(&path, &name).map_err(named)?;
        }
        for entry in kind.is_dir().then(|| fs::read_dir(&path)).transpose().map_err(named)?.into_iter().flatten() {
            let entry = entry?;
            pending.push((entry.path(), name.join(entry.file_name())));
        }
    }
    std::mem::ManuallyDrop::into_inner(tar).into_inner()?.flush()
}

/// Puts what [`pack`] wrote at `to`, or under `name` in it if it is a folder. Nothing changes unless the stream is
/// whole, and no link below that place is followed, whether it was there or came with the stream.
pub fn unpack(from: impl Read, to: &Path, name: &Path) -> io::Result<()> {
    let is_folder = to.is_dir() || to.as_os_str().as_encoded_bytes().ends_with(b"/");
    let (beside, target) = match is_folder {
        true => (to, to.join(name)),
        false => (to.parent().filter(|dir| *dir != Path::new("")).unwrap_or(Path::new(".")), to.to_owned()),
    };
    fs::create_dir_all(beside)?;
    let staging = tempfile::Builder::new().prefix(".prestage-").tempdir_in(beside)?;
    let allowance = std::cell::Cell::new(MAX_HEADER_BYTES);
    let mut archive = Archive::new(Rationed { source: from, allowance: &allowance });
    for entry in archive.entries()? {
        let mut entry = entry?;
        allowance.set(entry.size().saturating_add(MAX_HEADER_BYTES));
        match entry.header().entry_type() {
            // With the mode that it asks for, it might take nothing more.
            EntryType::Directory => {
                entry.unpack_in(staging.path())?;
                open_to_owner(staging.path(), &entry.path()?)?;
            }
            EntryType::Regular | EntryType::Symlink => drop(entry.unpack_in(staging.path())?),
            _ => return Err(io::Error::other("the copy holds something other than files, folders and links")),
        }
    }
    let rest = archive.into_inner().source.read_exact(&mut [0; BLOCK]);
    rest.map_err(|_| io::Error::new(io::ErrorKind::UnexpectedEof, "the copy was cut off"))?;
    merge(&staging.path().join(TOP), &if name == Path::new("") && is_folder { to.canonicalize()? } else { target })
}

fn open_to_owner(staging: &Path, entry: &Path) -> io::Result<()> {
    use std::os::unix::fs::PermissionsExt;

    let dir = staging.join(entry).canonicalize()?;
    if !dir.starts_with(staging.canonicalize()?) {
        return Err(io::Error::other("the copy names a place outside itself"));
    }
    fs::set_permissions(&dir, fs::Permissions::from_mode(dir.metadata()?.permissions().mode() | 0o700))
}

fn merge(new: &Path, old: &Path) -> io::Result<()> {
    if new.symlink_metadata()?.is_dir() && old.symlink_metadata().is_ok_and(|old| old.is_dir()) {
        let names = fs::read_dir(new)?.map(|entry| Ok(entry?.file_name())).collect::<io::Result<Vec<_>>>()?;
        return names.iter().try_for_each(|name| merge(&new.join(name), &old.join(name)));
    }
    fs::rename(new, old).map_err(|error| io::Error::new(error.kind(), format!("{}: {error}", old.display())))
}

/// A tar stream of which only so much may be read, so that no header can fill the memory.
pub struct Rationed<'a, R> {
    /// The stream.
    pub source: R,
    /// How many more bytes may be read.
    pub allowance: &'a std::cell::Cell<u64>,
}

impl<R: Read> Read for Rationed<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.source.read(buffer)?;
        let left = self.allowance.get().checked_sub(read as u64);
        self.allowance.set(left.ok_or_else(|| io::Error::other("an entry's names and attributes take over 1 MiB"))?);
        Ok(read)
    }
}
