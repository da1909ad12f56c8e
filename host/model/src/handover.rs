//! The grammar of `$PS_ENV` and `$PS_PATH`, through which a script hands variables and folders to the agent.
//!
//! Both files are data and are never run, so quotes and `$` in a value stay as they are. A line that cannot be used
//! is refused alone, with a reason that never repeats its text.

use std::ops::Range;

/// The most that Linux lets one `NAME=value` take, its final NUL included.
pub const MAX_ENTRY_BYTES: usize = 128 * 1024;
/// The most that all variables may take together. Linux usually allows 2 MiB, which the arguments must share.
pub const MAX_ENV_BYTES: usize = 1024 * 1024;
/// The most that all folders may take together, which leaves room in `PATH` for the image's own.
pub const MAX_PATH_BYTES: usize = 64 * 1024;

/// What the kernel adds to an entry: `=`, a NUL and a pointer.
const ENTRY_OVERHEAD: usize = 10;

const STRAY_RETURN: &str = "it holds a carriage return; end each line with LF or CRLF";

/// One line or block of a hand-over file.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Line<T> {
    /// The number of its first line, from 1.
    pub number: usize,
    /// The bytes of the input that it covers, without the last line end.
    pub span: Range<usize>,
    /// What it says, or why it is refused.
    pub value: Result<T, &'static str>,
}

/// Reads `NAME=value` lines and `NAME<<END` blocks, in order. Blank lines and `#` comments are skipped.
///
/// After `export `, which marks a line as written for a shell, one pair of quotes around the value is dropped.
pub fn parse_env(bytes: &[u8]) -> Vec<Line<(String, String)>> {
    let (mut entries, mut total) = (Vec::new(), 0);
    let mut lines = lines(bytes);
    while let Some(first) = lines.find(|line| !line.is_blank_or_comment()) {
        let mut span = first.span();
        let line = first.text.trim_ascii_start();
        let exported = line.strip_prefix(b"export").filter(|rest| rest.first().is_some_and(u8::is_ascii_whitespace));
        let line = exported.unwrap_or(line);
        let (name, rest) = line.split_at(line.iter().position(|byte| b"=<".contains(byte)).unwrap_or(line.len()));
        let value = match rest {
            _ if line.contains(&b'\r') => Err(STRAY_RETURN),
            [b'=', ..] if name.last().is_some_and(u8::is_ascii_whitespace) => Err("it has a space before `=`"),
            [b'=', value @ ..] if exported.is_some() => shell_word(value.trim_ascii_end()).map(<[u8]>::to_vec),
            [b'=', value @ ..] => Ok(value.to_vec()),
            [b'<', b'<', marker @ ..] => block(unquote(marker.trim_ascii()), &mut lines, &mut span),
            _ => Err("it is neither NAME=value nor NAME<<END; a value of several lines needs the second form"),
        };
        let value = value.and_then(|value| variable(name.trim_ascii(), &value, &mut total));
        entries.push(Line { number: first.number, span, value });
    }
    entries
}

/// Reads one folder a line, in order. Blank lines, which in `PATH` would mean the current folder, are skipped, and so
/// are `#` comments. The caller resolves a folder that is not absolute.
pub fn parse_path(bytes: &[u8]) -> Vec<Line<String>> {
    let mut total = 0;
    lines(bytes)
        .filter(|line| !line.is_blank_or_comment())
        .map(|line| Line { number: line.number, span: line.span(), value: folder(line.text.trim_ascii(), &mut total) })
        .collect()
}

struct RawLine<'a> {
    number: usize,
    start: usize,
    text: &'a [u8],
}

impl RawLine<'_> {
    fn span(&self) -> Range<usize> {
        self.start..self.start + self.text.len()
    }

    fn is_blank_or_comment(&self) -> bool {
        matches!(self.text.trim_ascii_start(), [] | [b'#', ..])
    }
}

fn lines(bytes: &[u8]) -> impl Iterator<Item = RawLine<'_>> {
    let mut end = 0;
    bytes.split_inclusive(|&byte| byte == b'\n').zip(1..).map(move |(line, number)| {
        end += line.len();
        // On any line, since `cat file >> "$PS_ENV"` puts a file's byte order mark in the middle.
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
        let text = line.strip_suffix(b"\n").unwrap_or(line);
        RawLine { number, start: end - line.len(), text: text.strip_suffix(b"\r").unwrap_or(text) }
    })
}

/// Takes the lines up to `marker`, and stretches `span` over them.
fn block<'a>(
    marker: &[u8],
    lines: &mut impl Iterator<Item = RawLine<'a>>,
    span: &mut Range<usize>,
) -> Result<Vec<u8>, &'static str> {
    if marker.is_empty() {
        return Err("it names no end marker after `<<`");
    }
    let mut body = Vec::new();
    for line in lines {
        span.end = line.span().end;
        if line.text.trim_ascii_end() == marker {
            return Ok(body.join(&b'\n'));
        }
        body.push(line.text);
    }
    Err("its end marker never comes on a line of its own, so the rest of the file is refused with it")
}

fn unquote(text: &[u8]) -> &[u8] {
    match text {
        [open @ (b'"' | b'\''), inner @ .., close] if open == close => inner,
        _ => text,
    }
}

/// The value of an `export` line, where a shell would read it the same way without expanding anything.
fn shell_word(word: &[u8]) -> Result<&[u8], &'static str> {
    let inner = unquote(word);
    let special: &[u8] = match word.first() {
        _ if inner.len() == word.len() => b"\"'$`\\ \t",
        Some(b'"') => b"\"$`\\",
        _ => b"'",
    };
    if inner.iter().any(|byte| special.contains(byte)) {
        return Err("it needs a shell to read it, and the file is never run; write NAME=value with the final value");
    }
    Ok(inner)
}

fn text(bytes: &[u8]) -> Result<String, &'static str> {
    if bytes.contains(&0) {
        return Err("it holds a NUL byte, which no variable can");
    }
    str::from_utf8(bytes).map(str::to_owned).map_err(|_| "it is not UTF-8 text")
}

/// Whether a shell would take this as a variable's name.
pub fn is_variable_name(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit()) && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

fn variable(name: &[u8], value: &[u8], total: &mut usize) -> Result<(String, String), &'static str> {
    let (name, value) = (text(name)?, text(value)?);
    if !is_variable_name(&name) {
        return Err("a name is made of letters, digits and `_`, and does not begin with a digit");
    }
    if name.len() + value.len() + 2 > MAX_ENTRY_BYTES {
        return Err("it is over 128 KiB, the most that Linux allows a variable; hand over a file's path instead");
    }
    spend(total, name.len() + value.len() + ENTRY_OVERHEAD, MAX_ENV_BYTES)
        .ok_or("it takes the variables past 1 MiB in all; hand over a file's path instead")?;
    Ok((name, value))
}

fn folder(line: &[u8], total: &mut usize) -> Result<String, &'static str> {
    let folder = text(line)?;
    if folder.contains('\r') {
        return Err(STRAY_RETURN);
    }
    if folder.contains(':') {
        return Err("it holds `:`, which would split it in PATH; write one folder a line");
    }
    if folder.starts_with(['$', '"', '\'']) {
        return Err("it needs a shell to read it; let the script expand it, as in echo \"$PWD/bin\"");
    }
    spend(total, folder.len() + 1, MAX_PATH_BYTES).ok_or("it takes the folders past 64 KiB in all")?;
    Ok(folder)
}

fn spend(total: &mut usize, size: usize, limit: usize) -> Option<()> {
    (*total + size <= limit).then(|| *total += size)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each entry as `NAME=value`, or as its line number when refused.
    fn env(text: impl AsRef<[u8]>) -> Vec<String> {
        let show =
            |line: Line<_>| line.value.map_or(line.number.to_string(), |(name, value)| format!("{name}={value}"));
        parse_env(text.as_ref()).into_iter().map(show).collect()
    }

    #[test]
    fn a_value_is_everything_after_the_first_equals_sign() {
        assert_eq!(env("A=b=c<<d\nB=\nC= \"$(x)\" # y "), ["A=b=c<<d", "B=", "C= \"$(x)\" # y "]);
    }

    #[test]
    fn a_malformed_line_is_refused_by_number_and_the_rest_apply() {
        let text = b"NOTE=one\ntwo words\n1A=x\n=x\nA B=x\nA =x\nN=\0\nU=\xff\nE<<\nLAST=1\n";
        assert_eq!(env(text), ["NOTE=one", "2", "3", "4", "5", "6", "7", "8", "9", "LAST=1"]);
    }

    #[test]
    fn a_block_keeps_its_lines_and_its_span_covers_them() {
        let text = "A=1\nKEY<<'END'\n# x\n\n B=2\nEND\nEMPTY<<E=\nE=\n";
        assert_eq!(env(text), ["A=1", "KEY=# x\n\n B=2", "EMPTY="]);
        assert_eq!(&text[parse_env(text.as_bytes())[1].span.clone()], "KEY<<'END'\n# x\n\n B=2\nEND");
    }

    #[test]
    fn the_lines_of_a_refused_block_never_become_variables() {
        assert_eq!(env("A=1\nKEY<<END\nB=2\n"), ["A=1", "2"]);
        assert_eq!(env("BAD NAME<<END\nB=2\nEND\nC=3"), ["1", "C=3"]);
    }

    #[test]
    fn a_file_saved_on_windows_reads_the_same() {
        let text = "\u{feff}# note\r\n\r\n  A=1\r\n\u{feff}B<<END\r\nx\r\ny\r\nEND\r\n";
        assert_eq!(env(text), ["A=1", "B=x\ny"]);
    }

    #[test]
    fn lines_that_end_in_a_carriage_return_alone_are_not_taken_for_one() {
        assert_eq!(env("A=1\rB=2\r"), ["1"]);
        assert_eq!(parse_path(b"/a\r/b\r")[0].value, Err(STRAY_RETURN));
    }

    #[test]
    fn an_export_line_means_what_it_would_to_a_shell_or_is_refused() {
        let text = "export A=1\nexport B=\"x y\"\nexport C='$x'\nexport D=$PATH:/x\nexport E=1 F=2\nexported=1";
        assert_eq!(env(text), ["A=1", "B=x y", "C=$x", "4", "5", "exported=1"]);
    }

    #[test]
    fn what_no_program_could_be_started_with_is_refused() {
        let accepted = |text: String| parse_env(text.as_bytes()).iter().filter(|line| line.value.is_ok()).count();
        assert_eq!(accepted(format!("A={}", "x".repeat(MAX_ENTRY_BYTES - 3))), 1);
        assert_eq!(accepted(format!("A={}", "x".repeat(MAX_ENTRY_BYTES - 2))), 0);
        assert_eq!(accepted(format!("A={}\n", "x".repeat(100_000)).repeat(12)), 10);
    }

    #[test]
    fn folders_are_never_blank_split_or_left_unexpanded() {
        let lines = parse_path(b"/opt/t/bin\r\n\n  \n# note\n/a:/b\n$HOME/bin\n~/bin\n /with space \n");
        let read: Vec<_> = lines.iter().map(|line| (line.number, line.value.as_deref().ok())).collect();
        assert_eq!(read, [(1, Some("/opt/t/bin")), (5, None), (6, None), (7, Some("~/bin")), (8, Some("/with space"))]);
    }
}
