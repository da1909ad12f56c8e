//! Each feature through each interface, at a small size, a usual one and ten times that.

use crate::interfaces::{Interfaces, Work};
use crate::launch::{let_files_age, repository};
use crate::output::build_output;
use crate::plugins::renamed;
use crate::support::World;
use crate::{Bench, memory, store};

const LAUNCH: (&str, Work) = ("Launch", Work::Launch);
const LIST: (&str, Work) = ("List launches", Work::List);

/// Prints the rows of one size.
type Dimension = fn(&Bench, usize);

/// Prints a table of its own.
pub fn print(bench: &Bench) {
    println!("\n| Size | Work | CLI | Library | HTTP | Memory |\n|---|---|--:|--:|--:|--:|");
    let dimensions: [(Dimension, _); 6] = [
        (files, [20, 2000]),
        (output, [1, 1000]),
        (secrets, [1, 10]),
        (plugins, [1, 5]),
        (stored_launches, [100, 10_000]),
        (live_sandboxes, [3, 20]),
    ];
    for (dimension, [small, usual]) in dimensions {
        [small, usual, usual * 10].into_iter().take(bench.size(3, 1)).for_each(|size| dimension(bench, size));
    }
}

fn rows(bench: &Bench, world: &World, all: &Interfaces, mut size: String, works: &[(&str, Work)]) {
    for (name, work) in works {
        let cells = all.time(bench.size(20, 2), *work).map(|times| times.cell()).join(" | ");
        println!("| {} | {name} | {cells} | {:.0} MB |", std::mem::take(&mut size), memory::megabytes(world));
    }
}

/// With a setup script that runs at each launch.
fn cold(bench: &Bench, world: &World, size: String, (script, flags): (&str, &[&str]), works: &[(&str, Work)]) {
    let (repo, script) = (world.repo("app", &[("build.log", &build_output(&["***".into()]))]), world.script(script));
    let_files_age();
    repo.git(&["status"]);
    rows(bench, world, &Interfaces::new(world, repo.path(), &[&["--script", &script], flags].concat()), size, works);
}

fn files(bench: &Bench, count: usize) {
    let world = World::new();
    let (repo, script) = (repository(&world, count), world.script("true"));
    let all = Interfaces::new(&world, repo.path(), &["--script", &script, "--snapshot"]);
    let works = [
        ("Warm launch", Work::Launch),
        ("Scan", Work::Scan),
        ("Diff", Work::Diff),
        ("Stop and start", Work::StopAndStart),
        ("Restart", Work::Restart),
    ];
    rows(bench, &world, &all, format!("{count} files"), &works);
}

fn output(bench: &Bench, kilobytes: usize) {
    let print = format!("head -c {kilobytes}000 build.log");
    let works = [LAUNCH, ("Call", Work::Call(&print)), ("Read the log", Work::Log)];
    cold(bench, &World::new(), format!("{kilobytes} kB of output"), (&print, &[]), &works);
}

fn secrets(bench: &Bench, count: usize) {
    let world = World::new();
    let store = |number| {
        world.set_secret("acme", &format!("SECRET_{number}"), format!("tangerine-{number}-90417x")).ok();
        format!("--secret=SECRET_{number}")
    };
    let flags: Vec<_> = (0..count).map(store).collect();
    let flags: Vec<_> = flags.iter().map(String::as_str).collect();
    let works = [LAUNCH, ("Explain the profile", Work::Explain)];
    cold(bench, &world, format!("Secrets: {count}"), ("env; head -c 100000 build.log | tee ~/made", &flags), &works);
}

fn plugins(bench: &Bench, count: usize) {
    let world = World::new();
    for number in 0..count {
        world.run(&["plugin", "add", &world.file("plugin.wasm", renamed("steps", number)), "--scope", "acme"]).ok();
    }
    let script = "echo ::step::Build; head -c 100000 build.log";
    cold(bench, &world, format!("Added plugins: {count}"), (script, &[]), &[LAUNCH]);
}

fn stored_launches(bench: &Bench, count: usize) {
    let world = World::new();
    store::add_past_launches(&world, count);
    let works = [LAUNCH, LIST, ("Read a timeline", Work::Timeline)];
    cold(bench, &world, format!("{count} stored launches"), ("true", &[]), &works);
}

fn live_sandboxes(bench: &Bench, count: usize) {
    let world = World::new();
    let (repo, script) = (repository(&world, 200), world.script("true"));
    let all = Interfaces::new(&world, repo.path(), &["--script", &script, "--snapshot"]);
    (3..count).for_each(|_| _ = all.launch_there());
    let works = [
        ("Warm launch", Work::Launch),
        ("Call", Work::Call("true")),
        LIST,
        ("Set a variable in all", Work::SetVariable),
    ];
    rows(bench, &world, &all, format!("{count} live sandboxes"), &works);
}
