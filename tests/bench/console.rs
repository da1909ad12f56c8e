//! A launch's page over a log of 100,000 lines, in Chromium. An answer within 100 ms feels immediate.

use crate::Bench;
use crate::report::{Row, Target};
use crate::support::{Run, Server, World, project_path};

const ROWS: [(&str, f64); 3] = [
    ("Open a page with a 100,000-line log", 1000.0),
    ("Jump to another place in that log", 100.0),
    ("Filter that log", 100.0),
];

pub fn long_log(_: &Bench) -> Vec<Row> {
    let world = World::new();
    let server = Server::start(&world);
    let mut node = world.program("node");
    node.arg(project_path("tests/bench/console.mjs"))
        .env("CONSOLE_URL", &server.url)
        .env("CONSOLE_TOKEN", &server.token);
    let times: Vec<Vec<f64>> = serde_json::from_value(node.start().slow().finish().ok().json()).unwrap();
    let row = |((work, most), times): ((&str, f64), Vec<f64>)| Row {
        work: work.into(),
        unit: "ms",
        ours: times.into_iter().collect(),
        peer: None,
        target: Target::AtMost(most),
    };
    ROWS.into_iter().zip(times).map(row).collect()
}
