//! Prestage beside its peers, in one run on one machine. `scripts/bench` runs this.
//!
//! To add rows, write a module with a `fn(&Bench) -> Vec<Row>` and name it in [`SUITES`].

#[path = "../cli/support/mod.rs"]
mod support;

#[path = "../cli/images/layer.rs"]
#[allow(dead_code, reason = "the tests use the rest")]
mod layer;
#[path = "../cli/images/server.rs"]
#[allow(dead_code, reason = "the tests use the rest")]
mod registry;

mod allowlist;
mod broker;
mod calls;
mod chart;
mod console;
mod docker;
mod docker_backend;
mod features;
mod floor;
mod http;
mod interfaces;
mod kubernetes;
mod launch;
mod measure;
mod memory;
mod network;
mod output;
mod plugins;
mod report;
mod scan;
mod servers;
mod sizes;
mod snapshot;
mod soak;
mod store;

use std::cell::OnceCell;
use std::process::ExitCode;

use docker::Docker;
use report::Row;

type Suite = fn(&Bench) -> Vec<Row>;

const SUITES: &[(&str, Suite)] = &[
    ("chart", chart::side_by_side),
    ("launch-small", launch::small_repository),
    ("launch-large", launch::large_repository),
    ("exec", launch::exec),
    ("docker-launch", docker_backend::launch),
    ("docker-exec", docker_backend::exec),
    ("kubernetes", kubernetes::launch_and_call),
    ("shell", calls::shell),
    ("library", calls::library),
    ("http", http::added),
    ("variables", calls::variables),
    ("output", output::masked),
    ("console", console::long_log),
    ("plugins", plugins::host),
    ("scan", scan::whole_process),
    ("idle", memory::idle),
    ("snapshot", snapshot::warm),
    ("snapshot-moved", snapshot::moved_on),
    ("store", store::full),
    ("servers-native", servers::native),
    ("servers-cluster", servers::on_cluster),
    ("network", network::download),
    ("allowlist", allowlist::cost),
    ("broker", broker::cost),
    ("soak", soak::server),
];

type Table = fn(&Bench);

/// These print tables of their own, after the first.
const TABLES: &[(&str, Table)] = &[
    ("sizes", sizes::print),
    ("features-cp", features::files::copies),
    ("features-tools", features::files::tools),
    ("features-port", features::port::forwarded),
    ("features-work", features::work::push_and_pull),
    ("features-rm", features::work::removal),
    ("features-images", features::images::made),
    ("features-settings", features::upkeep::settings),
    ("features-migrate", features::upkeep::migration),
    ("features-setup", features::setup::proven),
];

/// What the suites share.
pub struct Bench {
    quick: bool,
    docker: OnceCell<Docker>,
}

impl Bench {
    /// A count or size: the real one, or the one for `--quick`.
    pub fn size(&self, full: usize, quick: usize) -> usize {
        if self.quick { quick } else { full }
    }

    /// A Docker Engine with the test image, started on first use.
    pub fn docker(&self) -> &Docker {
        self.docker.get_or_init(Docker::start)
    }
}

fn main() -> ExitCode {
    let (flags, filters): (Vec<String>, Vec<String>) = std::env::args().skip(1).partition(|arg| arg.starts_with('-'));
    let is_wanted = |name: &str| filters.is_empty() || filters.iter().any(|filter| name.contains(filter));
    let names: Vec<&str> = SUITES.iter().map(|(name, _)| *name).chain(TABLES.iter().map(|(name, _)| *name)).collect();
    if !names.iter().any(|name| is_wanted(name))
        || flags.iter().any(|flag| !["--quick", "--bench"].contains(&flag.as_str()))
    {
        eprintln!("usage: scripts/bench [--quick] [{}]...", names.join(" | "));
        return ExitCode::from(2);
    }
    let bench = Bench { quick: flags.iter().any(|flag| flag == "--quick"), docker: OnceCell::new() };
    report::print_header();
    for (_, suite) in SUITES.iter().filter(|(name, _)| is_wanted(name)) {
        suite(&bench).iter().for_each(|row| println!("{row}"));
    }
    TABLES.iter().filter(|(name, _)| is_wanted(name)).for_each(|(_, table)| table(&bench));
    ExitCode::SUCCESS
}
