//! A sandbox in a pod that runs under gVisor, which cannot lay an overlay on a volume or mount in a user namespace.
//!
//! So the root is a copy of the image on the volume, and the sandbox's root is gVisor's, who is nobody on the node.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ffi::OsStr;
use std::fs::{self, File, Metadata};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, fchown, lchown, symlink};
use std::path::{Path, PathBuf};

use prestage_wire::inside::{HOSTNAME, HOSTS};
use prestage_wire::pod;
use walkdir::WalkDir;

use super::{folder, sync};
use crate::boot::{container, mounts};
use crate::changes::Changes;
use crate::os::{Doing, if_present};

const ROOT: &str = "root";
/// The [`Listing`] of the copy as it was made. It is older than all that the sandbox writes.
const COPIED: &str = "copied";
const KERNELS: [&str; 3] = ["/dev", "/proc", "/sys"];

/// Each file's inode and ctime, of which any change or move changes one, by the bytes of its name.
type Listing = BTreeMap<Vec<u8>, (u64, i64, i64)>;

/// Makes the copy the root, after making it the first time.
pub fn enter() -> io::Result<Changes> {
    let (root, copied) = (folder().join(ROOT), folder().join(COPIED));
    if !fs::exists(&root)? {
        // It gets its name once it is whole, so a start that is cut off never takes work for a broken copy.
        let draft = root.with_extension("new");
        if_present(fs::remove_dir_all(&draft))?;
        copy_image(&draft).doing("copy the image to the volume")?;
        let listing: Listing = files(&draft)?.iter().map(|(name, file)| (bytes(name), identity(file))).collect();
        fs::write(&copied, postcard::to_stdvec(&listing).map_err(io::Error::other)?)?;
        sync()?;
        fs::rename(draft, &root)?;
    }
    let created = fs::metadata(copied)?.modified()?;
    mounts::enter_copy(&root)?;
    container::keep_privileges_to_ourselves()?;
    Ok(Changes::since(created))
}

/// Writes what differs from the image, as the upper folder of an overlay would hold it.
pub fn capture(to: impl Write) -> io::Result<()> {
    let root = folder().join(ROOT);
    let before: Listing = postcard::from_bytes(&fs::read(folder().join(COPIED))?).map_err(io::Error::other)?;
    let now = files(&root)?;
    let changed = now.iter().filter(|(name, file)| before.get(&bytes(name)) != Some(&identity(file)));
    // What was under a folder that is gone needs no whiteout of its own.
    let is_gone = |name: &&Path| {
        let has_folder = |folder: &Path| folder == "" || now.get(folder).is_some_and(Metadata::is_dir);
        !now.contains_key(*name) && name.parent().is_some_and(has_folder)
    };
    let gone = before.keys().map(|name| Path::new(OsStr::from_bytes(name)));
    let names = changed.map(|(name, _)| name.as_path()).chain(gone.filter(is_gone));
    let names: BTreeSet<_> = names.flat_map(Path::ancestors).filter(|name| *name != "").collect();
    crate::pack::pack_some(&root, names.into_iter().map(|name| (name, now.get(name))), to)
}

fn bytes(name: &Path) -> Vec<u8> {
    name.as_os_str().as_bytes().into()
}

fn identity(file: &Metadata) -> (u64, i64, i64) {
    (file.ino(), file.ctime(), file.ctime_nsec())
}

/// All that is under `root`, by its name there, but for what the kernel shows in the container.
fn files(root: &Path) -> io::Result<BTreeMap<PathBuf, Metadata>> {
    let (mut files, mut walk) = (BTreeMap::new(), WalkDir::new(root).min_depth(1).into_iter());
    while let Some(entry) = walk.next().transpose()? {
        if KERNELS.iter().any(|folder| entry.path() == *folder) {
            walk.skip_current_dir();
        }
        let name = entry.path().strip_prefix(root).map_err(io::Error::other)?;
        files.insert(name.to_owned(), fs::symlink_metadata(entry.path())?);
    }
    Ok(files)
}

fn copy_image(to: &Path) -> io::Result<()> {
    fs::create_dir(to)?;
    let (image, mut linked) = (files("/".as_ref())?, HashMap::new());
    for (name, file) in &image {
        let (from, to) = (Path::new("/").join(name), to.join(name));
        let mut copy = || {
            // The image's ids are shifted for a user namespace.
            let [uid, gid] = [file.uid(), file.gid()].map(|id| id.checked_sub(pod::FIRST_ID));
            let copy = if file.is_dir() {
                fs::create_dir(&to).and_then(|()| File::open(&to))?
            } else if file.is_symlink() {
                return symlink(fs::read_link(&from)?, &to).and_then(|()| lchown(&to, uid, gid));
            } else if !file.is_file() {
                return Ok(());
            } else if let Some(first) = linked.get(&(file.dev(), file.ino())) {
                return fs::hard_link(first, &to);
            } else {
                linked.extend((file.nlink() > 1).then(|| ((file.dev(), file.ino()), to.clone())));
                let mut copy = File::create_new(&to)?;
                io::copy(&mut File::open(&from)?, &mut copy).map(|_| copy)?
            };
            fchown(&copy, uid, gid)?;
            copy.set_permissions(file.permissions())?;
            copy.set_modified(file.modified()?)
        };
        copy().doing(from.display())?;
    }
    // The kubelet's files hide the image's.
    fs::write(to.join("etc/hostname"), format!("{HOSTNAME}\n"))?;
    fs::write(to.join("etc/hosts"), HOSTS)
}
