//! Stored secrets. They can be set, listed and removed, and only a setup script ever gets their values.

mod command;
mod look_up;
mod manage;
mod provider;
mod reset_key;

pub(crate) use look_up::{Found, Unresolved};
pub use manage::{
    CheckSecret, CheckedSecret, ListSecrets, RemoveSecret, SavedSecret, SecretContent, SetSecret, ShareSecret,
};
use prestage_model::Secret;
pub use prestage_store::SecretEntry;
pub use provider::SecretProvider;
pub use reset_key::{KeyReset, LostValues, LostVariable, ResetKey};

/// The largest value. Linux passes no variable of more than twice this to a program.
pub const MAX_SECRET_BYTES: usize = 64 << 10;

/// A value as it was piped in or printed. The line ending after a single line is not part of it; text of several lines
/// keeps its last one, which a private key needs.
pub fn without_wrapping(raw: &[u8]) -> Secret {
    let raw = raw.strip_prefix("\u{feff}".as_bytes()).unwrap_or(raw);
    let is_line_end = |byte: &u8| matches!(byte, b'\r' | b'\n');
    let content = &raw[..raw.iter().rposition(|byte| !is_line_end(byte)).map_or(0, |last| last + 1)];
    Secret::new(if content.contains(&b'\n') { raw } else { content })
}

/// Why a value cannot be an environment variable's, to follow "its value".
fn flaw(value: &Secret) -> Option<String> {
    match value.expose() {
        [] => Some("is empty".into()),
        bytes if bytes.len() > MAX_SECRET_BYTES => Some(format!("is larger than {} KiB", MAX_SECRET_BYTES >> 10)),
        bytes if bytes.contains(&0) => Some("holds a NUL byte, which no environment variable can".into()),
        _ => None,
    }
}
