//! Hides a company's own keys, and stops a launch in which any policy finds a credential of a forbidden kind.

use prestage_plugin_sdk::policy::{Finding, Found, Interests, Place, Policy, Verdict};
use prestage_plugin_sdk::{Setting, export, setting};

#[derive(Default)]
pub struct CompanyKeys;

impl Policy for CompanyKeys {
    fn wants(&self) -> Interests {
        Interests::everywhere(&[&setting("prefix")])
    }

    fn find<'a>(&mut self, _: &Place, line: &'a str) -> Vec<Found<'a>> {
        let prefix = setting("prefix");
        let words = line.split(|c: char| !c.is_ascii_alphanumeric() && !prefix.contains(c));
        let keys = words.filter_map(|word| Some(&word[word.find(&prefix)?..]));
        keys.filter(|key| key.len() >= prefix.len() + 16).map(|text| Found { kind: "company-key", text }).collect()
    }

    fn judge(&mut self, _: &Place, finding: &Finding) -> Verdict {
        match finding.kind.as_str() {
            kind if setting("stop-on").split(',').any(|forbidden| forbidden.trim() == kind) => Verdict::Stop,
            "company-key" => Verdict::Redact,
            _ => Verdict::Allow,
        }
    }
}

export!(CompanyKeys: policy; settings = [
    Setting::required("prefix", "How the company's keys begin"),
    Setting::optional("stop-on", "Kinds of credential, separated by commas, that stop a launch", ""),
]);

#[test]
fn a_key_is_found_and_a_name_is_not() {
    prestage_plugin_sdk::set_setting("prefix", "acme_");
    let found = CompanyKeys.find(&Place::Output, "acme_cli --key=acme_4f9Qk27LmZx81TbW");
    assert_eq!(found, [Found { kind: "company-key", text: "acme_4f9Qk27LmZx81TbW" }]);
}
