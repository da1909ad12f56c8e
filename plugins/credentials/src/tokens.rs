//! Tokens that their vendor marks with a prefix.

use prestage_plugin_sdk::policy::Found;

/// What may follow a prefix, besides letters and digits.
const PLAIN: &str = "";
const URL_SAFE: &str = "-_";
const DOTTED: &str = "-_.";
const BASE64: &str = "+/=";

struct Format {
    kind: &'static str,
    prefixes: &'static [&'static str],
    punctuation: &'static str,
    shortest: usize,
    /// Vendors lengthen their tokens, so this is set only where the prefix also occurs by chance.
    longest: usize,
}

const fn format(
    kind: &'static str,
    prefixes: &'static [&'static str],
    punctuation: &'static str,
    shortest: usize,
) -> Format {
    Format { kind, prefixes, punctuation, shortest, longest: usize::MAX }
}

const FORMATS: &[Format] = &[
    format("age-secret-key", &["AGE-SECRET-KEY-1"], PLAIN, 58),
    format("anthropic-key", &["sk-ant-"], URL_SAFE, 40),
    format("atlassian-token", &["ATATT3"], "-_=", 100),
    Format { longest: 16, ..format("aws-access-key-id", &["AKIA", "ASIA"], PLAIN, 16) },
    format("azure-storage-key", &["AccountKey="], BASE64, 86),
    format("databricks-token", &["dapi"], PLAIN, 32),
    format("digitalocean-token", &["dop_v1_", "doo_v1_"], PLAIN, 64),
    format("docker-token", &["dckr_pat_", "dckr_oat_"], URL_SAFE, 27),
    format("doppler-token", &["dp.pt.", "dp.st."], DOTTED, 40),
    format("github-token", &["ghp_", "gho_", "ghu_", "ghr_"], PLAIN, 36),
    format("github-token", &["ghs_", "github_pat_"], DOTTED, 36),
    format("gitlab-token", &["glpat-", "gldt-", "glrt-"], DOTTED, 20),
    Format { longest: 35, ..format("google-api-key", &["AIza"], URL_SAFE, 35) },
    format("google-oauth-secret", &["GOCSPX-"], URL_SAFE, 28),
    format("google-oauth-token", &["ya29."], DOTTED, 40),
    format("grafana-token", &["glsa_"], URL_SAFE, 32),
    format("hugging-face-token", &["hf_"], PLAIN, 34),
    format("json-web-token", &["eyJ"], DOTTED, 40),
    format("linear-key", &["lin_api_"], PLAIN, 40),
    format("npm-token", &["npm_"], PLAIN, 36),
    format("onepassword-token", &["ops_eyJ"], "+/=-_", 100),
    format("openai-key", &["sk-proj-", "sk-svcacct-", "sk-admin-"], URL_SAFE, 40),
    format("postman-key", &["PMAK-"], URL_SAFE, 59),
    format("pulumi-token", &["pul-"], PLAIN, 40),
    format("pypi-token", &["pypi-AgE"], URL_SAFE, 50),
    format("rubygems-key", &["rubygems_"], PLAIN, 48),
    format("sendgrid-key", &["SG."], DOTTED, 66),
    format("sentry-token", &["sntrys_", "sntryu_"], "+/=_", 64),
    format("shopify-token", &["shpat_", "shpss_"], PLAIN, 32),
    format("slack-token", &["xoxb-", "xoxp-", "xapp-"], URL_SAFE, 30),
    format("slack-webhook", &["hooks.slack.com/services/"], "/", 40),
    format("stripe-key", &["sk_live_", "rk_live_", "sk_test_"], PLAIN, 24),
    format("stripe-webhook-secret", &["whsec_"], BASE64, 32),
    format("tailscale-key", &["tskey-"], URL_SAFE, 30),
    format("vault-token", &["hvs."], URL_SAFE, 24),
];

pub fn prefixes() -> impl Iterator<Item = &'static str> {
    FORMATS.iter().flat_map(|format| format.prefixes).copied()
}

/// For each byte, the formats (one bit each) that have it first or second in a prefix.
pub struct Tokens {
    first: [u64; 256],
    second: [u64; 256],
}

impl Default for Tokens {
    fn default() -> Self {
        let mut tokens = Self { first: [0; 256], second: [0; 256] };
        for (index, format) in FORMATS.iter().enumerate() {
            for prefix in format.prefixes {
                tokens.first[usize::from(prefix.as_bytes()[0])] |= 1 << index;
                tokens.second[usize::from(prefix.as_bytes()[1])] |= 1 << index;
            }
        }
        tokens
    }
}

impl Tokens {
    pub fn find<'a>(&self, line: &'a str, found: &mut Vec<Found<'a>>) {
        let bytes = line.as_bytes();
        let mut start = 0;
        while start + 1 < bytes.len() {
            let mut candidates = self.first[usize::from(bytes[start])] & self.second[usize::from(bytes[start + 1])];
            let mut step = 1;
            while candidates != 0 && starts_word(&bytes[..start]) {
                let format = &FORMATS[candidates.trailing_zeros() as usize];
                candidates &= candidates - 1;
                if let Some(text) = format.read(&line[start..]) {
                    found.push(Found { kind: format.kind, text });
                    step = text.len();
                    break;
                }
            }
            start += step;
        }
    }
}

impl Format {
    /// The token at the start of this text.
    fn read<'a>(&self, text: &'a str) -> Option<&'a str> {
        /// Bounds the work on a line that is nothing but prefixes.
        const ENOUGH_TO_TELL: usize = 1024;
        let prefix = self.prefixes.iter().find(|prefix| text.starts_with(**prefix))?;
        let belongs = |byte: &u8| byte.is_ascii_alphanumeric() || self.punctuation.as_bytes().contains(byte);
        let body = |limit| {
            let length = text.bytes().skip(prefix.len()).take(limit).take_while(belongs).count();
            text[prefix.len()..][..length].trim_end_matches('.')
        };
        let sample = body(ENOUGH_TO_TELL);
        let fits = (self.shortest..=self.longest).contains(&sample.len()) && looks_random(sample);
        let has_shape = || match self.kind {
            "aws-access-key-id" => !sample.bytes().any(|byte| byte.is_ascii_lowercase()),
            "databricks-token" => sample.bytes().all(|byte| byte.is_ascii_hexdigit()),
            // Any base64 of a JSON object begins with `eyJ`; a token has a second such part.
            "json-web-token" => sample.contains(".eyJ"),
            _ => true,
        };
        (fits && has_shape()).then(|| &text[..prefix.len() + body(usize::MAX).len()])
    }
}

/// Tells a token from a placeholder (`xxxx`, `…EXAMPLE`) and from a name made of words.
fn looks_random(body: &str) -> bool {
    let varied = body.bytes().fold(0u128, |seen, byte| seen | 1 << byte).count_ones() >= 6;
    let words = !body.bytes().any(|byte| byte.is_ascii_digit() || byte.is_ascii_uppercase());
    varied && !words && !body.ends_with("EXAMPLE")
}

/// Whether a token may begin after this text. A colour code, `\n` and `%3D` end in a letter, yet are no word.
fn starts_word(before: &[u8]) -> bool {
    let after_colour_code = |code: &[u8]| {
        let parameters = code.iter().rev().take_while(|byte| byte.is_ascii_digit() || **byte == b';').count();
        code[..code.len() - parameters].ends_with(b"[")
    };
    match before {
        [.., b'\\', _] | [.., b'%', _, _] | [.., b'\\', b'u', _, _, _, _] | [.., b' ', b'-', _] | [] => true,
        [code @ .., b'm' | b'K'] => after_colour_code(code),
        [.., last] => !last.is_ascii_alphanumeric(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::found_in;

    fn sample(format: &Format, prefix: &str) -> String {
        let body: String = "7A3F9C0E5B1D".chars().cycle().take(format.shortest).collect();
        format!("{prefix}{body}{}", if format.kind == "json-web-token" { ".eyJzdWIi.c2ln" } else { "" })
    }

    #[test]
    fn every_format_is_found_whole_wherever_tools_print_it() {
        assert!(FORMATS.len() <= 64, "each format has one bit");
        let settings =
            [("", ""), ("A=", " b"), ("\"", "\""), ("\x1b[1;32m", "\x1b[0m"), ("a\\n", "\\n"), ("t%3D", "&")];
        for format in FORMATS {
            for token in format.prefixes.iter().map(|prefix| sample(format, prefix)) {
                for (before, after) in settings {
                    assert_eq!(found_in(&format!("{before}{token}{after}")), [(format.kind, token.as_str())]);
                }
            }
        }
    }

    #[test]
    fn names_placeholders_and_hashes_are_not_tokens() {
        for line in [
            "npm_config_user_agent=npm/10.8.2 node/v20.20.2",
            "ghp_xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx",
            "AKIAIOSFODNN7EXAMPLE",
            "integrity sha512-Qx/AKIAq3Zk81LmPw0TtYbN+hf_3kQ9w==",
            "//# sourceMappingURL=data:application/json;base64,eyJ2ZXJzaW9uIjozLCJzb3VyY2VzIjpbImluZGV4LmpzIl19",
            "Downloading hf_xet-1.1.5-cp37-abi3-manylinux_2_17_x86_64.manylinux2014_x86_64.whl",
            "added task-ant-design-components-for-the-new-dashboard-v2",
        ] {
            assert_eq!(found_in(line), [], "{line}");
        }
    }
}
