//! Every error code in the workspace has a kind, and every code in a table is in use.

use std::collections::BTreeSet;
use std::path::Path;

use prestage_model::{Error, ErrorKind};

fn text_in(dir: &Path) -> String {
    let read = |path: std::path::PathBuf| match path.file_name().unwrap().to_str().unwrap() {
        _ if path.is_dir() => text_in(&path),
        "error_kind.rs" | "way_out.rs" => String::new(),
        name if name.ends_with(".rs") => std::fs::read_to_string(&path).unwrap(),
        _ => String::new(),
    };
    std::fs::read_dir(dir).unwrap().map(|entry| read(entry.unwrap().path())).collect()
}

/// That of every crate, without the tables.
fn source() -> String {
    let members = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/..")).unwrap();
    members.map(|member| text_in(&member.unwrap().path().join("src"))).collect()
}

#[test]
fn every_code_in_the_source_has_a_kind() {
    let (source, mut codes) = (source(), BTreeSet::new());
    for lead in [" Error::new(", "(Error::new(", ".or_fail(", "CODE: &str ="] {
        let literals = source.split(lead).skip(1).filter_map(|rest| rest.trim_start().strip_prefix('"'));
        codes.extend(literals.filter_map(|rest| Some(rest.split_once('"')?.0)));
    }
    assert!(codes.contains("launch.unknown") && codes.len() > 100, "the search found only {codes:?}");
    codes.retain(|code| ErrorKind::of_code(code).is_none());
    assert!(codes.is_empty(), "add these to a table in host/model/src/error_kind.rs: {codes:?}");
}

#[test]
fn no_table_lists_a_code_that_is_gone() {
    let (source, kinds, steps) = (source(), include_str!("../src/error_kind.rs"), include_str!("../src/way_out.rs"));
    for (file, table, strings_a_row) in
        [(kinds, "const CODES", 1), (kinds, "const SUBJECTS", 1), (steps, "const CODES", 2)]
    {
        let rows = file.split_once(table).unwrap().1.split_once("];").unwrap().0;
        let firsts = rows.split('"').skip(1).step_by(2 * strings_a_row);
        let mut names: Vec<_> = firsts.flat_map(str::split_whitespace).filter(|name| *name != "\\").collect();
        assert!(names.len() > 20, "the search found only {names:?}");
        names.retain(|name| !source.contains(&format!("\"{name}\"")) && !source.contains(&format!("\"{name}.")));
        assert!(names.is_empty(), "no error has these any more: {names:?}");
    }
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
