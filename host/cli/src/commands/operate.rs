//! The flags of `prestage serve` for its background work and its log.

use std::io::IsTerminal;
use std::time::Duration;

use prestage::background::TimeLimits;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

#[derive(clap::Args)]
pub struct Operate {
    /// Stop a sandbox that has had no command for this long, or `off`; its files are kept
    #[arg(long, env = "PRESTAGE_IDLE_LIMIT", value_name = "DURATION", default_value = "1h", value_parser = limit)]
    idle_limit: Limit,
    /// Stop a sandbox that has run for this long, or `off`; its files are kept
    #[arg(long, env = "PRESTAGE_LIFETIME_LIMIT", value_name = "DURATION", default_value = "24h", value_parser = limit)]
    lifetime_limit: Limit,
    /// off, error, warn, info, or debug for every request too; the log is JSON unless stderr is a terminal
    #[arg(long, env = "PRESTAGE_LOG_LEVEL", value_name = "LEVEL", default_value = "info")]
    log_level: LevelFilter,
}

/// Named, since clap would take a plain `Option` for a flag that may be left out.
type Limit = Option<Duration>;

fn limit(text: &str) -> Result<Limit, String> {
    match humantime::parse_duration(text.trim()) {
        _ if text.trim().eq_ignore_ascii_case("off") => Ok(None),
        Ok(limit) if !limit.is_zero() => Ok(Some(limit)),
        _ => Err("write a duration such as 30m, or `off`".into()),
    }
}

impl Operate {
    pub fn time_limits(&self) -> TimeLimits {
        TimeLimits { idle: self.idle_limit, lifetime: self.lifetime_limit }
    }

    pub fn start_log(&self) {
        // Other crates may log what they send, credentials included.
        let log = tracing_subscriber::registry().with(Targets::new().with_target("prestage", self.log_level));
        let lines = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false);
        match std::io::stderr().is_terminal() {
            true => log.with(lines).init(),
            false => log.with(lines.json().flatten_event(true)).init(),
        }
    }
}
