//! A script that prints a great deal.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::thread;
use std::time::Duration;

use crate::measure::{in_turns, time};
use crate::report::{Row, Target};
use crate::support::World;
use crate::{Bench, memory};

pub const SAMPLE_MEGABYTES: usize = 10;

/// The same 16 hex digits for a seed on every run.
fn digits(seed: usize) -> String {
    format!("{:016x}", BuildHasherDefault::<DefaultHasher>::default().hash_one(seed))
}

/// What compilers, package managers and test runners print, with colours, digests, and now and then a secret.
pub fn build_output(secrets: &[String]) -> String {
    let mut text = String::new();
    for line in 0.. {
        if text.len() >= SAMPLE_MEGABYTES * 1_000_000 {
            break;
        }
        let (digest, minor) = (digits(line), line % 97);
        let name = &digest[..6];
        text += &match line % 7 {
            _ if line % 10_000 == 9_999 => format!("using {}\n", secrets[line / 10_000 % secrets.len()]),
            0 => format!("\x1b[1m\x1b[32m   Compiling\x1b[0m crate_{name} v1.{minor}.0\n"),
            1 => format!(
                "npm http fetch GET 200 https://registry.example.com/{name}/-/{name}-2.{minor}.1.tgz {minor}ms\n"
            ),
            2 => format!("cc -O2 -Wall -Iinclude -c src/module_{name}.c -o build/module_{name}.o\n"),
            3 => format!(
                "Get:{minor} http://mirror.example.com/debian bookworm/main amd64 lib{name} 1.{minor}-1 [{minor} kB]\n"
            ),
            4 => format!("#{minor} extracting sha256:{}\n", digest.repeat(4)),
            5 => format!("src/{name}.ts:{minor}:7: warning: 'value' is assigned but never used\n"),
            _ => format!("test suite_{name}::case_{minor} ... ok\n"),
        };
    }
    text
}

pub fn masked(bench: &Bench) -> Vec<Row> {
    let (mut world, docker, megabytes) = (World::new(), bench.docker(), bench.size(500, 30));
    let secret = |number| match number % 3 {
        0 => digits(usize::MAX - number),
        1 => format!("key_{}{}", digits(usize::MAX - number), digits(usize::MAX / number)),
        _ => format!("p@ss/{}+!", digits(usize::MAX - number)),
    };
    let secrets: Vec<String> = (0..20).map(secret).collect();
    secrets.iter().enumerate().for_each(|(number, value)| world.set(&format!("SECRET_{number}"), value));
    let repo = world.repo("app", &[("build.log", &build_output(&secrets))]);
    let cat = format!("cat{}", " build.log".repeat(megabytes / SAMPLE_MEGABYTES));

    let script = world.script(format!("echo ::step::Build; {cat}; echo the end"));
    let flags: Vec<String> = (0..secrets.len()).map(|number| format!("--secret=SECRET_{number}")).collect();
    let mut launch = vec![repo.path(), "--script", &script, "--on-failure", "fail"];
    launch.extend(flags.iter().map(String::as_str));
    let ours = || world.command(&[&["run"], &*launch, &["--", "true"]].concat());
    let container = docker.container(&["--volume", &format!("{}:/app:ro", repo.path()), "--workdir", "/app"]);
    let mut peer = docker.command(&["exec", &container]);
    peer.args(cat.split(' '));
    let times = in_turns(bench.size(7, 2), [ours(), peer]);

    // Apart from the timed runs, since watching costs time.
    let peak = |_| {
        thread::scope(|scope| {
            let (run, mut peak) = (scope.spawn(|| time(&mut ours())), 0.0_f64);
            while !run.is_finished() {
                peak = peak.max(memory::megabytes(&world));
                thread::sleep(Duration::from_millis(10));
            }
            peak
        })
    };
    let peaks = (0..bench.size(3, 1)).map(peak).collect();

    let log = world.launch(&launch).logs();
    assert!(
        log.contains("using ***") && log.ends_with("the end\n") && secrets.iter().all(|secret| !log.contains(secret))
    );
    let work = format!("A whole `run` that prints {megabytes} MB, 20 secrets masked");
    vec![
        Row::timed(work, "`docker exec cat`, unmasked", times, Target::TimesFaster(1.0)),
        Row::alone("Its peak proportional memory", "MB", peaks, Target::Under(100.0)),
    ]
}
