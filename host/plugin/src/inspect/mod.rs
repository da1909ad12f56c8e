//! The leak policies and output parsers of one launch.

mod held;
mod lines;
mod literals;
mod matcher;
mod member;
mod parsers;
mod policies;
mod stream;

pub use held::{Judgement, Verdict};
use prestage_model::{Error, EventKind, Outcome, Result};

use self::held::Held;
use self::lines::Windows;
use self::matcher::Matcher;
use self::parsers::Parser;
use self::policies::Policies;
use self::stream::Stream;
use crate::bindings::parser::Failure;
use crate::bindings::policy::Place;
use crate::guest::Log;
use crate::{Plugin, PluginHost, PluginSet};

/// What comes of a script's output, in the stream's order.
#[derive(Debug, Clone, PartialEq)]
pub enum Seen<'a> {
    /// Whole lines that may be shown, those that start steps included. A CR ends a line too.
    Text(&'a [u8]),
    /// A step begins with the next line, which ends the step before.
    Step {
        /// The step's name.
        name: String,
        /// The parser that saw it.
        plugin: String,
    },
    /// The current step, if there is one, has ended.
    StepEnd,
    /// Something for the timeline.
    Event(EventKind),
    /// A policy stops the launch, whatever the failure policy.
    Stop(Error),
}

/// Runs the leak policies and output parsers of one launch. Each is loaded when something first wakes it, so any
/// call may block for as long as a plugin takes to compile.
pub struct Inspector {
    windows: Windows,
    stream: Stream,
    held: Held,
}

impl Inspector {
    /// An inspector for a new stream.
    pub fn new(host: &PluginHost, plugins: &PluginSet) -> Result<Self> {
        Ok(Self::of(host, &plugins.iter().collect::<Vec<_>>(), Log::default))
    }

    /// An inspector of just these plugins, for an author's tests. All write to this log, so a failure's message may
    /// quote what a policy was reading.
    pub fn for_author(host: &PluginHost, plugins: &[&Plugin], log: &Log) -> Self {
        Self::of(host, plugins, || log.clone())
    }

    fn of(host: &PluginHost, plugins: &[&Plugin], log: impl Fn() -> Log) -> Self {
        let policies: Vec<&Plugin> = plugins.iter().copied().filter(|plugin| plugin.policy.is_some()).collect();
        let policy_triggers = plugins.iter().filter_map(|plugin| Some(&plugin.policy.as_ref()?.output));
        let parser_triggers = plugins.iter().filter_map(|plugin| Some(&plugin.parser.as_ref()?.output));
        let matcher = Matcher::new(policy_triggers.chain(parser_triggers));
        let parsers = plugins.iter().filter(|it| it.parser.is_some()).map(|it| Parser::new(host, it, &log())).collect();
        Self {
            windows: Windows::default(),
            stream: Stream::new(matcher, Policies::new(host, &policies, &log()), parsers),
            held: Held::new(Policies::new(host, &policies, &log())),
        }
    }

    /// Takes the next masked bytes, however the stream is split. A last line with no end yet is held back.
    pub fn push(&mut self, masked: &[u8], sink: &mut impl FnMut(Seen<'_>)) {
        self.windows.push(masked, &mut |piece| self.stream.inspect(piece, sink));
    }

    /// Releases the line that is held back, with a line end added.
    pub fn flush(&mut self, sink: &mut impl FnMut(Seen<'_>)) {
        self.windows.flush(&mut |piece| self.stream.inspect(piece, sink));
    }

    /// Flushes, and tells the parsers how the script ended, so that they can explain a failure. What its services
    /// print may be pushed afterwards.
    pub fn finish(&mut self, outcome: &Outcome, sink: &mut impl FnMut(Seen<'_>)) {
        self.flush(sink);
        let failed = |exit_code| Some(Failure { exit_code, tail: String::new() });
        let failure = match *outcome {
            Outcome::Exited { code } if code != 0 => failed(Some(code)),
            Outcome::TimedOut => failed(None),
            _ => None,
        };
        self.stream.finish(failure, sink);
    }

    /// The line that is held back, for a live view of a progress bar or a prompt. Empty if it may concern a policy.
    pub fn partial(&self) -> &[u8] {
        Some(self.windows.partial()).filter(|partial| !self.stream.may_hold_credential(partial)).unwrap_or_default()
    }

    /// Judges the masked text that the script hands over under a name. With any `known` secret, the verdict is at
    /// least [`Verdict::Refuse`].
    pub fn judge_handover(&mut self, name: &str, text: &str, known: &[&str]) -> Judgement {
        self.held.judge(&Place::HandOver(name.into()), text, known)
    }

    /// The literals for which some policy wants to see changed files.
    pub fn file_needles(&self) -> Vec<Vec<u8>> {
        let needles: std::collections::BTreeSet<&String> = self.held.file_needles().collect();
        needles.into_iter().map(|needle| needle.clone().into_bytes()).collect()
    }

    /// Judges a changed file by masked text around its needles. With any `known` secret, the launch stops.
    pub fn judge_file(&mut self, path: &str, excerpt: &str, known: &[&str]) -> Judgement {
        self.held.judge(&Place::File(path.into()), excerpt, known)
    }
}
