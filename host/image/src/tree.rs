use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use prestage_sandbox::{LayerId, Layers};

/// The kernel's own limit.
const MAX_LINKS: usize = 40;

/// A stack of layers read as a sandbox would see it, with no mount. Links resolve inside the stack.
pub struct Tree {
    /// Highest first.
    roots: Vec<PathBuf>,
}

enum Node {
    /// The layers' folders that merge into this one, highest first.
    Folder(Vec<PathBuf>),
    File(PathBuf),
    Link(PathBuf),
}

impl Tree {
    /// Reads these layers, given lowest first.
    pub fn new(layers: &Layers, stack: &[LayerId]) -> Self {
        Self { roots: stack.iter().rev().map(|layer| layers.path(layer)).collect() }
    }

    /// Where the host keeps the regular file at this path.
    pub fn file(&self, path: impl AsRef<Path>) -> Option<PathBuf> {
        match self.resolve(path.as_ref())? {
            Node::File(file) => Some(file),
            _ => None,
        }
    }

    /// The names in the folder at this path, sorted.
    pub fn list(&self, path: impl AsRef<Path>) -> Vec<String> {
        let Some(Node::Folder(folders)) = self.resolve(path.as_ref()) else { return Vec::new() };
        let entries = folders.iter().flat_map(fs::read_dir).flatten().flatten();
        let names: BTreeSet<String> = entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
        names.into_iter().filter(|name| look_up(&folders, Path::new(name)).is_some()).collect()
    }

    fn resolve(&self, path: &Path) -> Option<Node> {
        let mut ahead: Vec<OsString> = path.iter().rev().map(OsString::from).collect();
        let mut behind = vec![self.roots.clone()];
        let mut links = 0;
        while let Some(name) = ahead.pop() {
            match name.as_encoded_bytes() {
                b"." => {}
                b"/" => behind.truncate(1),
                b".." => behind.truncate((behind.len() - 1).max(1)),
                _ => match look_up(behind.last()?, Path::new(&name))? {
                    Node::Folder(folders) => behind.push(folders),
                    Node::Link(target) if links < MAX_LINKS => {
                        links += 1;
                        ahead.extend(target.iter().rev().map(OsString::from));
                    }
                    Node::Link(_) => return None,
                    file => return ahead.is_empty().then_some(file),
                },
            }
        }
        behind.pop().map(Node::Folder)
    }
}

fn look_up(folders: &[PathBuf], name: &Path) -> Option<Node> {
    let mut merged = Vec::new();
    for path in folders.iter().map(|folder| folder.join(name)) {
        let Ok(kind) = path.symlink_metadata().map(|metadata| metadata.file_type()) else { continue };
        if kind.is_dir() {
            let hides_the_rest = is_opaque(&path);
            merged.push(path);
            if hides_the_rest {
                break;
            }
        } else if !merged.is_empty() || kind.is_char_device() {
            break;
        } else if kind.is_symlink() {
            return path.read_link().ok().map(Node::Link);
        } else {
            return kind.is_file().then_some(Node::File(path));
        }
    }
    (!merged.is_empty()).then_some(Node::Folder(merged))
}

pub(crate) fn is_opaque(folder: &Path) -> bool {
    let mut value = [0];
    rustix::fs::lgetxattr(folder, "user.overlay.opaque", &mut value).is_ok() && value == *b"y"
}
