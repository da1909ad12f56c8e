//! The DevTools protocol over the browser's standard streams, so that it opens no port.

use std::collections::HashMap;
use std::time::Duration;

use prestage_model::{Error, LaunchId, Result};
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio::time::{Instant, timeout_at};
use tokio_util::task::AbortOnDropHandle;

use crate::Launcher;
use crate::launch::{Exec, Input, Output, Process, Stream};
use crate::setup::record::local_url;

/// Chromium's own sandbox needs privileges that it lacks here, and it is inside ours.
const START: &str = r#"home=/opt/prestage-browser; own=$(mktemp -d)
LD_LIBRARY_PATH=$home/lib FONTCONFIG_FILE=$home/fonts.conf HOME=$own LD_PRELOAD= exec $home/chromium-headless-shell \
  --remote-debugging-pipe --user-data-dir="$own" --window-size=1280,800 --hide-scrollbars --allow-insecure-localhost \
  --no-sandbox --no-zygote --disable-gpu --disable-dev-shm-usage --disable-quic --no-first-run --disable-sync \
  --disable-background-networking --disable-component-update --disable-breakpad 3<&0 4>&1 >&2 </dev/null"#;

/// A development server may compile for this long before its first answer.
const CALL_PATIENCE: Duration = Duration::from_secs(120);
const MAX_MESSAGE_BYTES: usize = 32 << 20;
const MAX_EXCEPTIONS: usize = 3;
const MAX_EXCEPTION_BYTES: usize = 4000;
/// The kinds of request that a page's content waits for.
const AWAITED: [&str; 5] = ["Document", "Script", "Stylesheet", "XHR", "Fetch"];

/// What the page has asked of the network.
#[derive(Default)]
pub struct Traffic {
    /// The URLs that are on their way, by request. An open WebSocket has an empty one.
    pub pending: HashMap<String, String>,
    /// That of the first document.
    pub status: Option<u16>,
    pub broken: Option<String>,
    pub exceptions: Vec<String>,
}

/// One tab. Dropping it hangs up on the browser.
pub struct DevTools {
    input: Input,
    messages: mpsc::Receiver<Result<Value>>,
    _reader: AbortOnDropHandle<()>,
    calls: u64,
    session: Option<Value>,
    pub traffic: Traffic,
}

impl DevTools {
    pub async fn start(launcher: &Launcher, id: &LaunchId) -> Result<Self> {
        // Masking a password such as `id` would break the protocol, so what is read is masked where it is used.
        let argv = ["bash", "-c", START].map(String::from).into();
        let process = launcher.start_process(id, Exec { argv, input: true, ..Exec::default() }, false).await?;
        let (input, (sender, messages)) = (process.input(), mpsc::channel(256));
        let _reader = AbortOnDropHandle::new(tokio::spawn(async move {
            let _ = sender.send(Err(read(process, &sender).await)).await;
        }));
        let mut tools = Self { input, messages, _reader, calls: 0, session: None, traffic: Traffic::default() };
        let tab = tools.expect("Target.createTarget", json!({ "url": "about:blank" })).await?;
        let attach = json!({ "targetId": tab["targetId"], "flatten": true });
        tools.session = Some(tools.expect("Target.attachToTarget", attach).await?["sessionId"].take());
        for domain in ["Page", "Runtime", "Network"] {
            tools.expect(&format!("{domain}.enable"), json!({})).await?;
        }
        Ok(tools)
    }

    /// A call that has no good reason to fail.
    pub async fn expect(&mut self, method: &str, params: Value) -> Result<Value> {
        self.call(method, params).await?.map_err(|reason| failure(format!("failed at {method}: {reason}")))
    }

    /// The inner error is the browser's refusal, or its silence.
    pub async fn call(&mut self, method: &str, params: Value) -> Result<Result<Value, String>> {
        let (id, deadline) = (self.send(method, params).await, Instant::now() + CALL_PATIENCE);
        while let Some(mut message) = self.next(deadline).await? {
            if message["id"] == id {
                return Ok(message["error"]["message"]
                    .as_str()
                    .map(String::from)
                    .map_or(Ok(message["result"].take()), Err));
            }
        }
        Ok(Err(format!("nothing came in {} s", CALL_PATIENCE.as_secs())))
    }

    pub async fn listen(&mut self, time: Duration) -> Result<()> {
        let deadline = Instant::now() + time;
        while self.next(deadline).await?.is_some() {}
        Ok(())
    }

    async fn send(&mut self, method: &str, params: Value) -> u64 {
        self.calls += 1;
        let mut message = json!({ "id": self.calls, "method": method, "params": params });
        if let Some(session) = &self.session {
            message["sessionId"] = session.clone();
        }
        self.input.write(format!("{message}\0").as_bytes()).await;
        self.calls
    }

    async fn next(&mut self, deadline: Instant) -> Result<Option<Value>> {
        let Ok(message) = timeout_at(deadline, self.messages.recv()).await else { return Ok(None) };
        let message = message.unwrap_or_else(|| Err(failure("has ended".into())))?;
        match message["method"].as_str() {
            Some("Page.javascriptDialogOpening") => {
                self.send("Page.handleJavaScriptDialog", json!({ "accept": true })).await;
            }
            Some(event) => self.traffic.note(event, &message["params"]),
            None => {}
        }
        Ok(Some(message).filter(|message| message["id"].is_u64() || Instant::now() < deadline))
    }
}

impl Traffic {
    fn note(&mut self, event: &str, about: &Value) {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let (request, kind) = (text(&about["requestId"]), text(&about["type"]));
        let own = self.pending.get(&request).and_then(|url| local_url(url)).filter(|_| kind != "Document");
        match event {
            "Network.requestWillBeSent" if AWAITED.contains(&kind.as_str()) => {
                self.pending.insert(request, text(&about["request"]["url"]));
            }
            // Content may come through it at any time.
            "Network.webSocketCreated" => drop(self.pending.insert(request, String::new())),
            "Network.webSocketClosed" => drop(self.pending.remove(&request)),
            "Network.responseReceived" => match (about["response"]["status"].as_u64().unwrap_or_default(), own) {
                (status, _) if kind == "Document" => self.status = self.status.or(status.try_into().ok()),
                // A development server answers 504 while it prepares a script, and then reloads the page.
                (status @ 500.., Some(url)) if status != 504 => {
                    self.broken = Some(format!("its request for {} got status {status}", url.path()));
                }
                _ => {}
            },
            "Network.loadingFinished" | "Network.loadingFailed" => {
                if let Some(url) = own.filter(|_| about["errorText"] == "net::ERR_CONNECTION_REFUSED") {
                    self.broken = Some(format!("nothing listens at {}", url.origin().ascii_serialization()));
                }
                self.pending.remove(&request);
            }
            "Runtime.exceptionThrown" if self.exceptions.len() < MAX_EXCEPTIONS => {
                // Cutting it short could leave part of a secret that masking would not know.
                let description = text(&about["exceptionDetails"]["exception"]["description"]);
                self.exceptions.extend(Some(description).filter(|it| it.len() < MAX_EXCEPTION_BYTES));
            }
            _ => {}
        }
    }
}

/// Passes messages on, and gives the reason why no more will come.
async fn read(mut process: Process, messages: &mpsc::Sender<Result<Value>>) -> Error {
    let (mut open, mut complaint) = (Vec::new(), Vec::new());
    loop {
        match process.next().await {
            Ok(Output::Bytes(Stream::Stderr, bytes)) => complaint = bytes,
            Ok(Output::Bytes(Stream::Stdout, bytes)) => {
                for part in bytes.split_inclusive(|byte| *byte == 0) {
                    open.extend(part);
                    if open.pop_if(|byte| *byte == 0).is_some()
                        && let Ok(message) = serde_json::from_slice(&std::mem::take(&mut open))
                    {
                        let _ = messages.send(Ok(message)).await;
                    }
                }
                if open.len() > MAX_MESSAGE_BYTES {
                    return failure(format!("sent a message of over {} MiB", MAX_MESSAGE_BYTES >> 20));
                }
            }
            Ok(Output::Ended(_)) => {
                return failure(format!("ended: {:.500}", String::from_utf8_lossy(&complaint).trim()));
            }
            Err(error) => return error,
        }
    }
}

fn failure(what: String) -> Error {
    Error::new("setup.browser", format!("the browser {what}"))
        .hint("run `prestage setup` again; `prestage image rm setup-browser` has the browser installed anew")
}
