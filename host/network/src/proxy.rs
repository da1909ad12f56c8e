//! The host's proxy settings, as seen from a sandbox.

use std::net::IpAddr;
use std::ops::Range;

use prestage_wire::net;

use crate::policy::is_own_address;

const PROXY_VARIABLES: [&str; 8] =
    ["http_proxy", "HTTP_PROXY", "https_proxy", "HTTPS_PROXY", "ftp_proxy", "FTP_PROXY", "all_proxy", "ALL_PROXY"];
const SANDBOX_LOOPBACK: [&str; 3] = ["localhost", "127.0.0.1", "::1"];

#[derive(Clone, Default)]
pub(crate) struct Proxies {
    pub variables: Vec<(String, String)>,
    /// Proxies that only the host can reach. Each stands behind the gateway's address, on its own port.
    pub on_host: Vec<(String, u16)>,
}

impl Proxies {
    pub fn new(variable: impl Fn(&str) -> Option<String>) -> Self {
        let variable = |name| variable(name).map(|value| value.trim().to_owned()).filter(|value| !value.is_empty());
        let mut proxies = Self::default();
        for name in PROXY_VARIABLES {
            let Some(mut url) = variable(name) else { continue };
            if let Some((place, port)) = host_and_port(&url) {
                let host = url[place.clone()].trim_matches(['[', ']']);
                if is_only_for_host(host) {
                    proxies.on_host.push((host.to_owned(), port));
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
            proxies.variables.extend(["no_proxy", "NO_PROXY"].map(|name| (name.to_owned(), direct.join(","))));
        }
        proxies
    }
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
