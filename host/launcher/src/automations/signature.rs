//! Checks that a delivery comes from someone who has the webhook's secret.

use base64::prelude::{BASE64_STANDARD, Engine};
use hmac::{Hmac, KeyInit, Mac};
use jiff::Timestamp;
use sha2::Sha256;

use super::ReceiveWebhook;

/// How far a signed time may be from ours, in seconds.
const TOLERANCE: u64 = 300;

/// The delivery's id, if its signature holds. Only what is signed goes into that, so a replay cannot have another.
///
/// The two forms never share a key, so a signature of one is never good for the other.
pub(super) fn verify(delivery: &ReceiveWebhook, secret: &[u8], now: Timestamp) -> Result<String, &'static str> {
    let signs = |key: &[u8], parts: &[&[u8]], signatures: Vec<Vec<u8>>| {
        let mut mac = Hmac::<Sha256>::new_from_slice(key).expect("any length will do");
        parts.iter().for_each(|part| mac.update(part));
        let holds = signatures.iter().any(|signature| mac.clone().verify_slice(signature).is_ok());
        holds.then_some(()).ok_or("the signature does not match")
    };
    let digest = |form: &str, content: &[u8]| format!("{form}-{}", crate::util::short_digest(content));
    if let Some(signature) = delivery.header("x-hub-signature-256") {
        let signature = signature.strip_prefix("sha256=").and_then(|digits| hex::decode(digits).ok());
        return signs(secret, &[&delivery.body], signature.into_iter().collect())
            .map(|()| digest("body", &delivery.body));
    }
    let [Some(id), Some(time), Some(signatures)] =
        ["webhook-id", "webhook-timestamp", "webhook-signature"].map(|name| delivery.header(name))
    else {
        return Err("it is not signed");
    };
    let key = secret.strip_prefix(b"whsec_").and_then(|key| BASE64_STANDARD.decode(key).ok());
    let key = key.ok_or("a webhook-signature needs a secret that is whsec_ and then base64")?;
    // With a dot in it, the same signed text could be read as another id, time and body.
    if id.contains('.') {
        return Err("its webhook-id has a dot");
    }
    let signatures = signatures.split(' ').filter_map(|it| BASE64_STANDARD.decode(it.strip_prefix("v1,")?).ok());
    signs(&key, &[id.as_bytes(), b".", time.as_bytes(), b".", &delivery.body], signatures.collect())?;
    match time.parse::<i64>() {
        Ok(time) if time.abs_diff(now.as_second()) <= TOLERANCE => Ok(digest("id", id.as_bytes())),
        _ => Err("its webhook-timestamp is over five minutes from this host's time"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn delivery(headers: &[(&str, &str)], body: &str) -> ReceiveWebhook {
        ReceiveWebhook {
            scope: "acme/web/shop".parse().unwrap(),
            name: "tests".parse().unwrap(),
            headers: headers.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect(),
            body: body.into(),
        }
    }

    // The signatures are from Python's hmac module.
    #[test]
    fn githubs_form_covers_the_body_and_is_known_again_whatever_its_headers() {
        let (secret, now) = (b"quince-4471-marmalade", Timestamp::UNIX_EPOCH);
        let signature =
            ("X-Hub-Signature-256", "sha256=e0904393feb9f50927336782b29551afd092a0fd38769952c915ed6c2a4b2b26");
        let id = verify(&delivery(&[signature, ("X-GitHub-Delivery", "1")], "{}"), secret, now).unwrap();
        assert_eq!(verify(&delivery(&[signature, ("X-GitHub-Delivery", "2")], "{}"), secret, now), Ok(id));
        assert!(verify(&delivery(&[signature], "{} "), secret, now).is_err());
        assert!(verify(&delivery(&[(signature.0, &signature.1[..39])], "{}"), secret, now).is_err());
        assert!(verify(&delivery(&[], "{}"), secret, now).is_err());
    }

    #[test]
    fn the_standard_form_covers_the_id_and_a_time_that_must_be_recent() {
        let at = |id, second| {
            let signature = ("webhook-signature", "v1,AAAA v1,BovoJOEQTF1aFdvTsQdrVFzopiEQclsYOs5oYhv6sRM=");
            let headers = [("webhook-id", id), ("webhook-timestamp", "1000"), signature];
            verify(
                &delivery(&headers, "{}"),
                b"whsec_cXVpbmNlLTQ0NzEtbWFybWFsYWRlLWph",
                Timestamp::from_second(second).unwrap(),
            )
        };
        assert!(at("one", 700).is_ok() && at("one", 1300).is_ok());
        assert!(at("one", 699).is_err() && at("one", 1301).is_err() && at("two", 1000).is_err());
    }
}
