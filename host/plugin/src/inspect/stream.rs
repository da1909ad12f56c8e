//! Takes one window of output through the policies and then the parsers.

use std::collections::BTreeSet;

use prestage_model::{Error, EventKind, LeakVerdict};

use super::Seen;
use super::lines::{Piece, SHOWN_BYTES};
use super::matcher::Matcher;
use super::parsers::{Parser, Tail};
use super::policies::{Edit, Policies, Review, rewrite};
use crate::bindings::parser::Failure;
use crate::bindings::policy::Place;

const MAX_FINDINGS: usize = 200;
const CUT_NOTE: &[u8] = b" [rest of line left out]\n";

pub(super) struct Stream {
    /// Knows the policies, then the parsers.
    matcher: Matcher,
    policies: Policies,
    parsers: Vec<Parser>,
    /// Kept until the script ends, if a parser would read it.
    tail: Option<Tail>,
    /// A finding goes on the timeline the first time that it is made.
    told: BTreeSet<(Option<usize>, String, LeakVerdict)>,
    stopped: bool,
}

impl Stream {
    pub(super) fn new(matcher: Matcher, policies: Policies, parsers: Vec<Parser>) -> Self {
        let tail = parsers.iter().any(Parser::explains_failure).then(Tail::default);
        Self { matcher, policies, parsers, tail, told: BTreeSet::new(), stopped: false }
    }

    pub(super) fn inspect(&mut self, piece: Piece, sink: &mut dyn FnMut(Seen)) {
        let (window, overlong) = match piece {
            Piece::Lines(window) => (window, false),
            Piece::Overlong(window) => (window, true),
            Piece::LateLineFeed => return self.emit(Seen::Text(b"\n"), sink),
        };
        self.matcher.search(window);
        let review = self.policies.review(&Place::Output, window, &mut self.matcher, &[]);
        let mut edits = self.policies.edits(&review);
        if overlong {
            let cut = (0..=SHOWN_BYTES).rev().take(4).find(|&cut| window[cut] & 0xc0 != 0x80).unwrap_or(SHOWN_BYTES);
            edits.push(Edit { range: cut..window.len(), with: String::new() });
        }
        let mut seen = self.findings(&review, window);
        if edits.is_empty() {
            return self.parse(window, seen, sink);
        }
        let mut edited = rewrite(window, edits);
        if overlong {
            edited.extend_from_slice(CUT_NOTE);
        }
        // Edits move text, yet keep its lines.
        for (position, _) in &mut seen {
            let count = super::lines::lines_of(window, 0..*position).count();
            let next = super::lines::lines_of(&edited, 0..edited.len()).nth(count);
            *position = next.map_or(edited.len(), |line| line.start);
        }
        self.matcher.search(&edited);
        self.parse(&edited, seen, sink);
    }

    /// What the policies have to tell, each after the first line that it concerns.
    fn findings(&mut self, review: &Review, window: &[u8]) -> Vec<(usize, Seen<'static>)> {
        let mut seen = Vec::new();
        for ruling in &review.rulings {
            let (Some(finder), Some(judge), Some(spot)) = (ruling.found_by, ruling.judged_by, ruling.spots.first())
            else {
                continue;
            };
            let (position, verdict) = (super::lines::next_line(window, spot.line.end), ruling.verdict);
            let (plugin, judged_by) = (self.policies.name(finder).to_owned(), self.policies.name(judge).to_owned());
            let stop = (verdict == LeakVerdict::Stop && !self.stopped).then(|| stop(&judged_by, &ruling.kind));
            if self.told.len() < MAX_FINDINGS && self.told.insert((ruling.found_by, ruling.kind.clone(), verdict)) {
                let found = EventKind::CredentialFound { plugin, credential: ruling.kind.clone(), verdict, judged_by };
                seen.push((position, Seen::Event(found)));
            }
            self.stopped |= stop.is_some();
            seen.extend(stop.map(|error| (position, Seen::Stop(error))));
        }
        for member in &mut self.policies.0 {
            if let Some(mut error) = member.news() {
                error.message += ", so the output that it was to judge is withheld";
                seen.push((window.len(), Seen::Event(EventKind::PluginFailed { plugin: member.name().into(), error })));
            }
        }
        seen
    }

    fn parse(&mut self, window: &[u8], mut seen: Vec<(usize, Seen<'static>)>, sink: &mut dyn FnMut(Seen)) {
        for (index, parser) in self.parsers.iter_mut().enumerate() {
            if let Some(batch) = self.matcher.batch(self.policies.0.len() + index, window) {
                parser.parse(&batch, window, &mut seen);
            }
        }
        seen.sort_by_key(|(position, seen)| (*position, matches!(seen, Seen::Step { .. })));
        let mut shown = 0;
        for (position, seen) in seen {
            self.emit(Seen::Text(&window[shown..position]), sink);
            self.emit(seen, sink);
            shown = position;
        }
        self.emit(Seen::Text(&window[shown..]), sink);
    }

    fn emit(&mut self, seen: Seen, sink: &mut dyn FnMut(Seen)) {
        match (&seen, &mut self.tail) {
            (Seen::Text([]), _) => return,
            (Seen::Text(lines), Some(tail)) => tail.push(lines),
            (Seen::Step { .. }, Some(tail)) => tail.clear(),
            _ => {}
        }
        sink(seen);
    }

    pub(super) fn finish(&mut self, mut failure: Option<Failure>, sink: &mut dyn FnMut(Seen)) {
        if let (Some(tail), Some(failure)) = (self.tail.as_mut().map(std::mem::take), &mut failure) {
            failure.tail = tail.into_lines();
        }
        self.parsers.iter_mut().for_each(|parser| parser.finish(failure.as_ref(), sink));
    }

    pub(super) fn may_hold_credential(&self, partial: &[u8]) -> bool {
        self.matcher.may_concern(self.policies.0.len(), partial)
    }
}

fn stop(policy: &str, kind: &str) -> Error {
    Error::new(
        "leak.stopped",
        format!("plugin `{policy}` stopped the launch: the script printed a credential ({kind})"),
    )
    .hint("make the script stop printing it; `prestage logs` shows where the line was withheld")
}
