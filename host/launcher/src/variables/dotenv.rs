//! Reads a dotenv file as data. An error names a line and never repeats it.

use prestage_model::handover::is_variable_name;
use prestage_model::{Error, Result};

use super::NewVariable;
use super::manage::is_reserved;

/// The largest dotenv file.
pub const MAX_DOTENV_BYTES: usize = 1 << 20;

/// Words in a name that mark a credential.
const CREDENTIAL_WORDS: [&str; 9] = ["KEY", "TOKEN", "SECRET", "PASS", "PWD", "CREDENTIAL", "PRIVATE", "AUTH", "DSN"];

fn refusal(cause: impl std::fmt::Display, hint: &str) -> Error {
    Error::new("variable.file", format!("{cause}, so nothing was saved")).hint(hint)
}

/// The variables in order, and warnings.
pub fn parse(content: &[u8]) -> Result<(Vec<NewVariable>, Vec<String>)> {
    if content.len() > MAX_DOTENV_BYTES {
        return Err(refusal(format_args!("the file is over {} MiB", MAX_DOTENV_BYTES >> 20), "import a dotenv file"));
    }
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(content);
    if is_malformed || text.contains('\0') {
        return Err(refusal("the file is not UTF-8 text", "save it as UTF-8"));
    }
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let (mut rest, mut number, mut variables, mut warnings) = (text.as_str(), 1, Vec::new(), Vec::new());
    while !rest.is_empty() {
        let (entry, after) =
            entry(rest).map_err(|(cause, hint)| refusal(format_args!("line {number} {cause}"), hint))?;
        match entry {
            Some(Entry { name, .. }) if is_reserved(name) => {
                warnings.push(format!("line {number} is left out, since Prestage or bash sets {name} itself"));
            }
            Some(Entry { name, value, is_literal }) => {
                if !is_literal
                    && value
                        .split('$')
                        .skip(1)
                        .any(|after| after.starts_with(|c: char| c == '{' || c.is_ascii_uppercase()))
                {
                    warnings.push(format!("line {number}: the `$` in {name} is kept as written, and not expanded"));
                }
                variables.push(NewVariable {
                    name: name.into(),
                    sensitive: looks_sensitive(name, &value),
                    value,
                    hosts: None,
                });
            }
            None => {}
        }
        number += rest[..rest.len() - after.len()].matches('\n').count();
        rest = after;
    }
    if variables.is_empty() {
        return Err(refusal("the file holds no variable", "write one NAME=value a line"));
    }
    Ok((variables, warnings))
}

struct Entry<'a> {
    name: &'a str,
    value: String,
    /// Whether no tool would expand anything in it.
    is_literal: bool,
}

/// The entry that the text begins with, unless that is a blank line or a comment, and what follows it.
fn entry(text: &str) -> Result<(Option<Entry<'_>>, &str), (&'static str, &'static str)> {
    let text = text.trim_start_matches(|c: char| c != '\n' && (c.is_whitespace() || c == '\u{feff}'));
    let (line, after_line) = text.split_once('\n').unwrap_or((text, ""));
    if line.is_empty() || line.starts_with('#') {
        return Ok((None, after_line));
    }
    let (name, raw) = line.split_once('=').ok_or(("is not NAME=value", "put a value of several lines in quotes"))?;
    let name = name.strip_prefix("export").filter(|rest| rest.starts_with([' ', '\t'])).unwrap_or(name).trim();
    if !is_variable_name(name) {
        return Err((
            "does not begin with a variable's name",
            "a name is letters, digits and `_`, with no digit first",
        ));
    }
    let Some(quote) = raw.trim_start().chars().next().filter(|first| "\"'`".contains(*first)) else {
        let comment = raw.match_indices('#').find(|(at, _)| raw[..*at].ends_with(char::is_whitespace));
        let value = raw[..comment.map_or(raw.len(), |(at, _)| at)].trim().into();
        return Ok((Some(Entry { name, value, is_literal: false }), after_line));
    };
    let (mut chars, mut value) = (text[line.len() - raw.trim_start().len() + 1..].chars(), String::new());
    let unclosed = ("opens a quote that is never closed", "close the quote");
    loop {
        match chars.next().ok_or(unclosed)? {
            c if c == quote => break,
            '\\' if quote == '"' => match chars.next().ok_or(unclosed)? {
                'n' => value.push('\n'),
                'r' => value.push('\r'),
                c @ ('"' | '\\' | '$') => value.push(c),
                c => value.extend(['\\', c]),
            },
            c => value.push(c),
        }
    }
    let (trailing, after) = chars.as_str().split_once('\n').unwrap_or((chars.as_str(), ""));
    if !matches!(trailing.trim_start().chars().next(), None | Some('#')) {
        return Err(("has text after its closing quote", "put the whole value in one pair of quotes"));
    }
    Ok((Some(Entry { name, value, is_literal: quote == '\'' }), after))
}

/// A value that is also ordinary text is left out: masking it would spoil output and hide nothing.
fn looks_sensitive(name: &str, value: &str) -> bool {
    let is_named_so = CREDENTIAL_WORDS.iter().any(|word| name.to_ascii_uppercase().contains(word));
    let has_password = url::Url::parse(value).is_ok_and(|url| url.password().is_some());
    (is_named_so || has_password) && prestage_mask::weakness(value.as_bytes()).is_none()
}

#[cfg(test)]
mod tests {
    use super::parse;

    #[test]
    fn values_are_read_as_dotenv_tools_read_them() {
        let file = "\u{feff}# note\r\nexport A=\"x # y\" # note\r\nB=\r\nC=\"top\r\nD=inner\"\r\n E = a#b c # d\r\nF='$HOME\\n'\r\nG=\"a\\n\\\"b\\d\"";
        let (variables, warnings) = parse(file.as_bytes()).unwrap();
        let pairs: Vec<_> = variables.iter().map(|it| (it.name.as_str(), it.value.as_str())).collect();
        let expected =
            [("A", "x # y"), ("B", ""), ("C", "top\nD=inner"), ("E", "a#b c"), ("F", "$HOME\\n"), ("G", "a\n\"b\\d")];
        assert_eq!((&pairs[..], warnings), (&expected[..], vec![]));
    }

    #[test]
    fn a_bad_line_is_named_by_its_number_and_not_repeated() {
        for bad in ["tangerine", "X=\"tangerine", "X='a' tangerine", "tangerine-1=x"] {
            let error = parse(format!("A=\"1\n2\"\n\n{bad}\n").as_bytes()).err().unwrap();
            assert!(error.message.starts_with("line 4 ") && !error.message.contains("tangerine"), "{error}");
        }
    }
}
