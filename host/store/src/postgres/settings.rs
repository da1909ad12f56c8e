//! A database's URL. No error here quotes it: in one that is mistyped, any part may be the password.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use deadpool_postgres::{Manager, Pool, Runtime};
use percent_encoding::percent_decode_str;
use prestage_model::{Context, Error, Result};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use rustls_platform_verifier::BuilderVerifierExt;
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres::{Config, NoTls};
use tokio_postgres_rustls::MakeRustlsConnect;

const CONNECTIONS: usize = 10;
/// How long a server may be silent, at the level of TCP, before its connection counts as broken.
const SILENCE: Duration = Duration::from_secs(10);

pub struct Settings {
    config: Config,
    tls: Option<MakeRustlsConnect>,
    pub connections: usize,
}

fn malformed(why: &str) -> Error {
    Error::new("store.url", format!("PRESTAGE_DATABASE_URL {why}"))
        .hint("write postgres://USER:PASSWORD@HOST:5432/NAME, with %40 for @ and %3F for ? in the user and password")
}

impl Settings {
    pub fn parse(url: &str) -> Result<Self> {
        let url = url.trim();
        let (place, query) = url.split_once('?').unwrap_or((url, ""));
        if !["postgres://", "postgresql://"].iter().any(|scheme| place.starts_with(scheme)) {
            return Err(malformed("does not start with postgres://"));
        }
        if place.matches('@').count() > 1 || query.contains('@') {
            return Err(malformed("has an @ or a ? out of place"));
        }
        let (mut encrypts, mut roots, mut connections, mut others) = (None, None, CONNECTIONS, Vec::new());
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            match pair.split_once('=').unwrap_or((pair, "")) {
                ("sslmode", "disable") => encrypts = Some(false),
                ("sslmode", "require" | "verify-ca" | "verify-full") => encrypts = Some(true),
                ("sslmode", "allow" | "prefer") | ("sslrootcert", "system") => {}
                ("sslrootcert", file) => roots = Some(percent_decode_str(file).decode_utf8_lossy().into_owned()),
                ("connections", count) => {
                    let count = count.parse().ok().filter(|count| (1..=1000).contains(count));
                    connections = count.ok_or_else(|| malformed("must have `connections` from 1 to 1000"))?;
                }
                _ => others.push(pair),
            }
        }
        let mut config: Config = format!("{place}?{}", others.join("&"))
            .parse()
            .map_err(|_| malformed("has a port or a parameter that is not understood"))?;
        if config.get_hosts().is_empty() {
            return Err(malformed("names no host"));
        }
        let encrypts = encrypts.unwrap_or_else(|| roots.is_some() || !is_on_this_machine(&config));
        config.ssl_mode(if encrypts { SslMode::Require } else { SslMode::Disable });
        if config.get_application_name().is_none() {
            config.application_name("prestage");
        }
        config.tcp_user_timeout(SILENCE).keepalives_idle(SILENCE).keepalives_interval(SILENCE / 5);
        Ok(Self { config, tls: encrypts.then(|| tls(roots.as_deref())).transpose()?, connections })
    }

    pub fn shown(&self) -> String {
        let host = match &self.config.get_hosts()[0] {
            Host::Tcp(name) => format!("{name}:{}", self.config.get_ports().first().unwrap_or(&5432)),
            Host::Unix(dir) => dir.display().to_string(),
        };
        format!("{} at {host}", self.config.get_dbname().or(self.config.get_user()).unwrap_or_default())
    }

    pub fn pool(&self, size: usize) -> Result<Pool> {
        let manager = match &self.tls {
            Some(tls) => Manager::new(self.config.clone(), tls.clone()),
            None => Manager::new(self.config.clone(), NoTls),
        };
        let pool = Pool::builder(manager).max_size(size).runtime(Runtime::Tokio1).create_timeout(Some(SILENCE));
        pool.build().or_fail("store", "make a pool of connections")
    }
}

fn is_on_this_machine(config: &Config) -> bool {
    let is_here = |host: &Host| match host {
        Host::Tcp(name) => name == "localhost" || name.parse().is_ok_and(|ip: IpAddr| ip.is_loopback()),
        Host::Unix(_) => true,
    };
    config.get_hosts().iter().all(is_here) && config.get_hostaddrs().iter().all(IpAddr::is_loopback)
}

/// The server's certificate is always checked: against the authorities in this file, or else the system's.
fn tls(roots: Option<&str>) -> Result<MakeRustlsConnect> {
    let doing = "set up TLS for the database";
    let builder = ClientConfig::builder_with_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()));
    let builder = builder.with_safe_default_protocol_versions().or_fail("store", doing)?;
    let builder = match roots {
        None => builder.with_platform_verifier().or_fail("store", doing)?,
        Some(file) => {
            let text = std::fs::read_to_string(file).or_fail("store.url", format_args!("read sslrootcert {file}"))?;
            let (mut roots, text) = (RootCertStore::empty(), text.trim_start_matches('\u{feff}'));
            roots.add_parsable_certificates(CertificateDer::pem_slice_iter(text.as_bytes()).flatten());
            if roots.is_empty() {
                return Err(Error::new("store.url", format!("sslrootcert {file} holds no certificate"))
                    .hint("name the PEM file of the authority that signed the database's certificate"));
            }
            builder.with_root_certificates(roots)
        }
    };
    Ok(MakeRustlsConnect::new(builder.with_no_client_auth()))
}
