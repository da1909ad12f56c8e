//! A headless Chromium inside a sandbox, where it sees that sandbox's network alone.

mod devtools;
mod layer;
mod page;

use std::time::{Duration, Instant};

use base64::Engine;
use prestage_model::{Context, LaunchId, Result};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use self::devtools::DevTools;
pub use self::page::{Page, Verdict};
use super::record::local_url;
use crate::Launcher;

const HELPERS: &str = include_str!("page.js");
const GLANCE: Duration = Duration::from_millis(150);
/// How long a page must stay the same: with nothing on its way, and with a request that may never end.
const CALM: Duration = Duration::from_millis(400);
const CALM_WHILE_BUSY: Duration = Duration::from_secs(5);
/// How long a page that shows nothing, and waits for nothing that can be seen, may take to fill.
const BLANK_PATIENCE: Duration = Duration::from_secs(10);
const PATIENCE: Duration = Duration::from_secs(90);

pub struct Browser {
    tools: DevTools,
    /// Values to blot out of every page.
    hidden: Vec<String>,
    visited: String,
}

impl Browser {
    /// The launch must have been lent [`Launcher::browser_layer`].
    pub async fn open(launcher: &Launcher, id: &LaunchId, hidden: Vec<String>) -> Result<Self> {
        Ok(Self { tools: DevTools::start(launcher, id).await?, hidden, visited: String::new() })
    }

    /// Goes back to a page that was seen at `url`, unless it is still in the window.
    pub async fn show(&mut self, url: &str, page: Page) -> Result<Page> {
        if self.visited == url { Ok(page) } else { self.visit(url).await }
    }

    pub async fn visit(&mut self, url: &str) -> Result<Page> {
        self.visited = url.into();
        self.tools.traffic = Default::default();
        let unreachable = |reason: &str| Page { url: url.into(), unreachable: Some(reason.into()), ..Page::default() };
        match self.tools.call("Page.navigate", json!({ "url": url })).await? {
            Err(reason) => Ok(unreachable(&reason)),
            // An error status with no body fails the navigation too.
            Ok(answer) => match (answer["errorText"].as_str(), self.tools.traffic.status) {
                (Some(_), Some(status @ 400..)) => Ok(Page { url: url.into(), status, ..Page::default() }),
                (Some(reason), _) => Ok(unreachable(reason)),
                (None, _) => self.settle().await,
            },
        }
    }

    /// Gives a login to the app's own form. `None` if it has none.
    pub async fn sign_in(&mut self, from: &Page, user: &str, password: &str) -> Result<Option<Page>> {
        let mut page = from.clone();
        if !page.asks_for_password {
            let link = self.evaluate::<Option<String>>("signInLink()").await?.flatten();
            let usual = local_url(&page.url).and_then(|url| url.join("/login").ok()).map(String::from);
            let Some(url) = link.filter(|link| local_url(link).is_some()).or(usual) else { return Ok(None) };
            page = self.visit(&url).await?;
        }
        // Another site's form is not given the password.
        if !page.asks_for_password || local_url(&page.url).is_none() {
            return Ok(None);
        }
        for (field, text) in [("user", user), ("password", password)] {
            if self.evaluate(&format!("focusField('{field}')")).await? == Some(true) {
                self.tools.expect("Input.insertText", json!({ "text": text })).await?;
            }
        }
        self.tools.traffic = Default::default();
        self.evaluate::<Value>("submit()").await?;
        let began = Instant::now();
        loop {
            page = self.settle().await?;
            if !page.asks_for_password || began.elapsed() > CALM_WHILE_BUSY {
                return Ok(Some(page));
            }
        }
    }

    /// The window as a PNG.
    pub async fn screenshot(&mut self) -> Result<Vec<u8>> {
        self.evaluate::<Value>(&format!("blotOut({})", json!(self.hidden))).await?;
        let shot = self.tools.expect("Page.captureScreenshot", json!({ "format": "png" })).await?;
        let decoded = base64::engine::general_purpose::STANDARD.decode(shot["data"].as_str().unwrap_or_default());
        decoded.or_fail("setup.browser", "read the screenshot")
    }

    /// The page, once it has stopped changing.
    async fn settle(&mut self) -> Result<Page> {
        let (began, mut changed, mut page) = (Instant::now(), Instant::now(), Page::default());
        loop {
            if let Some(now) = self.evaluate::<Page>(&format!("look({})", json!(self.hidden))).await? {
                if (&now.url, &now.text, now.pictures) != (&page.url, &page.text, page.pictures) {
                    changed = Instant::now();
                }
                page = now;
            }
            let traffic = &self.tools.traffic;
            (page.broken_request, page.exceptions) = (traffic.broken.clone(), traffic.exceptions.clone());
            let is_loading = traffic.pending.values().any(|url| !url.is_empty()) || !page.loaded;
            let is_busy = is_loading || !traffic.pending.is_empty();
            let needed = match (page.is_blank(), is_busy) {
                (_, false) if page.status >= 400 || !page.is_document() => Duration::ZERO,
                (true, _) if is_loading => PATIENCE,
                (true, _) if page.has_scripts => BLANK_PATIENCE,
                (_, true) => CALM_WHILE_BUSY,
                (_, false) => CALM,
            };
            // A clock or a ticker never stops.
            let has_content = !page.is_blank() && began.elapsed() > 3 * CALM_WHILE_BUSY;
            if changed.elapsed() >= needed || has_content || began.elapsed() > PATIENCE {
                return Ok(page);
            }
            self.tools.listen(GLANCE).await?;
        }
    }

    /// `None` while the page is being replaced.
    async fn evaluate<T: DeserializeOwned>(&mut self, call: &str) -> Result<Option<T>> {
        let expression = format!("(() => {{ {HELPERS}\nreturn page.{call}; }})()");
        let answer = self.tools.call("Runtime.evaluate", json!({ "expression": expression, "returnByValue": true }));
        Ok(answer.await?.ok().and_then(|mut answer| serde_json::from_value(answer["result"]["value"].take()).ok()))
    }
}
