//! Several machines on one PostgreSQL database, and a load of calls to put on their servers.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use serde_json::{Value, json};

use super::{Client, Postgres, World, eventually};

/// Short, since tests wait for leases to end, but long enough for a busy machine to renew one.
const LEASE: &str = "6s";

impl World {
    /// Moves this world's store into an empty database, whose URL it gives.
    #[track_caller]
    pub fn move_store_to(&mut self, postgres: &Postgres) -> String {
        let url = postgres.database();
        self.set("PRESTAGE_DATABASE_URL", &url);
        self.set("PRESTAGE_LEASE", LEASE);
        if self.home().join("store").exists() {
            self.run(&["migrate"]).ok();
        }
        url
    }

    /// Two machines on one store. Only the first has the test image's layers.
    pub fn pair(postgres: &Postgres) -> [Self; 2] {
        let (mut first, mut second) = (Self::new(), Self::bare());
        second.set("PRESTAGE_DATABASE_URL", first.move_store_to(postgres));
        second.set("PRESTAGE_KEY_FILE", first.home().join("store.key").display().to_string());
        second.set("PRESTAGE_LEASE", LEASE);
        [first, second]
    }
}

/// Callers who never pause, and who take a call that gets no answer to the next server, under the same id.
pub struct Load {
    servers: Mutex<Vec<Client>>,
    launches: Vec<String>,
    answered: Vec<AtomicUsize>,
    is_over: AtomicBool,
}

impl Load {
    /// Keeps two callers on each launch while `trouble` runs. Then checks that each call has one true answer.
    pub fn during(servers: &[&Client], launches: &[&str], trouble: impl FnOnce(&Self)) {
        let load = &Self {
            servers: Mutex::new(servers.iter().map(|&server| server.clone()).collect()),
            launches: launches.iter().flat_map(|&id| [id.to_owned(), id.to_owned()]).collect(),
            answered: (0..launches.len() * 2).map(|_| 0.into()).collect(),
            is_over: false.into(),
        };
        let ran: Vec<Vec<String>> = std::thread::scope(|scope| {
            let callers: Vec<_> =
                (0..load.launches.len()).map(|caller| scope.spawn(move || load.call(caller))).collect();
            let troubled = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
                load.goes_on();
                trouble(load);
                load.goes_on();
            }));
            load.is_over.store(true, Ordering::Relaxed);
            let ran = callers.into_iter().map(|caller| caller.join().unwrap()).collect();
            troubled.map(|()| ran).unwrap()
        });
        let server = load.servers.lock().unwrap()[0].clone();
        for (caller, (launch, ran)) in load.launches.iter().zip(ran).enumerate() {
            let marks = server.call(launch, &format!("cat /tmp/ran-{caller}"));
            assert_eq!(marks["stdout"].as_str().unwrap().lines().collect::<Vec<_>>(), ran, "of caller {caller}");
            assert_eq!(server.get(&format!("/v1/launches/{launch}")).ok()["status"], "ready");
            let journal = server.items(&format!("/v1/launches/{launch}/calls?limit=1000"));
            assert!(journal.iter().all(|call| !call["outcome"].is_null()), "a call is stranded");
        }
    }

    /// Puts a server that has started again in its old place.
    pub fn replace(&self, place: usize, server: &Client) {
        self.servers.lock().unwrap()[place] = server.clone();
    }

    /// Waits until each caller has had some more answers.
    #[track_caller]
    pub fn goes_on(&self) {
        let counts = || self.answered.iter().map(|count| count.load(Ordering::Relaxed));
        let before: Vec<_> = counts().collect();
        eventually("calls to be answered", || counts().zip(&before).all(|(now, before)| now > before + 3));
    }

    /// The ids of the calls that ran, by their answers.
    fn call(&self, caller: usize) -> Vec<String> {
        let (path, mut ran, mut turn) = (format!("/v1/launches/{}/calls", self.launches[caller]), Vec::new(), caller);
        while !self.is_over.load(Ordering::Relaxed) {
            let id = format!("{caller}-{}", self.answered[caller].load(Ordering::Relaxed));
            let command = format!("echo {id} >> /tmp/ran-{caller}; sleep 0.02; echo {id}");
            let (request, mut answer) =
                (json!({ "call": id, "shell": format!("s{caller}"), "command": command }), Value::Null);
            eventually(format_args!("an answer to call {id}"), || {
                turn += 1;
                let server = self.servers.lock().map(|servers| servers[turn % servers.len()].clone()).unwrap();
                let got = server.try_post(&path, &request).filter(|got| got.status != 503);
                got.map(|got| answer = got.ok()).is_some()
            });
            // One that was journalled just as its server died was never sent, and says so.
            if answer["outcome"]["result"] != "did_not_run" {
                assert!(answer["outcome"]["code"] == 0 && answer["stdout"] == format!("{id}\n"), "{answer}");
                ran.push(id);
            }
            self.answered[caller].fetch_add(1, Ordering::Relaxed);
        }
        ran
    }
}
