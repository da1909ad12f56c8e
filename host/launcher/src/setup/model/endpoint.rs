//! Where a model answers. Its key stays in this process.

use std::fmt;
use std::time::Duration;

use prestage_mask::Secrets;
use prestage_model::{Context, Error, Result, Secret};
use reqwest::header::{HeaderMap, HeaderValue};
use reqwest::{Client, redirect};
use serde_json::Value;
use url::Url;

use super::wire::Api;

const CODE: &str = "setup.model";
const TIMEOUT: Duration = Duration::from_secs(10 * 60);
const RETRIES: u32 = 4;
const LONGEST_WAIT: Duration = Duration::from_secs(60);
const MAX_ANSWER_BYTES: usize = 16 << 20;

pub struct Endpoint {
    pub api: Api,
    pub model: String,
    url: Url,
    client: Client,
    key: Secret,
}

/// Why a request gave no reply.
pub enum Refusal {
    /// The server said no, or was never reached, so nothing was billed.
    Free(Error),
    /// It may have been served and billed.
    Lost(Error),
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} at {}", self.model, self.url.host_str().unwrap_or_default())
    }
}

impl Endpoint {
    /// Takes the address and the key from the variables that each API's own libraries read.
    pub fn new(choice: &str, settings: &prestage_model::Settings) -> Result<Self> {
        let (api, model, prefix, public, path) = match choice.split_once(':').filter(|(_, model)| !model.is_empty()) {
            Some(("anthropic", model)) => {
                (Api::Anthropic, model, "ANTHROPIC", "https://api.anthropic.com", "v1/messages")
            }
            Some(("openai", model)) => (Api::OpenAi, model, "OPENAI", "https://api.openai.com/v1", "chat/completions"),
            _ => return Err(Error::new(CODE, "a model is named as anthropic:NAME or openai:NAME")),
        };
        let setting = |name| settings.get(&format!("{prefix}_{name}"));
        let (base, key) = (setting("BASE_URL"), setting("API_KEY"));
        if base.is_none() && key.is_none() {
            return Err(Error::new(CODE, format!("{prefix}_API_KEY is not set"))
                .hint(format!("export it, or {prefix}_BASE_URL for a server that needs no key")));
        }
        let url = Url::parse(&format!("{}/{path}", base.as_deref().unwrap_or(public).trim().trim_end_matches('/')));
        let url = url.ok().filter(|url| url.scheme().starts_with("http"));
        let url = url.ok_or_else(|| Error::new(CODE, format!("{prefix}_BASE_URL is no HTTP URL")))?;
        let mut headers = HeaderMap::new();
        if let Some(key) = &key {
            let (name, value) = match api {
                Api::Anthropic => ("x-api-key", key.clone()),
                Api::OpenAi => ("authorization", format!("Bearer {key}")),
            };
            let mut value = HeaderValue::try_from(value).or_fail(CODE, format_args!("use {prefix}_API_KEY"))?;
            value.set_sensitive(true);
            headers.insert(name, value);
        }
        if api == Api::Anthropic {
            headers.insert("anthropic-version", HeaderValue::from_static("2023-06-01"));
        }
        // A redirect would carry the key to another host.
        let client = Client::builder().default_headers(headers).redirect(redirect::Policy::none()).timeout(TIMEOUT);
        let client = client.build().or_fail(CODE, "make an HTTP client")?;
        Ok(Self { api, model: model.into(), url, client, key: Secret::new(key.unwrap_or_default()) })
    }

    /// Waits out a server that is busy.
    pub async fn post(&self, body: &Value) -> Result<Value, Refusal> {
        let failure = |what: String| {
            Error::new(CODE, Secrets::new([("key", self.key.expose())]).mask_str(&format!("{self} {what}")))
        };
        let broke = |error: reqwest::Error| match error.is_connect() {
            true => Refusal::Free(failure("cannot be reached".into())),
            false => Refusal::Lost(failure(format!("broke off: {}", error.without_url()))),
        };
        let mut retries = 0;
        loop {
            let mut response = self.client.post(self.url.clone()).json(body).send().await.map_err(broke)?;
            let asked = response.headers().get("retry-after").and_then(|value| value.to_str().ok()?.parse().ok());
            let (status, mut bytes) = (response.status().as_u16(), Vec::new());
            while let Some(chunk) = response.chunk().await.map_err(broke)? {
                bytes.extend(chunk);
                if bytes.len() > MAX_ANSWER_BYTES {
                    return Err(Refusal::Lost(failure(format!("sent over {} MiB", MAX_ANSWER_BYTES >> 20))));
                }
            }
            let (answer, wait) =
                (serde_json::from_slice::<Value>(&bytes), Duration::from_secs(asked.unwrap_or(1 << retries)));
            let said = answer.as_ref().ok().and_then(|answer| answer["error"]["message"].as_str().map(String::from));
            let refusal =
                failure(format!("answered {status}: {}", said.unwrap_or(String::from_utf8_lossy(&bytes).into())));
            let refusal = Error::new(CODE, format!("{:.600}", refusal.message));
            match status {
                200..300 => return answer.map_err(|_| Refusal::Lost(failure("did not answer in JSON".into()))),
                429 | 503 | 529 if retries < RETRIES && wait <= LONGEST_WAIT => tokio::time::sleep(wait).await,
                // A gateway gave up, and the model behind it may have gone on.
                502 | 504 => return Err(Refusal::Lost(refusal)),
                _ => return Err(Refusal::Free(refusal)),
            }
            retries += 1;
        }
    }
}
