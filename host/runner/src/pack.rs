//! Writes a layer's folder as a tar with OCI whiteouts: the inverse of [`crate::unpack`].

use std::collections::HashMap;
use std::fs::{self, File, Metadata};
use std::io::{self, BufWriter, Read, Write};
use std::os::unix::fs::{FileTypeExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use tar::{Builder, EntryType, Header};
use walkdir::WalkDir;

use crate::os::Doing;
use crate::unpack::{CAPABILITY, NOTED_CAPABILITY, NOTED_OWNER, Owners};

/// The kernel's limit on an attribute's value, and on the list of their names.
const MAX_ATTRIBUTE_BYTES: usize = 64 << 10;

/// `first_id` is added to every owner and group.
pub fn pack(root: &Path, owners: Owners, first_id: u32, to: impl Write) -> io::Result<()> {
    let mut packer = Packer::new(owners, first_id, to);
    for entry in WalkDir::new(root).min_depth(1).sort_by_file_name() {
        let entry = entry?;
        let name = entry.path().strip_prefix(root).map_err(io::Error::other)?;
        packer.add(entry.path(), name, &fs::symlink_metadata(entry.path())?).doing(name.display())?;
    }
    packer.tar.into_inner()?.flush()
}

/// Only these names under `root`, of which each folder comes before what is in it. One with no file is a whiteout.
pub fn pack_some<'a>(
    root: &Path,
    names: impl Iterator<Item = (&'a Path, Option<&'a Metadata>)>,
    to: impl Write,
) -> io::Result<()> {
    let mut packer = Packer::new(Owners::Real, 0, to);
    let blank = packer.header(root, &fs::metadata(root)?);
    for (name, file) in names {
        match file {
            Some(file) => packer.add(&root.join(name), name, file),
            None => packer.white_out(name, blank.clone()),
        }
        .doing(name.display())?;
    }
    packer.tar.into_inner()?.flush()
}

/// Lists what tells a changed layer from a whole one without reading a file. Stored seals depend on this format.
pub fn survey(root: &Path, to: impl Write) -> io::Result<()> {
    let mut to = BufWriter::with_capacity(1 << 16, to);
    for entry in WalkDir::new(root).min_depth(1).sort_by_file_name() {
        let entry = entry?;
        let file = fs::symlink_metadata(entry.path())?;
        let (size, time) = if file.is_file() { (file.size(), file.mtime()) } else { (0, 0) };
        let target = if file.is_symlink() { fs::read_link(entry.path())? } else { PathBuf::new() };
        write!(to, "{} {} {size} {time} ", entry.depth(), file.mode() & libc::S_IFMT)?;
        for name in [entry.file_name(), target.as_os_str()] {
            to.write_all(name.as_encoded_bytes())?;
            to.write_all(&[0])?;
        }
    }
    to.flush()
}

struct Packer<W: Write> {
    tar: Builder<BufWriter<W>>,
    owners: Owners,
    first_id: u32,
    /// The first name of each file that has several.
    linked: HashMap<u64, PathBuf>,
    buffer: Vec<u8>,
}

impl<W: Write> Packer<W> {
    fn new(owners: Owners, first_id: u32, to: W) -> Self {
        let tar = Builder::new(BufWriter::with_capacity(1 << 20, to));
        Self { tar, owners, first_id, linked: HashMap::new(), buffer: vec![0; MAX_ATTRIBUTE_BYTES] }
    }

    fn white_out(&mut self, name: &Path, mut header: Header) -> io::Result<()> {
        let mut whiteout = std::ffi::OsString::from(".wh.");
        whiteout.extend(name.file_name());
        self.tar.append_data(&mut header, name.with_file_name(whiteout), io::empty())
    }

    fn add(&mut self, path: &Path, name: &Path, file: &Metadata) -> io::Result<()> {
        let kind = file.file_type();
        let mut header = self.header(path, file);
        if kind.is_dir() {
            header.set_entry_type(EntryType::Directory);
            self.tar.append_data(&mut header, name, io::empty())?;
            if self.attribute(path, "user.overlay.opaque").is_some_and(|value| value == b"y") {
                header.set_entry_type(EntryType::Regular);
                self.tar.append_data(&mut header, name.join(".wh..wh..opq"), io::empty())?;
            }
            Ok(())
        } else if kind.is_symlink() {
            header.set_entry_type(EntryType::Symlink);
            // The builder would tidy the target as a path, and git takes that for a change.
            let target = fs::read_link(path)?;
            match header.set_link_name_literal(target.as_os_str().as_encoded_bytes()) {
                Ok(()) => self.tar.append_data(&mut header, name, io::empty()),
                Err(_) => self.tar.append_link(&mut header, name, target),
            }
        } else if kind.is_char_device() && file.rdev() == 0 {
            self.white_out(name, header)
        } else if kind.is_fifo() {
            header.set_entry_type(EntryType::Fifo);
            self.tar.append_data(&mut header, name, io::empty())
        } else if !kind.is_file() {
            Ok(())
        } else if let Some(first) = self.linked.get(&file.ino()) {
            header.set_entry_type(EntryType::Link);
            self.tar.append_link(&mut header, name, first)
        } else {
            self.linked.extend((file.nlink() > 1).then(|| (file.ino(), name.to_owned())));
            let stored_as = if self.owners == Owners::Noted { NOTED_CAPABILITY } else { CAPABILITY };
            if let Some(value) = self.attribute(path, stored_as) {
                self.tar.append_pax_extensions([(format!("SCHILY.xattr.{CAPABILITY}").as_str(), &value[..])])?;
            }
            header.set_size(file.size());
            let content = File::options().read(true).custom_flags(libc::O_NOFOLLOW).open(path)?;
            self.tar.append_data(&mut header, name, content.take(file.size()))
        }
    }

    fn header(&mut self, path: &Path, file: &Metadata) -> Header {
        let [uid, gid, mode] = match self.owners {
            Owners::Real => [file.uid(), file.gid(), file.mode()],
            Owners::Noted => self.note(path).unwrap_or_else(|| {
                // A link or a pipe can carry no note, and goes with its folder.
                let folder = path.parent().filter(|_| !file.is_dir()).and_then(|folder| self.note(folder));
                let [uid, gid, _] = folder.unwrap_or_default();
                [uid, gid, file.mode()]
            }),
        };
        let mut header = Header::new_gnu();
        header.set_entry_type(EntryType::Regular);
        header.set_size(0);
        header.set_mode(mode & 0o7777);
        header.set_uid(u64::from(self.first_id) + u64::from(uid));
        header.set_gid(u64::from(self.first_id) + u64::from(gid));
        header.set_mtime(file.mtime().try_into().unwrap_or(0));
        header
    }

    fn note(&mut self, path: &Path) -> Option<[u32; 3]> {
        postcard::from_bytes(&self.attribute(path, NOTED_OWNER)?).ok()
    }

    fn attribute(&mut self, path: &Path, name: &str) -> Option<Vec<u8>> {
        let length = rustix::fs::lgetxattr(path, name, &mut self.buffer[..]).ok()?;
        Some(self.buffer[..length].to_vec())
    }
}
