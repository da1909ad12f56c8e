//! Launches, their calls and their files.

use std::io::Write;
use std::net::TcpStream;
use std::sync::mpsc;

use rustix::process::Signal;
use serde_json::{Value, json};

use super::{AT_SHOP, GATE, SHOP, add_profile, serve_git, serve_git_after};
use crate::support::{Client, Server, World, eventually, with_time_enough};

#[test]
fn work_is_done_kept_through_stop_and_restart_and_pushed() {
    let world = World::new();
    let (server, repo) = (Server::start(&world), world.repo("shop", &[("README.md", "hello\n")]));
    add_profile(&server, "echo MODE=test >> $PS_ENV");
    let id = server.launch(json!({ "scope": SHOP, "repository": { "url": serve_git(&world, &repo) } }));
    let at = |part: &str| format!("/v1/launches/{id}{part}");

    let answer = server.call(&id, "echo $MODE; printf 'a\\377' >&2; exit 3");
    assert_eq!((&answer["stdout"], &answer["stderr"]), (&json!("test\n"), &json!("a\u{fffd}")));
    assert_eq!(answer["outcome"], json!({ "result": "exited", "code": 3 }));
    server.patch(&at("/files"), json!({ "path": "README.md", "old": "hello", "new": "goodbye" })).ok();
    assert!(server.get(&at("/diff")).ok()["patch"].as_str().unwrap().contains("+goodbye"));
    server.delete(&at("")).problem(409, "work.unpulled");

    assert_eq!(server.post(&at("/stop"), json!({})).ok()["status"], "stopped");
    server.post(&at("/calls"), json!({ "command": "true" })).problem(409, "launch.stopped");
    assert_eq!(server.post(&at("/start"), json!({})).ok()["status"], "ready");
    assert_eq!(server.post(&at("/restart"), json!({})).ok()["status"], "ready");
    server.call(&id, "git commit -qam Leave");
    server.post(&at("/push"), json!({ "branch": "work" })).ok();
    assert_eq!(repo.git(&["show", "work:README.md"]), "goodbye");
    assert_eq!(server.delete(&at("")).ok()["status"], "removed");
}

#[test]
fn a_file_goes_in_and_out_byte_for_byte_and_is_never_a_page() {
    let world = World::new();
    let server = Server::start(&world);
    let file = format!("/v1/launches/{}/files?path=a%20b/index.html", server.launch(json!({})));
    let content: Vec<u8> = (0..=255).cycle().take(5 << 20).collect();
    server.send("PUT", &file, content.clone()).is(204);
    let whole = server.get(&file);
    assert!(whole.bytes == content && whole.header("prestage-truncated") == "false");
    assert_eq!(whole.header("content-type"), "application/octet-stream");
    let part = server.get(&format!("{file}&offset=254&max_bytes=3"));
    assert_eq!((&part.bytes[..], part.header("prestage-truncated")), (&[254, 255, 0][..], "true"));
}

#[test]
fn a_call_is_cancelled_or_times_out() {
    let world = World::new();
    let server = Server::start(&world);
    let calls = format!("/v1/launches/{}/calls", server.launch(json!({})));
    let answer = with_time_enough(|limit| {
        let answer = server.post(&calls, json!({ "command": "sleep 600", "timeout_ms": limit })).ok();
        (answer["outcome"]["result"] != "did_not_run").then_some(answer)
    });
    assert_eq!(answer["outcome"]["result"], "timed_out");
    let body = json!({ "command": GATE, "call": "a/b" }).to_string();
    let mut stream = server.stream("POST", &format!("{calls}/stream"), body);
    stream.find(|event| event.name == "stdout").unwrap();
    let cancelled = server.post(&format!("{calls}/a%2Fb/cancel"), json!({})).ok();
    assert_eq!(stream.find(|event| event.name == "answer").unwrap().data, cancelled);
}

/// Sends a request whose answer nobody reads. Dropping the connection is the client's leaving.
pub fn send_unread(client: &Client, path: &str, headers: &str, body: &Value) -> TcpStream {
    let (mut stream, body) = (TcpStream::connect(&client.url["http://".len()..]).unwrap(), body.to_string());
    let head = format!("POST {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {}\r\n", client.token);
    write!(stream, "{head}{headers}Content-Type: application/json\r\nContent-Length: {}\r\n\r\n{body}", body.len())
        .unwrap();
    stream
}

/// A repository's URL, word of each connection to it, and what holds those back until it is dropped.
pub fn held_repository(world: &World) -> (String, mpsc::Receiver<()>, mpsc::Sender<()>) {
    let ((tell, asked), (hold, held)) = (mpsc::channel(), mpsc::channel());
    let wait = move || _ = (tell.send(()), held.recv());
    (serve_git_after(world, &world.repo("shop", &[("README.md", "hello\n")]), wait), asked, hold)
}

#[test]
fn a_launch_goes_on_when_its_client_leaves() {
    let world = World::new();
    let (server, (url, asked, hold)) = (Server::start(&world), held_repository(&world));
    add_profile(&server, "sleep 0.2");
    let client = send_unread(&server, "/v1/launches", "", &json!({ "scope": SHOP, "repository": { "url": url } }));
    eventually("the fetch", || asked.try_recv().is_ok());
    drop((client, hold));
    eventually("the launch", || server.items("/v1/launches").first().is_some_and(|launch| launch["status"] == "ready"));
}

#[test]
fn a_launch_has_its_id_while_its_repository_is_still_being_fetched() {
    let world = World::new();
    let (server, other, (url, _, hold)) = (Server::start(&world), Server::start(&world), held_repository(&world));
    let other = other.bearing(&server.token);
    server.put(AT_SHOP, json!({})).ok();
    let begin = |reference: &str| {
        let new = json!({ "scope": SHOP, "repository": { "url": url }, "reference": reference, "wait": false });
        let launch = format!("/v1/launches/{}", server.post("/v1/launches", new).is(202)["id"].as_str().unwrap());
        assert_eq!(other.get(&launch).is(202)["status"], "starting");
        server.with_token("view", "acme/web/shop").get(&launch).problem(404, "launch.unknown");
        (other.events(&format!("{launch}/events")), launch)
    };
    let ((mut good_events, good), (bad_events, bad)) = (begin("main"), begin("no-such-branch"));
    drop(hold);

    good_events.until("ready");
    assert_eq!(other.get(&good).is(200)["status"], "ready");
    let refusal = bad_events.last().unwrap();
    assert!(refusal.name == "problem" && refusal.data.to_string().contains("no-such-branch"), "{refusal:?}");
    assert_eq!(other.get(&bad).json(), refusal.data);
}

#[test]
fn a_shutdown_answers_what_is_under_way_and_leaves_sandboxes_running() {
    let world = World::new();
    let mut server = Server::start(&world);
    let id = server.launch(json!({}));
    server.call(&id, "sleep 600 & kept=$!");
    let (client, events) = (server.clone(), server.events(&format!("/v1/launches/{id}/events")));
    std::thread::scope(|scope| {
        let call = scope.spawn(|| client.call(&id, GATE));
        eventually("the call", || server.items(&format!("/v1/launches/{id}/calls")).len() == 2);
        server.process.signal(Signal::INT);
        assert!(events.into_iter().all(|event| event.name == "timeline"), "a stream that is cut must not say `end`");
        world.run(&["exec", &id, "--", "touch", "/tmp/gate"]).ok();
        assert_eq!(call.join().unwrap()["outcome"]["code"], 0);
    });
    server.process.finish().ok();

    let server = Server::start(&world);
    assert_eq!(server.call(&id, "kill -0 $kept")["outcome"]["code"], 0);
}
