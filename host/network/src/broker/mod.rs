//! Puts real values in place of a sandbox's placeholders, in the HTTPS requests that it sends to bound hosts.
//!
//! A [`Broker`] opens the TLS of those hosts alone, with certificates from the machine's [`Authority`]. It asks its
//! [`Values`] anew for each request, verifies the server, and masks the answer. It never follows a redirect: the
//! client does, with its placeholder.

mod answer;
mod authority;
mod body;
mod connection;
mod credentials;
mod filter;
mod masks;
mod range;
mod server;
mod websocket;

use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
pub use authority::Authority;
use parking_lot::Mutex;
use prestage_model::{BoundHost, Result, Secret};
use tokio::sync::{OnceCell, watch};
use tokio_rustls::TlsConnector;

use self::masks::Hidden;
use crate::intercept::{Carrying, Intercepted, Interceptor};

/// A placeholder, and the hosts that get a value for it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Binding {
    /// What the sandbox holds.
    pub placeholder: String,
    /// Where it may go.
    pub hosts: Vec<BoundHost>,
}

impl Binding {
    fn reaches(&self, host: &str, port: u16) -> bool {
        self.hosts.iter().any(|bound| bound.matches(host, port))
    }
}

/// What a [`Broker`] needs of its keeper.
#[async_trait]
pub trait Values: Send + Sync {
    /// The value for a placeholder as it is now, and the hosts that it may now go to. `None` once it is gone.
    async fn value(&self, placeholder: &str) -> Result<Option<(Secret, Vec<BoundHost>)>>;

    /// Tells a person why a request was not carried. The text holds no value.
    fn warn(&self, message: String);
}

/// One sandbox's broker. Until a bound host is called it has read no file and made no key.
pub struct Broker {
    values: Arc<dyn Values>,
    bindings: watch::Sender<Vec<Binding>>,
    hidden: Mutex<Hidden>,
    authority: PathBuf,
    tls: OnceCell<(Authority, TlsConnector)>,
}

impl Broker {
    /// With no binding yet. `authority` is the path that [`Authority::keep`] was given.
    pub fn new(authority: PathBuf, values: Arc<dyn Values>) -> Self {
        Self { values, bindings: watch::Sender::default(), hidden: Mutex::default(), authority, tls: OnceCell::new() }
    }

    /// Changes the bindings. A connection that has used one which this takes away is cut.
    pub fn rebind(&self, change: impl FnOnce(&mut Vec<Binding>)) {
        self.bindings.send_modify(change);
    }

    /// Masks this value in every later answer, whether its request carried it or not.
    pub fn hide(&self, value: &Secret) {
        self.hidden.lock().add(value);
    }

    async fn tls(&self) -> std::io::Result<&(Authority, TlsConnector)> {
        let path = self.authority.clone();
        let load = move || std::io::Result::Ok((Authority::open(&path)?, server::connector()?));
        self.tls.get_or_try_init(|| async { tokio::task::spawn_blocking(load).await? }).await
    }
}

impl Interceptor for Broker {
    fn wants_any(&self) -> bool {
        !self.bindings.borrow().is_empty()
    }

    fn wants(&self, host: &str, port: u16) -> bool {
        self.bindings.borrow().iter().any(|binding| binding.reaches(host, port))
    }

    fn carry(self: Arc<Self>, connection: Intercepted) -> Carrying {
        Box::pin(connection::carry(self, connection))
    }
}
