//! What a launch, a call and an idle sandbox cost two servers, their database and their cluster.

use std::fs;
use std::time::Duration;

use serde_json::json;

use crate::Bench;
use crate::measure::milliseconds;
use crate::report::{Row, Target};
use crate::support::{Cluster, Postgres, Server, World};

const SCOPE: &str = "acme/web/shop";

/// Each transaction that writes has one receipt. The statements that open one are no reads of the store's own.
const DATABASE: [(&str, &str, &str); 4] = [
    ("database transactions", "", "SUM(calls) FILTER (WHERE query LIKE 'INSERT INTO receipts%')"),
    ("database reads", "", "SUM(calls) FILTER (WHERE query ~ '^SELECT' AND query !~ 'pg_advisory|pg_stat|AND term =')"),
    ("write-ahead log", "kB", "(pg_current_wal_insert_lsn() - '0/0') / 1000.0"),
    ("growth of the database", "kB", "pg_database_size(current_database()) / 1000.0"),
];

pub fn native(bench: &Bench) -> Vec<Row> {
    costs(bench, None, bench.size(200, 20))
}

pub fn on_cluster(bench: &Bench) -> Vec<Row> {
    costs(bench, Some(Cluster::shared()), bench.size(30, 10))
}

/// The requests about sandboxes that the API server has had, its own components' included.
fn api_requests(cluster: &Cluster) -> f64 {
    let kinds = ["pods", "persistentvolume", "networkpolicies", "events"].map(|kind| format!("resource=\"{kind}"));
    let metrics = cluster.kubectl(&["get", "--raw", "/metrics"]).ok().stdout;
    let counts = metrics.lines().filter(|line| line.starts_with("apiserver_request_total{"));
    let ours = counts.filter(|line| kinds.iter().any(|kind| line.contains(kind)));
    ours.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum()
}

/// Megabytes, open files and threads.
fn held_by(server: &Server<'_>) -> [f64; 3] {
    let process = format!("/proc/{}", server.process.pid());
    let status = fs::read_to_string(format!("{process}/status")).unwrap();
    let field = |name| status.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().next()?.parse().ok());
    let [kibibytes, threads]: [f64; 2] = ["RssAnon:", "Threads:"].map(|name| field(name).unwrap());
    [kibibytes * 1024.0 / 1e6, fs::read_dir(format!("{process}/fd")).unwrap().count() as f64, threads]
}

fn costs(bench: &Bench, cluster: Option<&Cluster>, launches: usize) -> Vec<Row> {
    let postgres = Postgres::start_with(&["shared_preload_libraries='pg_stat_statements'"]);
    let mut worlds = World::pair(&postgres);
    for world in &mut worlds {
        world.unset("PRESTAGE_LEASE");
        cluster.inspect(|cluster| world.use_cluster(cluster));
    }
    let url = worlds[0].get("PRESTAGE_DATABASE_URL").unwrap();
    Postgres::sql(&url, "CREATE EXTENSION pg_stat_statements");
    worlds[0].set_secret("acme", "TOKEN", "tangerine-90417x").ok();
    worlds[0].run(&["project", "add", SCOPE]).ok();
    let script = worlds[0].script("echo ::step::Install; echo $TOKEN");
    worlds[0].run(&["profile", "add", "app", "--scope", "acme", "--script", &script, "--secret", "TOKEN"]).ok();
    let [keeping, other] = [Server::start(&worlds[0]), Server::start(&worlds[1])];
    let launch = || keeping.launch(json!({ "scope": SCOPE }));
    let first = launch();
    keeping.call(&first, "true");

    let mut rows = Vec::new();
    let mut add = |work: String, unit, values: Vec<f64>| {
        rows.push(Row::alone(work, unit, values.into_iter().collect(), Target::None));
    };
    let totals = || {
        // Events are written in batches, a moment later.
        std::thread::sleep(Duration::from_millis(500));
        let sql = format!("SELECT {} FROM pg_stat_statements", DATABASE.map(|(.., sum)| sum).join(", "));
        let sums: Vec<f64> = Postgres::sql(&url, &sql).split('|').map(|sum| sum.parse().unwrap()).collect();
        sums.into_iter().chain(cluster.map(api_requests)).collect::<Vec<_>>()
    };
    let mut each = |what: &str, count: usize, work: &mut dyn FnMut()| {
        let before = totals();
        add(format!("{what}: time"), "ms", (0..count).map(|_| milliseconds(&mut *work).0).collect());
        let names = DATABASE.map(|(name, unit, _)| (name, unit)).into_iter().chain([("API requests", "")]);
        for ((name, unit), (after, before)) in names.zip(totals().into_iter().zip(before)) {
            add(format!("{what}: {name}"), unit, vec![(after - before) / count as f64]);
        }
    };
    let (mut ids, held, calls) = (Vec::new(), held_by(&keeping), bench.size(2000, 300));
    each("A launch", launches, &mut || ids.push(launch()));
    each(&format!("A minute with {launches} idle sandboxes"), 1, &mut || std::thread::sleep(Duration::from_secs(60)));
    let held = held_by(&keeping).into_iter().zip(held).map(|(after, before)| (after - before) / launches as f64);
    each("A call", calls, &mut || drop(keeping.call(&first, "echo done")));
    each("A call through the other server", calls, &mut || drop(other.call(&first, "echo done")));
    each("A removal", launches, &mut || drop(keeping.delete(&format!("/v1/launches/{}", ids.pop().unwrap())).ok()));
    for ((name, unit), value) in [("memory", "MB"), ("open files", ""), ("threads", "")].into_iter().zip(held) {
        add(format!("An idle sandbox: its server's {name}"), unit, vec![value]);
    }
    rows
}
