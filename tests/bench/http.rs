//! What HTTP adds to the library. Both sides keep their launches in process, and take turns.

use prestage::calls::ShellCall;
use prestage::launch::{NewLaunch, Remove};
use prestage::model::Status;
use serde_json::json;

use crate::Bench;
use crate::measure::{milliseconds, rounds};
use crate::report::{Row, Target};
use crate::support::{IMAGE, Server, World};

fn micros<T>(work: impl FnOnce() -> T) -> (f64, T) {
    let (time, made) = milliseconds(work);
    (time * 1000.0, made)
}

fn row(work: &str, count: usize, most_added: f64, round: impl FnMut() -> [f64; 2]) -> Row {
    let [ours, library] = rounds(count, round);
    let target = Target::AtMost(library.median() + most_added);
    Row { work: work.into(), unit: "µs", ours, peer: Some(("the library", library)), target }
}

pub fn added(bench: &Bench) -> Vec<Row> {
    let world = World::new();
    let (server, launcher) = (Server::start(&world), world.launcher());
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let launch_here = || {
        let launch = runtime.block_on(launcher.run(NewLaunch { image: Some(IMAGE.into()), ..NewLaunch::default() }));
        launch.into_iter().find(|launch| launch.status == Status::Ready).unwrap().id
    };

    let (there, here) = (server.launch(json!({})), launch_here());
    let calls = row("A shell call over HTTP", bench.size(3000, 200), 1000.0, || {
        let over_http = micros(|| server.call(&there, "true")).0;
        [over_http, micros(|| runtime.block_on(launcher.run(ShellCall::new(&here, "true"))).unwrap()).0]
    });
    let launches = row("A launch over HTTP, no repository", bench.size(100, 10), 3000.0, || {
        // Each sandbox is deleted after its answer, and the next launch is not to share the machine with that.
        let settle = || crate::support::eventually("the removal", || world.sandbox_dirs().len() == 2);
        let (over_http, id) = micros(|| server.launch(json!({})));
        server.delete(&format!("/v1/launches/{id}?force=true")).ok();
        settle();
        let (in_process, id) = micros(launch_here);
        runtime.block_on(launcher.run(Remove { id, force: true })).unwrap();
        settle();
        [over_http, in_process]
    });
    vec![calls, launches]
}
