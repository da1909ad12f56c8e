//! A model that follows a script, behind either API. It refuses what each API's reference says that it refuses.

use std::collections::VecDeque;
use std::io::{BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::support::{World, request_head};

pub const API_KEY: &str = "model-key-damson-5512";

#[derive(Clone, Copy, PartialEq)]
pub enum Api {
    Anthropic,
    OpenAi,
}

pub enum Turn {
    Say(&'static str),
    Call(&'static str, Value),
    Refuse(u16, &'static str),
}

#[derive(Default)]
pub struct Seen {
    pub requests: Vec<Value>,
    pub billed: u64,
}

/// Makes it the world's model. Once the script has ended, its turns are `afterwards`. It bills the most that it may.
pub fn serve(world: &mut World, api: Api, script: Vec<Turn>, afterwards: fn() -> Turn) -> Arc<Mutex<Seen>> {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let (name, base) = if api == Api::Anthropic { ("anthropic", "") } else { ("openai", "/v1") };
    world.set("PRESTAGE_MODEL", format!("{name}:scripted"));
    world.set(&format!("{}_BASE_URL", name.to_uppercase()), format!("http://{address}{base}"));
    world.set(&format!("{}_API_KEY", name.to_uppercase()), API_KEY);
    let (seen, mut script) = (Arc::new(Mutex::new(Seen::default())), VecDeque::from(script));
    let shared = seen.clone();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let (head, body) = read(&stream);
            let turn = fault(api, &head, &body).map(|fault| Turn::Refuse(400, fault));
            let turn = turn.or_else(|| script.pop_front()).unwrap_or_else(afterwards);
            let (status, answer) = answer(api, turn, body, &mut shared.lock().unwrap());
            let headers = "Content-Type: application/json\r\nRetry-After: 0\r\nConnection: close";
            write!(stream, "HTTP/1.1 {status} Scripted\r\n{headers}\r\n\r\n{answer}").unwrap();
        }
    });
    seen
}

fn read(stream: &TcpStream) -> (Vec<String>, Value) {
    let mut reader = BufReader::new(stream);
    let head = request_head(&mut reader);
    let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok()).unwrap();
    (head, serde_json::from_reader(reader.take(length)).unwrap())
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn fault(api: Api, head: &[String], body: &Value) -> Option<&'static str> {
    let has = |line: &str| head.iter().any(|sent| sent == line);
    let (messages, tools) = (items(&body["messages"]), items(&body["tools"]));
    let ids = |message: &Value, list: &str, key: &str| -> Vec<Value> {
        items(&message[list]).iter().map(|item| item[key].clone()).filter(Value::is_string).collect()
    };
    let rules = match api {
        Api::Anthropic => [
            (has("POST /v1/messages HTTP/1.1") && has("anthropic-version: 2023-06-01"), "wrong path or version"),
            (has(&format!("x-api-key: {API_KEY}")), "no key"),
            (body["max_tokens"].is_u64() && body["system"].is_string(), "max_tokens is required"),
            (tools.iter().all(|tool| tool["input_schema"]["type"] == "object"), "a tool has no input_schema"),
            (messages.iter().zip(["user", "assistant"].iter().cycle()).all(|(it, role)| it["role"] == *role), "roles"),
            (
                messages
                    .windows(2)
                    .all(|pair| ids(&pair[0], "content", "id") == ids(&pair[1], "content", "tool_use_id")),
                "each tool_use needs its tool_result in the next message",
            ),
        ],
        Api::OpenAi => [
            (has("POST /v1/chat/completions HTTP/1.1"), "wrong path"),
            (has(&format!("authorization: Bearer {API_KEY}")), "no key"),
            (body["max_tokens"].is_u64() != body["max_completion_tokens"].is_u64(), "give one limit"),
            (
                tools.iter().all(|tool| tool["type"] == "function" && tool["function"]["parameters"].is_object()),
                "tools",
            ),
            (messages.iter().all(|it| it["role"] != "tool" || it["content"].is_string()), "a tool's content is text"),
            (
                messages
                    .windows(2)
                    .all(|pair| ids(&pair[0], "tool_calls", "id").iter().all(|id| pair[1]["tool_call_id"] == *id)),
                "each tool call needs its tool message next",
            ),
        ],
    };
    rules.into_iter().find(|(holds, _)| !holds).map(|(_, fault)| fault)
}

/// A token for every four bytes of text.
fn count(value: &Value) -> u64 {
    match value {
        Value::String(text) if text.contains("iVBORw0KGgo") => 1400,
        Value::Array(list) => list.iter().map(count).sum(),
        Value::Object(fields) => fields.values().map(count).sum(),
        other => other.to_string().len() as u64 / 4 + 1,
    }
}

fn answer(api: Api, turn: Turn, body: Value, seen: &mut Seen) -> (u16, Value) {
    let (input, output) =
        (count(&body), body["max_tokens"].as_u64().or(body["max_completion_tokens"].as_u64()).unwrap_or(0));
    seen.requests.push(body);
    let id = format!("call_{}", seen.requests.len());
    let (content, message, reason) = match turn {
        Turn::Refuse(status, message) => {
            return (status, json!({"type": "error", "error": {"type": "x", "message": message}}));
        }
        Turn::Say(text) => (json!({"type": "text", "text": text}), json!({"content": text}), ["end_turn", "stop"]),
        Turn::Call(name, input) => {
            let call =
                json!({"id": id, "type": "function", "function": {"name": name, "arguments": input.to_string()}});
            let block = json!({"type": "tool_use", "id": id, "name": name, "input": input});
            (block, json!({"content": null, "tool_calls": [call]}), ["tool_use", "tool_calls"])
        }
    };
    seen.billed += input + output;
    let answer = match api {
        Api::Anthropic => {
            let usage = json!({"input_tokens": input - 300, "cache_creation_input_tokens": 100,
                "cache_read_input_tokens": 200, "output_tokens": output});
            json!({"type": "message", "role": "assistant", "content": [content], "stop_reason": reason[0], "usage": usage})
        }
        Api::OpenAi => {
            let usage = json!({"prompt_tokens": input, "completion_tokens": output, "total_tokens": input + output});
            json!({"choices": [{"index": 0, "message": message, "finish_reason": reason[1]}], "usage": usage})
        }
    };
    (200, answer)
}
