//! Relays DNS queries to the host's resolvers, which may be on its loopback.

use std::io;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpStream, UdpSocket};

use crate::link::MAX_DATAGRAM;
use crate::policy::{Request, judge};
use crate::stream::Stream;
use crate::{Config, udp};

pub(crate) const PORT: u16 = 53;
pub(crate) const MAX_NAME: usize = 253;

const HEADER: usize = 12;
const SERVER_FAILURE: u8 = 2;
const REFUSED: u8 = 5;
/// How long a resolver may take while there is another to ask, and when it is the last.
const PATIENCE: [Duration; 2] = [Duration::from_secs(2), Duration::from_secs(10)];

#[derive(Clone, Copy)]
pub(crate) enum Transport {
    Udp,
    Tcp,
}

/// The answer to one message, or nothing if it is not a plain query.
pub(crate) async fn answer(query: &[u8], transport: Transport, config: &Config) -> Option<Vec<u8>> {
    let (name, question_end) = question(query)?;
    let failure = |code| {
        let mut answer = query[..question_end].to_vec();
        // A response, with recursion available, that holds the question alone.
        answer[2] = 0x80 | (query[2] & 1);
        answer[3] = 0x80 | code;
        answer[6..HEADER].fill(0);
        answer
    };
    if judge(config, Request::Lookup(&name)).is_err() {
        return Some(failure(REFUSED));
    }
    let resolvers = config.resolvers();
    for (number, resolver) in (1..).zip(&resolvers) {
        let is_last = number == resolvers.len();
        if let Ok(Ok(answer)) =
            tokio::time::timeout(PATIENCE[usize::from(is_last)], ask(resolver, query, transport)).await
            && answer.len() >= HEADER
            && (is_last || ![SERVER_FAILURE, REFUSED].contains(&(answer[3] & 0x0f)))
        {
            return Some(answer);
        }
    }
    Some(failure(SERVER_FAILURE))
}

/// Answers the queries of one TCP connection in turn.
pub(crate) async fn serve_stream(mut stream: Stream, config: &Config) -> io::Result<()> {
    while let Ok(query) = read_message(&mut stream).await {
        let Some(answer) = answer(&query, Transport::Tcp, config).await else { break };
        write_message(&mut stream, &answer).await?;
    }
    stream.shutdown().await
}

/// The name that a standard query with one question asks about, and where that question ends.
fn question(message: &[u8]) -> Option<(String, usize)> {
    let header = message.get(..HEADER)?;
    if header[2] & 0xf8 != 0 || header[4..6] != [0, 1] {
        return None;
    }
    let (mut labels, mut at) = (Vec::new(), HEADER);
    while let length @ 1.. = usize::from(*message.get(at).filter(|&&length| length < 64)?) {
        // A dot inside a label would let one name pass for another.
        labels.push(message.get(at + 1..at + 1 + length)?.escape_ascii().to_string().replace('.', "\\046"));
        at += 1 + length;
    }
    // The root label, the type and the class.
    let end = at + 5;
    (end <= message.len()).then(|| (labels.join(".").to_ascii_lowercase(), end))
}

async fn ask(resolver: &str, query: &[u8], transport: Transport) -> io::Result<Vec<u8>> {
    match transport {
        Transport::Udp => {
            let socket = UdpSocket::bind(if resolver.contains(':') { "[::]:0" } else { "0.0.0.0:0" }).await?;
            socket.connect((resolver, PORT)).await?;
            socket.send(query).await?;
            let mut answer = Vec::with_capacity(MAX_DATAGRAM);
            udp::receive(&socket, &mut answer).await?;
            Ok(answer)
        }
        Transport::Tcp => {
            let mut stream = TcpStream::connect((resolver, PORT)).await?;
            write_message(&mut stream, query).await?;
            read_message(&mut stream).await
        }
    }
}

async fn read_message(stream: &mut (impl AsyncRead + Unpin)) -> io::Result<Vec<u8>> {
    let mut message = vec![0; usize::from(stream.read_u16().await?)];
    stream.read_exact(&mut message).await?;
    Ok(message)
}

async fn write_message(stream: &mut (impl AsyncWrite + Unpin), message: &[u8]) -> io::Result<()> {
    let length = u16::try_from(message.len()).map_err(io::Error::other)?;
    stream.write_all(&[&length.to_be_bytes(), message].concat()).await
}
