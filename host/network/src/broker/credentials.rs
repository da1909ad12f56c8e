//! Finds a placeholder where a header holds a credential, and nowhere else.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::header::AUTHORIZATION;
use http::{HeaderName, HeaderValue};
use zeroize::Zeroizing;

/// Headers for keys whose names do not say so.
const OTHER_KEYS: [&str; 4] = ["x-jfrog-art-api", "ocp-apim-subscription-key", "x-functions-key", "x-auth-key"];

/// A header's value, split around the credentials in it.
pub struct Credentials {
    /// Such as `Bearer `.
    before: Vec<u8>,
    /// One token, or a user's name and a password.
    pub parts: Vec<Zeroizing<Vec<u8>>>,
    after: &'static [u8],
}

impl Credentials {
    /// A placeholder counts only as a whole credential. Inside a longer one, an error that quotes part of what it
    /// refused could be made to quote any part of the value.
    pub fn of(name: &HeaderName, value: &HeaderValue) -> Option<Self> {
        let plain = name.as_str().replace(['-', '_'], "");
        let is_key = ["apikey", "token", "authorization"].iter().any(|end| plain.ends_with(end));
        if !(is_key || OTHER_KEYS.contains(&name.as_str())) || plain == "proxyauthorization" {
            return None;
        }
        let value = value.to_str().ok()?;
        let (scheme, token) = value.split_once(' ').map_or(("", value), |(scheme, token)| (scheme, token.trim_start()));
        if name == AUTHORIZATION
            && scheme.eq_ignore_ascii_case("basic")
            && let Ok(login) = STANDARD.decode(token)
            && login.contains(&b':')
        {
            let parts = login.splitn(2, |byte| *byte == b':').map(|part| part.to_vec().into()).collect();
            return Some(Self { before: b"Basic ".into(), parts, after: b"" });
        }
        // Rails and PagerDuty write `Token token="…"`.
        let token = token.strip_prefix("token=").unwrap_or(token);
        let quoted = token.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
        let (token, after) = quoted.map_or((token, ""), |inside| (inside, "\""));
        let before = value[..value.len() - token.len() - after.len()].into();
        Some(Self { before, parts: vec![token.as_bytes().to_vec().into()], after: after.as_bytes() })
    }

    /// The encoded name and password, where it has both.
    pub fn login(&self) -> Option<Zeroizing<String>> {
        let [user, password] = &self.parts[..] else { return None };
        Some(STANDARD.encode(Zeroizing::new([user, &b":"[..], password].concat())).into())
    }

    /// `None` if a part holds what no header can, such as a line break.
    pub fn header(&self) -> Option<HeaderValue> {
        let login = self.login();
        let token = login.as_ref().map_or(&self.parts[0][..], |login| login.as_bytes());
        let mut value = HeaderValue::from_bytes(&Zeroizing::new([&self.before, token, self.after].concat())).ok()?;
        value.set_sensitive(true);
        Some(value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn filled(name: &'static str, value: &'static str) -> Option<String> {
        let mut found = Credentials::of(&HeaderName::from_static(name), &HeaderValue::from_static(value))?;
        *found.parts.iter_mut().find(|part| ***part == *b"P")? = b"real".to_vec().into();
        Some(found.header()?.to_str().unwrap().into())
    }

    #[test]
    fn only_a_whole_credential_in_an_authentication_header_is_replaced() {
        for (name, sent, wanted) in [
            ("authorization", "Bearer P", "Bearer real"),
            ("authorization", "P", "real"),
            ("authorization", "Basic P", "Basic real"),
            ("authorization", "basic dTpQ", "Basic dTpyZWFs"),
            ("authorization", "Basic UDo=", "Basic cmVhbDo="),
            ("authorization", "Token token=\"P\"", "Token token=\"real\""),
            ("x-goog-api-key", "P", "real"),
            ("private-token", "P", "real"),
        ] {
            assert_eq!(filled(name, sent).as_deref(), Some(wanted));
        }
        for (name, sent) in [
            ("authorization", "Bearer xP"),
            ("authorization", "Bearer x P"),
            ("proxy-authorization", "Bearer P"),
            ("idempotency-key", "P"),
            ("user-agent", "P"),
            ("cookie", "P"),
        ] {
            assert_eq!(filled(name, sent), None, "{name}: {sent}");
        }
    }
}
