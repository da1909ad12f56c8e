//! A file or a folder as a tar stream, for copying in either direction. Whoever unpacks trusts nothing in it.

use std::collections::HashSet;
use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use tar::{Archive, Builder, Entry, EntryType};

use crate::MAX_CHUNK;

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
        let named = |error| naming(&path, error);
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
    let mut staged = Staged { root: staging.path(), folders: HashSet::new() };
    let allowance = std::cell::Cell::new(MAX_HEADER_BYTES);
    let mut archive = Archive::new(Rationed { source: from, allowance: &allowance });
    for entry in archive.entries()? {
        let mut entry = entry?;
        allowance.set(entry.size().saturating_add(MAX_HEADER_BYTES));
        let place = staged.place_for(&entry.path()?)?;
        let written = match entry.header().entry_type() {
            // With the mode that it asks for, it might take nothing more.
            EntryType::Directory => {
                entry.unpack(&place).and_then(|_| fs::set_permissions(&place, mode(&entry, 0o700)?))
            }
            EntryType::Regular => write_file(&mut entry, &place),
            EntryType::Symlink => entry.unpack(&place).map(drop),
            _ => return Err(io::Error::other("the copy holds something other than files, folders and links")),
        };
        written.map_err(|error| naming(&place, error))?;
    }
    let rest = archive.into_inner().source.read_exact(&mut [0; BLOCK]);
    rest.map_err(|_| cut_off())?;
    merge(&staging.path().join(TOP), &if name == Path::new("") && is_folder { to.canonicalize()? } else { target })
}

/// The folder that a copy is unpacked in.
struct Staged<'a> {
    root: &'a Path,
    /// Those that are known to be no links. No entry can replace a folder, so each is looked at once.
    folders: HashSet<PathBuf>,
}

impl Staged<'_> {
    /// Where an entry goes, with real folders all the way to it.
    fn place_for(&mut self, name: &Path) -> io::Result<PathBuf> {
        let outside = || io::Error::other("the copy names a place outside itself");
        let mut place = self.root.to_owned();
        for part in name.components() {
            let Component::Normal(part) = part else { return Err(outside()) };
            if !self.folders.contains(&place) {
                match place.symlink_metadata() {
                    Ok(found) if found.is_dir() => {}
                    Ok(_) => return Err(outside()),
                    Err(_) => fs::create_dir(&place)?,
                }
                self.folders.insert(place.clone());
            }
            place.push(part);
        }
        if place == self.root { Err(outside()) } else { Ok(place) }
    }
}

/// Writes an entry's bytes in large pieces, where `io::copy` alone would take 8 KiB. Tells whether they were all there.
pub fn write_content(entry: &mut Entry<impl Read>, file: &File) -> io::Result<bool> {
    let mut writer = BufWriter::with_capacity(entry.size().min(MAX_CHUNK as u64) as usize, file);
    let is_whole = io::copy(entry, &mut writer)? >= entry.size();
    writer.flush().map(|()| is_whole)
}

fn write_file(entry: &mut Entry<impl Read>, place: &Path) -> io::Result<()> {
    let file = File::create_new(place)?;
    if !write_content(entry, &file)? {
        return Err(cut_off());
    }
    let time = entry.header().mtime().ok().and_then(|time| UNIX_EPOCH.checked_add(Duration::from_secs(time)));
    time.map_or(Ok(()), |time| file.set_modified(time))?;
    file.set_permissions(mode(entry, 0)?)
}

/// An entry's mode with more bits, and never setuid.
fn mode(entry: &Entry<impl Read>, added: u32) -> io::Result<Permissions> {
    Ok(Permissions::from_mode(entry.header().mode()? & 0o777 | added))
}

fn naming(path: &Path, error: io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}

fn cut_off() -> io::Error {
    io::Error::new(io::ErrorKind::UnexpectedEof, "the copy was cut off")
}

fn merge(new: &Path, old: &Path) -> io::Result<()> {
    if new.symlink_metadata()?.is_dir() && old.symlink_metadata().is_ok_and(|old| old.is_dir()) {
        let names = fs::read_dir(new)?.map(|entry| Ok(entry?.file_name())).collect::<io::Result<Vec<_>>>()?;
        return names.iter().try_for_each(|name| merge(&new.join(name), &old.join(name)));
    }
    fs::rename(new, old).map_err(|error| naming(old, error))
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
