//! Data goes to stdout, everything else to stderr, and other people's text stays text.

use std::io::{self, Write};

use console::{measure_text_width, style};
use serde::Serialize;

/// Drops escape sequences and spells out control characters, so that text cannot drive the terminal.
pub fn plain(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in console::strip_ansi_codes(text).chars() {
        match c {
            '\n' | '\t' => shown.push(c),
            c if c.is_control() => shown.extend(c.escape_default()),
            c => shown.push(c),
        }
    }
    shown
}

/// Prints one line of data.
pub fn line(text: impl AsRef<str>) -> io::Result<()> {
    writeln!(io::stdout(), "{}", plain(text.as_ref()))
}

/// Prints a value as one line of JSON.
pub fn json(value: &impl Serialize) -> io::Result<()> {
    writeln!(io::stdout(), "{}", serde_json::to_string(value)?)
}

/// Prints rows in columns under a header.
pub fn table<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> io::Result<()> {
    let rows: Vec<[String; N]> = std::iter::once(header.map(String::from))
        .chain(rows.into_iter().map(|row| row.map(|cell| plain(&cell).replace(['\n', '\t'], " "))))
        .collect();
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| measure_text_width(&row[column])).max().unwrap_or(0));
    let mut out = io::BufWriter::new(io::stdout().lock());
    for (index, row) in rows.iter().enumerate() {
        let cells = row.iter().zip(widths).map(|(cell, to)| console::pad_str(cell, to, console::Alignment::Left, None));
        let text = cells.collect::<Vec<_>>().join("  ");
        let text = style(text.trim_end());
        writeln!(out, "{}", if index == 0 { text.bold() } else { text })?;
    }
    out.flush()
}

/// Prints labelled values, one a line, leaving out those that are empty.
pub fn fields<const N: usize>(fields: [(&str, String); N]) -> io::Result<()> {
    let shown = || fields.iter().filter(|(_, value)| !value.is_empty());
    let width = shown().map(|(label, _)| label.len()).max().unwrap_or(0);
    shown().try_for_each(|(label, value)| line(format!("{label:width$}  {}", value.replace('\n', " "))))
}

/// Tells the user something that is not data.
pub fn note(text: impl AsRef<str>) {
    say(plain(text.as_ref()));
}

/// Warns the user.
pub fn warn(text: impl AsRef<str>) {
    say(warning(text.as_ref()));
}

/// A warning as it is shown.
pub fn warning(text: &str) -> String {
    format!("{} {}", style("warning:").for_stderr().yellow().bold(), plain(text))
}

/// Shows an error with its code and hint.
pub fn report(error: &anyhow::Error) {
    let error = coded(error);
    complain(&format!("error[{}]:", error.code), &error.message, error.way_out());
}

/// Any failure in the library's form, which has a code.
pub fn coded(error: &anyhow::Error) -> prestage::Error {
    error.downcast_ref().cloned().unwrap_or_else(|| prestage::Error::new("cli", format!("{error:#}")))
}

/// Shows a failure under a label.
pub fn complain(label: &str, message: &str, hint: Option<&str>) {
    say(format_args!("{} {}", style(label).for_stderr().red().bold(), plain(message)));
    if let Some(hint) = hint {
        say(format_args!("\n{} {}", style("hint:").for_stderr().cyan().bold(), plain(hint)));
    }
}

/// Ends the program as clap does for wrong usage.
pub fn wrong_usage(message: &str) -> ! {
    clap::Error::raw(clap::error::ErrorKind::InvalidValue, plain(message) + "\n").exit()
}

/// Whether the reader of our output has simply had enough.
pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

/// Writes text that is already safe to show. With stderr closed there is no one to tell.
pub fn say(text: impl std::fmt::Display) {
    let _ = writeln!(io::stderr(), "{text}");
}
