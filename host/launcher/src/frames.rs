//! Frames on an async stream, to a runner or between a keeper and its clients.

use std::io;

use prestage_wire::frame;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

/// Below this, one copy is cheaper than a second system call.
const SMALL_PAYLOAD: usize = 16 << 10;

/// The next frame's message and payload.
pub async fn read(from: &mut (impl AsyncRead + Unpin)) -> io::Result<(Vec<u8>, Vec<u8>)> {
    let mut prefix = [0; frame::PREFIX_BYTES];
    from.read_exact(&mut prefix).await?;
    let (message, payload) = frame::lengths(prefix)?;
    Ok((exactly(from, message).await?, exactly(from, payload).await?))
}

async fn exactly(from: &mut (impl AsyncRead + Unpin), length: usize) -> io::Result<Vec<u8>> {
    let (mut bytes, mut from) = (Vec::with_capacity(length), from.take(length as u64));
    while bytes.len() < length {
        if from.read_buf(&mut bytes).await? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    Ok(bytes)
}

pub async fn write(to: &mut (impl AsyncWrite + Unpin), message: &[u8], payload: &[u8]) -> io::Result<()> {
    let mut head = frame::head(message, payload.len());
    let (joined, apart) = payload.split_at(if payload.len() <= SMALL_PAYLOAD { payload.len() } else { 0 });
    head.extend_from_slice(joined);
    to.write_all(&head).await?;
    to.write_all(apart).await?;
    to.flush().await
}
