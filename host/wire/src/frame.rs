//! A frame is two lengths, a message, and a payload of raw bytes that no encoder has to copy.

use std::io::{self, IoSlice, Read, Write};

use serde::Serialize;
use serde::de::DeserializeOwned;

/// The size of the two lengths.
pub const PREFIX_BYTES: usize = 8;

/// The largest message or payload.
pub const MAX_BYTES: usize = 64 << 20;

/// The part of a frame that comes before its payload.
pub fn head(message: &[u8], payload_bytes: usize) -> Vec<u8> {
    let length = |bytes: usize| u32::try_from(bytes).unwrap_or(u32::MAX).to_le_bytes();
    [&length(message.len()), &length(payload_bytes), message].concat()
}

/// The lengths of the message and the payload that follow this prefix.
pub fn lengths(prefix: [u8; PREFIX_BYTES]) -> io::Result<(usize, usize)> {
    let [a, b, c, d, e, f, g, h] = prefix;
    let lengths = (u32::from_le_bytes([a, b, c, d]) as usize, u32::from_le_bytes([e, f, g, h]) as usize);
    if lengths.0.max(lengths.1) > MAX_BYTES {
        return Err(io::Error::new(io::ErrorKind::InvalidData, "a message is larger than 64 MiB"));
    }
    Ok(lengths)
}

/// A message as bytes.
pub fn encode(message: &impl Serialize) -> io::Result<Vec<u8>> {
    postcard::to_stdvec(message).map_err(io::Error::other)
}

/// A message from bytes.
pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> io::Result<T> {
    postcard::from_bytes(bytes).map_err(|error| io::Error::new(io::ErrorKind::InvalidData, error))
}

/// Writes one frame.
pub fn write(mut to: impl Write, message: &impl Serialize, payload: &[u8]) -> io::Result<()> {
    let head = head(&encode(message)?, payload.len());
    let mut parts = &mut [IoSlice::new(&head), IoSlice::new(payload)][..];
    while !parts.is_empty() {
        match to.write_vectored(parts) {
            Ok(written) => IoSlice::advance_slices(&mut parts, written),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

/// Reads one frame, and not a byte beyond it.
pub fn read<T: DeserializeOwned>(mut from: impl Read) -> io::Result<(T, Vec<u8>)> {
    let mut prefix = [0; PREFIX_BYTES];
    from.read_exact(&mut prefix)?;
    let (message_bytes, payload_bytes) = lengths(prefix)?;
    let (mut message, mut payload) = (vec![0; message_bytes], vec![0; payload_bytes]);
    from.read_exact(&mut message)?;
    from.read_exact(&mut payload)?;
    Ok((decode(&message)?, payload))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn frames_come_back_one_at_a_time() {
        let mut bytes = Vec::new();
        write(&mut bytes, &"first", b"a\xff\0b").unwrap();
        write(&mut bytes, &"second", b"").unwrap();
        let mut from = &bytes[..];
        assert_eq!(read::<String>(&mut from).unwrap(), ("first".into(), b"a\xff\0b".to_vec()));
        assert_eq!(read::<String>(&mut from).unwrap(), ("second".into(), vec![]));
    }

    #[test]
    fn oversized_frame_is_refused_before_it_is_read() {
        let error = read::<String>(&head(b"", MAX_BYTES + 1)[..]).unwrap_err();
        assert_eq!(error.kind(), io::ErrorKind::InvalidData);
    }
}
