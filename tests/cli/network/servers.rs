//! A resolver, a proxy and small servers, for a namespace that a test has made.
#![allow(dead_code, reason = "each test program uses its own part")]

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream, UdpSocket};
use std::sync::{Arc, Mutex};
use std::thread;

/// What a server has been asked.
#[derive(Clone, Default)]
pub struct Heard(Arc<Mutex<Vec<String>>>);

impl Heard {
    pub fn all(&self) -> Vec<String> {
        self.0.lock().unwrap().clone()
    }

    fn note(&self, what: impl Into<String>) {
        self.0.lock().unwrap().push(what.into());
    }
}

/// Answers for each name that ends as one of these does, by way of the alias `cdn.example`, and notes `NAME TYPE`.
pub fn resolver(socket: UdpSocket, zone: &'static [(&str, &str)]) -> Heard {
    let (heard, mut buffer) = (Heard::default(), [0; 1500]);
    let notes = heard.clone();
    socket.set_read_timeout(None).unwrap();
    thread::spawn(move || {
        while let Ok((_, from)) = socket.recv_from(&mut buffer) {
            let (mut labels, mut at) = (Vec::new(), 12);
            while let length @ 1.. = usize::from(buffer[at]) {
                labels.push(String::from_utf8_lossy(&buffer[at + 1..][..length]));
                at += 1 + length;
            }
            let (name, kind, mut answer) = (labels.join("."), buffer[at + 2], buffer[..at + 5].to_vec());
            notes.note(format!("{name} {kind}"));
            let address = zone.iter().find(|(end, _)| name.ends_with(end)).map(|(_, address)| address);
            answer[2..12].copy_from_slice(&[0x81, if address.is_some() { 0x80 } else { 0x83 }, 0, 1, 0, 0, 0, 0, 0, 0]);
            if let Some(address) = address.filter(|_| kind == 1) {
                let alias = b"\x03cdn\x07example\x00";
                answer[7] = 2;
                answer.extend([&b"\xc0\x0c\0\x05\0\x01\0\0\0\x3c\0\x0d"[..], alias, alias].concat());
                answer.extend(
                    b"\0\x01\0\x01\0\0\0\x3c\0\x04".iter().chain(&address.parse::<Ipv4Addr>().unwrap().octets()),
                );
            }
            _ = socket.send_to(&answer, from);
        }
    });
    heard
}

pub fn serve(listener: TcpListener, answer: impl Fn(TcpStream) -> io::Result<()> + Clone + Send + 'static) {
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let answer = answer.clone();
            thread::spawn(move || answer(client));
        }
    });
}

pub fn echo(listener: TcpListener) {
    serve(listener, |client| io::copy(&mut &client, &mut &client).map(drop));
}

/// Speaks first, and then echoes.
pub fn greeter(listener: TcpListener) {
    serve(listener, |client| writeln!(&client, "hello").and_then(|()| io::copy(&mut &client, &mut &client)).map(drop));
}

/// The lines of a request or an answer, up to the empty one.
pub fn head(mut stream: &TcpStream) -> io::Result<String> {
    let (mut head, mut byte) = (Vec::new(), [0]);
    while !head.ends_with(b"\r\n\r\n") {
        stream.read_exact(&mut byte)?;
        head.extend(byte);
    }
    Ok(String::from_utf8_lossy(&head).into())
}

/// Answers every request with 204, and one for an upgrade by echoing.
pub fn website(listener: TcpListener) -> Heard {
    let heard = Heard::default();
    let notes = heard.clone();
    serve(listener, move |mut client| {
        loop {
            let head = head(&client)?;
            notes.note(&head);
            if head.contains("Upgrade: echo") {
                client.write_all(b"HTTP/1.1 101 Switching\r\nConnection: upgrade\r\nUpgrade: echo\r\n\r\n")?;
                return io::copy(&mut &client, &mut &client).map(drop);
            }
            client.write_all(b"HTTP/1.1 204 No Content\r\n\r\n")?;
        }
    });
    heard
}

/// The login that [`proxy`] wants, as it stands in a URL.
pub const PROXY_LOGIN: &str = "me:p%40ss";

/// Takes every name for its own loopback, refuses tunnels to port 80 as most do, and notes `METHOD TARGET`.
/// It must be started from inside its namespace.
pub fn proxy(listener: TcpListener) -> Heard {
    let heard = Heard::default();
    let notes = heard.clone();
    serve(listener, move |mut client| {
        let head = head(&client)?;
        let [method, target, rest] = head.splitn(3, ' ').collect::<Vec<_>>()[..] else { return Ok(()) };
        notes.note(format!("{method} {target}"));
        let (authority, path) =
            target.strip_prefix("http://").and_then(|it| it.split_once('/')).unwrap_or((target, ""));
        let port = authority.split_once(':').map_or("80", |(_, port)| port);
        if !head.contains("Basic bWU6cEBzcw==") || (method, port) == ("CONNECT", "80") {
            return client.write_all(
                b"HTTP/1.1 407 Log in\r\nProxy-Authenticate: Basic\r\nConnection: close\r\nContent-Length: 0\r\n\r\n",
            );
        }
        let server = TcpStream::connect(format!("127.0.0.1:{port}"))?;
        match method {
            "CONNECT" => client.write_all(b"HTTP/1.1 200 Connection established\r\n\r\n")?,
            _ => (&server).write_all(format!("{method} /{path} {rest}").as_bytes())?,
        }
        let pump = |mut from: &TcpStream, mut to: &TcpStream| {
            _ = io::copy(&mut from, &mut to);
            _ = to.shutdown(Shutdown::Write);
        };
        thread::scope(|scope| {
            scope.spawn(|| pump(&client, &server));
            pump(&server, &client);
        });
        Ok(())
    });
    heard
}
