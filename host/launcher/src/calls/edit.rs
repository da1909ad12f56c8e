//! Changes part of a file. A caller cannot do this by reading and writing: it would write masks over sensitive values.

use prestage_model::{Error, LaunchId, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{FileContent, MAX_FILE_BYTES, ReadFile, WriteFile};
use crate::access::Needs;
use crate::{Launcher, Operation};

/// Replaces exact text in a file, and tells in how many places.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct EditFile {
    /// The launch.
    pub id: LaunchId,
    /// The file.
    pub path: String,
    /// The text to replace, which must occur once.
    pub old: String,
    /// What takes its place.
    pub new: String,
    /// Replace it however often it occurs.
    #[serde(default)]
    pub all: bool,
}

impl Operation for EditFile {
    type Output = usize;

    fn needs(&mut self) -> Needs<'_> {
        Needs::launch(&self.id)
    }

    async fn run(self, launcher: &Launcher) -> Result<usize> {
        let Self { id, path, old, new, all } = self;
        let refusal = |why: String, hint: &str| Err(Error::new("file.edit", why).hint(hint));
        let read = ReadFile { id: id.clone(), path: path.clone(), offset: 0, max_bytes: None };
        let FileContent { content, truncated } = read.read(launcher, false).await?;
        let Some(text) = String::from_utf8(content).ok().filter(|_| !truncated) else {
            return refusal(
                format!("{path} is not UTF-8 of at most {} MiB", MAX_FILE_BYTES >> 20),
                "edit it with bash",
            );
        };
        match if old.is_empty() { 0 } else { text.matches(&old).count() } {
            0 => refusal(format!("that text does not occur in {path}"), "spaces and line endings must match too"),
            count if count > 1 && !all => {
                refusal(format!("that text occurs {count} times in {path}"), "give more of it, or set `all`")
            }
            count if count.saturating_mul(new.len()) > MAX_FILE_BYTES => {
                refusal(format!("{path} would grow past {} MiB", MAX_FILE_BYTES >> 20), "edit it with bash")
            }
            count => {
                launcher.run(WriteFile { id, path, content: text.replace(&old, &new).into() }).await.map(|()| count)
            }
        }
    }
}
