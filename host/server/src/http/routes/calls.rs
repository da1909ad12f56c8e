//! Calls to a sandbox's persistent shells.

use std::time::Duration;

use axum::Json;
use encoding_rs::{Decoder, UTF_8};
use prestage::Result;
use prestage::access::Role::{Launch, View};
use prestage::calls::{
    Answered, CallOutput, CancelCall, FinishSession, ListCalls, MAX_COMMAND_BYTES, MAX_FILE_BYTES, RunningCall,
    ShellCall,
};
use prestage::launch::Stream;
use prestage::model::{Call, LaunchId, Name, Outcome};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::run;
use crate::http::auth::digest;
use crate::http::fields::invalid;
use crate::http::idempotency;
use crate::http::page::{Page, Paging};
use crate::http::reply::text;
use crate::http::route::{Asked, Route};
use crate::http::stream::{Events, Resume, Sender};

pub fn routes() -> Vec<Route> {
    vec![
        Route::new("POST /v1/launches/{id}/calls", "call", Launch, call).max_body(2 * MAX_COMMAND_BYTES),
        Route::new("POST /v1/launches/{id}/calls/stream", "streamCall", Launch, stream)
            .with::<Resume>()
            .max_body(2 * MAX_COMMAND_BYTES)
            .about("Makes a call, and sends the events `started`, `stdout`, `stderr`, `omitted` and `answer`."),
        Route::new("GET /v1/launches/{id}/calls", "listCalls", View, list)
            .fixed(json!({ "after": 0, "limit": 0 }))
            .with::<Paging>(),
        Route::new("POST /v1/launches/{id}/calls/{call}/cancel", "cancelCall", Launch, run::<CancelCall>),
        Route::new("POST /v1/launches/{id}/finish", "finishSession", Launch, run::<FinishSession>),
    ]
}

/// Runs bash text in a shell that keeps its folder and exports between calls. It goes on if the client leaves.
#[derive(Deserialize, JsonSchema)]
struct NewCall {
    /// The launch.
    id: LaunchId,
    /// The text. Its input is empty.
    command: String,
    /// Which shell, in place of `main`. Each runs one call at a time, beside the others.
    shell: Option<Name>,
    /// The call's id, in place of one made from the `Idempotency-Key` header or a new one. A call whose id is known is
    /// answered, and never run again.
    call: Option<String>,
    /// End it after this long, with all that it started.
    timeout_ms: Option<u32>,
    /// The most bytes of each stream in the answer, in place of 1 MiB.
    #[schemars(range(max = MAX_FILE_BYTES))]
    max_output: Option<usize>,
}

impl NewCall {
    /// The journal of calls already answers each id once, so a key only has to become one.
    fn into_operation(self, asked: &Asked) -> Result<ShellCall> {
        let Self { id, command, shell, call, timeout_ms, max_output } = self;
        if max_output.is_some_and(|bytes| bytes > MAX_FILE_BYTES) {
            return Err(
                invalid(format!("`max_output` is at most {MAX_FILE_BYTES}")).hint("stream the call to get more")
            );
        }
        let holder = asked.holder()?.id();
        let keyed = idempotency::key(asked)?.map(|key| digest(&format!("{holder} {key}"))[..32].to_owned());
        let timeout = timeout_ms.map(|ms| Duration::from_millis(ms.into()));
        Ok(ShellCall { id, command, shell, call: call.or(keyed), timeout, max_output })
    }
}

/// A call with its answer. Sensitive variables are masked in it, and bytes that are not UTF-8 are replaced.
#[derive(Serialize, JsonSchema)]
struct CallAnswer {
    /// The call's id.
    call: String,
    /// Its exit code, or why there is none.
    outcome: Outcome,
    /// Its standard output. Where there was too much, a line in the middle says how much is left out.
    stdout: String,
    /// Its standard error, in the same way.
    stderr: String,
    /// How many bytes are left out.
    omitted: u64,
    /// How long it took.
    duration_ms: u64,
    /// What the caller should know, such as that the shell was replaced.
    notes: Vec<String>,
}

async fn call(asked: Asked, new: NewCall) -> Result<Json<CallAnswer>> {
    let answered = asked.run(new.into_operation(&asked)?).await?;
    let Answered { call, outcome, stdout, stderr, omitted, duration_ms, notes } = answered;
    Ok(Json(CallAnswer { call, outcome, stdout: text(&stdout), stderr: text(&stderr), omitted, duration_ms, notes }))
}

async fn list(asked: Asked, calls: ListCalls) -> Result<Json<Page<Call>>> {
    let paging = asked.options::<Paging>()?;
    let calls = asked.run(ListCalls { after: paging.cursor()?.unwrap_or(0), limit: paging.wanted()?, ..calls }).await?;
    paging.page(calls, |call| call.number).map(Json)
}

async fn stream(asked: Asked, new: NewCall) -> Result<Events> {
    let call = new.into_operation(&asked)?;
    let seen = match Resume::of(&asked)? {
        Some(_) if call.call.is_none() => {
            return Err(invalid("a call that is resumed needs its id").hint("give the `call` of its `started` event"));
        }
        Some(id) => id.parse().map_err(|_| invalid("the last event's id is not one of a call"))?,
        None => 0,
    };
    // A stream that is refused must not have run its command.
    let opening = Events::open(&asked)?;
    let running = asked.launcher()?.call(call).await?;
    Ok(opening.start(move |events| relay(running, seen, events)))
}

/// An event's id is how many bytes the call had written by its end. The first `seen` are passed over.
async fn relay(mut running: RunningCall, seen: u64, events: Sender) -> Result<()> {
    events.send("started", None, json!({ "call": running.id() })).await?;
    let mut streams = ["stdout", "stderr"].map(|name| (name, UTF_8.new_decoder_without_bom_handling()));
    let mut written = 0;
    loop {
        let to_pass = seen.saturating_sub(written);
        match running.next().await? {
            CallOutput::Bytes(stream, bytes) => {
                let (name, decoder) = &mut streams[usize::from(matches!(stream, Stream::Stderr))];
                let (passed, new) = bytes.split_at(bytes.len().min(to_pass as usize));
                written += bytes.len() as u64;
                decode(decoder, passed, false);
                if !new.is_empty() {
                    let text = decode(decoder, new, false);
                    events.send(name, Some(written.to_string()), json!({ "text": text })).await?;
                }
            }
            CallOutput::Omitted(bytes) => {
                written += bytes;
                if bytes > to_pass {
                    events.send("omitted", Some(written.to_string()), json!({ "bytes": bytes - to_pass })).await?;
                }
            }
            CallOutput::Ended(_, call) => {
                for (name, decoder) in &mut streams {
                    let text = decode(decoder, &[], true);
                    if !text.is_empty() {
                        events.send(name, None, json!({ "text": text })).await?;
                    }
                }
                return events.send("answer", None, call).await;
            }
        }
    }
}

/// A character that is cut by the end of `bytes` waits in the decoder for its rest.
fn decode(decoder: &mut Decoder, bytes: &[u8], is_last: bool) -> String {
    let mut text = String::with_capacity(decoder.max_utf8_buffer_length(bytes.len()).unwrap_or_default());
    let _ = decoder.decode_to_string(bytes, &mut text, is_last);
    text
}
