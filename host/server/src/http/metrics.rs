//! What Prometheus is told.

use std::time::Duration;

use prestage::background::Background;
use prestage::model::{Context, EventKind};
use prestage::{Launcher, Result};
use prometheus_client::encoding::text::{encode, encode_registry};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

pub const MEDIA_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

type Labelled<const N: usize, M> = Family<[(&'static str, String); N], M>;

pub struct Metrics {
    registry: Registry,
    requests: Labelled<3, Counter>,
    request_time: Labelled<2, Histogram>,
    events: Labelled<1, Counter>,
    ready_time: Histogram,
}

/// From a millisecond to four minutes.
fn times() -> Histogram {
    Histogram::new(exponential_buckets(0.001, 4.0, 10))
}

impl Metrics {
    pub fn new() -> Self {
        let (requests, events) = (Labelled::default(), Labelled::default());
        let (request_time, ready_time) = (Labelled::new_with_constructor(times), times());
        let mut registry = Registry::with_prefix("prestage");
        registry.register("http_requests", "Requests that were answered", requests.clone());
        registry.register("http_request_duration_seconds", "Time to the head of an answer", request_time.clone());
        registry.register("events", "Timeline events that this server stored", events.clone());
        registry.register("ready_duration_seconds", "Time from a launch or resumption to ready", ready_time.clone());
        Self { registry, requests, request_time, events, ready_time }
    }

    pub fn count_request(&self, method: &str, route: &str, status: u16, took: Duration) {
        let (method, route) = (("method", method.to_owned()), ("route", route.to_owned()));
        self.request_time.get_or_create(&[method.clone(), route.clone()]).observe(took.as_secs_f64());
        self.requests.get_or_create(&[method, route, ("status", status.to_string())]).inc();
    }

    pub fn count_event(&self, event: &EventKind) {
        let kind = serde_json::to_value(event).ok().and_then(|event| Some(event["kind"].as_str()?.to_owned()));
        self.events.get_or_create(&[("kind", kind.unwrap_or_default())]).inc();
        if let EventKind::Ready { duration_ms } = event {
            self.ready_time.observe(Duration::from_millis(*duration_ms).as_secs_f64());
        }
    }

    /// What has been counted, and what is measured now.
    pub async fn text(&self, launcher: &Launcher, background: &Background) -> Result<String> {
        let mut now = Registry::default();
        let launches = Labelled::<1, Gauge>::default();
        for (status, count) in launcher.store().await?.count_launches().await? {
            launches.get_or_create(&[("status", status.as_str().into())]).set(count);
        }
        now.register("prestage_launches", "Launches that have a sandbox, in the whole store", launches);
        now.register(
            "prestage_event_streams",
            "Timelines being followed",
            ConstGauge::new(launcher.open_streams() as i64),
        );
        let rounds = Labelled::<2, Counter>::default();
        for (name, duty) in background.duties() {
            for (result, count) in [("ok", duty.rounds - duty.failures), ("failed", duty.failures)] {
                rounds.get_or_create(&[("duty", name.into()), ("result", result.into())]).inc_by(count);
            }
        }
        now.register("prestage_background_rounds", "Rounds of background work", rounds);
        for (name, help, value) in process() {
            value.into_iter().for_each(|value| now.register(name, help, ConstGauge::new(value)));
        }
        let mut text = String::new();
        encode_registry(&mut text, &self.registry)
            .and_then(|()| encode(&mut text, &now))
            .or_fail("internal", "encode")?;
        Ok(text)
    }
}

fn process() -> [(&'static str, &'static str, Option<i64>); 4] {
    let read = |file: &str| std::fs::read_to_string(format!("/proc/self/{file}")).unwrap_or_default();
    let (status, limits) = (read("status"), read("limits"));
    let number = |text: &str, name: &str| -> Option<i64> {
        text.lines().find_map(|line| line.strip_prefix(name))?.split_whitespace().next()?.parse().ok()
    };
    let open = std::fs::read_dir("/proc/self/fd").ok().map(|open| open.count() as i64);
    [
        ("process_resident_memory_bytes", "Resident memory", number(&status, "VmRSS:").map(|size| size << 10)),
        ("process_threads", "Threads", number(&status, "Threads:")),
        ("process_open_fds", "Open file descriptors", open),
        ("process_max_fds", "The most that may be open", number(&limits, "Max open files")),
    ]
}
