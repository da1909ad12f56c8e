//! Whether a value can be told from ordinary text.

/// Words of which placeholder and default passwords are made.
const COMMON_WORDS: &str = "a access admin api app auth bar change changeit changeme ci client database db default \
    demo dev development docker dummy elastic example fake foo guest here is it jwt key letmein local localhost me \
    minio minioadmin mongo mongodb my mysecretpassword mysql not pass passw passwd password placeholder please postgres \
    postgresql prod production qwerty rabbitmq rd redis replace root sample secret session staging super supersecret \
    test testing the this token user value welcome your";

const SEQUENCES: [&str; 2] = ["01234567890123456789", "0123456789abcdefghijklmnopqrstuvwxyz"];

/// Why ordinary files could hold this value by chance, if they could. Such a value is still masked, but finding it
/// in a file stops nothing. The reason completes "the value is ...".
pub fn weakness(value: &[u8]) -> Option<&'static str> {
    let value = value.trim_ascii();
    let Some((first, rest)) = value.split_first().filter(|_| value.len() >= 8) else {
        return Some("shorter than 8 characters");
    };
    let one_case = rest.iter().all(u8::is_ascii_lowercase) || rest.iter().all(u8::is_ascii_uppercase);
    if is_placeholder(value) {
        Some("a common password or placeholder")
    } else if value.len() < 16 && first.is_ascii_alphabetic() && one_case {
        Some("a plain word")
    } else if value.len() < 14 && value.iter().all(|byte| byte.is_ascii_digit() || *byte == b'.') {
        Some("a short number")
    } else if is_pattern(value) {
        Some("a simple pattern")
    } else {
        None
    }
}

/// `postgres`, `my-secret-key`, `Password123!`.
pub(crate) fn is_placeholder(value: &[u8]) -> bool {
    let is_common = |word: &[u8]| COMMON_WORDS.split(' ').any(|common| word.eq_ignore_ascii_case(common.as_bytes()));
    value.iter().filter(|byte| !byte.is_ascii_alphabetic() && !b"-_. ".contains(byte)).count() <= 4
        && value.split(|byte| !byte.is_ascii_alphabetic()).all(|word| word.is_empty() || is_common(word))
}

/// `xxxxxxxx`, `0000-0000`, `0123456789abcdef`.
fn is_pattern(value: &[u8]) -> bool {
    let mut seen = [false; 256];
    value.iter().for_each(|&byte| seen[usize::from(byte)] = true);
    let is_part_of = |sequence: &&str| sequence.as_bytes().windows(value.len()).any(|w| w.eq_ignore_ascii_case(value));
    seen.iter().filter(|&&seen| seen).count() < 3 || SEQUENCES.iter().any(is_part_of)
}

/// Whether a piece of a larger secret is key material and not a name, a path or a header.
pub(crate) fn looks_random(token: &[u8]) -> bool {
    let class = |byte: u8| (byte.is_ascii_digit(), byte.is_ascii_uppercase());
    let changes = token
        .windows(2)
        .filter(|pair| pair.iter().all(u8::is_ascii_alphanumeric) && class(pair[0]) != class(pair[1]))
        .count();
    // Zero bytes in base64 mark a container's framing, which all keys of one kind share.
    let is_framing = memchr::memmem::find(token, b"AAAA").is_some();
    token.len() >= 20
        && changes * 4 >= token.len()
        && (token.len() >= 32 || token.iter().any(u8::is_ascii_digit))
        && !is_framing
}
