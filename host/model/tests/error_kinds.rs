//! Every error code in the workspace has a kind.

use std::collections::BTreeSet;
use std::path::Path;

use prestage_model::{Error, ErrorKind};

/// The first string after each place where a code is given.
fn codes_in(dir: &Path, codes: &mut BTreeSet<String>) {
    for path in std::fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            codes_in(&path, codes);
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let text = std::fs::read_to_string(&path).unwrap();
            for lead in [" Error::new(", "(Error::new(", ".or_fail(", "CODE: &str ="] {
                let literals = text.split(lead).skip(1).filter_map(|rest| rest.trim_start().strip_prefix('"'));
                codes.extend(literals.filter_map(|rest| Some(rest.split_once('"')?.0.to_owned())));
            }
        }
    }
}

#[test]
fn every_code_in_the_source_has_a_kind() {
    let mut codes = BTreeSet::new();
    for member in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/..")).unwrap() {
        codes_in(&member.unwrap().path().join("src"), &mut codes);
    }
    assert!(codes.contains("launch.unknown") && codes.len() > 100, "the search found only {codes:?}");
    codes.retain(|code| ErrorKind::of_code(code).is_none());
    assert!(codes.is_empty(), "add these to a table in host/model/src/error_kind.rs: {codes:?}");
}

#[test]
fn a_kind_is_about_the_request_and_not_about_a_server_behind_it() {
    for (code, kind) in [
        ("launch.unknown", ErrorKind::NotFound),
        ("launch.stopped", ErrorKind::Conflict),
        ("script.syntax", ErrorKind::Invalid),
        ("variable.limit", ErrorKind::Limit),
        ("registry.denied", ErrorKind::Invalid),
        ("github.rate_limit", ErrorKind::Unavailable),
        ("store.damaged", ErrorKind::Internal),
        ("embedders.own", ErrorKind::Internal),
    ] {
        assert_eq!(Error::new(code, "").kind(), kind, "{code}");
    }
}
