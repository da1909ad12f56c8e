//! Anthropic's Messages API and OpenAI's Chat Completions, as far as a conversation with tools needs them.

use base64::Engine;
use serde_json::{Value, json};

const CUT_OFF: &str = "the reply was cut off at its token limit";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Api {
    Anthropic,
    OpenAi,
}

pub struct Reply {
    pub text: String,
    pub calls: Vec<Call>,
    /// The reply as it goes back into the conversation.
    pub message: Option<Value>,
    /// All that was read and written, cached or not, if the server said.
    pub tokens: Option<u64>,
}

pub struct Call {
    pub id: String,
    pub name: String,
    pub input: Result<Value, String>,
}

/// What a tool gave.
pub struct Answer {
    pub id: String,
    pub text: String,
    pub png: Option<Vec<u8>>,
}

fn text_of(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}

impl Api {
    /// A request, less its limit on tokens.
    pub fn request(self, model: &str, system: &str, tools: &[(&str, &str, Value)], messages: &[Value]) -> Value {
        let tools = tools.iter().map(|(name, description, schema)| match self {
            Self::Anthropic => json!({ "name": name, "description": description, "input_schema": schema }),
            Self::OpenAi => {
                json!({ "type": "function", "function": { "name": name, "description": description, "parameters": schema } })
            }
        });
        let (mut body, mut messages) = (json!({ "model": model, "tools": Vec::from_iter(tools) }), messages.to_vec());
        match self {
            Self::Anthropic => {
                body["system"] = system.into();
                if let Some(block) = messages.last_mut().and_then(|last| last["content"].as_array_mut()?.last_mut()) {
                    block["cache_control"] = json!({ "type": "ephemeral" });
                }
            }
            Self::OpenAi => messages.insert(0, json!({ "role": "system", "content": system })),
        }
        body["messages"] = messages.into();
        body
    }

    pub fn user(self, text: &str) -> Value {
        match self {
            Self::Anthropic => json!({ "role": "user", "content": [{ "type": "text", "text": text }] }),
            Self::OpenAi => json!({ "role": "user", "content": text }),
        }
    }

    pub fn answers(self, answers: &[Answer], with_pictures: bool) -> Vec<Value> {
        let picture = |answer: &Answer| {
            answer
                .png
                .as_ref()
                .filter(|_| with_pictures)
                .map(|png| base64::engine::general_purpose::STANDARD.encode(png))
        };
        match self {
            Self::Anthropic => {
                let result = |answer: &Answer| {
                    let source = |data| json!({ "type": "base64", "media_type": "image/png", "data": data });
                    let image = picture(answer).map(|data| json!({ "type": "image", "source": source(data) }));
                    let content = [json!({ "type": "text", "text": answer.text })].into_iter().chain(image);
                    json!({ "type": "tool_result", "tool_use_id": answer.id, "content": Vec::from_iter(content) })
                };
                vec![json!({ "role": "user", "content": Vec::from_iter(answers.iter().map(result)) })]
            }
            // A tool's message holds only text, so pictures follow in one from the user.
            Self::OpenAi => {
                let results =
                    answers.iter().map(|it| json!({ "role": "tool", "tool_call_id": it.id, "content": it.text }));
                let pictures = answers.iter().filter_map(picture).map(|data| {
                    let image = json!({ "url": format!("data:image/png;base64,{data}"), "detail": "low" });
                    json!({ "role": "user", "content": [{ "type": "image_url", "image_url": image }] })
                });
                results.chain(pictures).collect()
            }
        }
    }

    /// `None` if the body is not this API's.
    pub fn reply(self, body: &Value) -> Option<Reply> {
        let usage = |name: &str| body["usage"][name].as_u64();
        match self {
            Self::Anthropic => {
                let blocks = body["content"].as_array()?;
                let of = |kind: &'static str| blocks.iter().filter(move |block| block["type"] == kind);
                let call = |block: &Value| Call {
                    id: text_of(&block["id"]),
                    name: text_of(&block["name"]),
                    input: if body["stop_reason"] == "max_tokens" {
                        Err(CUT_OFF.into())
                    } else {
                        Ok(block["input"].clone())
                    },
                };
                let cached = ["cache_creation_input_tokens", "cache_read_input_tokens"].into_iter().filter_map(usage);
                let counts = usage("input_tokens").zip(usage("output_tokens"));
                Some(Reply {
                    text: of("text").map(|block| text_of(&block["text"])).collect(),
                    calls: of("tool_use").map(call).collect(),
                    message: (!blocks.is_empty()).then(|| json!({ "role": "assistant", "content": blocks })),
                    tokens: counts.map(|(input, output)| cached.chain([input, output]).fold(0, u64::saturating_add)),
                })
            }
            Self::OpenAi => {
                let choice = &body["choices"][0];
                let mut message = Value::from(choice["message"].as_object()?.clone());
                let (text, mut calls) = (text_of(&message["content"]), Vec::new());
                for (place, call) in message["tool_calls"].as_array_mut().into_iter().flatten().enumerate() {
                    let input = match &call["function"]["arguments"] {
                        _ if choice["finish_reason"] == "length" => Err(CUT_OFF.into()),
                        Value::String(text) => serde_json::from_str(text).map_err(|error| format!("bad JSON: {error}")),
                        other => Ok(other.clone()),
                    };
                    let name = text_of(&call["function"]["name"]);
                    let id = call["id"].as_str().map_or(format!("call_{place}"), String::from);
                    // Some servers parse the history, and would refuse it for one broken call.
                    let arguments = input.as_ref().map_or("{}".into(), Value::to_string);
                    let call = call.as_object_mut()?;
                    call.insert("function".into(), json!({ "name": name, "arguments": arguments }));
                    call.insert("id".into(), id.clone().into());
                    calls.push(Call { id, name, input });
                }
                let mut kept = json!({ "role": "assistant", "content": text });
                if !calls.is_empty() {
                    kept["tool_calls"] = message["tool_calls"].take();
                }
                let counts = usage("prompt_tokens").zip(usage("completion_tokens"));
                // Some servers count reasoning in the total alone.
                let tokens = counts.map(|(input, output)| input.saturating_add(output)).max(usage("total_tokens"));
                Some(Reply { text, calls, message: Some(kept), tokens })
            }
        }
    }
}
