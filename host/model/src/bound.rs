//! The hosts to which a value is bound, and what a sandbox holds in its place.

use std::fmt;
use std::net::Ipv4Addr;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::network::is_host_name;
use crate::text::stored_as_text;
use crate::{Error, Result};

const HTTPS: u16 = 443;

/// An HTTPS server that may be sent a value, as `NAME`, `*.NAME` or either with `:PORT`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
#[schemars(with = "String")]
pub struct BoundHost {
    /// In lower case.
    name: String,
    port: u16,
}

impl BoundHost {
    /// The most hosts that one value is bound to.
    pub const MAX: usize = 32;

    /// Whether this is the server of that name, which is in lower case.
    pub fn matches(&self, name: &str, port: u16) -> bool {
        let is_below = |parent: &str| name.ends_with(parent) && name.len() > parent.len();
        self.port == port && self.name.strip_prefix('*').map_or(self.name == name, is_below)
    }

    /// Whether every server that `other` stands for is one of this one's.
    pub fn covers(&self, other: &Self) -> bool {
        self.matches(&other.name, other.port)
    }

    /// Reads hosts that are separated by commas.
    pub fn parse_list(text: &str) -> Result<Vec<Self>> {
        Self::checked(text.split(',').map(str::parse).collect::<Result<_>>()?)
    }

    /// These hosts in order and each once, unless they are too many.
    pub fn checked(mut hosts: Vec<Self>) -> Result<Vec<Self>> {
        hosts.sort();
        hosts.dedup();
        if hosts.len() > Self::MAX {
            return Err(Error::new("binding.host", format!("a value is bound to at most {} hosts", Self::MAX))
                .hint("a wildcard, such as *.example.com, stands for many"));
        }
        Ok(hosts)
    }

    /// The inverse of [`BoundHost::parse_list`].
    pub fn list(hosts: &[Self]) -> String {
        hosts.iter().map(Self::to_string).collect::<Vec<_>>().join(",")
    }
}

/// Also takes `https://HOST/`. It does not repeat bad text, which may be a value typed by mistake.
impl FromStr for BoundHost {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let refusal = |problem: &str| {
            Error::new("binding.host", format!("a value cannot be bound to that host: {problem}"))
                .hint("write it as api.example.com, api.example.com:8443 or *.example.com")
        };
        let text = text.trim().to_ascii_lowercase();
        let address = text.strip_prefix("https://").unwrap_or(&text).trim_end_matches('/');
        if address.contains("://") {
            return Err(refusal("only HTTPS can carry a bound value"));
        }
        if address.contains('/') {
            return Err(refusal("a binding is to a whole host, with no path"));
        }
        let (name, port) = address.split_once(':').map_or((address, Ok(HTTPS)), |(name, port)| (name, port.parse()));
        let name = name.strip_suffix('.').unwrap_or(name);
        let parent = name.strip_prefix("*.").unwrap_or(name);
        match port {
            _ if name.starts_with('[') || name.parse::<Ipv4Addr>().is_ok() => {
                Err(refusal("TLS does not say which host it wants when it is given an address, so it needs a name"))
            }
            _ if !is_host_name(parent) => Err(refusal("it is no host name")),
            _ if parent != name && !parent.contains('.') => Err(refusal("the wildcard covers a top-level domain")),
            _ if name.rsplit('.').next() == Some("localhost") => Err(refusal("a sandbox's localhost is its own")),
            Ok(port @ 1..) => Ok(Self { name: name.into(), port }),
            _ => Err(refusal("a port is a number from 1 to 65535")),
        }
    }
}

impl fmt::Display for BoundHost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.port == HTTPS { f.write_str(&self.name) } else { write!(f, "{}:{}", self.name, self.port) }
    }
}

stored_as_text!(BoundHost);

/// Whose value a placeholder stands for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Placeholder {
    /// That of a script's secret.
    Secret,
    /// That of a project's variable.
    Variable,
}

impl Placeholder {
    /// What a sandbox finds in this environment variable. It depends on nothing but the name, so a file or a snapshot
    /// that holds it stays right when the value is rotated. It is worth nothing outside a sandbox that has the binding.
    pub fn text(self, variable: &str) -> String {
        format!("prestage-placeholder-{}-{variable}", if self == Self::Secret { "secret" } else { "variable" })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn host(text: &str) -> BoundHost {
        text.parse().unwrap()
    }

    #[test]
    fn a_host_is_read_as_people_write_it() {
        let hosts = BoundHost::parse_list("HTTPS://API.example.com/, api.example.com.:443,*.example.org:8443").unwrap();
        assert_eq!(BoundHost::list(&hosts), "*.example.org:8443,api.example.com");
        for bad in ["", "*", "*.com", "a.*.com", "http://a.com", "a.com/b", "10.0.0.1", "[::1]", "a.com:0", "u@a.com"] {
            assert!(bad.parse::<BoundHost>().is_err(), "{bad}");
        }
    }

    #[test]
    fn a_wildcard_covers_only_what_is_below_it_on_its_own_port() {
        let wide = host("*.example.com");
        for inside in ["a.example.com", "a.b.example.com", "*.b.example.com", "*.example.com"] {
            assert!(wide.covers(&host(inside)), "{inside}");
        }
        for outside in ["example.com", "badexample.com", "a.example.com:8443", "a.example.com.example.org"] {
            assert!(!wide.covers(&host(outside)), "{outside}");
        }
        assert!(!host("a.example.com").covers(&wide));
    }
}
