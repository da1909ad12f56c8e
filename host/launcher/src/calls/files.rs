//! Files in a sandbox, read and written with the agent's own rights. A relative path starts in the repository's folder.

use std::io::{BufReader, BufWriter};
use std::path::{Path, PathBuf};

use prestage_model::{Context, Error, LaunchId, Result};
use prestage_wire::{MAX_CHUNK, archive};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::io::{self, AsyncReadExt};
use tokio_util::io::SyncIoBridge;

use super::carry::{Carry, with_home};
use crate::access::Needs;
use crate::remote::Remotely;
use crate::util::blocking;
use crate::{Launcher, Operation};

/// The most that [`ReadFile`] gives and [`WriteFile`] takes. Copying has no limit.
pub const MAX_FILE_BYTES: usize = 64 << 20;

/// Reads a regular file. Sensitive variables are masked in it.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ReadFile {
    /// The launch.
    pub id: LaunchId,
    /// The file.
    pub path: String,
    /// Skip this many bytes.
    #[serde(default)]
    pub offset: u64,
    /// Give at most this many, in place of [`MAX_FILE_BYTES`].
    #[serde(default)]
    pub max_bytes: Option<usize>,
}

/// What [`ReadFile`] read.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct FileContent {
    /// The bytes.
    #[serde(with = "crate::bytes")]
    #[schemars(with = "crate::bytes::Bytes")]
    pub content: Vec<u8>,
    /// Whether the file goes on after them.
    pub truncated: bool,
}

impl Operation for ReadFile {
    type Output = FileContent;

    fn needs(&mut self) -> Needs<'_> {
        Needs::launch(&self.id)
    }

    async fn run(self, launcher: &Launcher) -> Result<FileContent> {
        self.read(launcher, true).await
    }
}

impl ReadFile {
    pub(super) async fn read(self, launcher: &Launcher, masked: bool) -> Result<FileContent> {
        let (path, most) = (with_home(&self.path), self.max_bytes.unwrap_or(MAX_FILE_BYTES).min(MAX_FILE_BYTES));
        let carry =
            Carry { id: &self.id, args: &["read", &path], doing: ("file.read", format!("read {path}")), masked };
        let (mut from, to) = io::duplex(MAX_CHUNK);
        // The file is cut only after it is masked, so that no part of a value shows.
        let keep = async move {
            let mut content = Vec::new();
            io::copy(&mut (&mut from).take(self.offset), &mut io::sink()).await?;
            from.take(most as u64 + 1).read_to_end(&mut content).await.map(|_| content)
        };
        let (carried, content) = tokio::join!(carry.run(launcher, io::empty(), to), keep);
        let mut content = content.or_fail("file.read", "read the file")?;
        let truncated = content.len() > most;
        content.truncate(most);
        if truncated { Ok(()) } else { carried }.map(|()| FileContent { content, truncated })
    }
}

/// Replaces a file in one step, keeping its mode, or makes it and its folders.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct WriteFile {
    /// The launch.
    pub id: LaunchId,
    /// The file.
    pub path: String,
    /// The whole of it.
    #[serde(with = "crate::bytes")]
    #[schemars(with = "crate::bytes::Bytes")]
    pub content: Vec<u8>,
}

impl Operation for WriteFile {
    type Output = ();

    fn needs(&mut self) -> Needs<'_> {
        Needs::launch(&self.id)
    }

    async fn run(self, launcher: &Launcher) -> Result<()> {
        let (path, size) = (with_home(&self.path), self.content.len());
        if size > MAX_FILE_BYTES {
            return Err(Error::new(
                "file.write",
                format!("the content for {path} is over {} MiB", MAX_FILE_BYTES >> 20),
            )
            .hint("copy it in with `prestage cp`"));
        }
        let (args, doing) = (["write", &path, &size.to_string()], ("file.write", format!("write {path}")));
        Carry { id: &self.id, args: &args, doing, masked: true }.run(launcher, &self.content[..], io::sink()).await
    }
}

/// The name that a copy of this path has in a folder. `DIR/.` has none: what it holds goes straight in.
fn name_of(path: &Path) -> PathBuf {
    let is_content = path.as_os_str().as_encoded_bytes().ends_with(b"/.");
    path.file_name().filter(|_| !is_content).unwrap_or_default().into()
}

/// Copies a file or a folder from the host into a sandbox, as `cp -R` would.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct CopyIn {
    /// The launch.
    pub id: LaunchId,
    /// What to copy, on the host.
    pub from: PathBuf,
    /// The copy, or the folder to put it in.
    pub to: String,
}

impl Operation for CopyIn {
    type Output = ();

    fn needs(&mut self) -> Needs<'_> {
        Needs::operator("copy from the host")
    }

    fn remotely(&mut self) -> Remotely<'_> {
        Remotely::Here
    }

    async fn run(self, launcher: &Launcher) -> Result<()> {
        let Self { id, from, to } = self;
        let (to, name, reading) = (with_home(&to), name_of(&from), format!("read {}", from.display()));
        from.metadata().or_fail("file.copy", &reading)?;
        let (packed, writer) = io::duplex(MAX_CHUNK);
        let (mut writer, source) = (BufWriter::with_capacity(MAX_CHUNK, SyncIoBridge::new(writer)), from.clone());
        let pack = blocking(move || Ok(archive::pack(&source, &mut writer)));
        let (args, doing) = (["unpack", &to, &name.to_string_lossy()], ("file.copy", format!("copy to {to}")));
        let carry = Carry { id: &id, args: &args, doing, masked: false };
        let (packed, carried) = tokio::join!(pack, carry.run(launcher, packed, io::sink()));
        match packed? {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error).or_fail("file.copy", reading),
            _ => carried,
        }
    }
}

/// Copies a file or a folder from a sandbox to the host, as `cp -R` would. No link that it made is followed.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct CopyOut {
    /// The launch.
    pub id: LaunchId,
    /// What to copy, in the sandbox.
    pub from: String,
    /// The copy, or the folder to put it in.
    pub to: PathBuf,
}

impl Operation for CopyOut {
    type Output = ();

    fn needs(&mut self) -> Needs<'_> {
        Needs::operator("copy to the host")
    }

    fn remotely(&mut self) -> Remotely<'_> {
        Remotely::Here
    }

    async fn run(self, launcher: &Launcher) -> Result<()> {
        let Self { id, from, to } = self;
        let (from, writing) = (with_home(&from), format!("copy to {}", to.display()));
        let ((reader, packed), name) = (io::duplex(MAX_CHUNK), name_of(from.as_ref()));
        let reader = BufReader::with_capacity(MAX_CHUNK, SyncIoBridge::new(reader));
        let unpack = blocking(move || Ok(archive::unpack(reader, &to, &name)));
        let carry =
            Carry { id: &id, args: &["pack", &from], doing: ("file.copy", format!("copy {from}")), masked: false };
        let (unpacked, carried) = tokio::join!(unpack, carry.run(launcher, io::empty(), packed));
        match (unpacked?, carried) {
            // Either side fails when the other does, and the first failure is the cause.
            (Err(_), Err(error))
                if !error.message.ends_with(&io::Error::from(io::ErrorKind::BrokenPipe).to_string()) =>
            {
                Err(error)
            }
            (unpacked, _) => unpacked.or_fail("file.copy", writing),
        }
    }
}
