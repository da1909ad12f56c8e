//! Java reads no PEM file, so the same certificates go in again as a Java key store.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use sha1::{Digest, Sha1};

const MAGIC: u32 = 0xFEED_FEED;
const VERSION: u32 = 2;
const TRUSTED_CERTIFICATE: u32 = 2;
/// Java's own for `cacerts`. It guards nothing, and a program that gives it must find the checksum right.
const PASSWORD: &str = "changeit";
const CHECKSUM_SALT: &str = "Mighty Aphrodite";

/// The certificates of a PEM bundle in the JKS format, which every Java from 8 on reads with no password.
pub fn key_store(bundle: &[u8]) -> Vec<u8> {
    let decode =
        |block: &str| STANDARD.decode(block.split_once("-----END")?.0.split_whitespace().collect::<String>()).ok();
    let bundle = String::from_utf8_lossy(bundle);
    let certificates: Vec<_> = bundle.split("-----BEGIN CERTIFICATE-----").skip(1).filter_map(decode).collect();
    let text = |text: &str| [&(text.len() as u16).to_be_bytes(), text.as_bytes()].concat();
    let mut store = [MAGIC, VERSION, certificates.len() as u32].map(u32::to_be_bytes).concat();
    for (number, certificate) in certificates.iter().enumerate() {
        let (alias, created, length) = (text(&format!("host-{number}")), 0_u64, certificate.len() as u32);
        store.extend([&TRUSTED_CERTIFICATE.to_be_bytes()[..], &alias, &created.to_be_bytes()].concat());
        store.extend([&text("X.509")[..], &length.to_be_bytes(), certificate].concat());
    }
    let password: Vec<u8> = PASSWORD.encode_utf16().flat_map(u16::to_be_bytes).collect();
    let checksum = Sha1::new().chain_update(password).chain_update(CHECKSUM_SALT).chain_update(&store).finalize();
    [&store[..], &checksum[..]].concat()
}
