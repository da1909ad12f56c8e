//! The table.

use std::fmt;

use crate::measure::Samples;

/// What Prestage's figure must reach.
#[derive(Clone, Copy)]
pub enum Target {
    /// The peer's median divided by ours is at least this.
    TimesFaster(f64),
    /// Our median is at most this, in the row's unit.
    AtMost(f64),
    /// Every one of our samples up to the 95th percentile is under this.
    Under(f64),
    /// The row is for information.
    None,
}

pub struct Row {
    pub work: String,
    pub unit: &'static str,
    pub ours: Samples,
    pub peer: Option<(&'static str, Samples)>,
    pub target: Target,
}

impl Row {
    /// A row of the times that [`crate::measure::in_turns`] gave for Prestage and for one peer.
    pub fn timed(work: impl Into<String>, peer: &'static str, [ours, theirs]: [Samples; 2], target: Target) -> Self {
        Self { work: work.into(), unit: "ms", ours, peer: Some((peer, theirs)), target }
    }

    /// A row with no peer.
    pub fn alone(work: impl Into<String>, unit: &'static str, ours: Samples, target: Target) -> Self {
        Self { work: work.into(), unit, ours, peer: None, target }
    }
}

pub fn print_header() {
    let cpus = std::fs::read_to_string("/proc/cpuinfo").unwrap();
    let model = cpus.lines().find_map(|line| Some(line.strip_prefix("model name")?.split_once(": ")?.1));
    println!(
        "{} cores of {}, Linux {}, {} build, load {:.4} at the start\n",
        std::thread::available_parallelism().unwrap(),
        model.unwrap_or(std::env::consts::ARCH),
        rustix::system::uname().release().to_string_lossy(),
        if cfg!(debug_assertions) { "debug" } else { "release" },
        std::fs::read_to_string("/proc/loadavg").unwrap(),
    );
    println!("| Work | Samples | Median | 95th | Peer | Its median | Its 95th | Peer ÷ Prestage | Target | Met |");
    println!("|---|--:|--:|--:|---|--:|--:|--:|---|---|");
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { work, unit, ours, peer, target } = self;
        let figures =
            |samples: &Samples| format!("{:.1} {unit} | {:.1} {unit}", samples.median(), samples.percentile_95());
        let ratio = peer.as_ref().map_or(f64::NAN, |(_, theirs)| theirs.median() / ours.median());
        let peer = peer
            .as_ref()
            .map_or("| | |".into(), |(name, theirs)| format!("{name} | {} | {ratio:.2}x", figures(theirs)));
        let (target, met) = match *target {
            Target::TimesFaster(times) => (format!("{times}x"), Some(ratio >= times)),
            Target::AtMost(most) => (format!("at most {most:.1} {unit}"), Some(ours.median() <= most)),
            Target::Under(bound) => (format!("under {bound} {unit}"), Some(ours.percentile_95() < bound)),
            Target::None => (String::new(), None),
        };
        let met = met.map_or("", |met| if met { "yes" } else { "**no**" });
        write!(f, "| {work} | {} | {} | {peer} | {target} | {met} |", ours.count(), figures(ours))
    }
}
