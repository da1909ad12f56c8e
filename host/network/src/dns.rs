//! Answers DNS queries from the host's resolvers, which may be on its loopback.

use std::io;
use std::net::Ipv4Addr;
use std::time::Duration;

use hickory_proto::op::{Message, Query};
use hickory_proto::rr::{Name, RData, RecordType};
use prestage_model::network::{Destination, Protocol, WEB_PORTS, is_host_name};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpStream, UdpSocket};

use crate::link::MAX_DATAGRAM;
use crate::stream::Stream;
use crate::{Config, udp};

pub(crate) const PORT: u16 = 53;
/// How long the resolvers get for a name that a proxy can find without them.
pub(crate) const PATIENCE_BEHIND_PROXY: Duration = Duration::from_secs(2);

const MAX_NAME: usize = 253;
/// As many as fit into the smallest datagram beside the longest name.
const MAX_ADDRESSES: usize = 14;
/// A pointer to the question's name, type A, class IN, 30 seconds to live, and the length of an address.
const ADDRESS_RECORD: [u8; 12] = [0xc0, 12, 0, 1, 0, 1, 0, 0, 0, 30, 0, 4];
const TRUNCATED: u8 = 2;
const NO_SUCH_NAME: u8 = 3;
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

/// What a standard query with one question asks.
struct Question<'a> {
    /// As it was spelled.
    name: String,
    kind: RecordType,
    /// The message, up to the question's end.
    head: &'a [u8],
}

impl Question<'_> {
    /// A response, with recursion available, that holds the question and these addresses alone.
    fn reply(&self, code: u8, addresses: &[Ipv4Addr]) -> Vec<u8> {
        let mut answer = self.head.to_vec();
        answer[2] = 0x80 | (answer[2] & 1);
        answer[3] = 0x80 | code;
        answer[6..HEADER].fill(0);
        for address in addresses.iter().take(MAX_ADDRESSES) {
            answer[7] += 1;
            answer.extend(ADDRESS_RECORD.iter().chain(&address.octets()));
        }
        answer
    }
}

/// The answer to one message, or nothing if it is not a plain query.
pub(crate) async fn answer(query: &[u8], transport: Transport, config: &Config) -> Option<Vec<u8>> {
    let question = question(query)?;
    let (name, policy) = (question.name.to_ascii_lowercase(), config.policy());
    if name.len() > MAX_NAME {
        return Some(question.reply(REFUSED, &[]));
    }
    if !policy.allows(&lookup(&name)) && !config.proxies.has_host(&name) {
        // A resolver library goes on to the same name under each search domain.
        let is_retry = |suffix: &String| {
            name.strip_suffix(suffix)
                .is_some_and(|bare| policy.has_refused_lookup(bare) || policy.allows(&lookup(bare)))
        };
        if question.kind == RecordType::A && !config.search_suffixes().iter().any(is_retry) {
            policy.admits(&lookup(&question.name));
        }
        return Some(question.reply(NO_SUCH_NAME, &[]));
    }
    let may_stand_in = may_stand_in(&name, config);
    let is_ours = !policy.is_open() || (may_stand_in && [RecordType::A, RecordType::AAAA].contains(&question.kind));
    let (answer, addresses) = match question.kind {
        // Nothing else of the sandbox's message leaves, and nothing but addresses comes back.
        RecordType::A if is_ours => {
            let found = match may_stand_in {
                true => resolve_or_stand_in(&name, config).await,
                false => resolve(&name, config).await,
            };
            let (code, addresses) = found.map_or_else(|code| (code, Vec::new()), |addresses| (0, addresses));
            (question.reply(code, &addresses), addresses)
        }
        _ if is_ours => return Some(question.reply(0, &[])),
        kind => {
            let answer = relay(query, transport, config).await.unwrap_or_else(|| question.reply(SERVER_FAILURE, &[]));
            let addresses = if kind == RecordType::A { addresses_in(&answer) } else { Vec::new() };
            (answer, addresses)
        }
    };
    for address in addresses.into_iter().filter(|_| is_host_name(&name)) {
        if policy.reads_names() { config.book().keep(address, &name) } else { _ = config.book().note(address, &name) }
    }
    Some(answer)
}

fn lookup(name: &str) -> Destination {
    Destination { name: Some(name.into()), address: None, port: PORT, protocol: Protocol::Dns }
}

/// Whether a proxy would be asked for this name. Those of the company's own domains are its resolvers' to know.
fn may_stand_in(name: &str, config: &Config) -> bool {
    WEB_PORTS.iter().any(|&port| config.proxies.for_host(name, port).is_some())
        && is_host_name(name)
        && name.contains('.')
        && !config.search_suffixes().iter().any(|suffix| name.ends_with(suffix))
}

/// Behind a proxy, the host's resolvers often know nothing of the world.
async fn resolve_or_stand_in(name: &str, config: &Config) -> Result<Vec<Ipv4Addr>, u8> {
    let ask = async {
        let own = resolve(name, config).await;
        if own.as_ref().is_ok_and(|addresses| !addresses.is_empty()) {
            return Some(own);
        }
        for longer in config.search_suffixes().iter().map(|suffix| format!("{name}{suffix}")) {
            if config.policy().allows(&lookup(&longer)) && resolve(&longer, config).await.is_ok_and(|it| !it.is_empty())
            {
                return Some(Err(NO_SUCH_NAME));
            }
        }
        None
    };
    let answer = tokio::time::timeout(PATIENCE_BEHIND_PROXY, ask).await.ok().flatten();
    answer.unwrap_or_else(|| Ok(vec![config.book().stand_in(name)]))
}

/// A name's addresses, through any aliases, or the code of the failure.
pub(crate) async fn resolve(name: &str, config: &Config) -> Result<Vec<Ipv4Addr>, u8> {
    let mut query = Message::query();
    query.metadata.recursion_desired = true;
    query.add_query(Query::query(Name::from_ascii(format!("{name}.")).or(Err(NO_SUCH_NAME))?, RecordType::A));
    let query = query.to_vec().or(Err(SERVER_FAILURE))?;
    let mut answer = relay(&query, Transport::Udp, config).await.ok_or(SERVER_FAILURE)?;
    if answer[2] & TRUNCATED != 0 {
        answer = relay(&query, Transport::Tcp, config).await.ok_or(SERVER_FAILURE)?;
    }
    match answer[3] & 0x0f {
        _ if answer[..2] != query[..2] => Err(SERVER_FAILURE),
        0 => Ok(addresses_in(&answer)),
        code => Err(code),
    }
}

fn addresses_in(answer: &[u8]) -> Vec<Ipv4Addr> {
    let records = Message::from_vec(answer).map(|message| message.answers).unwrap_or_default();
    records
        .iter()
        .filter_map(|record| if let RData::A(address) = &record.data { Some(address.0) } else { None })
        .collect()
}

async fn relay(query: &[u8], transport: Transport, config: &Config) -> Option<Vec<u8>> {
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
    None
}

/// Answers the queries of one TCP connection in turn.
pub(crate) async fn serve_stream(mut stream: Stream, config: &Config) -> io::Result<()> {
    while let Ok(query) = read_message(&mut stream).await {
        let Some(answer) = answer(&query, Transport::Tcp, config).await else { break };
        write_message(&mut stream, &answer).await?;
    }
    stream.shutdown().await
}

fn question(message: &[u8]) -> Option<Question<'_>> {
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
    let head = message.get(..at + 5)?;
    Some(Question { name: labels.join("."), kind: u16::from_be_bytes([head[at + 1], head[at + 2]]).into(), head })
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
