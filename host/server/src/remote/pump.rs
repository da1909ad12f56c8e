//! Carries a byte stream over a WebSocket, on either side.

use std::time::Duration;

use bytes::Bytes;
use futures_util::{Sink, SinkExt, Stream, StreamExt};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;

pub const MESSAGE_BYTES: usize = 128 << 10;
/// Proxies end a connection that is silent for a minute, and a shell often is.
const PING_EVERY: Duration = Duration::from_secs(20);
/// How long the peer gets to read the last bytes, which closing the connection at once could destroy.
const LINGER: Duration = Duration::from_secs(60);

/// Until either end closes. `bytes_of` picks out the messages that hold data.
pub async fn pump<M, E>(
    socket: impl Stream<Item = Result<M, E>> + Sink<M>,
    local: UnixStream,
    ping: M,
    bytes_of: impl Fn(M) -> Option<Bytes>,
) where
    M: From<Vec<u8>> + Clone,
{
    let ((mut outgoing, mut incoming), (mut from, mut to)) = (socket.split(), local.into_split());
    let send = async move {
        let mut buffer = vec![0; MESSAGE_BYTES];
        loop {
            let message = match tokio::time::timeout(PING_EVERY, from.read(&mut buffer)).await {
                Ok(Ok(count @ 1..)) => buffer[..count].to_vec().into(),
                Ok(_) => break,
                Err(_) => ping.clone(),
            };
            if outgoing.send(message).await.is_err() {
                break;
            }
        }
        let _ = outgoing.close().await;
        tokio::time::sleep(LINGER).await;
    };
    let receive = async move {
        while let Some(message) = incoming.next().await.and_then(Result::ok) {
            if let Some(bytes) = bytes_of(message) {
                // What the local end no longer takes is dropped, so that the peer gets to read why.
                let _ = to.write_all(&bytes).await;
            }
        }
    };
    tokio::select! {
        () = send => {}
        () = receive => {}
    }
}
