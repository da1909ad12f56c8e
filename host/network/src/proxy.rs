//! The host's proxy settings, as seen from a sandbox.

use std::net::{IpAddr, Ipv4Addr, SocketAddrV4};
use std::ops::Range;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::HeaderValue;
use percent_encoding::percent_decode_str;
use prestage_wire::net;

use crate::policy::is_own_address;

const PROXY_VARIABLES: [&str; 8] =
    ["http_proxy", "HTTP_PROXY", "https_proxy", "HTTPS_PROXY", "ftp_proxy", "FTP_PROXY", "all_proxy", "ALL_PROXY"];
const SANDBOX_LOOPBACK: [&str; 3] = ["localhost", "127.0.0.1", "::1"];

#[derive(Clone, Default)]
pub(crate) struct Proxies {
    pub variables: Vec<(String, String)>,
    all: Vec<Proxy>,
    /// The entries of `no_proxy`.
    direct: Vec<String>,
}

#[derive(Clone)]
pub(crate) struct Proxy {
    pub host: String,
    pub port: u16,
    /// As opposed to SOCKS, or HTTP inside TLS.
    pub speaks_http: bool,
    pub authorization: Option<HeaderValue>,
    variable: &'static str,
    /// Only the host can reach it, so it stands behind the gateway's address, on its own port.
    is_on_host: bool,
}

impl Proxy {
    /// This proxy, at the one of its addresses that the sandbox chose.
    pub fn found_at(&self, address: Ipv4Addr) -> Self {
        Self { host: if self.is_on_host { self.host.clone() } else { address.to_string() }, ..self.clone() }
    }
}

impl Proxies {
    pub fn new(variable: impl Fn(&str) -> Option<String>) -> Self {
        let variable = |name| variable(name).map(|value| value.trim().to_owned()).filter(|value| !value.is_empty());
        let mut proxies = Self::default();
        for name in PROXY_VARIABLES {
            let Some(mut url) = variable(name) else { continue };
            if let Some((place, port)) = host_and_port(&url) {
                let host = url[place.clone()].trim_matches(['[', ']']);
                let is_on_host = is_only_for_host(host);
                proxies.all.push(Proxy {
                    host: host.trim_end_matches('.').to_ascii_lowercase(),
                    port,
                    speaks_http: url.split_once("://").is_none_or(|(scheme, _)| scheme.eq_ignore_ascii_case("http")),
                    authorization: authorization(&url[..place.start]),
                    variable: name,
                    is_on_host,
                });
                if is_on_host {
                    url.replace_range(place, &net::GATEWAY.to_string());
                }
            }
            proxies.variables.push((name.to_owned(), url));
        }
        if !proxies.variables.is_empty() {
            let listed = variable("no_proxy").or_else(|| variable("NO_PROXY")).unwrap_or_default();
            let mut direct: Vec<&str> = listed.split(',').map(str::trim).filter(|host| !host.is_empty()).collect();
            // Tools take `*` as a wildcard only when it stands alone.
            if direct != ["*"] {
                direct.retain(|host| !SANDBOX_LOOPBACK.contains(host));
                direct.extend(SANDBOX_LOOPBACK);
            }
            proxies.direct = direct.iter().map(|entry| entry.to_ascii_lowercase()).collect();
            proxies.variables.extend(["no_proxy", "NO_PROXY"].map(|name| (name.to_owned(), direct.join(","))));
        }
        proxies
    }

    pub fn are_set(&self) -> bool {
        !self.all.is_empty()
    }

    pub fn has_host(&self, name: &str) -> bool {
        self.all.iter().any(|proxy| !proxy.is_on_host && proxy.host == name)
    }

    /// The proxy that the sandbox reaches at this address, which it knows by these names.
    pub fn at(&self, to: SocketAddrV4, names: &[String]) -> Option<&Proxy> {
        self.all.iter().filter(|proxy| proxy.port == to.port()).find(|proxy| match proxy.is_on_host {
            true => *to.ip() == net::GATEWAY,
            false => proxy.host.parse() == Ok(*to.ip()) || names.contains(&proxy.host),
        })
    }

    /// The proxy for a tool that does not read the variables itself.
    pub fn for_host(&self, name: &str, port: u16) -> Option<&Proxy> {
        let covers = |entry: &String| {
            let entry = entry.strip_suffix(&format!(":{port}")).unwrap_or(entry).trim_start_matches(['*', '.']);
            entry.is_empty() || name.strip_suffix(entry).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
        };
        if self.direct.iter().any(covers) || self.has_host(name) {
            return None;
        }
        let set_by = |variable: &&str| {
            self.all.iter().find(|proxy| proxy.speaks_http && proxy.variable.eq_ignore_ascii_case(variable))
        };
        [if port == 80 { "http_proxy" } else { "https_proxy" }, "all_proxy"].iter().find_map(set_by)
    }
}

/// From what stands before the host in a proxy's URL.
fn authorization(start: &str) -> Option<HeaderValue> {
    let user = start.split_once("://").map_or(start, |(_, user)| user).strip_suffix('@')?;
    let mut pair: Vec<u8> = percent_decode_str(user).collect();
    pair.extend((!user.contains(':')).then_some(b':'));
    format!("Basic {}", BASE64_STANDARD.encode(pair)).try_into().ok()
}

/// Where the host stands in `[scheme://][user@]host[:port][/]`, and the port. The rest must reach tools unchanged.
fn host_and_port(url: &str) -> Option<(Range<usize>, u16)> {
    let (scheme, rest) = url.split_once("://").unwrap_or(("http", url));
    let rest = rest.rsplit('@').next()?;
    let start = url.len() - rest.len();
    let authority = rest.split('/').next()?;
    let (host, port) = match authority.rsplit_once(':').filter(|_| !authority.ends_with(']')) {
        Some((host, port)) => (host, port.parse().ok()?),
        None if scheme.eq_ignore_ascii_case("http") => (authority, 80),
        None if scheme.eq_ignore_ascii_case("https") => (authority, 443),
        None => (authority, 1080),
    };
    Some((start..start + host.len(), port))
}

fn is_only_for_host(host: &str) -> bool {
    match host.parse() {
        Ok(IpAddr::V4(address)) => {
            [net::GATEWAY, net::DNS, net::ADDRESS].contains(&address)
                || address.is_link_local()
                || is_own_address(address)
        }
        // The link carries no IPv6.
        Ok(IpAddr::V6(_)) => true,
        Err(_) => {
            host.eq_ignore_ascii_case("localhost")
                || host.as_bytes().eq_ignore_ascii_case(rustix::system::uname().nodename().to_bytes())
        }
    }
}
