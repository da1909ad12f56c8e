//! The official Python SDK's client, in front of `prestage mcp`.

use serde_json::{Value, json};

use super::{PRESTAGE, Run, Running, World, command_lines, eventually, project_path};

pub struct McpClient {
    pub bridge: Running,
    answers: usize,
}

impl McpClient {
    /// `mode` is the SDK's: `auto` takes the newest protocol, and `legacy` the one with a handshake.
    pub fn new(world: &World, mode: &str, dir: &str, places: &[&str]) -> Self {
        let mut python = world.program(project_path("target/tools/bin/python"));
        python.args([&project_path("tests/cli/mcp/client.py"), mode, PRESTAGE, "mcp"]).args(places).current_dir(dir);
        Self { bridge: python.start(), answers: 0 }
    }

    fn send(&mut self, tool: &str, arguments: Value, held: bool) {
        self.bridge.write(format!("{}\n", json!({ "tool": tool, "arguments": arguments, "held": held })));
    }

    fn answer(&mut self) -> Value {
        let answers = || {
            let printed = self.bridge.printed();
            printed.lines().filter_map(|line| serde_json::from_str(line).ok()).collect::<Vec<Value>>()
        };
        eventually("an answer", || answers().len() > self.answers);
        let answer = answers().swap_remove(self.answers);
        self.answers += 1;
        answer
    }

    pub fn call(&mut self, tool: &str, arguments: Value) -> Value {
        self.send(tool, arguments, false);
        self.answer()
    }

    #[track_caller]
    pub fn text(&mut self, tool: &str, arguments: Value, is_error: bool) -> String {
        let answer = self.call(tool, arguments);
        assert_eq!(answer["is_error"], is_error, "{answer}");
        answer["text"].as_str().unwrap().into()
    }

    #[track_caller]
    pub fn ok(&mut self, tool: &str, arguments: Value) -> String {
        self.text(tool, arguments, false)
    }

    #[track_caller]
    pub fn json(&mut self, tool: &str, arguments: Value) -> Value {
        serde_json::from_str(&self.ok(tool, arguments)).unwrap()
    }

    #[track_caller]
    pub fn fails(&mut self, tool: &str, arguments: Value, saying: &str) {
        let text = self.text(tool, arguments, true);
        assert!(text.contains(saying), "{text}");
    }

    /// Cancels the call once it has started `process`, which must then end.
    pub fn cancel(&mut self, tool: &str, arguments: Value, process: &str) {
        let is_running = || command_lines().any(|(_, line)| line == process);
        self.send(tool, arguments, true);
        eventually(process, is_running);
        self.bridge.write("cancel\n");
        self.answer();
        eventually("its end", || !is_running());
    }
}
