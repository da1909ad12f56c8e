//! What a sandbox's network takes from the host's.

use std::net::{Ipv4Addr, SocketAddrV4};
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};
use prestage_wire::net;
use tokio::sync::watch;

use crate::Policy;
use crate::book::Book;
use crate::intercept::Interceptor;
use crate::link::Ends;
use crate::proxy::Proxies;

type Closed = Arc<dyn Fn(Ipv4Addr) -> Option<&'static str> + Send + Sync>;

/// The host's resolver and proxy settings, and the sandbox's policy, which clones share.
#[derive(Clone)]
pub struct Config {
    resolv_conf: PathBuf,
    pub(crate) proxies: Proxies,
    pub(crate) orphans: Vec<Ends>,
    pub(crate) policies: watch::Sender<Arc<Policy>>,
    interceptor: Option<Arc<dyn Interceptor>>,
    pub(crate) closed: Option<Closed>,
    book: Arc<Mutex<Book>>,
}

impl Config {
    /// Uses `/etc/resolv.conf` and the proxy variables among these settings.
    pub fn from_host(settings: &prestage_model::Settings) -> Self {
        Self::new("/etc/resolv.conf", |name| settings.get(name))
    }

    /// Uses another resolver file, and the proxy settings that `variable` gives by name.
    pub fn new(resolv_conf: impl Into<PathBuf>, variable: impl Fn(&str) -> Option<String>) -> Self {
        Self {
            resolv_conf: resolv_conf.into(),
            proxies: Proxies::new(variable),
            orphans: Vec::new(),
            policies: watch::Sender::default(),
            interceptor: None,
            closed: None,
            book: Arc::default(),
        }
    }

    /// Hands the TLS connections that `interceptor` wants to it.
    #[must_use]
    pub fn brokered_by(self, interceptor: Arc<dyn Interceptor>) -> Self {
        Self { interceptor: Some(interceptor), ..self }
    }

    /// Also refuses, under any policy, the addresses for which `closed` gives a reason.
    #[must_use]
    pub fn kept_from(self, closed: Option<Closed>) -> Self {
        Self { closed, ..self }
    }

    pub(crate) fn why_closed(&self, address: Ipv4Addr) -> Option<&'static str> {
        self.closed.as_ref()?(address)
    }

    /// Whether the host's proxy may be asked for anything at all.
    pub(crate) fn leaves_proxy_open(&self) -> bool {
        self.closed.is_none() && self.policy().is_open()
    }

    /// Keeps the names that the sandbox looks up in this file, and starts with those that are there.
    #[must_use]
    pub fn remembering(self, file: PathBuf) -> Self {
        Self { book: Arc::new(Mutex::new(Book::kept_in(file))), ..self }
    }

    /// Puts a policy in force at once. Connections and flows that it does not allow are reset.
    pub fn enforce(&self, policy: Policy) {
        self.policies.send_replace(Arc::new(policy));
    }

    pub(crate) fn policy(&self) -> Arc<Policy> {
        self.policies.borrow().clone()
    }

    pub(crate) fn book(&self) -> MutexGuard<'_, Book> {
        self.book.lock()
    }

    /// The interceptor, while it wants anything.
    pub(crate) fn interceptor(&self) -> Option<&Arc<dyn Interceptor>> {
        self.interceptor.as_ref().filter(|interceptor| interceptor.wants_any())
    }

    /// For a keeper that replaces a dead one: resets at once the connections in this text of the sandbox's
    /// `/proc/net/tcp` and `tcp6`. Without it, a process that waits for an answer never learns that none will come.
    #[must_use]
    pub fn resetting(mut self, proc_net_tcp: &str) -> Self {
        let address = |text: &str| {
            let (ip, port) = text.split_once(':')?;
            // An IPv6 socket, such as Java's, has its IPv4 address at the end.
            let ip = u32::from_str_radix(ip.get(ip.len().checked_sub(8)?..)?, 16).ok()?.to_ne_bytes();
            Some(SocketAddrV4::new(ip.into(), u16::from_str_radix(port, 16).ok()?))
        };
        let ends = |row: &str| {
            let mut addresses = row.split_whitespace().skip(1).map(address);
            Some(Ends { inside: addresses.next()??, outside: addresses.next()?? })
        };
        let crosses_link = |ends: &Ends| {
            *ends.inside.ip() == net::ADDRESS && ends.outside.port() != 0 && *ends.outside.ip() != net::ADDRESS
        };
        self.orphans = proc_net_tcp.lines().filter_map(ends).filter(crosses_link).collect();
        self
    }

    /// The host's proxy variables as the sandbox should have them.
    pub fn sandbox_env(&self) -> Vec<(String, String)> {
        self.proxies.variables.clone()
    }

    /// The sandbox's `/etc/resolv.conf`: our relay, with the host's search domains and options.
    pub fn resolv_conf(&self) -> String {
        let kept = self.directives().into_iter().filter(|(key, _)| ["search", "domain", "options"].contains(&&**key));
        kept.fold(format!("nameserver {}\n", net::DNS), |file, (key, value)| format!("{file}{key} {value}\n"))
    }

    /// The host's resolvers as they are now, since a laptop changes networks while its sandboxes live.
    pub(crate) fn resolvers(&self) -> Vec<String> {
        let named = self.directives().into_iter().filter(|(key, _)| key == "nameserver");
        let named: Vec<String> = named.filter_map(|(_, value)| Some(value.split(' ').next()?.to_owned())).collect();
        // As resolv.conf(5) has it, a missing or empty file means this machine.
        if named.is_empty() { vec!["127.0.0.1".to_owned()] } else { named }
    }

    /// The domains that a resolver library puts after a name, each with a leading dot.
    pub(crate) fn search_suffixes(&self) -> Vec<String> {
        let lists = self.directives().into_iter().filter(|(key, _)| ["search", "domain"].contains(&&**key));
        let suffix = |domain: &str| format!(".{}", domain.trim_matches('.').to_ascii_lowercase());
        lists.flat_map(|(_, list)| list.split(' ').map(suffix).collect::<Vec<_>>()).collect()
    }

    fn directives(&self) -> Vec<(String, String)> {
        let file = std::fs::read(&self.resolv_conf).unwrap_or_default();
        let directive = |line: &str| {
            let mut words = line.split(['#', ';']).next()?.split_whitespace();
            Some((words.next()?.to_owned(), words.collect::<Vec<_>>().join(" ")))
        };
        String::from_utf8_lossy(&file).trim_start_matches('\u{feff}').lines().filter_map(directive).collect()
    }
}
