//! A real PostgreSQL server. The store's own tests include this file too.
#![allow(dead_code, reason = "each test program uses its own part")]

use std::io::{BufRead, BufReader, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::atomic::{AtomicU8, AtomicUsize, Ordering};
use std::sync::{LazyLock, Mutex};

/// It ends when it is dropped, or this process does.
pub struct Postgres {
    pub address: SocketAddr,
    pub folder: String,
    script: Mutex<(Child, BufReader<ChildStdout>)>,
    databases: AtomicUsize,
}

impl Postgres {
    pub const PASSWORD: &str = "persimmon-55021k";

    /// For tests that do not disturb it.
    pub fn shared() -> &'static Self {
        static SHARED: LazyLock<Postgres> = LazyLock::new(Postgres::start);
        &SHARED
    }

    pub fn start() -> Self {
        Self::start_with(&["fsync=off", "max_connections=400"])
    }

    pub fn start_with(settings: &[&str]) -> Self {
        // On a loopback address of its own, no other test's connection can take the port while it restarts.
        static STARTED: AtomicU8 = AtomicU8::new(1);
        let [low, high, ..] = std::process::id().to_le_bytes();
        let ip = Ipv4Addr::new(127, high | 128, low, STARTED.fetch_add(1, Ordering::Relaxed));
        let address = TcpListener::bind((ip, 0)).unwrap().local_addr().unwrap();
        let mut script = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/postgres"));
        script.args([ip.to_string(), address.port().to_string()]).args(settings);
        let mut script = script.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let answers = BufReader::new(script.stdout.take().unwrap());
        let mut server = Self { address, folder: String::new(), script: (script, answers).into(), databases: 0.into() };
        server.folder = server.order(Self::PASSWORD);
        server
    }

    /// `restart`, `crash` or `start`. It returns when that is done.
    pub fn order(&self, order: &str) -> String {
        let ((script, answers), mut answer) = (&mut *self.script.lock().unwrap(), String::new());
        writeln!(script.stdin.as_ref().unwrap(), "{order}").unwrap();
        assert!(answers.read_line(&mut answer).unwrap() > 0, "scripts/postgres has failed");
        answer.trim().into()
    }

    /// The URL of a new, empty database.
    pub fn database(&self) -> String {
        let name = format!("store{}", self.databases.fetch_add(1, Ordering::Relaxed));
        let url = |name: &str| format!("postgres://prestage:{}@{}/{name}", Self::PASSWORD, self.address);
        Self::sql(&url("postgres"), &format!("CREATE DATABASE {name}"));
        url(&name)
    }

    /// What `psql` prints for these statements, without headings.
    #[track_caller]
    pub fn sql(url: &str, sql: &str) -> String {
        let ran = Command::new("psql").args(["-XAtq", "-c", sql, url]).output().unwrap();
        assert!(ran.status.success(), "{}", String::from_utf8_lossy(&ran.stderr));
        String::from_utf8(ran.stdout).unwrap().trim().into()
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        if let Ok((script, _)) = self.script.get_mut() {
            _ = script.wait();
        }
    }
}
