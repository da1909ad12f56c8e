//! `prestage serve` on a free port, and a client for it.
//!
//! ```ignore
//! let server = Server::start(&world);
//! let id = server.launch(json!({ "scope": "acme/web/shop" }));
//! server.with_token("view", "acme").delete(&format!("/v1/launches/{id}")).problem(403, "access.role");
//! ```

use std::marker::PhantomData;
use std::ops::Deref;
use std::sync::Arc;

use prestage::access::{CreateToken, Role};
use reqwest::header::HeaderMap;
use rustix::process::Signal;
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use super::process::PATIENCE;
use super::{Ran, Run, Running, World};

/// A running server. As a [`Client`], it has an admin token for all scopes. Dropping it is `kill -9`.
pub struct Server<'a> {
    pub process: Running,
    admin: Client,
    world: PhantomData<&'a World>,
}

impl<'a> Server<'a> {
    #[track_caller]
    pub fn start(world: &'a World) -> Self {
        Self::start_with(world, &[])
    }

    /// With more arguments for `prestage serve`.
    #[track_caller]
    pub fn start_with(world: &'a World, args: &[&str]) -> Self {
        let token = CreateToken { name: "test".parse().unwrap(), scope: None, role: Role::Admin, expires: None };
        let token = runtime().block_on(world.launcher().run(token)).unwrap().secret;
        let mut server = Self::without_token(world, args);
        server.admin = server.admin.bearing(&token);
        server
    }

    /// As a person first starts it.
    #[track_caller]
    pub fn without_token(world: &'a World, args: &[&str]) -> Self {
        let process = world.command(&[&["serve", "--listen", "127.0.0.1:0"], args].concat()).start();
        process.wait_for("Listening on ");
        let url = process.printed().lines().find_map(|line| line.strip_prefix("Listening on ")).unwrap().into();
        let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).read_timeout(2 * PATIENCE).build().unwrap();
        let admin = Client { url, token: String::new(), headers: Vec::new(), http, runtime: runtime().into() };
        Self { process, admin, world: PhantomData }
    }

    /// Sends it a signal, and waits for it to end.
    #[track_caller]
    pub fn stop(mut self, signal: Signal) -> Ran {
        self.process.signal(signal);
        self.process.finish()
    }
}

impl Deref for Server<'_> {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.admin
    }
}

/// It reads only while a test waits for it, so a stream that is left alone really is not read.
fn runtime() -> Runtime {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap()
}

#[derive(Clone)]
pub struct Client {
    /// `http://ADDRESS:PORT`.
    pub url: String,
    /// Empty for none.
    pub token: String,
    headers: Vec<(String, String)>,
    http: reqwest::Client,
    runtime: Arc<Runtime>,
}

impl Client {
    pub fn bearing(&self, token: &str) -> Self {
        Self { token: token.into(), ..self.clone() }
    }

    /// A client with a new token.
    #[track_caller]
    pub fn with_token(&self, role: &str, scope: &str) -> Self {
        let token = self.post("/v1/tokens", json!({ "name": role, "role": role, "scope": scope })).ok();
        self.bearing(token["secret"].as_str().unwrap())
    }

    pub fn with_header(&self, name: &str, value: &str) -> Self {
        Self { headers: [&self.headers[..], &[(name.into(), value.into())]].concat(), ..self.clone() }
    }

    /// Sends a request, and waits only for the head of its answer.
    fn begin(&self, method: &str, path: &str, body: Vec<u8>) -> reqwest::Result<reqwest::Response> {
        let mut request = self.http.request(method.parse().unwrap(), format!("{}{path}", self.url));
        if !body.is_empty() && self.headers.iter().all(|(name, _)| name != "content-type") {
            request = request.header("content-type", "application/json");
        }
        if !self.token.is_empty() {
            request = request.bearer_auth(&self.token);
        }
        let request = self.headers.iter().fold(request, |request, (name, value)| request.header(name, value));
        self.runtime.block_on(async { request.body(body).send().await })
    }

    /// The body of a stream that opens is left unread.
    #[track_caller]
    pub fn send(&self, method: &str, path: &str, body: impl Into<Vec<u8>>) -> Answer {
        let response = self.begin(method, path, body.into()).unwrap();
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        let is_stream = headers.get("content-type").is_some_and(|it| it == "text/event-stream");
        let bytes = if is_stream { Vec::new() } else { self.runtime.block_on(response.bytes()).unwrap().into() };
        Answer { request: format!("{method} {path}"), status, headers, bytes }
    }

    /// `None` if the server is not there, or goes before it has answered.
    pub fn try_post(&self, path: &str, body: &Value) -> Option<Answer> {
        let response = self.begin("POST", path, body.to_string().into()).ok()?;
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        let bytes = self.runtime.block_on(response.bytes()).ok()?.into();
        Some(Answer { request: format!("POST {path}"), status, headers, bytes })
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Answer {
        self.send("GET", path, "")
    }

    #[track_caller]
    pub fn delete(&self, path: &str) -> Answer {
        self.send("DELETE", path, "")
    }

    #[track_caller]
    pub fn post(&self, path: &str, body: Value) -> Answer {
        self.send("POST", path, body.to_string())
    }

    #[track_caller]
    pub fn put(&self, path: &str, body: Value) -> Answer {
        self.send("PUT", path, body.to_string())
    }

    #[track_caller]
    pub fn patch(&self, path: &str, body: Value) -> Answer {
        self.send("PATCH", path, body.to_string())
    }

    /// The items of a list's first page.
    #[track_caller]
    pub fn items(&self, path: &str) -> Vec<Value> {
        serde_json::from_value(self.get(path).ok()["items"].take()).unwrap()
    }

    /// Makes a launch that must become ready, and gives its id.
    #[track_caller]
    pub fn launch(&self, request: Value) -> String {
        let launch = self.post("/v1/launches", request).ok();
        assert_eq!(launch["status"], "ready", "{launch}");
        launch["id"].as_str().unwrap().into()
    }

    /// Makes a shell call, and gives its answer.
    #[track_caller]
    pub fn call(&self, launch: &str, command: &str) -> Value {
        self.post(&format!("/v1/launches/{launch}/calls"), json!({ "command": command })).ok()
    }

    #[track_caller]
    pub fn events(&self, path: &str) -> Events {
        self.stream("GET", path, "")
    }

    #[track_caller]
    pub fn stream(&self, method: &str, path: &str, body: impl Into<Vec<u8>>) -> Events {
        let response = self.begin(method, path, body.into()).unwrap();
        if response.status() != 200 {
            panic!("{method} {path}: {}", self.runtime.block_on(response.text()).unwrap());
        }
        Events { response, unread: Vec::new(), runtime: self.runtime.clone() }
    }
}

pub struct Answer {
    request: String,
    pub status: u16,
    pub headers: HeaderMap,
    pub bytes: Vec<u8>,
}

impl Answer {
    /// Its JSON, or null if it has none.
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.bytes).unwrap_or_default()
    }

    /// The JSON of an answer that must be a success.
    #[track_caller]
    pub fn ok(&self) -> Value {
        assert!((200..300).contains(&self.status), "{self}");
        self.json()
    }

    /// The JSON of an answer that must have this status.
    #[track_caller]
    pub fn is(&self, status: u16) -> Value {
        assert!(self.status == status, "expected {status} from {self}");
        self.json()
    }

    /// It must be this problem. Gives its `detail`.
    #[track_caller]
    pub fn problem(&self, status: u16, code: &str) -> String {
        let problem = self.is(status);
        assert!(problem["code"] == code && problem["status"] == status, "expected {code} from {self}");
        assert_eq!(self.header("content-type"), "application/problem+json");
        problem["detail"].as_str().unwrap().into()
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }
}

impl std::fmt::Display for Answer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}: {} {:.8000}", self.request, self.status, String::from_utf8_lossy(&self.bytes))
    }
}

/// An open stream. It ends when the server closes it.
pub struct Events {
    response: reqwest::Response,
    unread: Vec<u8>,
    runtime: Arc<Runtime>,
}

#[derive(Debug, Clone)]
pub struct Sent {
    pub name: String,
    pub id: Option<String>,
    pub data: Value,
}

impl Events {
    /// Reads up to and including the first timeline event of this kind.
    #[track_caller]
    pub fn until(&mut self, kind: &str) -> Vec<Sent> {
        let mut seen: Vec<Sent> = Vec::new();
        while seen.last().is_none_or(|event| event.data["kind"] != kind) {
            let Some(event) = self.next() else { panic!("the stream ended without {kind}: {seen:?}") };
            seen.push(event);
        }
        seen
    }
}

impl Iterator for Events {
    type Item = Sent;

    fn next(&mut self) -> Option<Sent> {
        // The server's comments keep a connection from ever timing out.
        let deadline = tokio::time::Instant::now() + 2 * PATIENCE;
        let mut searched = 0;
        loop {
            let Some(end) = self.unread[searched..].windows(2).position(|pair| pair == b"\n\n") else {
                searched = self.unread.len().saturating_sub(1);
                let chunk = async { tokio::time::timeout_at(deadline, self.response.chunk()).await };
                self.unread.extend(self.runtime.block_on(chunk).expect("no event came").ok()??);
                continue;
            };
            let block =
                String::from_utf8(self.unread.drain(..std::mem::take(&mut searched) + end + 2).collect()).unwrap();
            let field = |name: &str| block.lines().find_map(|line| line.strip_prefix(name)).map(String::from);
            if let Some((name, data)) = field("event: ").zip(field("data: ")) {
                return Some(Sent { name, id: field("id: "), data: serde_json::from_str(&data).unwrap() });
            }
        }
    }
}
