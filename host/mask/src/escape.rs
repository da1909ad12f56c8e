//! The ways in which tools quote and escape a value.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};

/// Every spelling of `value` between a tool's quotes. Many are equal to the value, or to each other.
pub(crate) fn spellings(value: &[u8], mut add: impl FnMut(Vec<u8>)) {
    if value.iter().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(byte)) {
        return;
    }
    shell(value, &mut add);
    json(value, &mut add);
    markup(value, &mut add);
    percent(value, &mut add);
}

/// Rewrites the characters for which `rule` gives a replacement. It sees a stray byte as `Err`.
fn rewrite(value: &[u8], mut rule: impl FnMut(Result<char, u8>) -> Option<String>) -> Vec<u8> {
    let mut out = Vec::with_capacity(value.len());
    for chunk in value.utf8_chunks() {
        for unit in chunk.valid().chars().map(Ok).chain(chunk.invalid().iter().copied().map(Err)) {
            match (rule(unit), unit) {
                (Some(text), _) => out.extend(text.bytes()),
                (None, Ok(c)) => out.extend(c.encode_utf8(&mut [0; 4]).bytes()),
                (None, Err(byte)) => out.push(byte),
            }
        }
    }
    out
}

fn replace(value: &[u8], pairs: &[(char, &str)]) -> Vec<u8> {
    rewrite(value, |unit| pairs.iter().find(|pair| Ok(pair.0) == unit).map(|pair| pair.1.to_owned()))
}

/// The one-letter escape of a control character, if it is among the `letters` that a language has.
fn letter_escape(c: char, letters: &str) -> Option<String> {
    let letter = ['a', 'b', 't', 'n', 'v', 'f', 'r'].get((c as usize).wrapping_sub(7)).copied();
    let letter = if c == '\x1b' { Some('E') } else { letter };
    letter.filter(|&letter| letters.contains(letter)).map(|letter| format!("\\{letter}"))
}

/// C-like strings: `quoted` characters get a backslash, and unprintable bytes are written by `number`.
fn c_like(value: &[u8], quoted: &str, letters: &str, ascii_only: bool, number: fn(u8) -> String) -> Vec<u8> {
    rewrite(value, |unit| match unit {
        Ok(c) if quoted.contains(c) => Some(format!("\\{c}")),
        Ok(c) if c.is_ascii_control() => letter_escape(c, letters).or_else(|| Some(number(c as u8))),
        Ok(c) if ascii_only && !c.is_ascii() => Some(c.encode_utf8(&mut [0; 4]).bytes().map(number).collect()),
        Ok(_) => None,
        Err(byte) => Some(number(byte)),
    })
}

fn shell(value: &[u8], add: &mut impl FnMut(Vec<u8>)) {
    // `set -x`, Python's shlex, SQL and YAML, CSV.
    for pair in [('\'', r"'\''"), ('\'', r#"'"'"'"#), ('\'', "''"), ('"', r#""""#)] {
        add(replace(value, &[pair]));
    }
    // `declare -p` and `export`.
    add(replace(value, &[('"', "\\\""), ('$', "\\$"), ('`', "\\`"), ('\\', "\\\\")]));
    // `printf %q`.
    let mut previous = ' ';
    add(rewrite(value, |unit| {
        let c = unit.ok()?;
        let expands = c == '~' && ":=".contains(previous);
        previous = c;
        (expands || " '\"\\|&;()<>!{}*[?]^$`,".contains(c)).then(|| format!("\\{c}"))
    }));
    for ascii_only in [false, true] {
        // Bash's $'...', in a UTF-8 locale and in the C locale.
        add(c_like(value, "\\'", "abtnvfrE", ascii_only, |byte| format!("\\{byte:03o}")));
        // The repr of Python's str and bytes, Node's inspect, Go's %q.
        for quoted in ["\\", "\\'", "\\\""] {
            add(c_like(value, quoted, "tnr", ascii_only, |byte| format!("\\x{byte:02x}")));
        }
    }
}

/// JSON with `numbered` characters, and perhaps all beyond ASCII, written as `\uXXXX`.
fn json_with(value: &[u8], quoted: &str, numbered: &str, ascii_only: bool, upper: bool) -> Vec<u8> {
    let number = |unit: &u16| if upper { format!("\\u{unit:04X}") } else { format!("\\u{unit:04x}") };
    rewrite(value, |unit| {
        let c = unit.unwrap_or(char::REPLACEMENT_CHARACTER);
        if quoted.contains(c) {
            Some(format!("\\{c}"))
        } else if c < ' ' || numbered.contains(c) || (ascii_only && !c.is_ascii()) {
            letter_escape(c, "btnfr").or_else(|| Some(c.encode_utf16(&mut [0; 2]).iter().map(number).collect()))
        } else {
            None
        }
    })
}

fn json(value: &[u8], add: &mut impl FnMut(Vec<u8>)) {
    for ascii_only in [false, true] {
        let plain = json_with(value, "\\\"", "", ascii_only, false);
        // JSON inside a JSON string, as in a log of requests.
        add(json_with(&plain, "\\\"", "", false, false));
        add(plain);
        // PHP.
        add(json_with(value, "\\\"/", "", ascii_only, false));
    }
    // Go, Gson and .NET keep their JSON safe for HTML.
    add(json_with(value, "\\\"", "<>&", false, false));
    add(json_with(value, "\\\"", "<>&='", false, false));
    add(json_with(value, "\\", "<>&'\"+`", true, true));
}

fn markup(value: &[u8], add: &mut impl FnMut(Vec<u8>)) {
    let quotes = [
        ("\"", "'"),
        ("&quot;", "'"),
        ("&quot;", "&apos;"),
        ("&quot;", "&#39;"),
        ("&quot;", "&#039;"),
        ("&quot;", "&#x27;"),
        ("&#34;", "&#39;"),
    ];
    for (double, single) in quotes {
        add(replace(value, &[('&', "&amp;"), ('<', "&lt;"), ('>', "&gt;"), ('"', double), ('\'', single)]));
    }
}

fn percent(value: &[u8], add: &mut impl FnMut(Vec<u8>)) {
    // What each encoder leaves alone: RFC 3986, Python's quote, HTML forms, PHP, encodeURIComponent, a URL's user
    // part, encodeURI.
    static SETS: [AsciiSet; 7] = [
        sparing(b"-._~"),
        sparing(b"-._~/"),
        sparing(b"-._*"),
        sparing(b"-._"),
        sparing(b"-._~!*'()"),
        sparing(b"-._~!*'()$&+,%"),
        sparing(b"-._~!*'()$&+,;/?:@=#"),
    ];
    for set in &SETS {
        let upper = percent_encode(value, set).to_string();
        let mut digits_left = 0;
        let lower = upper.chars().map(|c| {
            let in_escape = digits_left > 0;
            digits_left = if c == '%' { 2 } else { digits_left - i32::from(in_escape) };
            if in_escape { c.to_ascii_lowercase() } else { c }
        });
        for text in [lower.collect(), upper] {
            add(text.replace("%20", "+").into_bytes());
            add(text.into_bytes());
        }
    }
}

const fn sparing(mut spared: &[u8]) -> AsciiSet {
    let mut set = NON_ALPHANUMERIC.add(b' ');
    while let [byte, rest @ ..] = spared {
        set = set.remove(*byte);
        spared = rest;
    }
    set
}
