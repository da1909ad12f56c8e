//! A WebSocket, relayed message by message so that the end of one is never held back.

use std::io;

use futures_util::{StreamExt, TryStreamExt};
use http::HeaderMap;
use http::header::{SEC_WEBSOCKET_EXTENSIONS, UPGRADE};
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use prestage_mask::Secrets;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::protocol::{CloseFrame, Role};
use tokio_tungstenite::tungstenite::{Error, Message};

use super::answer::listed;
use super::masks::Masks;

/// Whether the request asks for a WebSocket. Its compression, and any other upgrade, could not be searched, and are
/// declined as a server may decline them.
pub fn is_asked_for(headers: &mut HeaderMap) -> bool {
    headers.remove(SEC_WEBSOCKET_EXTENSIONS);
    let is_websocket = listed(headers, UPGRADE) == ["websocket"];
    if !is_websocket {
        headers.remove(UPGRADE);
    }
    is_websocket
}

pub async fn relay(client: OnUpgrade, server: OnUpgrade, masks: impl Fn() -> Masks) -> io::Result<()> {
    let (client, server) = tokio::try_join!(client, server).map_err(io::Error::other)?;
    let (to_client, from_client) =
        WebSocketStream::from_raw_socket(TokioIo::new(client), Role::Server, None).await.split();
    let (to_server, from_server) =
        WebSocketStream::from_raw_socket(TokioIo::new(server), Role::Client, None).await.split();
    // Each side's pings are answered here, and passed on to keep the other side's connection alive.
    let is_passed = |message: &Message| std::future::ready(!message.is_pong());
    let up = from_client.try_filter(is_passed).forward(to_server);
    let down = from_server.try_filter(is_passed).map_ok(|message| masked(message, &masks())).forward(to_client);
    let ended = tokio::select! {
        ended = up => ended,
        ended = down => ended,
    };
    ended.or_else(|error| if matches!(error, Error::Io(_)) { Err(io::Error::other(error)) } else { Ok(()) })
}

fn masked(message: Message, masks: &Masks) -> Message {
    let bytes = |secrets: &Secrets, bytes: &[u8]| {
        let (mut masker, mut shown) = (secrets.masker().keeping_length(), Vec::new());
        masker.push(bytes, &mut shown);
        masker.finish(&mut shown);
        shown
    };
    let text = |text: &[u8]| String::from_utf8_lossy(&bytes(&masks.text, text)).into_owned();
    match message {
        Message::Text(content) => Message::text(text(content.as_bytes())),
        Message::Close(frame) => {
            Message::Close(frame.map(|frame| CloseFrame { reason: text(frame.reason.as_bytes()).into(), ..frame }))
        }
        Message::Ping(content) => Message::Ping(bytes(&masks.binary, &content).into()),
        other => Message::binary(bytes(&masks.binary, &other.into_data())),
    }
}
