//! The makers' own packages. Once installed, they run in a network in which there is only a mock of their models.

use std::io::{BufReader, Read, Write};
use std::net::TcpStream;
use std::thread;

use serde_json::{Value, json};

use crate::broker::lab::Lab;
use crate::images::standard;
use crate::support::{Run, request_head};

const MODEL: &str = "192.0.2.2:8080";

const SETUP: &str = r#"cat >>$PS_ENV <<END
CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1
GEMINI_CLI_TRUST_WORKSPACE=true
END
sudo mkdir /etc/codex /etc/gemini-cli
sudo tee /etc/codex/config.toml >/dev/null <<END
model_provider = "mock"
analytics.enabled = false
features = { plugins = false, apps = false }
model_providers.mock = { name = "mock", base_url = "https://model.example.test/v1", requires_openai_auth = true }
END
sudo tee /etc/gemini-cli/settings.json >/dev/null <<END
{"privacy": {"usageStatisticsEnabled": false}, "security": {"auth": {"selectedType": "gemini-api-key"}}}
END
"#;

/// Answers in the streaming format that the path calls for, with what it found in the request.
fn answer(stream: TcpStream) -> std::io::Result<()> {
    let mut reader = BufReader::new(&stream);
    let head = request_head(&mut reader);
    let length = head.iter().find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
    let mut body = String::new();
    reader.take(length.unwrap_or(0)).read_to_string(&mut body)?;
    let head = head.join("\n");
    let text = format!("key={} recalled={}", head.contains("tangerine-90417x"), body.contains("kumquat"));
    let events: Value = if head.contains("/messages") {
        let usage = json!({"input_tokens": 1, "output_tokens": 1});
        json!([
            {"type": "message_start", "message": {"id": "m", "role": "assistant", "model": "m", "content": [], "usage": usage}},
            {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
            {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": text}},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": usage},
            {"type": "message_stop"},
        ])
    } else if head.contains("/responses") {
        let item = json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]});
        json!([{"type": "response.output_item.done", "item": item}, {"type": "response.completed", "response": {"id": "r"}}])
    } else {
        json!([{"candidates": [{"content": {"role": "model", "parts": [{"text": text}]}, "finishReason": "STOP"}]}])
    };
    let name = |event: &Value| event["type"].as_str().map(|name| format!("event: {name}\n")).unwrap_or_default();
    let body: String = events.as_array().unwrap().iter().map(|it| format!("{}data: {it}\n\n", name(it))).collect();
    write!(&stream, "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\nconnection: close\r\n\r\n{body}")
}

/// In an image that has no Node, the key reaches the model by way of the broker, and a second launch goes on with the
/// first's conversation.
fn converses(preset: &str, version: &str, first: &str, second: &str) {
    let mut world = standard::world();
    world.set("PRESTAGE_IMAGE", "base");
    world.command(&["agent", "update", preset, "--to", version]).start().slow().finish().ok();

    let lab = Lab::around(world);
    let (world, listener) = (&lab.world, lab.outside.listen(MODEL));
    thread::spawn(move || listener.incoming().flatten().for_each(|stream| drop(thread::spawn(|| answer(stream)))));

    let (repo, setup) = (world.repo("shop", &[]), world.script(SETUP));
    let in_repo = |line: &str| {
        let mut command = world.command(&[]);
        command.args(shlex::split(line).unwrap()).current_dir(repo.path());
        command
    };
    in_repo(&format!("agent set {preset}")).finish().ok();
    let key = in_repo("agent show --json").finish().ok().json()["key"].as_str().unwrap().to_owned();
    in_repo(&format!("env set {key} --sensitive")).finish_with("tangerine-90417x").ok();
    for prefix in ["ANTHROPIC", "GOOGLE_GEMINI", "OPENAI"] {
        in_repo(&format!("env set {prefix}_BASE_URL=https://model.example.test")).finish().ok();
    }
    for arguments in [first, second] {
        let run = format!("run --script {setup} -- {preset} {arguments}");
        let ran = in_repo(&run).start().slow().finish().ok().says("key=true recalled=true");
        ran.never_says("could not keep").never_says("holds the real");
    }
}

#[test]
fn claude_code_takes_its_key_and_continues_in_the_next_launch() {
    converses("claude", "2.1.358", "-p kumquat", "--continue -p again");
}

#[test]
fn codex_takes_its_key_and_continues_in_the_next_launch() {
    converses("codex", "0.177.4", "exec kumquat", "exec resume --last again");
}

#[test]
fn gemini_cli_takes_its_key_and_continues_in_the_next_launch() {
    converses("gemini", "0.72.0", "-m gemini-2.5-flash -p kumquat", "-m gemini-2.5-flash --resume latest -p again");
}
