//! The features that `sizes` leaves out, through each interface that offers them and beside Docker. Every result is
//! checked, outside its time.

pub mod files;
pub mod images;
mod mcp;
pub mod port;
pub mod setup;
mod stage;
pub mod upkeep;
pub mod work;

use std::sync::Once;

use crate::measure::Samples;

/// How many times as fast as Docker the CLI should be.
const TARGET: f64 = 2.0;

/// A column.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Via {
    Cli,
    Library,
    Http,
    Mcp,
    Docker,
}

const ALL: [Via; 5] = [Via::Cli, Via::Library, Via::Http, Via::Mcp, Via::Docker];

/// In place of the time of a step that an interface does not offer.
const NOT_OFFERED: f64 = f64::NAN;

/// Prints a row for each of the steps that `round` times. The interfaces take turns.
fn rows<const N: usize>(
    size: &str,
    steps: [&str; N],
    count: usize,
    ways: &[Via],
    mut round: impl FnMut(Via) -> [f64; N],
) {
    static HEADER: Once = Once::new();
    HEADER.call_once(|| {
        println!("\n| Work | Size | Samples | CLI | Library | HTTP | MCP | Docker | Docker ÷ CLI | {TARGET}x met |");
        println!("|---|---|--:|--:|--:|--:|--:|--:|--:|---|");
    });
    let mut turns = || ALL.map(|via| if ways.contains(&via) { round(via) } else { [NOT_OFFERED; N] });
    // What gets fewer samples is too slow to need a round of warming up.
    if count > 2 {
        turns();
    }
    rustix::fs::sync();
    let times: Vec<_> = (0..count).map(|_| turns()).collect();
    for (step, name) in steps.iter().enumerate() {
        let columns = ALL.map(|via| times.iter().map(|round| round[via as usize][step]).collect::<Samples>());
        let ratio = columns[Via::Docker as usize].median() / columns[Via::Cli as usize].median();
        let met = if ratio >= TARGET { "yes" } else { "**no**" };
        let verdict = if ratio.is_nan() { "|".into() } else { format!("{ratio:.2}x | {met}") };
        let cells = columns.map(|times| if times.median().is_nan() { String::new() } else { times.cell() });
        println!("| {name} | {size} | {count} | {} | {verdict} |", cells.join(" | "));
    }
}

/// A small size, a usual one and ten times that, each with its count of samples. `--quick` takes the first, once.
fn sizes(bench: &crate::Bench, [small, usual]: [usize; 2], counts: [usize; 3]) -> impl Iterator<Item = (usize, usize)> {
    let counts = counts.map(|count| bench.size(count, 1));
    [small, usual, usual * 10].into_iter().zip(counts).take(bench.size(3, 1))
}
