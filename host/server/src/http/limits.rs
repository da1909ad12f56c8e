//! How much one token may ask for.

use std::collections::HashMap;
use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use governor::{DefaultDirectRateLimiter, Quota};
use parking_lot::Mutex;
use prestage::{Error, Result};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

pub const MAX_JSON_BYTES: usize = 4 << 20;
/// How long a client may take to send a body, or a request's head. It also ends a connection that is idle.
pub const READ_PATIENCE: Duration = Duration::from_secs(120);
pub const MAX_HEAD_BYTES: usize = 64 << 10;
pub const MAX_CONNECTIONS: usize = 10_000;
const MAX_REQUESTS_UNDER_WAY: usize = 1000;
/// How many seconds' worth of requests a token may make at once.
const BURST: NonZeroU32 = NonZeroU32::new(5).unwrap();
/// With this many on the books, the tokens that have nothing under way are forgotten.
const TOKENS_KEPT: usize = 2 * MAX_CONNECTIONS;

pub struct Limits {
    rate: NonZeroU32,
    streams: usize,
    tokens: Mutex<HashMap<String, Arc<Allowance>>>,
}

struct Allowance {
    rate: DefaultDirectRateLimiter,
    requests: Arc<Semaphore>,
    streams: Arc<Semaphore>,
}

/// One request or stream, counted until this is dropped.
pub struct Counted {
    _permit: OwnedSemaphorePermit,
    _allowance: Arc<Allowance>,
}

impl Limits {
    pub fn new(rate: NonZeroU32, streams: u32) -> Self {
        Self { rate, streams: streams as usize, tokens: Mutex::default() }
    }

    fn allowance(&self, token: &str) -> Arc<Allowance> {
        let mut tokens = self.tokens.lock();
        if let Some(known) = tokens.get(token) {
            return known.clone();
        }
        if tokens.len() >= TOKENS_KEPT {
            tokens.retain(|_, allowance| Arc::strong_count(allowance) > 1);
        }
        let quota = Quota::per_second(self.rate).allow_burst(self.rate.saturating_mul(BURST));
        let allowance = Allowance {
            rate: DefaultDirectRateLimiter::direct(quota),
            requests: Arc::new(Semaphore::new(MAX_REQUESTS_UNDER_WAY)),
            streams: Arc::new(Semaphore::new(self.streams)),
        };
        tokens.entry(token.into()).or_insert(Arc::new(allowance)).clone()
    }

    pub fn request(&self, token: &str) -> Result<Counted> {
        let allowance = self.allowance(token);
        if allowance.rate.check().is_err() {
            return Err(Error::new("http.rate", format!("a token may make {} requests a second", self.rate))
                .hint("try again in a second, or raise the server's --rate"));
        }
        let permit = allowance.requests.clone().try_acquire_owned().map_err(|_| {
            Error::new("http.rate", format!("a token may have {MAX_REQUESTS_UNDER_WAY} requests under way"))
                .hint("wait for some to be answered")
        })?;
        Ok(Counted { _permit: permit, _allowance: allowance })
    }

    pub fn stream(&self, token: &str) -> Result<Counted> {
        let allowance = self.allowance(token);
        let permit = allowance.streams.clone().try_acquire_owned().map_err(|_| {
            Error::new("http.limit", format!("a token may have {} streams open", self.streams))
                .hint("close one, or raise the server's --streams")
        })?;
        Ok(Counted { _permit: permit, _allowance: allowance })
    }
}
