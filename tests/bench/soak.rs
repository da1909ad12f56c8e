//! A server that holds many sandboxes and streams for a long time. `PRESTAGE_BENCH_SOAK` sets how long, such as `30s`.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::Bench;
use crate::measure::Samples;
use crate::report::{Row, Target};
use crate::support::{Client, Server, World, eventually};

const CALL_EVERY: Duration = Duration::from_millis(20);
/// Memory is reported for each of this many equal stretches.
const STRETCHES: usize = 5;

/// What one reader has had.
#[derive(Default)]
struct Tally {
    last_seq: AtomicU64,
    /// Events that did not follow the one before.
    out_of_place: AtomicU64,
}

fn follow(client: &Client, id: &str) -> Arc<Tally> {
    let (events, tally) = (client.events(&format!("/v1/launches/{id}/events")), Arc::<Tally>::default());
    let counted = tally.clone();
    thread::spawn(move || {
        for seq in events.filter_map(|event| event.data["seq"].as_u64()) {
            counted.out_of_place.fetch_add(u64::from(counted.last_seq.swap(seq, Relaxed) + 1 != seq), Relaxed);
        }
    });
    tally
}

fn gauge(server: &Client, name: &str) -> f64 {
    let metrics = String::from_utf8(server.get("/metrics").bytes).unwrap();
    metrics.lines().find_map(|line| line.strip_prefix(name)?.trim().parse().ok()).unwrap()
}

pub fn server(bench: &Bench) -> Vec<Row> {
    let (sandboxes, streams) = (bench.size(200, 8), bench.size(500, 20));
    let length = std::env::var("PRESTAGE_BENCH_SOAK").map(|text| humantime::parse_duration(&text).unwrap());
    let length = length.unwrap_or(Duration::from_secs(bench.size(600, 5) as u64));
    let files = rustix::process::getrlimit(rustix::process::Resource::Nofile);
    _ = rustix::process::setrlimit(
        rustix::process::Resource::Nofile,
        rustix::process::Rlimit { current: files.maximum, ..files },
    );

    let world = World::new();
    world.set_secret("acme/web/shop", "TOKEN", "tangerine-90417x").ok();
    // With a secret and a step, so that each keeper has the masker and the plugins.
    let script = world.script("echo ::step::Install; echo $TOKEN");
    world.typed(&format!("profile add app --scope acme/web/shop --default --secret TOKEN --script {script}")).ok();
    let server = Server::start_with(&world, &["--idle-limit", "24h"]);
    let launch = |_| {
        let id = server.launch(json!({ "scope": "acme/web/shop" }));
        server.call(&id, "true");
        id
    };
    let ids: Vec<String> = (0..sandboxes).map(launch).collect();
    let readers: Vec<_> = ids.iter().cycle().take(streams).map(|id| follow(&server, id)).collect();

    let mut stalled = server.events(&format!("/v1/launches/{}/events?output=true", ids[0]));
    // Far more than the sockets between hold, so that the server really is held up on this reader.
    let flood = json!({ "command": "head -c 200000000 /dev/zero | tr '\\0' x" }).to_string();
    let _stalled_call = server.stream("POST", &format!("/v1/launches/{}/calls/stream", launch(0)), flood);

    let (began, mut turns) = (Instant::now(), (0..sandboxes).cycle());
    let (mut rows, mut delays, mut calls) = (Vec::new(), Vec::new(), 0);
    let mut level = Target::None;
    for stretch in 1..=STRETCHES {
        let (end, mut memory) = (length.mul_f64(stretch as f64 / STRETCHES as f64), Vec::new());
        while memory.is_empty() || began.elapsed() < end {
            let which = turns.next().unwrap();
            let (asked, seen) = (Instant::now(), readers[which].last_seq.load(Relaxed));
            server.call(&ids[which], "echo trickle");
            while readers[which].last_seq.load(Relaxed) == seen && asked.elapsed() < Duration::from_secs(10) {
                thread::sleep(Duration::from_micros(100));
            }
            delays.push(asked.elapsed().as_secs_f64() * 1e3);
            if memory.is_empty() || calls % 50 == 0 {
                memory.push(gauge(&server, "process_resident_memory_bytes ") / 1e6);
            }
            calls += 1;
            thread::sleep(CALL_EVERY);
        }
        let memory: Samples = memory.into_iter().collect();
        let target = level;
        if stretch == 1 {
            level = Target::AtMost(memory.median() * 1.1);
        }
        let work = format!("Server's memory with {sandboxes} sandboxes and {streams} streams, up to {end:.0?}");
        rows.push(Row::alone(work, "MB", memory, target));
    }

    let one = |value: f64| std::iter::once(value).collect();
    let (threads, files) = (gauge(&server, "process_threads "), gauge(&server, "process_open_fds "));
    let (launcher, runtime) = (world.launcher(), tokio::runtime::Runtime::new().unwrap());
    let stored =
        |id: &String| runtime.block_on(async { launcher.store().await?.last_seq(&id.parse()?).await }).unwrap();
    thread::sleep(Duration::from_secs(2));
    let missed = |(reader, id): (&Arc<Tally>, _)| {
        stored(id).abs_diff(reader.last_seq.load(Relaxed)) + reader.out_of_place.load(Relaxed)
    };
    let mut lost: u64 = readers.iter().zip(ids.iter().cycle()).map(missed).sum();
    let late = stalled.by_ref().filter_map(|event| event.data["seq"].as_u64());
    lost += (1..=stored(&ids[0])).zip(late).filter(|(wanted, seq)| wanted != seq).count() as u64;
    eventually("every sandbox to be ready", || {
        gauge(&server, r#"prestage_launches{status="ready"} "#) > sandboxes as f64
    });
    for id in &ids {
        server.delete(&format!("/v1/launches/{id}?force=true")).ok();
    }
    rows.extend([
        Row::alone(
            format!("Events lost or repeated over {calls} calls"),
            "events",
            one(lost as f64),
            Target::AtMost(0.0),
        ),
        Row::alone(
            "From a call to its event on a stream, beside stalled readers",
            "ms",
            delays.into_iter().collect(),
            Target::None,
        ),
        Row::alone("Server's threads at the end", "threads", one(threads), Target::None),
        Row::alone("Server's open files at the end", "files", one(files), Target::None),
    ]);
    rows
}
