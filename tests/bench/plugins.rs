//! The plugin host alone, in this process.

use prestage_plugin::{Inspector, Log, Plugin, PluginHost, PluginSet, Triggers};

use crate::Bench;
use crate::measure::milliseconds;
use crate::output::{SAMPLE_MEGABYTES, build_output};
use crate::report::{Row, Target};
use crate::support::project_path;

/// A bundled plugin's component under a numbered name of the same length.
pub fn renamed(name: &str, number: usize) -> Vec<u8> {
    let mut component = std::fs::read(project_path(&format!("plugins/dist/{name}.wasm"))).unwrap();
    let new_name = format!("p{number:0digits$}", digits = name.len() - 1);
    for at in 0..component.len() {
        if component[at..].starts_with(name.as_bytes()) {
            component[at..at + name.len()].copy_from_slice(new_name.as_bytes());
        }
    }
    component
}

pub fn host(bench: &Bench) -> Vec<Row> {
    let cache = tempfile::tempdir().unwrap();
    let new_host = || PluginHost::new(cache.path().into());
    let steps = PluginSet::bundled().iter().find(|plugin| plugin.manifest.name == "steps").unwrap().clone();
    let alone = |plugin: &Plugin| Inspector::for_author(&new_host(), &[plugin], &Log::default());
    let load = || {
        let mut inspector = alone(&steps);
        milliseconds(|| inspector.push(b"::step::One\n", &mut |_| {})).0
    };
    // The first load compiles.
    let loads = std::iter::repeat_with(load).skip(1).take(bench.size(100, 20)).collect();

    let (output, megabytes) = (build_output(&["***".into()]), bench.size(500, 30));
    let pass = |mut inspector: Inspector| {
        let chunks =
            std::iter::repeat_n(output.as_bytes(), megabytes / SAMPLE_MEGABYTES).flat_map(|it| it.chunks(64 << 10));
        milliseconds(|| chunks.for_each(|chunk| inspector.push(chunk, &mut |_| {}))).0
    };
    let bundled = (0..5).map(|_| pass(Inspector::new(&new_host(), &PluginSet::bundled()).unwrap())).collect();
    let mut greedy = steps.clone();
    greedy.parser.as_mut().unwrap().output = Triggers { every_line: true, needles: Vec::new() };
    let every_line = (0..5).map(|_| pass(alone(&greedy))).collect();
    let at = |megabytes_a_second: f64| Target::AtMost(megabytes as f64 / megabytes_a_second * 1000.0);
    vec![
        Row::alone(
            "Starting the engine, loading a cached Rust plugin and calling it",
            "ms",
            loads,
            Target::AtMost(2.0),
        ),
        Row::alone(format!("{megabytes} MB through the bundled plugins"), "ms", bundled, at(1000.0)),
        Row::alone(format!("{megabytes} MB through a parser that gets every line"), "ms", every_line, at(100.0)),
    ]
}
