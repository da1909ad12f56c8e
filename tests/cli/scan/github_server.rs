//! The trees and blobs of GitHub's REST API for the private repository `acme/shop`, served from a real one.

use std::io::{BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::sync::{Arc, Condvar, Mutex};
use std::thread;
use std::time::Duration;

use serde_json::json;

use crate::support::request_head;

pub const TOKEN: &str = "tangerine-90417x";

#[derive(Default)]
pub struct State {
    /// The path and query of each request.
    pub requests: Vec<String>,
    /// How many entries a recursive tree may have before it is truncated.
    pub most_entries: Option<usize>,
    /// The status and headers with which to refuse the next requests for blobs.
    pub refusals: Vec<(u16, String)>,
    /// Whether a request for a blob waits until another is under way.
    pub wants_company: bool,
    pub had_company: bool,
    waiting: usize,
}

pub struct GitHub {
    /// Its base URL, which has a path as that of GitHub Enterprise does.
    pub url: String,
    shared: Arc<(Mutex<State>, Condvar)>,
}

impl GitHub {
    pub fn serve(repo: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (url, shared) = (format!("http://{}/api/v3", listener.local_addr().unwrap()), Arc::default());
        let (repo, for_clients) = (repo.to_owned(), Arc::clone(&shared));
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (repo, shared) = (repo.clone(), Arc::clone(&for_clients));
                thread::spawn(move || converse(&stream, &repo, &shared));
            }
        });
        Self { url, shared }
    }

    pub fn state(&self) -> std::sync::MutexGuard<'_, State> {
        self.shared.0.lock().unwrap()
    }
}

fn converse(mut stream: &TcpStream, repo: &str, shared: &(Mutex<State>, Condvar)) {
    let head = request_head(BufReader::new(stream));
    let Some(target) = head.first().and_then(|line| line.split(' ').nth(1)) else { return };
    let header = |name: &str| head.iter().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "));
    shared.0.lock().unwrap().requests.push(target.into());
    let refuse = |status, message: &str| (status, String::new(), json!({"message": message}).to_string().into_bytes());
    let route = target.strip_prefix("/api/v3/repos/acme/shop/git/").and_then(|rest| rest.split_once('/'));
    let (status, headers, body) = match (header("authorization"), route) {
        _ if header("user-agent").is_none() => refuse(403, "Request forbidden by administrative rules."),
        (Some(given), _) if given != format!("Bearer {TOKEN}") => refuse(401, "Bad credentials"),
        (Some(_), _) if target.contains("/acme/old-name/") => {
            (301, format!("location: {}\r\n", target.replace("old-name", "shop")), Vec::new())
        }
        (Some(_), Some(_)) if git(repo, &["rev-parse", "HEAD"]).is_none() => refuse(409, "Git Repository is empty."),
        (Some(_), Some(("trees", id))) => {
            let most = shared.0.lock().unwrap().most_entries;
            tree(repo, id, most).map_or(refuse(404, "Not Found"), |tree| (200, String::new(), tree))
        }
        (Some(_), Some(("blobs", id))) if header("accept") == Some("application/vnd.github.raw+json") => {
            match admit(shared) {
                Some((status, headers)) => (status, headers, refuse(status, "API rate limit exceeded").2),
                None => (200, String::new(), git(repo, &["cat-file", "blob", id]).unwrap()),
            }
        }
        _ => refuse(404, "Not Found"),
    };
    let head = format!("HTTP/1.1 {status} -\r\n{headers}content-length: {}\r\nconnection: close\r\n\r\n", body.len());
    _ = stream.write_all(&[head.into_bytes(), body].concat());
}

fn admit((state, arrived): &(Mutex<State>, Condvar)) -> Option<(u16, String)> {
    let mut state = state.lock().unwrap();
    state.waiting += 1;
    state.had_company |= state.waiting > 1;
    arrived.notify_all();
    let alone = |state: &mut State| state.wants_company && !state.had_company;
    let mut state = arrived.wait_timeout_while(state, Duration::from_secs(10), alone).unwrap().0;
    state.waiting -= 1;
    state.refusals.pop()
}

fn git(repo: &str, args: &[&str]) -> Option<Vec<u8>> {
    let output = Command::new("git").args(["-C", repo]).args(args).output().unwrap();
    output.status.success().then_some(output.stdout)
}

fn tree(repo: &str, target: &str, most: Option<usize>) -> Option<Vec<u8>> {
    let (id, recursive) = target.split_once("?recursive=").map_or((target, false), |(id, _)| (id, true));
    let sha =
        String::from_utf8(git(repo, &["rev-parse", "--verify", &format!("{}^{{tree}}", id.replace("%2F", "/"))])?)
            .unwrap();
    let listed = git(repo, &["ls-tree", if recursive { "-lrt" } else { "-l" }, sha.trim()])?;
    let entry = |line: &str| {
        let [mode, kind, sha, size, path] = line.split_whitespace().collect::<Vec<_>>()[..] else { panic!("{line}") };
        let mut entry = json!({"path": path, "mode": mode, "type": kind, "sha": sha});
        if let Ok(size) = size.parse::<u64>() {
            entry["size"] = size.into();
        }
        entry
    };
    let mut entries: Vec<_> = String::from_utf8(listed).unwrap().lines().map(entry).collect();
    let most = most.filter(|most| recursive && entries.len() > *most);
    entries.truncate(most.unwrap_or(usize::MAX));
    Some(json!({"sha": sha.trim(), "tree": entries, "truncated": most.is_some()}).to_string().into())
}
