//! Finds the lines that each plugin asked for, with one search for the needles of all.

use std::ops::Range;

use memchr::memmem::Finder;

use super::lines::{Batch, line_around, line_end, next_line};
use super::literals::Literals;
use crate::Triggers;

/// Plugins, known by their place in the list that this was made from.
pub(super) struct Matcher {
    literals: Literals,
    rules: Vec<Rule>,
    listeners: Vec<Listener>,
}

/// What to do when the literal of the same index is found.
struct Rule {
    listener: usize,
    also: Option<Finder<'static>>,
    following: u32,
}

#[derive(Default)]
struct Listener {
    every_line: bool,
    /// How many more lines follow a needle in an earlier window.
    following: u32,
    hits: Vec<Hit>,
}

struct Hit {
    line: Range<usize>,
    following: u32,
}

impl Matcher {
    pub(super) fn new<'a>(triggers: impl IntoIterator<Item = &'a Triggers>) -> Self {
        let (mut texts, mut rules, mut listeners) = (Vec::new(), Vec::new(), Vec::new());
        for (listener, triggers) in triggers.into_iter().enumerate() {
            listeners.push(Listener { every_line: triggers.every_line, ..Listener::default() });
            for needle in triggers.needles.iter().filter(|_| !triggers.every_line) {
                let also = needle.also.as_ref().map(|also| Finder::new(also).into_owned());
                rules.push(Rule { listener, also, following: needle.following });
                texts.push(needle.text.as_bytes());
            }
        }
        Self { literals: Literals::new(&texts), rules, listeners }
    }

    /// Forgets the text so far, for one that does not continue it.
    pub(super) fn restart(&mut self) {
        self.listeners.iter_mut().for_each(|listener| listener.following = 0);
    }

    /// Searches a window, in place of any earlier one. [`batch`](Self::batch) then gives each plugin's lines.
    pub(super) fn search(&mut self, window: &[u8]) {
        self.listeners.iter_mut().for_each(|listener| listener.hits.clear());
        let mut line = 0..0;
        let mut last_line_of_rule = vec![usize::MAX; self.rules.len()];
        self.literals.each(window, |index, position| {
            if !line.contains(&position) {
                line = line_around(window, position);
            }
            let Rule { listener, also, following } = &self.rules[index];
            let is_first_in_line = std::mem::replace(&mut last_line_of_rule[index], line.start) != line.start;
            if is_first_in_line && also.as_ref().is_none_or(|also| also.find(&window[line.clone()]).is_some()) {
                self.listeners[*listener].hits.push(Hit { line: line.clone(), following: *following });
            }
        });
    }

    /// The lines of the searched window that a plugin gets, if any. Call it once for each window.
    pub(super) fn batch(&mut self, listener: usize, window: &[u8]) -> Option<Batch> {
        let Listener { every_line, following, hits } = &mut self.listeners[listener];
        let mut runs: Vec<Range<usize>> = Vec::new();
        let mut add = |run: Range<usize>| match runs.last_mut() {
            Some(last) if last.end == run.start => last.end = run.end,
            _ => runs.push(run),
        };
        let mut position = 0;
        if *every_line {
            add(0..window.len());
        }
        hits.sort_by_key(|hit| hit.line.start);
        for hit in hits.iter().map(Some).chain([None]) {
            while *following > 0 && position < hit.map_or(window.len(), |hit| hit.line.start) {
                let next = next_line(window, line_end(window, position));
                add(position..next);
                (position, *following) = (next, *following - 1);
            }
            let Some(hit) = hit else { break };
            if position <= hit.line.start {
                position = next_line(window, hit.line.end);
                add(hit.line.start..position);
                *following = following.saturating_sub(1);
            }
            *following = hit.following.max(*following);
        }
        (!runs.is_empty()).then(|| Batch::new(window, runs))
    }

    /// Whether one of the first `count` plugins may turn out to get the line that begins with this text.
    pub(super) fn may_concern(&self, count: usize, partial: &[u8]) -> bool {
        let mut concerns = self.listeners[..count].iter().any(|listener| listener.every_line || listener.following > 0);
        self.literals.each(partial, |index, _| concerns |= self.rules[index].listener < count);
        concerns
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Needle;

    fn plainly(triggers: &Triggers, text: &str) -> String {
        let mut following = 0u32;
        let is_wanted = |line: &&str| {
            let matches =
                |needle: &&Needle| line.contains(&needle.text) && line.contains(needle.also.as_deref().unwrap_or(""));
            let woken = triggers.needles.iter().filter(matches).map(|needle| needle.following).max();
            let is_wanted = woken.is_some() || following > 0;
            following = following.saturating_sub(1).max(woken.unwrap_or(0));
            is_wanted
        };
        text.split_inclusive('\n').filter(is_wanted).collect()
    }

    #[test]
    fn each_plugin_gets_exactly_its_lines_however_needles_overlap_and_windows_fall() {
        for seed in 0..200 {
            let mut random = fastrand::Rng::with_seed(seed);
            let word = |random: &mut fastrand::Rng, length| -> String {
                (0..random.usize(length)).map(|_| random.choice(['a', 'b', '_', 'K']).unwrap()).collect()
            };
            let triggers = [3, 10, 150].map(|count| {
                let needle = |_| Needle {
                    text: word(&mut random, if count > 10 { 6..9 } else { 2..7 }),
                    also: random.bool().then(|| word(&mut random, 2..3)),
                    following: random.u32(0..8).saturating_sub(5),
                };
                Triggers { every_line: false, needles: (0..count).map(needle).collect() }
            });
            let lines: Vec<String> = (0..60).map(|_| word(&mut random, 0..14) + "\n").collect();

            let (mut matcher, mut got) = (Matcher::new(&triggers), [const { String::new() }; 3]);
            for window in lines.chunks(random.usize(1..30)).map(<[String]>::concat) {
                matcher.search(window.as_bytes());
                for (listener, got) in got.iter_mut().enumerate() {
                    got.extend(matcher.batch(listener, window.as_bytes()).map(|batch| batch.text));
                }
            }
            assert_eq!(got, triggers.map(|triggers| plainly(&triggers, &lines.concat())), "seed {seed}");
        }
    }
}
