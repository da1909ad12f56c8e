//! What the first bytes of a connection say that it is.

use rustls::server::Acceptor;

/// More than any ClientHello or request line that servers take.
const MAX_OPENING: usize = 64 * 1024;
const TLS_HANDSHAKE: [u8; 2] = [0x16, 3];

#[derive(Debug, PartialEq)]
pub(crate) enum Opening {
    /// It could still become TLS or HTTP, and no server of either could act on it yet.
    Unclear,
    PartOfHello,
    Tls {
        server_name: Option<String>,
    },
    /// A ClientHello that a server might read, and we cannot.
    BadHello,
    Http,
    Ssh,
    Other,
}

impl Opening {
    pub fn of(bytes: &[u8]) -> Self {
        match bytes {
            [0x16, 3, _, _, _, 1, ..] => hello(bytes),
            _ if bytes.len() < 6 && TLS_HANDSHAKE.iter().zip(bytes).all(|(wanted, byte)| wanted == byte) => {
                Self::Unclear
            }
            _ => first_line(bytes),
        }
    }
}

fn hello(mut bytes: &[u8]) -> Opening {
    let (mut acceptor, is_too_long) = (Acceptor::default(), bytes.len() > MAX_OPENING);
    while !bytes.is_empty() {
        match acceptor.read_tls(&mut bytes).map(|count| (count, acceptor.accept())) {
            Ok((_, Ok(Some(accepted)))) => {
                let server_name = accepted.client_hello().server_name().map(|name| name.trim_end_matches('.').into());
                return Opening::Tls { server_name };
            }
            Ok((1.., Ok(None))) if !is_too_long => {}
            _ => return Opening::BadHello,
        }
    }
    Opening::PartOfHello
}

/// Takes for HTTP whatever a forgiving server might. The parser that comes next is strict.
fn first_line(bytes: &[u8]) -> Opening {
    let text = bytes.trim_ascii_start();
    let end = text.iter().position(|&byte| byte == b'\n');
    let line = &text[..end.unwrap_or(text.len())];
    let starts_with_word = line.iter().take_while(|byte| !byte.is_ascii_whitespace()).all(u8::is_ascii_graphic);
    match end {
        _ if !starts_with_word || line.starts_with(b"PRI * HTTP/2.0") => Opening::Other,
        None if bytes.len() > MAX_OPENING => Opening::Http,
        None => Opening::Unclear,
        Some(_) if line.windows(5).any(|word| word.eq_ignore_ascii_case(b"HTTP/")) => Opening::Http,
        Some(_) if line.starts_with(b"SSH-") => Opening::Ssh,
        Some(_) => Opening::Other,
    }
}
