//! Hides keys that begin with a prefix.

use prestage_plugin_sdk::policy::{Finding, Found, Interests, Place, Policy, Verdict};
use prestage_plugin_sdk::{Setting, export, setting};

#[derive(Default)]
pub struct Plugin;

impl Policy for Plugin {
    fn wants(&self) -> Interests {
        Interests::everywhere(&[&setting("prefix")])
    }

    fn find<'a>(&mut self, _: &Place, line: &'a str) -> Vec<Found<'a>> {
        let prefix = setting("prefix");
        let keys = line.match_indices(&prefix).filter_map(|(start, _)| {
            let length = line[start + prefix.len()..].bytes().take_while(u8::is_ascii_alphanumeric).count();
            (length >= 16).then(|| &line[start..start + prefix.len() + length])
        });
        keys.map(|text| Found { kind: "company-key", text }).collect()
    }

    fn judge(&mut self, place: &Place, finding: &Finding) -> Verdict {
        match (finding.kind.as_str(), place) {
            ("company-key", Place::Output) => Verdict::Redact,
            ("company-key", _) => Verdict::Refuse,
            _ => Verdict::Allow,
        }
    }
}

export!(Plugin: policy; settings = [Setting::optional("prefix", "How the keys begin", "acme_")]);

#[test]
fn a_key_is_found() {
    prestage_plugin_sdk::set_setting("prefix", "k_");
    assert_eq!(Plugin.find(&Place::Output, "use k_0123456789abcdef now")[0].text, "k_0123456789abcdef");
}
