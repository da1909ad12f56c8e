//! Server-sent events.

use serde_json::{Value, json};

use super::sessions::sign_in;
use super::{AT_SHOP, GATE, SHOP, add_profile, open_gate};
use crate::support::{Run, Sent, Server, World, eventually};

fn data_of<'a>(events: impl IntoIterator<Item = &'a Sent>, name: &str) -> Vec<Value> {
    events.into_iter().filter(|event| event.name == name).map(|event| event.data.clone()).collect()
}

fn joined(events: &[Sent], name: &str, field: &str) -> String {
    data_of(events, name).iter().map(|data| data[field].as_str().unwrap()).collect()
}

#[test]
fn a_stream_resumed_after_any_event_loses_and_repeats_nothing() {
    let world = World::new();
    let server = Server::start(&world);
    add_profile(&server, "for step in 1 2 3; do echo ::step::Step $step; seq $step 2000; sleep 0.1; done");
    let id = server.post("/v1/launches", json!({ "scope": SHOP, "wait": false })).is(202)["id"].take();
    let launch = format!("/v1/launches/{}", id.as_str().unwrap());
    let path = format!("{launch}/events?output=true");
    let mut stream = server.events(&path);
    let mut live = stream.until("ready");
    server.delete(&launch).ok();
    live.extend(stream);
    assert_eq!(live.pop().unwrap().name, "end");

    let (timeline, log) = (server.items(&format!("{launch}/timeline")), server.get(&format!("{launch}/log")).ok());
    assert!(log["lines"].as_str().unwrap().ends_with("1999\n2000\n"));
    for (index, last) in live.iter().enumerate().filter_map(|(index, event)| Some((index, event.id.as_ref()?))) {
        // A browser that comes back still has its first id in the URL.
        let rest = server.with_header("last-event-id", last).events(&format!("{path}&last_event_id=0"));
        let all: Vec<_> = live[..=index].iter().cloned().chain(rest).collect();
        assert_eq!(data_of(&all, "timeline"), timeline, "after {last}");
        assert_eq!(joined(&all, "output", "lines"), log["lines"], "after {last}");
    }
    server.get(&format!("{path}&last_event_id=first")).problem(400, "http.request");
}

#[test]
fn a_script_is_seen_while_it_runs_even_if_another_process_launched_it() {
    let world = World::new();
    let server = Server::start(&world);
    let script = world.script("echo ::step::Ask; printf 'Proceed? '; sleep 600");
    let _launching = world.command(&["launch", "--no-repo", "--script", &script]).start();
    eventually("the launch", || !server.items("/v1/launches").is_empty());
    let launch = format!("/v1/launches/{}", server.items("/v1/launches")[0]["id"].as_str().unwrap());
    let mut events = server.events(&format!("{launch}/events?output=true"));
    events.find(|event| event.data["partial"] == "Proceed? ").unwrap();
    server.post(&format!("{launch}/stop"), json!({})).ok();
    events.until("failed");
    assert_eq!(events.last().unwrap().name, "end");
}

#[test]
fn a_reader_that_has_stalled_holds_nobody_up_and_misses_no_event() {
    let world = World::new();
    let server = Server::start(&world);
    // More than the sockets between the two can hold.
    add_profile(&server, r#"head -c 5000000 /dev/zero | tr '\0' '"' | fold -w 200"#);
    let id = server.launch(json!({ "scope": SHOP }));
    let path = format!("/v1/launches/{id}/events");
    let (stalled, prompt) = (server.events(&format!("{path}?output=true")), server.events(&path));
    (0..50).for_each(|_| drop(server.call(&id, "true")));
    server.delete(&format!("/v1/launches/{id}")).ok();
    let seen = data_of(&prompt.collect::<Vec<_>>(), "timeline");
    assert_eq!(seen.iter().filter(|event| event["kind"] == "call_finished").count(), 50);
    assert_eq!(data_of(&stalled.collect::<Vec<_>>(), "timeline"), seen);
}

#[test]
fn a_stream_ends_when_its_token_is_revoked_or_its_session_ends() {
    let world = World::new();
    let server = Server::start(&world);
    server.put(AT_SHOP, json!({})).ok();
    let path = format!("/v1/launches/{}/events", server.launch(json!({ "scope": SHOP })));
    let (viewer, (browser, csrf)) = (server.with_token("view", SHOP), sign_in(&server));
    let (by_token, by_cookie) = (viewer.events(&path), browser.events(&path));
    server.delete(&format!("/v1/tokens/{}", viewer.get("/v1/session").ok()["id"].as_str().unwrap())).ok();
    browser.with_header("x-csrf-token", &csrf).delete("/v1/session").ok();
    for last in [by_token.last().unwrap(), by_cookie.last().unwrap()] {
        assert_eq!((&last.name[..], &last.data["status"]), ("problem", &json!(401)));
    }
}

#[test]
fn a_stream_past_the_limit_is_refused_and_runs_nothing_until_another_closes() {
    let world = World::new();
    let server = Server::start_with(&world, &["--streams", "2"]);
    let launch = format!("/v1/launches/{}", server.launch(json!({})));
    let path = format!("{launch}/events");
    let (_kept, closed) = (server.events(&path), server.events(&path));
    server.post(&format!("{launch}/calls/stream"), json!({ "command": "true" })).problem(429, "http.limit");
    assert_eq!(server.items(&format!("{launch}/calls")).len(), 0);
    drop(closed);
    eventually("room for a stream", || server.get(&path).status == 200);
}

#[test]
fn a_streamed_call_is_resumed_in_the_middle_of_a_character() {
    let world = World::new();
    let server = Server::start(&world);
    let id = server.launch(json!({}));
    let path = format!("/v1/launches/{id}/calls/stream");
    let command = format!(r"printf 'caf\303'; {{ {GATE}; }} >/dev/null; printf '\251 au lait'; echo oh >&2; exit 4");
    let mut first = server.stream("POST", &path, json!({ "command": command }).to_string());
    let (call, head) = (first.next().unwrap().data["call"].take(), first.next().unwrap());
    drop(first);
    open_gate(&server, &id);

    let resumed = server.with_header("last-event-id", head.id.as_ref().unwrap());
    resumed.post(&path, json!({ "command": command })).problem(400, "http.request");
    let rest = resumed.stream("POST", &path, json!({ "command": command, "call": call }).to_string());
    let all: Vec<_> = std::iter::once(head).chain(rest).collect();
    assert_eq!(
        (joined(&all, "stdout", "text"), joined(&all, "stderr", "text")),
        ("café au lait".into(), "oh\n".into())
    );
    assert_eq!(data_of(&all, "answer")[0]["outcome"]["code"], 4);
}
