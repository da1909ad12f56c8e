//! Who a request is from: a bearer token, or the cookie of a session that a token was exchanged for.

use std::time::Duration;

use axum::http::request::Parts;
use axum::http::{HeaderMap, header};
use prestage::model::Context;
use prestage::{Error, Launcher, Result};
use sha2::{Digest, Sha256};

use super::Api;
use super::guard::host;

const SESSION_LIFE: Duration = Duration::from_secs(30 * 24 * 3600);
const CSRF_HEADER: &str = "x-csrf-token";

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Credential {
    Token(String),
    Cookie(String),
}

/// One who has shown a token that counts.
pub struct Holder {
    pub credential: Credential,
    pub launcher: Launcher,
    id: String,
}

/// The memo of a session. Only its cookie opens it.
#[derive(serde::Serialize, serde::Deserialize)]
struct Session {
    token_id: String,
    csrf: String,
}

impl Holder {
    /// The token or the cookie itself.
    pub fn secret(&self) -> &str {
        let (Credential::Token(secret) | Credential::Cookie(secret)) = &self.credential;
        secret
    }

    /// Its token's id.
    pub fn id(&self) -> &str {
        &self.id
    }
}

pub async fn identify(api: &Api, request: &Parts) -> Result<Holder> {
    let headers = &request.headers;
    let credential = match headers.get(header::AUTHORIZATION) {
        Some(value) => bearer(value.to_str().unwrap_or_default()).map(|token| Credential::Token(token.into())),
        None => cookie(headers).map(|cookie| Credential::Cookie(cookie.into())),
    };
    let (holder, csrf) = credential.ok_or_else(no_token)?.check(api).await?;
    // Opening a WebSocket is a GET that can change things.
    let only_reads = request.method.is_safe() && !headers.contains_key(header::UPGRADE);
    let shown = || headers.get(CSRF_HEADER).and_then(|value| value.to_str().ok()).map(digest);
    if csrf.is_some_and(|csrf| !only_reads && shown() != Some(digest(&csrf))) {
        return Err(Error::new("http.csrf", "a request with a session's cookie must carry its X-CSRF-Token")
            .hint("sign in again, which gives a new one"));
    }
    Ok(holder)
}

impl Credential {
    /// Its holder, and for a cookie the value that guards it against forged requests.
    pub async fn check(&self, api: &Api) -> Result<(Holder, Option<String>)> {
        let (caller, csrf) = match self {
            Self::Token(token) => (api.launcher.authenticate(token).await?, None),
            Self::Cookie(cookie) => {
                let session = api.launcher.store().await?.memo(&memo_name(cookie)).await?;
                let ended = || Error::new("http.unauthenticated", "this session has ended").hint("sign in again");
                let Session { token_id, csrf } = session.ok_or_else(ended)?;
                (api.launcher.authenticate_id(&token_id).await?, Some(csrf))
            }
        };
        let id = caller.token().ok_or_else(no_token)?.id.clone();
        Ok((Holder { credential: self.clone(), launcher: api.launcher.with_caller(caller), id }, csrf))
    }
}

/// The `Set-Cookie` header of a new session, and its CSRF value.
pub async fn open_session(api: &Api, headers: &HeaderMap, token: &str) -> Result<(String, String)> {
    let (holder, _) = Credential::Token(token.into()).check(api).await?;
    let _counted = api.limits.request(holder.id())?;
    let (cookie, session) = (random_text()?, Session { token_id: holder.id, csrf: random_text()? });
    api.launcher.store().await?.put_memo(&memo_name(&cookie), &session, SESSION_LIFE).await?;
    Ok((set_cookie(api, headers, &cookie, SESSION_LIFE), session.csrf))
}

/// The `Set-Cookie` header that clears it.
pub async fn close_session(api: &Api, headers: &HeaderMap) -> Result<String> {
    if let Some(cookie) = cookie(headers) {
        api.launcher.store().await?.remove_memo(&memo_name(cookie)).await?;
    }
    Ok(set_cookie(api, headers, "", Duration::ZERO))
}

fn memo_name(cookie: &str) -> String {
    format!("session {cookie}")
}

fn bearer(authorization: &str) -> Option<&str> {
    let (scheme, token) = authorization.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

/// A browser has one set of cookies for all of a host's ports, and each port may be a server of its own.
fn cookie_name(headers: &HeaderMap) -> String {
    let port = host(headers).and_then(|host| host.port_u16());
    port.map_or("prestage".into(), |port| format!("prestage_{port}"))
}

fn cookie(headers: &HeaderMap) -> Option<&str> {
    let lines = headers.get_all(header::COOKIE).into_iter();
    let name = format!("{}=", cookie_name(headers));
    // Another program's cookie on the same line need not be ASCII.
    let pairs = lines.flat_map(|line| line.as_bytes().split(|byte| *byte == b';'));
    str::from_utf8(pairs.map(<[u8]>::trim_ascii).find_map(|pair| pair.strip_prefix(name.as_bytes()))?).ok()
}

fn set_cookie(api: &Api, headers: &HeaderMap, value: &str, life: Duration) -> String {
    let name = host(headers).map(|host| host.host().to_ascii_lowercase());
    let is_https = headers.get(header::ORIGIN).is_some_and(|origin| origin.as_bytes().starts_with(b"https:"))
        || api.public_urls.iter().any(|url| url.scheme() == "https" && url.host_str() == name.as_deref());
    let (name, life, secure) = (cookie_name(headers), life.as_secs(), if is_https { "; Secure" } else { "" });
    format!("{name}={value}; Path=/v1; Max-Age={life}; HttpOnly; SameSite=Strict{secure}")
}

pub fn no_token() -> Error {
    Error::new("http.unauthenticated", "this request has no token")
        .hint("send `Authorization: Bearer TOKEN`; `prestage token create` makes one")
}

pub fn digest(text: &str) -> String {
    hex::encode(Sha256::digest(text))
}

pub fn random_text() -> Result<String> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).map(|()| hex::encode(bytes)).or_fail("internal", "get random bytes")
}
