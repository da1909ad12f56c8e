//! Text files as people save them.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use prestage_model::{Context, Error, Result};

/// Reads UTF-8 text of up to `limit` bytes. `code` is the error's.
pub fn read_text(file: &Path, code: &'static str, limit: usize) -> Result<String> {
    let mut bytes = Vec::new();
    File::open(file)
        .and_then(|opened| opened.take(limit as u64 + 1).read_to_end(&mut bytes))
        .or_fail(code, format_args!("read {}", file.display()))?;
    if bytes.len() > limit {
        return Err(Error::new(code, format!("{} is larger than {} MiB", file.display(), limit >> 20)));
    }
    String::from_utf8(bytes).map_err(|bad| {
        let line = bad.as_bytes()[..bad.utf8_error().valid_up_to()].split(|byte| *byte == b'\n').count();
        Error::new(code, format!("line {line} of {} is not UTF-8 text", file.display())).hint("save the file as UTF-8")
    })
}

/// Text with no byte order mark and with `\n` ending its lines. A carriage return inside a line stays.
pub fn unix_text(text: &str) -> String {
    let text = text.trim_start_matches('\u{feff}');
    if !text.trim_end().contains('\n') {
        return text.replace("\r\n", "\n").replace('\r', "\n");
    }
    text.split('\n').map(|line| line.trim_end_matches('\r')).collect::<Vec<_>>().join("\n")
}
