//! Writes one overlayfs lower layer from a tar that nobody vouches for.
//!
//! The kernel resolves each entry's folder with the layer as its root, and the entry's own name is never followed, so
//! no link leads out.

use std::cell::Cell;
use std::collections::HashSet;
use std::fs::File;
use std::io::{self, BufReader, Read};
use std::os::fd::{AsFd, OwnedFd};
use std::path::{Component, Path, PathBuf};

use prestage_wire::Root;
use prestage_wire::archive::{MAX_HEADER_BYTES, Rationed, write_content};
use rustix::fs::{self, AtFlags, FileType, Gid, Mode, OFlags, ResolveFlags, Timespec, Timestamps, Uid, XattrFlags};
use rustix::io::Errno;
use tar::{Archive, Entry, EntryType, Header};

const MAX_ENTRIES: usize = 5_000_000;
const MAX_BYTES: u64 = 64 << 30;
/// Stands in for an owner that a sandbox has no id for.
const NOBODY: u32 = 65534;
const FOLDER: OFlags = OFlags::RDONLY.union(OFlags::DIRECTORY).union(OFlags::CLOEXEC);

pub const CAPABILITY: &str = "security.capability";
pub const NOTED_CAPABILITY: &str = "user.prestage.capability";
/// Holds the owner, group and mode.
pub const NOTED_OWNER: &str = "user.prestage.owner";

/// How a layer's files carry their owners and modes.
#[derive(Clone, Copy, PartialEq)]
pub enum Owners {
    Real,
    /// In an attribute, for a user who has no ids to give files to.
    Noted,
}

/// Fills the empty folder `into` from an uncompressed tar, turning OCI whiteouts into those of overlayfs.
pub fn unpack(into: &Path, owners: Owners, tar: impl Read) -> io::Result<()> {
    let root = fs::open(into, FOLDER, Mode::empty())?;
    let mut layer = Layer { root, owners, folder_times: Vec::new(), devices: HashSet::new() };
    let allowance = Cell::new(MAX_HEADER_BYTES);
    let mut archive = Archive::new(Rationed { source: BufReader::with_capacity(1 << 17, tar), allowance: &allowance });
    let mut bytes = 0u64;
    for (index, entry) in archive.entries()?.enumerate() {
        let mut entry = entry?;
        bytes = bytes.saturating_add(entry.size());
        if index >= MAX_ENTRIES || bytes > MAX_BYTES {
            return Err(io::Error::other(format!(
                "a layer holds at most {MAX_ENTRIES} entries and {} GiB",
                MAX_BYTES >> 30
            )));
        }
        allowance.set(u64::MAX);
        let path = entry.path()?.into_owned();
        layer.add(&path, &mut entry).map_err(|cause| io::Error::new(cause.kind(), format!("{path:?}: {cause}")))?;
        io::copy(&mut entry, &mut io::sink())?;
        allowance.set(MAX_HEADER_BYTES);
    }
    // Whoever sends the tar may still be writing its padding.
    io::copy(&mut archive.into_inner().source, &mut io::sink())?;
    layer.restore_folder_times();
    Ok(())
}

struct Layer {
    root: OwnedFd,
    owners: Owners,
    /// Set last, since adding to a folder changes its time.
    folder_times: Vec<(PathBuf, Timestamps)>,
    /// Left out, and so are hard links to them.
    devices: HashSet<PathBuf>,
}

impl Layer {
    fn add(&mut self, path: &Path, entry: &mut Entry<impl Read>) -> io::Result<()> {
        let kind = entry.header().entry_type();
        let path = relative(path)?;
        let Some((parent, name)) = split(&path).filter(|_| !kind.is_pax_global_extensions()) else { return Ok(()) };
        // No folder can have a whiteout's name. AUFS kept its own books in such folders.
        if parent.iter().any(|part| part.as_encoded_bytes().starts_with(b".wh.")) {
            return Ok(());
        }
        let folder = self.make_folder(parent)?;
        if let Some(hidden) = name.as_os_str().as_encoded_bytes().strip_prefix(b".wh.") {
            return white_out(&folder, hidden);
        }
        let attributes = Attributes::of(entry.header(), self.owners)?;
        match kind {
            EntryType::Directory => {
                attributes.apply(&folder_in(&folder, name)?)?;
                self.folder_times.push((path, attributes.times));
            }
            EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => {
                let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
                let file = File::from(replacing(&folder, name, || fs::openat(&folder, name, flags, Mode::RWXU))?);
                if !write_content(entry, &file)? {
                    return Err(io::Error::new(io::ErrorKind::UnexpectedEof, "the tar ends inside this file"));
                }
                attributes.apply(&file)?;
                copy_extended_attributes(entry, &file, self.owners)?;
            }
            EntryType::Symlink => {
                let target = link_target(entry)?;
                replacing(&folder, name, || fs::symlinkat(&target, &folder, name))?;
                attributes.apply_at(&folder, name)?;
            }
            EntryType::Link => self.hard_link(&relative(&link_target(entry)?)?, &folder, &path, name)?,
            EntryType::Fifo => {
                replacing(&folder, name, || fs::mknodat(&folder, name, FileType::Fifo, Mode::empty(), 0))?;
                attributes.apply_at(&folder, name)?;
                fs::chmodat(&folder, name, attributes.mode, AtFlags::empty())?;
            }
            EntryType::Char | EntryType::Block => drop(self.devices.insert(path)),
            _ => return Err(io::Error::other(format!("unknown kind of entry `{}`", kind.as_byte().escape_ascii()))),
        }
        Ok(())
    }

    fn hard_link(&self, target: &Path, folder: &OwnedFd, path: &Path, name: &Path) -> io::Result<()> {
        if target == path || self.devices.contains(target) {
            return Ok(());
        }
        let link = || {
            let (parent, target_name) = split(target).ok_or(Errno::ISDIR)?;
            fs::linkat(self.open_folder(parent)?, target_name, folder, name, AtFlags::empty())
        };
        replacing(folder, name, link).map_err(|cause| io::Error::other(format!("hard link to {target:?}: {cause}")))
    }

    fn open_folder(&self, path: &Path) -> rustix::io::Result<OwnedFd> {
        loop {
            match fs::openat2(&self.root, Path::new("/").join(path), FOLDER, Mode::empty(), ResolveFlags::IN_ROOT) {
                // A rename anywhere on the machine makes the kernel unsure of a `..` in a link.
                Err(Errno::AGAIN) => {}
                opened => return opened,
            }
        }
    }

    /// Opens a folder, making those on the way that the tar did not list.
    fn make_folder(&self, path: &Path) -> io::Result<OwnedFd> {
        match (self.open_folder(path), split(path)) {
            (Err(Errno::NOENT | Errno::NOTDIR), Some((parent, name))) => folder_in(&self.make_folder(parent)?, name),
            (opened, _) => Ok(opened?),
        }
    }

    fn restore_folder_times(&self) {
        for (path, times) in &self.folder_times {
            // A later entry may have replaced the folder.
            let _ = self.open_folder(path).and_then(|folder| fs::futimens(folder, times));
        }
    }
}

struct Attributes {
    owners: Owners,
    owner: Uid,
    group: Gid,
    mode: Mode,
    times: Timestamps,
}

impl Attributes {
    fn of(header: &Header, owners: Owners) -> io::Result<Self> {
        // Some writers leave the owner and the time blank.
        let id = |field: io::Result<u64>| {
            let id = field.unwrap_or(0);
            // A layer that comes back from a container engine has its owners as they were there.
            u16::try_from(id.checked_sub(Root::Shifted.first_id().into()).unwrap_or(id)).map_or(NOBODY, u32::from)
        };
        let time = Timespec { tv_sec: header.mtime().unwrap_or(0).try_into().unwrap_or(0), tv_nsec: 0 };
        Ok(Self {
            owners,
            owner: Uid::from_raw(id(header.uid())),
            group: Gid::from_raw(id(header.gid())),
            mode: Mode::from_bits_truncate(header.mode()? & 0o7777),
            times: Timestamps { last_access: time, last_modification: time },
        })
    }

    fn apply(&self, file: &impl AsFd) -> rustix::io::Result<()> {
        if self.owners == Owners::Noted {
            let note = [self.owner.as_raw(), self.group.as_raw(), self.mode.as_raw_mode()];
            let note = postcard::to_stdvec(&note).map_err(|_| Errno::INVAL)?;
            fs::fsetxattr(file, NOTED_OWNER, &note, XattrFlags::empty())?;
        } else {
            // In this order, because a change of owner clears setuid.
            fs::fchown(file, Some(self.owner), Some(self.group))?;
            fs::fchmod(file, self.mode)?;
        }
        fs::futimens(file, &self.times)
    }

    fn apply_at(&self, folder: &OwnedFd, name: &Path) -> rustix::io::Result<()> {
        if self.owners == Owners::Real {
            fs::chownat(folder, name, Some(self.owner), Some(self.group), AtFlags::SYMLINK_NOFOLLOW)?;
        }
        fs::utimensat(folder, name, &self.times, AtFlags::SYMLINK_NOFOLLOW)
    }
}

/// Keeps file capabilities and users' own attributes, but none that would steer overlayfs.
fn copy_extended_attributes(entry: &mut Entry<impl Read>, file: &File, owners: Owners) -> io::Result<()> {
    for record in entry.pax_extensions()?.into_iter().flatten().flatten() {
        let Some(name) = record.key().ok().and_then(|key| key.strip_prefix("SCHILY.xattr.")) else { continue };
        if name == CAPABILITY {
            let name = if owners == Owners::Noted { NOTED_CAPABILITY } else { CAPABILITY };
            fs::fsetxattr(file, name, &for_any_root(record.value_bytes()), XattrFlags::empty())?;
        } else if name.starts_with("user.")
            && !["user.overlay.", "user.prestage."].iter().any(|it| name.starts_with(it))
        {
            fs::fsetxattr(file, name, record.value_bytes(), XattrFlags::empty())?;
        }
    }
    Ok(())
}

/// Version 3 of a file capability ends with the id of the one root that it holds for. Version 2 is the rest.
fn for_any_root(capability: &[u8]) -> Vec<u8> {
    match capability {
        [a, b, c, 3, sets @ .., _, _, _, _] => [&[*a, *b, *c, 2], sets].concat(),
        other => other.into(),
    }
}

/// Hides what lower layers hold. What this layer holds stays, in whichever order the tar lists the two.
fn white_out(folder: &OwnedFd, name: &[u8]) -> io::Result<()> {
    match name {
        b".wh..opq" => Ok(make_opaque(folder)?),
        b"" | b"." | b".." => Err(io::Error::other("this whiteout names no file")),
        _ => match fs::mknodat(folder, name, FileType::CharacterDevice, Mode::empty(), 0) {
            Err(Errno::EXIST) => match fs::openat(folder, name, FOLDER | OFlags::NOFOLLOW, Mode::empty()) {
                Err(Errno::NOTDIR | Errno::LOOP) => Ok(()),
                opened => Ok(make_opaque(&opened?)?),
            },
            made => Ok(made?),
        },
    }
}

fn make_opaque(folder: &OwnedFd) -> rustix::io::Result<()> {
    fs::fsetxattr(folder, "user.overlay.opaque", b"y", XattrFlags::empty())
}

/// Opens the folder of this name, or makes it. In place of a file or a whiteout, it goes on hiding lower layers.
fn folder_in(parent: &OwnedFd, name: &Path) -> io::Result<OwnedFd> {
    let open = || fs::openat(parent, name, FOLDER | OFlags::NOFOLLOW, Mode::empty());
    let replaces = match open() {
        Err(Errno::NOENT) => false,
        Err(Errno::NOTDIR | Errno::LOOP) => true,
        opened => return Ok(opened?),
    };
    replacing(parent, name, || fs::mkdirat(parent, name, Mode::RWXU))?;
    let folder = open()?;
    fs::fchmod(&folder, Mode::from_bits_truncate(0o755))?;
    if replaces {
        make_opaque(&folder)?;
    }
    Ok(folder)
}

/// Makes an entry. When a tar lists a name twice, the later one wins.
fn replacing<T>(folder: &OwnedFd, name: &Path, make: impl Fn() -> rustix::io::Result<T>) -> rustix::io::Result<T> {
    match make() {
        Err(Errno::EXIST) => match fs::unlinkat(folder, name, AtFlags::empty()) {
            Err(Errno::ISDIR) => fs::unlinkat(folder, name, AtFlags::REMOVEDIR)?,
            removed => removed?,
        },
        made => return made,
    }
    make()
}

fn relative(path: &Path) -> io::Result<PathBuf> {
    if path.components().any(|part| part == Component::ParentDir) {
        return Err(io::Error::other("a path in a tar may not hold `..`"));
    }
    Ok(path.components().filter(|part| matches!(part, Component::Normal(_))).collect())
}

/// A path's folder and name; the root has neither.
fn split(path: &Path) -> Option<(&Path, &Path)> {
    Some((path.parent()?, Path::new(path.file_name()?)))
}

fn link_target(entry: &Entry<impl Read>) -> io::Result<PathBuf> {
    Ok(entry.link_name()?.ok_or_else(|| io::Error::other("this link has no target"))?.into_owned())
}
