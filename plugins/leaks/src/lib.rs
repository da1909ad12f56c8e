//! The default leak policy. It searches output alone, so a test key in a package never stops a launch.

use credentials::Finder;
use prestage_plugin_sdk::export;
use prestage_plugin_sdk::policy::{Finding, Found, Interests, Place, Policy, Verdict};

#[derive(Default)]
pub struct Leaks(Finder);

impl Policy for Leaks {
    fn wants(&self) -> Interests {
        Interests::output(credentials::triggers())
    }

    fn find<'a>(&mut self, _: &Place, line: &'a str) -> Vec<Found<'a>> {
        self.0.find(line)
    }

    fn judge(&mut self, place: &Place, finding: &Finding) -> Verdict {
        match (finding.found_by.as_deref(), place) {
            (None, Place::File(_)) => Verdict::Stop,
            (None, _) => Verdict::Refuse,
            (Some(env!("CARGO_PKG_NAME")), _) => Verdict::Redact,
            (Some(_), _) => Verdict::Allow,
        }
    }
}

export!(Leaks: policy);
