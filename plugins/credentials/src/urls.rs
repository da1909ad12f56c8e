//! Passwords in URLs.

use prestage_plugin_sdk::policy::Found;

const PLACEHOLDERS: &[&str] = &["password", "pass", "passwd", "secret", "token", "redacted", "x-oauth-basic"];

pub fn find<'a>(line: &'a str, found: &mut Vec<Found<'a>>) {
    for (colon, _) in line.match_indices(':') {
        if let Some(text) = line[colon..].strip_prefix("://").and_then(password) {
            found.push(Found { kind: "url-password", text });
        }
    }
}

/// The password of a URL that begins here, past its scheme.
fn password(rest: &str) -> Option<&str> {
    let ends_authority = |byte: u8| byte <= b' ' || matches!(byte, b'/' | b'?' | b'#' | b'"' | b'\'' | b'<' | b'>');
    let authority = &rest[..rest.bytes().position(ends_authority).unwrap_or(rest.len())];
    let (login, address) = authority.rsplit_once('@')?;
    let (_, password) = login.split_once(':')?;
    (!is_placeholder(password) && !is_local(address)).then_some(password)
}

fn is_placeholder(password: &str) -> bool {
    let is_variable = |name: &str| name.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'_');
    password.bytes().all(|byte| matches!(byte, b'*' | b'x' | b'X' | b'.'))
        || password.starts_with("${")
        || password.starts_with("prestage-placeholder-")
        || password.starts_with(['{', '['])
        || password.strip_prefix('$').is_some_and(is_variable)
        || PLACEHOLDERS.iter().any(|word| password.eq_ignore_ascii_case(word))
}

/// Loopback, a name kept for examples, or a name with no dot, as Compose services have.
fn is_local(address: &str) -> bool {
    if address.starts_with('[') {
        return address.starts_with("[::1]");
    }
    let host = address.split(|c: char| !c.is_ascii_alphanumeric() && !"-._".contains(c)).next().unwrap_or_default();
    let host = host.trim_end_matches('.');
    !host.contains('.')
        || host.ends_with(".localhost")
        || matches!(host, "127.0.0.1" | "0.0.0.0" | "host.docker.internal" | "example.com")
}

#[cfg(test)]
mod tests {
    use crate::found_in;

    #[test]
    fn only_the_password_of_a_remote_url_is_found() {
        assert_eq!(found_in("to https://ci:s3@cr3t@git.acme.test/a@b"), [("url-password", "s3@cr3t")]);
        assert_eq!(found_in("redis://:k9Zq71@10.0.0.8:6379"), [("url-password", "k9Zq71")]);
        for line in [
            "postgres://app:app@localhost",
            "postgres://app:hunter22@127.0.0.1:5432/app",
            "postgres://app:app@db:5432/app",
            "https://ci:***@git.acme.test and https://ci:${TOKEN}@git.acme.test",
            "https://ci:prestage-placeholder-secret-TOKEN@git.acme.test",
            "https://registry.acme.test:8443/@scope/pkg",
            "git+ssh://git@git.acme.test:22/a.git",
        ] {
            assert_eq!(found_in(line), [], "{line}");
        }
    }
}
