//! GitHub's REST API: its address, its token, its rate limits and its errors.

use std::fmt;
use std::time::Duration;

use prestage_model::{Context, Error, Result};
use reqwest::header::{ACCEPT, AUTHORIZATION, HeaderMap, HeaderValue};
use reqwest::{Client, Response, StatusCode};
use url::Url;

const PUBLIC_HOST: &str = "github.com";
const TOKENS: [&str; 2] = ["GH_TOKEN", "GITHUB_TOKEN"];
const ENTERPRISE_TOKENS: [&str; 2] = ["GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"];
const TIMEOUT: Duration = Duration::from_secs(60);
/// A longer wait is the user's to choose.
const LONGEST_WAIT: Duration = Duration::from_secs(10);
const ATTEMPTS: u32 = 3;
/// GitHub truncates a tree at 7 MB, and no larger file is asked for than a detector may have.
const MAX_ANSWER_BYTES: usize = 64 << 20;

pub struct Api {
    client: Client,
    base: Url,
    owner: String,
    name: String,
    reference: String,
    /// The variable that holds the token, or the one that should.
    token_variable: &'static str,
    has_token: bool,
}

impl fmt::Display for Api {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.owner, self.name)
    }
}

impl Api {
    /// Takes the address and the token from the variables that GitHub Actions and GitHub's own CLI use.
    pub fn new(settings: &prestage_model::Settings, owner: &str, name: &str, reference: &str) -> Result<Self> {
        let variable = |name: &str| settings.get(name);
        let (base, tokens) = match (variable("GITHUB_API_URL"), variable("GH_HOST").unwrap_or(PUBLIC_HOST.into())) {
            (Some(url), _) => (url, TOKENS),
            (None, host) if host == PUBLIC_HOST || host.ends_with(".ghe.com") => {
                (format!("https://api.{host}"), TOKENS)
            }
            (None, host) => (format!("https://{host}/api/v3"), ENTERPRISE_TOKENS),
        };
        let base = Url::parse(&base).ok().filter(|url| url.scheme().starts_with("http")).ok_or_else(|| {
            Error::new("github.address", "GITHUB_API_URL or GH_HOST holds no address of a server")
                .hint("GITHUB_API_URL is a URL such as https://github.example.com/api/v3, and GH_HOST a host's name")
        })?;
        let token = tokens.into_iter().find_map(|name| Some((name, variable(name)?)));
        let mut headers = HeaderMap::new();
        headers.insert("x-github-api-version", HeaderValue::from_static("2022-11-28"));
        if let Some((name, token)) = &token {
            let mut value =
                HeaderValue::try_from(format!("Bearer {token}")).or_fail("github.token", format_args!("use {name}"))?;
            value.set_sensitive(true);
            headers.insert(AUTHORIZATION, value);
        }
        let client =
            Client::builder().user_agent(concat!("prestage/", env!("CARGO_PKG_VERSION"))).default_headers(headers);
        Ok(Self {
            client: client.timeout(TIMEOUT).build().or_fail("github.network", "set up HTTPS")?,
            base,
            owner: owner.into(),
            name: name.into(),
            reference: reference.into(),
            token_variable: token.as_ref().map_or(tokens[1], |(name, _)| name),
            has_token: token.is_some(),
        })
    }

    /// Where git would fetch the repository.
    pub fn clone_url(&self) -> String {
        format!("https://{}/{self}", self.base.host_str().unwrap_or_default().trim_start_matches("api."))
    }

    /// A tree as JSON, or a blob's bytes. An empty repository has neither.
    pub async fn get(&self, kind: &str, id: &str, recursive: bool) -> Result<Option<Vec<u8>>> {
        let mut url = self.base.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().extend(["repos", &self.owner, &self.name, "git", kind, id]);
        }
        url.set_query(recursive.then_some("recursive=1"));
        let accept = if kind == "blobs" { "application/vnd.github.raw+json" } else { "application/vnd.github+json" };
        let mut attempt = 0;
        loop {
            attempt += 1;
            let response = self
                .client
                .get(url.clone())
                .header(ACCEPT, accept)
                .send()
                .await
                .map_err(|cause| self.unreachable(cause))?;
            let server_pause = response.status().is_server_error().then(|| Duration::from_millis(250) * attempt);
            match (response.status(), pause(response.headers()).or(server_pause)) {
                (StatusCode::OK, _) => return self.body(response).await.map(Some),
                (StatusCode::CONFLICT, _) => return Ok(None),
                (_, Some(pause)) if pause <= LONGEST_WAIT && attempt < ATTEMPTS => tokio::time::sleep(pause).await,
                _ => return Err(self.refusal(response).await),
            }
        }
    }

    async fn body(&self, mut response: Response) -> Result<Vec<u8>> {
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(|cause| self.unreachable(cause))? {
            body.extend(chunk);
            if body.len() > MAX_ANSWER_BYTES {
                return Err(Error::new(
                    "github.answer",
                    format!("an answer about {self} is over {} MiB", MAX_ANSWER_BYTES >> 20),
                ));
            }
        }
        Ok(body)
    }

    fn unreachable(&self, cause: reqwest::Error) -> Error {
        let cause = cause.without_url();
        let message = format!(
            "could not reach {}: {}",
            self.base.origin().ascii_serialization(),
            prestage_model::root_cause(&cause)
        );
        Error::new("github.network", message).hint("check the network; for GitHub Enterprise, set GITHUB_API_URL")
    }

    async fn refusal(&self, response: Response) -> Error {
        let (status, pause, variable) = (response.status(), pause(response.headers()), self.token_variable);
        let body = self.body(response).await.unwrap_or_default();
        let said = serde_json::from_slice::<serde_json::Value>(&body).unwrap_or_default();
        let said = said["message"].as_str().unwrap_or("no reason given");
        let is_limit = status == StatusCode::TOO_MANY_REQUESTS
            || (status == StatusCode::FORBIDDEN && (pause.is_some() || said.contains("rate limit")));
        match status {
            _ if is_limit => {
                let wait = humantime::format_duration(pause.unwrap_or(Duration::from_secs(60)));
                let or = if self.has_token {
                    format!("scan {}", self.clone_url())
                } else {
                    format!("set {variable} for a higher limit")
                };
                Error::new("github.rate_limit", "GitHub's rate limit is used up")
                    .hint(format!("try again in {wait}, or {or}"))
            }
            StatusCode::NOT_FOUND | StatusCode::UNPROCESSABLE_ENTITY => {
                let at = if self.reference == "HEAD" { String::new() } else { format!(" at `{}`", self.reference) };
                let way = if self.has_token {
                    format!("that the token in {variable} can read its contents")
                } else {
                    format!("set {variable} if it is private")
                };
                Error::new("github.not_found", format!("GitHub has no {self}{at}, or it is private"))
                    .hint(format!("check the spelling, and {way}"))
            }
            StatusCode::UNAUTHORIZED => Error::new("github.token", format!("GitHub refused to let us in: {said:.200}"))
                .hint(format!("put a valid token in {variable}")),
            _ => Error::new("github.refused", format!("GitHub answered {status} about {self}: {said:.200}"))
                .hint(format!("try again, or scan {}", self.clone_url())),
        }
    }
}

/// How long GitHub asks us to wait.
fn pause(headers: &HeaderMap) -> Option<Duration> {
    let number = |name| headers.get(name)?.to_str().ok()?.parse::<u64>().ok();
    let until_reset = || {
        let reset = number("x-ratelimit-reset").filter(|_| number("x-ratelimit-remaining") == Some(0))?;
        Some(reset.saturating_sub(jiff::Timestamp::now().as_second().unsigned_abs()))
    };
    number("retry-after").or_else(until_reset).map(Duration::from_secs)
}
