//! A folder that the host keeps a copy of, file by file, in images that may have neither `find` nor `tar`.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// The most that one [`FolderTask`] reads or writes.
pub const PIECE_BYTES: usize = 8 << 20;

/// Something to do in such a folder.
#[derive(Debug, Serialize, Deserialize)]
pub enum FolderTask {
    /// Lists the regular files, following no link: [`crate::Answer::Listed`].
    List {
        /// The folder.
        dir: String,
        /// What to leave out: paths from the folder, or `*` and the end of a name.
        except: Vec<String>,
        /// More files than this are an error.
        max_files: usize,
    },
    /// Reads one piece of a file: [`crate::Answer::Bytes`].
    Read {
        /// The file.
        path: String,
        /// Where the piece starts.
        offset: u64,
    },
    /// Writes one piece of a file that only the user can read: [`crate::Answer::Nothing`].
    Write {
        /// The file.
        path: String,
        /// Whether the piece goes after what is there, or in its place.
        append: bool,
        /// The piece.
        #[serde(with = "serde_bytes")]
        bytes: Vec<u8>,
        /// What the file is to look like once it is whole.
        stamp: Stamp,
    },
}

/// What a listing tells of a file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    /// Its length in bytes.
    pub size: u64,
    /// When it was last written, since 1970.
    pub modified: Duration,
    /// Whether it may be run.
    pub executable: bool,
}
