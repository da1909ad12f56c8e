//! Lists, reads and writes the files of a folder that the host keeps a copy of.

use std::fs::Permissions;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::UNIX_EPOCH;

use prestage_wire::Answer;
use prestage_wire::folder::{FolderTask, PIECE_BYTES, Stamp};
use rustix::fs::OFlags;
use walkdir::os::unix::PermissionsExt as _;
use walkdir::{DirEntry, WalkDir};

use crate::files::{self, open_regular};
use crate::os::if_present;

pub fn perform(task: FolderTask) -> io::Result<Answer> {
    match task {
        FolderTask::List { dir, except, max_files } => list(dir.as_ref(), &except, max_files).map(Answer::Listed),
        FolderTask::Read { path, offset } => {
            let (mut file, mut piece) = (open_regular(path.as_ref(), OFlags::RDONLY | OFlags::NOFOLLOW)?, Vec::new());
            file.seek(SeekFrom::Start(offset))?;
            file.take(PIECE_BYTES as u64).read_to_end(&mut piece)?;
            Ok(Answer::Bytes(piece))
        }
        FolderTask::Write { path, append, bytes, stamp } => {
            if !append {
                files::write(path.as_ref(), &bytes)?;
            }
            let mut file = open_regular(path.as_ref(), OFlags::WRONLY | OFlags::APPEND | OFlags::NOFOLLOW)?;
            if append {
                file.write_all(&bytes)?;
            }
            file.set_permissions(Permissions::from_mode(if stamp.executable { 0o700 } else { 0o600 }))?;
            file.set_modified(UNIX_EPOCH.checked_add(stamp.modified).unwrap_or(UNIX_EPOCH))?;
            Ok(Answer::Nothing)
        }
    }
}

fn list(dir: &Path, except: &[String], max_files: usize) -> io::Result<Vec<(String, Stamp)>> {
    let relative = |entry: &DirEntry| Some(entry.path().strip_prefix(dir).ok()?.to_str()?.to_owned());
    let is_left_out = |path: String| {
        except.iter().any(|unwanted| unwanted.strip_prefix('*').map_or(path == *unwanted, |end| path.ends_with(end)))
    };
    let mut listed = Vec::new();
    for entry in WalkDir::new(dir).into_iter().filter_entry(|entry| !relative(entry).is_none_or(is_left_out)) {
        let Some(entry) = if_present(entry.map_err(Into::into))? else { continue };
        let file = if_present(entry.metadata().map_err(Into::into))?.filter(|file| file.is_file());
        let Some((path, file)) = relative(&entry).zip(file) else { continue };
        if listed.len() == max_files {
            return Err(io::Error::other(format!("{} holds more than {max_files} files", dir.display())));
        }
        let modified = file.modified()?.duration_since(UNIX_EPOCH).unwrap_or_default();
        listed.push((path, Stamp { size: file.len(), modified, executable: file.permissions().mode() & 0o100 != 0 }));
    }
    Ok(listed)
}
