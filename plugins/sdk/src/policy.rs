//! Leak policies find credentials that Prestage was never told about, and judge what any policy has found.

use crate::host::numbered;
use crate::{Exported, Trigger};

#[doc(hidden)]
pub mod bindings {
    wit_bindgen::generate!({
        path: "wit",
        inline: "package prestage:sdk; world guards { export prestage:plugin/policy@0.1.0; }",
        world: "prestage:sdk/guards",
        with: { "prestage:plugin/triggers@0.1.0": crate::bindings::prestage::plugin::triggers },
        generate_all,
        additional_derives: [PartialEq],
        pub_export_macro: true,
        export_macro_name: "export_policy",
        default_bindings_module: "::prestage_plugin_sdk::policy::bindings",
    });
}

#[doc(hidden)]
pub use bindings::export_policy as export;
use bindings::exports::prestage::plugin::policy::{Credential, Guest};
pub use bindings::exports::prestage::plugin::policy::{Finding, Interests, Place, Verdict};

/// A credential in a line.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Found<'a> {
    /// Its sort, such as `github-token`. The timeline shows this.
    pub kind: &'static str,
    /// The part of the line to hide.
    pub text: &'a str,
}

/// A leak policy. One value sees the whole output; each hand-over value and each file gets a fresh one.
pub trait Policy: Default {
    /// The text that [`find`](Self::find) should get.
    fn wants(&self) -> Interests;

    /// Searches one line, without its line end.
    fn find<'a>(&mut self, place: &Place, line: &'a str) -> Vec<Found<'a>>;

    /// Judges a finding of this or any other policy. The strictest verdict of all policies wins.
    fn judge(&mut self, place: &Place, finding: &Finding) -> Verdict;
}

impl Interests {
    /// Output lines that these triggers match, and nothing else.
    pub fn output(triggers: Vec<Trigger>) -> Self {
        Self { output: triggers, hand_over: Vec::new(), files: Vec::new() }
    }

    /// Output, hand-over values and changed files that hold one of these literals.
    pub fn everywhere(needles: &[&str]) -> Self {
        let triggers: Vec<Trigger> = needles.iter().copied().map(crate::needle).collect();
        Self { output: triggers.clone(), hand_over: triggers, files: needles.iter().copied().map(Into::into).collect() }
    }
}

impl<P: Policy + 'static> Guest for Exported<P> {
    fn wants() -> Interests {
        Self::with(|policy| policy.wants())
    }

    fn find(place: Place, lines: String) -> Vec<Credential> {
        let credential = |line, found: Found| Credential { line, text: found.text.into(), kind: found.kind.into() };
        Self::with(|policy| {
            numbered(&lines)
                .flat_map(|(line, text)| {
                    policy.find(&place, text).into_iter().map(move |found| credential(line, found))
                })
                .collect()
        })
    }

    fn judge(place: Place, findings: Vec<Finding>) -> Vec<Verdict> {
        Self::with(|policy| findings.iter().map(|finding| policy.judge(&place, finding)).collect())
    }
}
