//! A machine in a network of its own, and a world that has a resolver and serves a folder over HTTP and HTTPS.
#![allow(dead_code, reason = "each test program uses its own part")]

use std::io::{self, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use super::servers::{self, Heard, PROXY_LOGIN};
use crate::support::{Namespace, World, request_head};

pub struct Site {
    pub world: World,
    pub outside: Namespace,
    /// Where the world's servers listen.
    pub address: &'static str,
    pub queries: Heard,
    /// What the proxy was asked, if there is one.
    pub proxied: Heard,
    pub host: Namespace,
}

impl Site {
    /// Every name under example.com leads to the world's one address.
    pub fn new(world: World) -> Self {
        Self::serving(world, "192.0.2.2", &[(".example.com", "192.0.2.2")])
    }

    /// No name is known, and only the proxy reaches the servers.
    pub fn behind_proxy(world: World) -> Self {
        let mut site = Self::serving(world, "127.0.0.1", &[]);
        let listener = site.outside.listen("192.0.2.2:3128");
        site.proxied = site.outside.enter(|| servers::proxy(listener));
        for name in ["http_proxy", "https_proxy"] {
            site.world.set(name, format!("http://{PROXY_LOGIN}@192.0.2.2:3128"));
        }
        site
    }

    fn serving(mut world: World, address: &'static str, zone: &'static [(&str, &str)]) -> Self {
        let (host, outside, queries) = cut_off(&mut world, zone);
        let (authority, tls) = certificates();
        world.set("SSL_CERT_FILE", world.file("authority.pem", authority));

        world.file("www/index.html", "welcome\n");
        let (plain, secure) = (world.dir().join("www"), world.dir().join("www"));
        servers::serve(outside.listen(&format!("{address}:80")), move |client| {
            client.set_nodelay(true).and_then(|()| serve_files(client, &plain))
        });
        servers::serve(outside.listen(&format!("{address}:443")), move |client| {
            client.set_nodelay(true)?;
            serve_files(StreamOwned::new(ServerConnection::new(tls.clone()).unwrap(), client), &secure)
        });
        Self { world, outside, address, queries, proxied: Heard::default(), host }
    }

    /// The folder that is served.
    pub fn www(&self) -> PathBuf {
        self.world.dir().join("www")
    }
}

/// Moves a world to a host of its own. Gives that, the namespace beyond it, and what the resolver there is asked.
pub fn cut_off(world: &mut World, zone: &'static [(&str, &str)]) -> (Namespace, Namespace, Heard) {
    let (host, outside) = Namespace::host_and_world();
    let queries = servers::resolver(outside.bind("192.0.2.2:53"), zone);
    world.move_to(&host);
    for name in ["SSL_CERT_DIR", "no_proxy", "NO_PROXY"] {
        world.unset(name);
    }
    let (network, resolv_conf) =
        (format!("--net={}", host.path()), world.file("resolv.conf", "nameserver 192.0.2.2\n"));
    let bind = r#"mount --bind "$0" /etc/resolv.conf && exec "$@""#;
    world.wrap(&["nsenter", &network, "unshare", "--mount", "sh", "-c", bind, &resolv_conf]);
    (host, outside, queries)
}

/// An authority, and a server that it vouches for as `*.example.com`.
fn certificates() -> (String, Arc<ServerConfig>) {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.distinguished_name.push(DnType::CommonName, "Example authority");
    let authority = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
    let key = KeyPair::generate().unwrap();
    let leaf = CertificateParams::new(["*.example.com".into()]).unwrap().signed_by(&key, &authority).unwrap();
    let builder = ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
    let builder = builder.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let key = PrivatePkcs8KeyDer::from(key.serialize_der());
    (authority.pem(), builder.with_single_cert(vec![leaf.into()], key.into()).unwrap().into())
}

fn serve_files(client: impl Read + Write, root: &Path) -> io::Result<()> {
    let mut client = BufReader::new(client);
    loop {
        let head = request_head(&mut client);
        let Some(target) = head.first().and_then(|line| line.split([' ', '?']).nth(1)) else { return Ok(()) };
        let path = target.strip_prefix("http://").unwrap_or(target).split_once('/').unwrap_or_default().1;
        let is_page = root.join(path).is_dir();
        let found = std::fs::read(if is_page { root.join(path).join("index.html") } else { root.join(path) });
        let (status, body) = found.map_or(("404 Not Found", Vec::new()), |body| ("200 OK", body));
        let kind = if is_page { "text/html" } else { "application/octet-stream" };
        let answer = format!("HTTP/1.1 {status}\r\nContent-Type: {kind}\r\nContent-Length: {}\r\n\r\n", body.len());
        let body = if head[0].starts_with("HEAD") { &[] } else { &body[..] };
        client.get_mut().write_all(&[answer.as_bytes(), body].concat())?;
        client.get_mut().flush()?;
    }
}
