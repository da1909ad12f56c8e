//! Runs the output parsers, and bounds what each may add to the timeline.

use std::collections::VecDeque;
use std::ops::Range;

use prestage_model::{Diagnosis, EventKind, Severity};

use super::Seen;
use super::lines::{Batch, line_end, next_line};
use super::member::Member;
use crate::bindings::parser::{self, Event, Failure};
use crate::guest::{Log, keep_last, with_last_words};
use crate::plugin::is_word;
use crate::{Plugin, PluginHost};

const TAIL_BYTES: usize = 128 << 10;
const NAME_CHARS: usize = 200;
const TEXT_CHARS: usize = 2000;
const VARIABLES: usize = 20;
/// How many of each sort of event one parser may have in one launch.
const QUOTAS: [(&str, u32); 5] =
    [("steps", 1000), ("ends of steps", 1000), ("progress reports", 1000), ("annotations", 200), ("diagnoses", 10)];

pub(super) struct Parser {
    member: Member<parser::Guest>,
    counts: [u32; QUOTAS.len()],
    last_progress: Option<(String, u64)>,
}

impl Parser {
    pub(super) fn new(host: &PluginHost, plugin: &Plugin, log: &Log) -> Self {
        let member = Member::new(host, plugin, log, |pre, store, instance| {
            parser::GuestIndices::new(pre)?.load(store, instance)
        });
        Self { member, counts: Default::default(), last_progress: None }
    }

    pub(super) fn explains_failure(&self) -> bool {
        self.member.plugin.parser.as_ref().is_some_and(|interests| interests.failure)
    }

    /// Adds what the parser saw, each at its position in the window: a step before its line, the rest after theirs.
    pub(super) fn parse(&mut self, batch: &Batch, window: &[u8], seen: &mut Vec<(usize, Seen<'static>)>) {
        let locate = |sightings: Vec<parser::Sighting>| {
            let lines = if sightings.is_empty() { Vec::new() } else { batch.places(window) };
            let located = sightings.into_iter().map(|it| Some((lines.get(it.line as usize)?.clone(), it.event)));
            located.collect::<Option<Vec<(Range<usize>, Event)>>>().ok_or("an event on a line that it was not given")
        };
        let events = self.member.call(|exports, store| exports.call_parse(store, &batch.text), locate);
        for (line, event) in events.into_iter().flatten() {
            let position = if matches!(event, Event::Step(_)) { line.start } else { next_line(window, line.end) };
            seen.extend(self.admit(event).map(|event| (position, event)));
        }
        seen.extend(self.news().map(|failure| (window.len(), failure)));
    }

    pub(super) fn finish(&mut self, failure: Option<&Failure>, sink: &mut dyn FnMut(Seen)) {
        let explains = failure.is_some() && self.explains_failure();
        if !explains && !self.member.is_running() {
            return;
        }
        let failure = failure.map(|it| Failure { tail: if explains { it.tail.clone() } else { String::new() }, ..*it });
        let events = self.member.call(|exports, store| exports.call_finish(store, failure.as_ref()), Ok);
        events.into_iter().flatten().filter_map(|event| self.admit(event)).for_each(&mut *sink);
        self.news().into_iter().for_each(sink);
    }

    fn news(&mut self) -> Option<Seen<'static>> {
        let error = with_last_words(self.member.news()?, &self.member.log);
        Some(Seen::Event(EventKind::PluginFailed { plugin: self.member.name().into(), error }))
    }

    fn admit(&mut self, event: Event) -> Option<Seen<'static>> {
        let plugin = self.member.name().to_owned();
        let (sort, seen) = match event {
            Event::Step(name) => (0, Seen::Step { name: clip(name, NAME_CHARS), plugin }),
            Event::StepEnd => (1, Seen::StepEnd),
            Event::Progress(parser::Progress { label, done, total }) => {
                // A download reports thousands of times; a twentieth of the way is worth a line of the timeline.
                let stage =
                    total.map_or(done.checked_ilog2().unwrap_or(0).into(), |total| done / total.div_ceil(20).max(1));
                let label = clip(label, NAME_CHARS);
                let report = Some((label.clone(), if total == Some(done) { u64::MAX } else { stage }));
                if std::mem::replace(&mut self.last_progress, report) == self.last_progress {
                    return None;
                }
                (2, Seen::Event(EventKind::Progress { plugin, label, done, total }))
            }
            Event::Annotation(parser::Annotation { level, message, file, line }) => {
                let level = match level {
                    parser::Level::Notice => Severity::Notice,
                    parser::Level::Warning => Severity::Warning,
                    parser::Level::Error => Severity::Error,
                };
                let (message, file) = (clip(message, TEXT_CHARS), file.map(|file| clip(file, TEXT_CHARS)));
                (3, Seen::Event(EventKind::Annotation { plugin, level, message, file, line }))
            }
            Event::Diagnosis(diagnosis) => (4, Seen::Event(EventKind::Diagnosis(read_diagnosis(plugin, diagnosis)))),
        };
        let (sort_name, quota) = QUOTAS[sort];
        self.counts[sort] = self.counts[sort].saturating_add(1);
        if self.counts[sort] == quota + 1 {
            let message =
                format!("plugin {} passed its limit of {quota} {sort_name}; the rest are left out", self.member.plugin);
            let error = prestage_model::Error::new("plugin.quota", message);
            return Some(Seen::Event(EventKind::PluginFailed { plugin: self.member.name().into(), error }));
        }
        (self.counts[sort] <= quota).then_some(seen)
    }
}

fn read_diagnosis(plugin: String, diagnosis: parser::Diagnosis) -> Diagnosis {
    let parser::Diagnosis { problem, subject, cause, fix, variables, remedy } = diagnosis;
    Diagnosis {
        plugin,
        problem: if is_word(&problem) { problem } else { "other".into() },
        subject: subject.map(|subject| clip(subject, NAME_CHARS)),
        cause: clip(cause, TEXT_CHARS),
        fix: clip(fix, TEXT_CHARS),
        variables: variables.into_iter().take(VARIABLES).map(|name| clip(name, NAME_CHARS)).collect(),
        // Part of a command could do harm.
        remedy: remedy.filter(|remedy| remedy.len() <= TEXT_CHARS),
    }
}

fn clip(mut text: String, chars: usize) -> String {
    if let Some((cut, _)) = text.char_indices().nth(chars) {
        text.replace_range(cut.., "…");
    }
    text
}

/// The end of the current step's output.
#[derive(Default)]
pub(super) struct Tail(VecDeque<u8>);

impl Tail {
    pub(super) fn push(&mut self, lines: &[u8]) {
        keep_last(&mut self.0, lines, TAIL_BYTES);
    }

    pub(super) fn clear(&mut self) {
        self.0.clear();
    }

    pub(super) fn into_lines(self) -> String {
        let text = Vec::from(self.0);
        let start = if text.len() == TAIL_BYTES { next_line(&text, line_end(&text, 0)) } else { 0 };
        Batch::new(&text, std::iter::once(start..text.len()).collect()).text
    }
}
