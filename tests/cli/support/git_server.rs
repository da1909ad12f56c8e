//! Git's own HTTP backend behind a password, on loopback.

use std::collections::HashMap;
use std::io::{BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};

use base64::prelude::{BASE64_STANDARD, Engine};

use super::{World, request_head};

pub const PASSWORD: &str = "git-password-55182x";

pub struct GitServer {
    /// The world's working folder is at this URL.
    pub url: String,
    given: Arc<Mutex<Vec<String>>>,
}

impl GitServer {
    pub fn start(world: &World) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { url: format!("http://{}", listener.local_addr().unwrap()), given: Arc::default() };
        let (mut backend, given) = (world.program("git"), server.given.clone());
        backend.arg("http-backend").env("GIT_PROJECT_ROOT", world.dir()).env("GIT_HTTP_EXPORT_ALL", "1");
        backend.env("REMOTE_USER", "tester").stdin(Stdio::piped()).stdout(Stdio::piped());
        std::thread::spawn(move || {
            listener.incoming().for_each(|stream| _ = answer(stream.unwrap(), &mut backend, &given))
        });
        server
    }

    /// The paths of the requests that carried a credential, since this was last asked.
    pub fn given_credentials(&self) -> Vec<String> {
        std::mem::take(&mut self.given.lock().unwrap())
    }
}

fn answer(mut stream: TcpStream, backend: &mut Command, given: &Mutex<Vec<String>>) -> Option<()> {
    let mut reader = BufReader::new(stream.try_clone().ok()?);
    let head = request_head(&mut reader);
    let headers: HashMap<_, _> =
        head.iter().filter_map(|line| line.split_once(": ")).map(|(name, it)| (name.to_lowercase(), it)).collect();
    let header = |name: &str| headers.get(name).copied().unwrap_or_default();
    let mut words = head.first()?.split(' ');
    let (method, target) = words.next().zip(words.next())?;
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let mut body = vec![0; header("content-length").parse().unwrap_or(0)];
    reader.read_exact(&mut body).ok()?;

    let login = BASE64_STANDARD.decode(header("authorization").trim_start_matches("Basic ")).ok()?;
    given.lock().unwrap().extend((!login.is_empty()).then(|| path.to_owned()));
    if !login.ends_with(format!(":{PASSWORD}").as_bytes()) {
        let refusal = "HTTP/1.0 401 Unauthorized\r\nWWW-Authenticate: Basic realm=\"git\"\r\nContent-Length: 0\r\n\r\n";
        return stream.write_all(refusal.as_bytes()).ok();
    }
    backend.env("REQUEST_METHOD", method).env("PATH_INFO", path).env("QUERY_STRING", query);
    backend.env("CONTENT_TYPE", header("content-type")).env("HTTP_CONTENT_ENCODING", header("content-encoding"));
    let mut child = backend.spawn().unwrap();
    _ = child.stdin.take().unwrap().write_all(&body);
    stream.write_all(&[b"HTTP/1.0 200 OK\r\n", &child.wait_with_output().ok()?.stdout[..]].concat()).ok()
}
