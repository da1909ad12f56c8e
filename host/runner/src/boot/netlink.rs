//! Requests to the kernel's network set-up, for which a sandbox's image need have no program.

use std::io;

use rustix::net::{AddressFamily, Protocol, SocketType};

const HEADER: usize = 16;

/// A numbered value, padded as netlink wants it.
pub fn attribute(number: u16, value: impl AsRef<[u8]>) -> Vec<u8> {
    let value = value.as_ref();
    let mut bytes = [&(4 + value.len() as u16).to_ne_bytes(), &number.to_ne_bytes(), value].concat();
    bytes.resize(bytes.len().next_multiple_of(4), 0);
    bytes
}

pub fn text(number: u16, value: &str) -> Vec<u8> {
    attribute(number, format!("{value}\0"))
}

pub fn nested(number: u16, inner: &[Vec<u8>]) -> Vec<u8> {
    attribute(number | libc::NLA_F_NESTED as u16, inner.concat())
}

pub fn message(kind: u16, flags: i32, body: &[Vec<u8>]) -> Vec<u8> {
    let (body, flags) = (body.concat(), (libc::NLM_F_REQUEST | flags) as u16);
    let size = (HEADER + body.len()) as u32;
    [&size.to_ne_bytes()[..], &kind.to_ne_bytes(), &flags.to_ne_bytes(), &[0; 8], &body].concat()
}

/// Sends these at once. The kernel acts on them before the call returns, and answers only those that it refuses.
pub fn send(protocol: Option<Protocol>, messages: &[Vec<u8>]) -> io::Result<()> {
    let socket = rustix::net::socket(AddressFamily::NETLINK, SocketType::RAW, protocol)?;
    rustix::io::write(&socket, &messages.concat())?;
    let mut answer = [0; HEADER + 4];
    match rustix::net::recv(&socket, &mut answer, rustix::net::RecvFlags::DONTWAIT) {
        Err(rustix::io::Errno::AGAIN) => Ok(()),
        Err(error) => Err(error.into()),
        Ok(_) => {
            let [.., a, b, c, d] = answer;
            Err(io::Error::from_raw_os_error(-i32::from_ne_bytes([a, b, c, d])))
        }
    }
}
