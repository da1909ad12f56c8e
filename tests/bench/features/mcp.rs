//! The least MCP client, so that a round trip's time is the server's.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};

use serde_json::{Value, json};

use crate::measure::milliseconds;
use crate::support::World;

pub struct Client {
    server: Child,
    answers: BufReader<ChildStdout>,
    sent: usize,
}

impl Client {
    pub fn start(world: &World, place: &str) -> Self {
        let mut server = world.command(&["mcp", place]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut client = Self { answers: BufReader::new(server.stdout.take().unwrap()), server, sent: 0 };
        let about = json!({ "name": "bench", "version": "1" });
        client.ask("initialize", json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": about }));
        client.send(&format!("{}\n", json!({ "jsonrpc": "2.0", "method": "notifications/initialized" })));
        client
    }

    /// The time and the text of a call that must succeed.
    pub fn call(&mut self, tool: &str, arguments: Value) -> (f64, String) {
        let (time, result) = self.ask("tools/call", json!({ "name": tool, "arguments": arguments }));
        assert_ne!(result["isError"], true, "{result}");
        (time, result["content"][0]["text"].as_str().unwrap().into())
    }

    fn ask(&mut self, method: &str, params: Value) -> (f64, Value) {
        self.sent += 1;
        let request = format!("{}\n", json!({ "jsonrpc": "2.0", "id": self.sent, "method": method, "params": params }));
        let (time, mut answer) = milliseconds(|| {
            self.send(&request);
            let mut messages = (&mut self.answers).lines().map(|line| line.unwrap().parse::<Value>().unwrap());
            messages.find(|message| message["id"] == self.sent).expect("the server has ended")
        });
        assert!(answer["error"].is_null(), "{answer}");
        (time, answer["result"].take())
    }

    fn send(&mut self, line: &str) {
        self.server.stdin.as_mut().unwrap().write_all(line.as_bytes()).unwrap();
    }
}

impl Drop for Client {
    /// Waiting closes its input, which ends it.
    fn drop(&mut self) {
        _ = self.server.wait();
    }
}
