//! Has each policy search its lines and all of them judge what was found. A policy that fails withholds its lines.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use memchr::memmem;
use prestage_model::LeakVerdict;

use super::lines::Batch;
use super::matcher::Matcher;
use super::member::Member;
use crate::bindings::policy::{self, Credential, Finding, Place};
use crate::guest::Log;
use crate::plugin::is_word;
use crate::{Plugin, PluginHost};

pub(super) const HIDDEN: &str = "***";

pub(super) struct Policies(pub Vec<Member<policy::Guest>>);

/// Credentials of one kind that one policy found in a text, or a known secret, with the strictest verdict.
pub(super) struct Ruling {
    pub kind: String,
    /// Nothing for a known secret.
    pub found_by: Option<usize>,
    pub verdict: LeakVerdict,
    /// The first policy to give that verdict, if it is more than `allow`.
    pub judged_by: Option<usize>,
    pub spots: Vec<Spot>,
}

pub(super) struct Spot {
    pub line: Range<usize>,
    pub credential: Range<usize>,
}

#[derive(Default)]
pub(super) struct Review {
    pub rulings: Vec<Ruling>,
    /// Lines that a policy asked for and then failed to search.
    pub unsearched: Vec<(usize, Range<usize>)>,
}

/// Text to put in the place of some.
pub(super) struct Edit {
    pub range: Range<usize>,
    pub with: String,
}

impl Policies {
    pub(super) fn new(host: &PluginHost, plugins: &[&Plugin], log: &Log) -> Self {
        let member = |plugin: &&Plugin| {
            Member::new(host, plugin, log, |pre, store, instance| policy::GuestIndices::new(pre)?.load(store, instance))
        };
        Self(plugins.iter().map(member).collect())
    }

    /// The matcher has searched this text, and its first plugins are these policies.
    pub(super) fn review(&mut self, place: &Place, text: &[u8], matcher: &mut Matcher, known: &[&str]) -> Review {
        let ruling =
            |kind, found_by, spots| Ruling { kind, found_by, verdict: LeakVerdict::Allow, judged_by: None, spots };
        let mut review = Review::default();
        review.rulings.extend(known.iter().map(|name| ruling((*name).into(), None, Vec::new())));
        for (index, member) in self.0.iter_mut().enumerate() {
            let Some(batch) = matcher.batch(index, text) else { continue };
            let find = |exports: &policy::Guest, store: &mut _| exports.call_find(store, place, &batch.text);
            match member.call(find, |found| locate(found, &batch, text)) {
                Some(kinds) => review.rulings.extend(kinds.into_iter().map(|(kind, at)| ruling(kind, Some(index), at))),
                None => review.unsearched.extend(batch.places(text).into_iter().map(|line| (index, line))),
            }
        }
        if !review.rulings.is_empty() {
            self.judge(place, &mut review.rulings);
        }
        review
    }

    fn judge(&mut self, place: &Place, rulings: &mut [Ruling]) {
        let finding = |ruling: &Ruling| Finding {
            kind: ruling.kind.clone(),
            found_by: ruling.found_by.map(|index| self.name(index).into()),
        };
        let findings: Vec<Finding> = rulings.iter().map(finding).collect();
        for (index, member) in self.0.iter_mut().enumerate() {
            let verdicts = member.call(
                |exports, store| exports.call_judge(store, place, &findings),
                |verdicts| {
                    if verdicts.len() == findings.len() {
                        Ok(verdicts)
                    } else {
                        Err("not one verdict for each finding")
                    }
                },
            );
            for (place, ruling) in rulings.iter_mut().enumerate() {
                let verdict = match verdicts.as_ref().map(|verdicts| verdicts[place]) {
                    Some(policy::Verdict::Allow) => LeakVerdict::Allow,
                    Some(policy::Verdict::Redact) => LeakVerdict::Redact,
                    Some(policy::Verdict::Refuse) | None => LeakVerdict::Refuse,
                    Some(policy::Verdict::Stop) => LeakVerdict::Stop,
                };
                if verdict > ruling.verdict {
                    (ruling.verdict, ruling.judged_by) = (verdict, Some(index));
                }
            }
        }
    }

    pub(super) fn name(&self, index: usize) -> &str {
        self.0[index].name()
    }

    /// What a review changes in its text.
    pub(super) fn edits(&self, review: &Review) -> Vec<Edit> {
        let withhold = |index, line: &Range<usize>| Edit {
            range: line.clone(),
            with: format!("[line withheld by plugin `{}`]", self.name(index)),
        };
        let mut edits: Vec<Edit> = review.unsearched.iter().map(|(index, line)| withhold(*index, line)).collect();
        for ruling in &review.rulings {
            let Some(judge) = ruling.judged_by else { continue };
            edits.extend(ruling.spots.iter().map(|spot| match ruling.verdict {
                LeakVerdict::Redact => Edit { range: spot.credential.clone(), with: HIDDEN.into() },
                _ => withhold(judge, &spot.line),
            }));
        }
        edits
    }
}

/// Where each kind of credential is in the text.
fn locate(found: Vec<Credential>, batch: &Batch, text: &[u8]) -> Result<BTreeMap<String, Vec<Spot>>, &'static str> {
    /// More than any honest answer: one for every byte of a window.
    const MAX_SPOTS: usize = super::lines::WINDOW_BYTES;
    let mut kinds = BTreeMap::<String, Vec<Spot>>::new();
    if found.is_empty() {
        return Ok(kinds);
    }
    let lines: Vec<_> = batch.places(text).into_iter().zip(batch.text.split('\n')).collect();
    let distinct: BTreeSet<_> = found.into_iter().map(|found| (found.line, found.text, found.kind)).collect();
    let mut count = 0;
    for (line, credential, kind) in distinct {
        let (line, as_given) = lines.get(line as usize).ok_or("a credential on a line that it was not given")?;
        if !is_word(&kind) {
            return Err("a kind of credential that is not up to 64 lower-case letters, digits and `-`");
        }
        let spots = kinds.entry(kind).or_default();
        let before = spots.len();
        let starts = memmem::find_iter(as_given.as_bytes(), &credential).map(|start| line.start + start);
        spots.extend(starts.map(|start| Spot { line: line.clone(), credential: start..start + credential.len() }));
        count += spots.len() - before;
        if credential.is_empty() || spots.len() == before {
            return Err("a credential whose text is not in its line");
        } else if count > MAX_SPOTS {
            return Err("more credentials than the text can hold");
        }
    }
    Ok(kinds)
}

/// Applies edits. Where they overlap, their union goes, and the first and widest speaks for the rest.
pub(super) fn rewrite(text: &[u8], mut edits: Vec<Edit>) -> Vec<u8> {
    edits.sort_by_key(|edit| (edit.range.start, std::cmp::Reverse(edit.range.end), edit.with == HIDDEN));
    let mut edited = Vec::with_capacity(text.len());
    let mut position = 0;
    for Edit { range, with } in edits {
        if range.start >= position {
            edited.extend_from_slice(&text[position..range.start]);
            edited.extend_from_slice(with.as_bytes());
        }
        position = position.max(range.end);
    }
    edited.extend_from_slice(&text[position..]);
    edited
}
