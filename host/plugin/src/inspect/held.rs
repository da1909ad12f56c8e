//! Judges what is held still while it is judged: hand-over values and changed files.

use prestage_model::{Error, LeakVerdict};

use super::matcher::Matcher;
use super::policies::{Policies, Review, rewrite};
use crate::bindings::policy::Place;
use crate::{Needle, PolicyInterests, Triggers};

/// The policies' word on a hand-over value or a file.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Judgement {
    /// The strictest verdict.
    pub verdict: Verdict,
    /// The policy that gave it; empty when none objected.
    pub plugin: String,
    /// Why, as a clause that never holds the value: "it holds a credential (github-token)".
    pub reason: String,
    /// How a policy failed, if one did.
    pub failure: Option<Error>,
}

/// What to do with a hand-over value or a file. A file is only ever allowed or stops the launch.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Verdict {
    /// Let it through.
    Allow,
    /// Let this through in its place.
    Redact(String),
    /// Leave it out.
    Refuse,
    /// Stop the launch, whatever the failure policy.
    Stop,
}

/// These instances are apart from those that read the output, so that neither's state or failure touches the other.
pub(super) struct Held {
    policies: Policies,
    hand_over: Option<Matcher>,
    files: Option<Matcher>,
}

impl Held {
    pub(super) fn new(policies: Policies) -> Self {
        Self { policies, hand_over: None, files: None }
    }

    pub(super) fn file_needles(&self) -> impl Iterator<Item = &String> {
        interests(&self.policies).flat_map(|interests| &interests.files)
    }

    pub(super) fn judge(&mut self, place: &Place, text: &str, known: &[&str]) -> Judgement {
        let is_file = matches!(place, Place::File(_));
        let triggers = |interests: &PolicyInterests| {
            // An excerpt is the text around a needle, so all that follows the needle is of interest.
            let needle = |text: &String| Needle { text: text.clone(), also: None, following: u32::MAX };
            let files = || Triggers { every_line: false, needles: interests.files.iter().map(needle).collect() };
            if is_file { files() } else { interests.hand_over.clone() }
        };
        let matcher = if is_file { &mut self.files } else { &mut self.hand_over };
        let matcher =
            matcher.get_or_insert_with(|| Matcher::new(&interests(&self.policies).map(triggers).collect::<Vec<_>>()));
        matcher.restart();
        matcher.search(text.as_bytes());
        let review = self.policies.review(place, text.as_bytes(), matcher, known);
        let (verdict, plugin, reason) = self.strictest(&review);
        let failure = plugin.and_then(|index| self.policies.0[index].failure().cloned());
        self.policies.0.iter_mut().for_each(|member| member.reset());
        let verdict = match if known.is_empty() { verdict } else { verdict.max(LeakVerdict::Refuse) } {
            LeakVerdict::Allow => Verdict::Allow,
            LeakVerdict::Redact if !is_file => {
                Verdict::Redact(String::from_utf8_lossy(&rewrite(text.as_bytes(), self.policies.edits(&review))).into())
            }
            LeakVerdict::Refuse if !is_file => Verdict::Refuse,
            _ => Verdict::Stop,
        };
        Judgement { verdict, plugin: plugin.map_or("", |index| self.policies.name(index)).into(), reason, failure }
    }

    fn strictest(&self, review: &Review) -> (LeakVerdict, Option<usize>, String) {
        let failure =
            |index: usize| self.policies.0[index].failure().map(|error| format!("it was not judged: {error}"));
        let unsearched =
            review.unsearched.first().map(|&(index, _)| (LeakVerdict::Refuse, Some(index), failure(index)));
        let ruled = review.rulings.iter().rev().map(|ruling| {
            let reason = match ruling.found_by {
                None => Some(format!("it holds the secret {}", ruling.kind)),
                Some(_) => {
                    ruling.judged_by.and_then(failure).or(Some(format!("it holds a credential ({})", ruling.kind)))
                }
            };
            (ruling.verdict, ruling.judged_by, reason)
        });
        let strictest = unsearched.into_iter().chain(ruled).max_by_key(|(verdict, ..)| *verdict);
        let (verdict, plugin, reason) = strictest.unwrap_or((LeakVerdict::Allow, None, None));
        (verdict, plugin, reason.unwrap_or_default())
    }
}

fn interests(policies: &Policies) -> impl Iterator<Item = &PolicyInterests> {
    policies.0.iter().filter_map(|member| member.plugin.policy.as_ref())
}
