//! Shell calls and live variables.

use prestage::Launcher;
use prestage::calls::ShellCall;
use prestage::launch::{Exec, Output};
use prestage::model::{LaunchId, Outcome};

use crate::Bench;
use crate::measure::{Samples, in_turns, milliseconds, time};
use crate::report::{Row, Target};
use crate::support::World;

/// Runs `true` through the library, as a process of its own.
pub async fn exec_true(launcher: &Launcher, id: &LaunchId) {
    let mut process = launcher.exec(id, Exec { argv: vec!["true".into()], ..Exec::default() }).await.unwrap();
    let Output::Ended(ended) = process.next().await.unwrap() else { panic!("`true` printed something") };
    assert_eq!(ended.outcome, Outcome::Exited { code: 0 });
}

pub fn shell(bench: &Bench) -> Vec<Row> {
    let (world, docker) = (World::new(), bench.docker());
    let ours = world.command(&["exec", &world.launch(&["--no-repo"]).id, "-c", "true"]);
    let peer = docker.command(&["exec", &docker.container(&[]), "true"]);
    let times = in_turns(bench.size(100, 3), [ours, peer]);
    vec![Row::timed("`exec -c true`", "`docker exec`", times, Target::TimesFaster(10.0))]
}

pub fn library(bench: &Bench) -> Vec<Row> {
    let (world, count) = (World::new(), bench.size(100_000, 2000));
    let (launcher, id) = (world.launcher(), world.launch(&["--no-repo"]).id.parse().unwrap());
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let micros = |_| {
        let (time, answered) = milliseconds(|| runtime.block_on(launcher.run(ShellCall::new(&id, "true"))).unwrap());
        assert_eq!(answered.outcome, Outcome::Exited { code: 0 });
        time * 1000.0
    };
    let times: Vec<f64> = (0..count).map(micros).collect();
    let [first, last] = [&times[..1000], &times[count - 1000..]].map(|part| part.iter().copied().collect::<Samples>());
    let level = Target::AtMost(first.median() * 1.2);
    vec![
        Row::alone("A shell call through the library, first 1,000", "µs", first, Target::AtMost(1000.0)),
        Row::alone(format!("The same, last 1,000 of {count}"), "µs", last, level),
    ]
}

pub fn variables(bench: &Bench) -> Vec<Row> {
    let (world, count) = (World::new(), bench.size(100, 5));
    let set = |round: usize| world.command(&["env", "set", &format!("ROUND={round}"), "--scope", "acme/web/shop"]);
    time(&mut set(0));
    let sandboxes: Vec<_> = (0..count).map(|_| world.launch(&["--no-repo", "--scope", "acme/web/shop"])).collect();
    let rounds = bench.size(10, 2);
    let times = (1..=rounds).map(|round| time(&mut set(round))).collect();
    for sandbox in sandboxes {
        // No command has run in it, so these came by the pushes alone.
        crate::support::eventually("every push", || sandbox.events("variables_changed").len() == rounds);
    }
    vec![Row::alone(format!("`env set`, until {count} live sandboxes have it"), "ms", times, Target::Under(1000.0))]
}
