//! One entry of an allowlist.

use std::fmt;
use std::net::Ipv4Addr;
use std::ops::RangeInclusive;
use std::str::FromStr;

use ipnet::Ipv4Net;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{PRESETS, Preset};
use crate::text::stored_as_text;
use crate::{Error, Result};

/// The ports of an entry that names none.
pub const WEB_PORTS: [u16; 2] = [80, 443];
const EVERY_PORT: RangeInclusive<u16> = 1..=u16::MAX;

/// How a sandbox asks for a host.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Protocol {
    /// It looks the name up.
    Dns,
    /// It connects.
    Tcp,
    /// It sends a datagram.
    Udp,
}

/// What a sandbox asks for, by name, by address or by both.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Destination {
    /// With no final dot, in any case.
    pub name: Option<String>,
    /// Where the packets go, if that is known.
    pub address: Option<Ipv4Addr>,
    /// Of no account in a lookup.
    pub port: u16,
    /// How it is asked for.
    pub protocol: Protocol,
}

/// `NAME`, `*.NAME`, an IPv4 address or range, each with an optional `:PORT`, or a preset.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
#[schemars(with = "String", inline)]
pub enum Rule {
    /// The hosts of a registry or a git host.
    Preset(&'static Preset),
    /// Hosts that are spelled out.
    Hosts(Hosts),
}

/// Names or addresses, and their ports.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Hosts {
    pattern: Pattern,
    ports: Option<RangeInclusive<u16>>,
    protocol: Protocol,
}

#[derive(Debug, Clone, PartialEq, Eq)]
enum Pattern {
    Name(String),
    /// With its leading dot.
    Suffix(String),
    Addresses(Ipv4Net),
}

/// Whether this is a name that no resolver or proxy could take for an address, or for another name.
pub fn is_host_name(text: &str) -> bool {
    let is_label = |label: &str| {
        (1..64).contains(&label.len())
            && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
    };
    let last = text.rsplit('.').next().unwrap_or_default().to_ascii_lowercase();
    let is_number = last.starts_with("0x") || last.bytes().all(|byte| byte.is_ascii_digit());
    text.len() <= 253 && !text.starts_with('-') && text.split('.').all(is_label) && !is_number
}

impl Rule {
    /// The narrowest entry that allows one host, given by name or address. With no port, it is for the web's.
    pub fn exactly(host: &str, port: Option<u16>, protocol: Protocol) -> Option<Self> {
        let pattern = match host.parse::<Ipv4Addr>() {
            Ok(address) => Pattern::Addresses(address.into()),
            Err(_) => Pattern::Name(is_host_name(host).then(|| host.to_ascii_lowercase())?),
        };
        let protocol = if protocol == Protocol::Udp { protocol } else { Protocol::Tcp };
        let port = match port {
            Some(0) => return None,
            // A bare word would be a preset.
            _ if protocol == Protocol::Udp || !host.contains('.') => port.or(Some(443)),
            _ => port.filter(|port| !WEB_PORTS.contains(port)),
        };
        Some(Self::Hosts(Hosts { pattern, ports: port.map(|port| port..=port), protocol }))
    }

    /// The hosts that it stands for.
    pub fn hosts(&self) -> Vec<Hosts> {
        match self {
            Self::Preset(preset) => preset.hosts.iter().filter_map(|hosts| Hosts::parse(hosts).ok()).collect(),
            Self::Hosts(hosts) => vec![hosts.clone()],
        }
    }
}

impl Hosts {
    /// Whether it covers this destination's name or its address, and its port.
    pub fn allows(&self, Destination { name, address, port, protocol }: &Destination) -> bool {
        let has_port = self.ports.as_ref().map_or(WEB_PORTS.contains(port), |ports| ports.contains(port));
        let name = name.as_deref().unwrap_or_default();
        (*protocol == Protocol::Dns || (*protocol == self.protocol && has_port))
            && match &self.pattern {
                Pattern::Name(own) => own.eq_ignore_ascii_case(name),
                Pattern::Suffix(suffix) => {
                    let end = name.get(name.len().saturating_sub(suffix.len())..);
                    end.is_some_and(|end| end.eq_ignore_ascii_case(suffix)) && is_host_name(name)
                }
                Pattern::Addresses(range) => address.is_some_and(|address| range.contains(&address)),
            }
    }

    fn parse(text: &str) -> Result<Self, &'static str> {
        let (text, protocol) = match text.strip_suffix("/udp") {
            Some(text) => (text, Protocol::Udp),
            None => (text.strip_suffix("/tcp").unwrap_or(text), Protocol::Tcp),
        };
        if text.contains("://") {
            return Err("it is a URL, and only its host and port belong here");
        } else if text.matches(':').count() > 1 {
            return Err("a sandbox has no IPv6");
        }
        let (host, ports) = text.split_once(':').map_or((text, None), |(host, ports)| (host, Some(ports)));
        let ports = ports.map(|ports| parse_ports(ports).ok_or("a port is 1 to 65535, a range of them, or `*`"));
        if protocol == Protocol::Udp && ports.is_none() {
            return Err("UDP needs a port");
        }
        let host = host.strip_suffix('.').unwrap_or(host);
        let pattern = match host.parse().or_else(|_| host.parse::<Ipv4Addr>().map(Ipv4Net::from)) {
            Ok(range) => Pattern::Addresses(Ipv4Net::trunc(&range)),
            Err(_) if is_host_name(host) => Pattern::Name(host.into()),
            Err(_) if host.strip_prefix("*.").is_some_and(is_host_name) => Pattern::Suffix(host[1..].into()),
            Err(_) if host == "*" => return Err("every host is what the mode `open` allows"),
            Err(_) if !host.is_ascii() => return Err("a name in another alphabet is written in its xn-- form"),
            Err(_) => return Err("it is no host name or IPv4 address"),
        };
        Ok(Self { pattern, ports: ports.transpose()?, protocol })
    }
}

fn parse_ports(text: &str) -> Option<RangeInclusive<u16>> {
    if text == "*" {
        return Some(EVERY_PORT);
    }
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    Some(first.parse().ok()?..=last.parse().ok()?).filter(|ports| *ports.start() != 0 && !ports.is_empty())
}

impl FromStr for Rule {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let lower = text.trim().to_ascii_lowercase();
        if let Some(preset) = PRESETS.iter().find(|preset| preset.name == lower) {
            return Ok(Self::Preset(preset));
        }
        match Hosts::parse(&lower) {
            Ok(Hosts { pattern: Pattern::Name(name), ports: None, .. }) if !name.contains('.') => {
                Err(Error::new("network.rule", format!("there is no preset {name:?}; for a host, write {name}:PORT"))
                    .hint("`prestage network presets` lists them"))
            }
            Ok(hosts) => Ok(Self::Hosts(hosts)),
            Err(why) => {
                // A URL may hold a password.
                let shown = text.rsplit('@').next().unwrap_or(text);
                Err(Error::new("network.rule", format!("{shown:?} cannot be on an allowlist: {why}"))
                    .hint("write example.com, *.example.com, example.com:22, 10.1.0.0/16:5432 or a preset"))
            }
        }
    }
}

stored_as_text!(Rule);

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Hosts { pattern, ports, protocol } = match self {
            Self::Preset(preset) => return f.write_str(preset.name),
            Self::Hosts(hosts) => hosts,
        };
        match pattern {
            Pattern::Name(name) => f.write_str(name),
            Pattern::Suffix(suffix) => write!(f, "*{suffix}"),
            Pattern::Addresses(range) if range.prefix_len() == 32 => write!(f, "{}", range.addr()),
            Pattern::Addresses(range) => write!(f, "{range}"),
        }?;
        match ports {
            None => Ok(()),
            Some(ports) if *ports == EVERY_PORT => f.write_str(":*"),
            Some(ports) if ports.start() == ports.end() => write!(f, ":{}", ports.start()),
            Some(ports) => write!(f, ":{}-{}", ports.start(), ports.end()),
        }?;
        f.write_str(if *protocol == Protocol::Udp { "/udp" } else { "" })
    }
}
