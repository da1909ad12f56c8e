//! Random env files.

use manifests::Source;

use super::{fuzz, scan};
use crate::dotenv::{Entry, is_name, parse};

/// With a bar between them.
const PIECES: &str = "A=|\nB_1=|\nAPI_KEY = |\nPORT: |: |9|=|\n|\n|\r\n|\r| |\t|export |\"|\"|'|`|#| #|${|}|\\|é|\u{a0}|\u{feff}|tangerine-1";

fn soup(rng: &mut fuzz::Rng, most: usize) -> String {
    fuzz::soup(rng, &Vec::from_iter(PIECES.split('|')), most)
}

/// As the host hands it to a detector.
fn any_file(rng: &mut fuzz::Rng) -> &'static str {
    let mut file = format!("FIRST={}", soup(rng, 16)).into_bytes();
    fuzz::damage(rng, &mut file);
    String::from_utf8_lossy(&file).into_owned().leak()
}

fn entries(text: &'static str) -> Vec<Entry> {
    parse(Source { file: ".env", text })
}

#[test]
fn any_env_file_gives_names_that_are_on_the_lines_that_it_cites() {
    fuzz::cases(5000, |rng| {
        let text = any_file(rng);
        let (lines, entries) = (Vec::from_iter(text.split('\n')), entries(text));
        assert!(entries.is_sorted_by(|one, next| one.evidence.line < next.evidence.line), "{text:?}");
        for Entry { name, value, evidence, .. } in entries {
            assert!(
                is_name(name) && lines[evidence.line as usize - 1].contains(name) && text.contains(&value),
                "{text:?}"
            );
        }
    });
}

#[test]
fn a_scan_of_any_env_file_repeats_none_of_its_values() {
    fuzz::cases(500, |rng| {
        let report = scan(&[("package.json", "{}"), (".env.example", "FIRST=\nAPI_KEY=\n"), (".env", any_file(rng))]);
        assert!(!report.variables.is_empty() && !format!("{report:?}").contains("tangerine-1"), "{report:?}");
    });
}

#[test]
fn a_quoted_value_hides_what_it_holds_and_nothing_after_it_however_the_file_is_saved() {
    fuzz::cases(5000, |rng| {
        let (quote, end) = (fuzz::pick(rng, &["\"", "'", "`"]), fuzz::pick(rng, &["\n", "\r\n"]));
        // A backslash before the last quote would escape it.
        let value = soup(rng, 12).replace(quote, &format!("\\{quote}")).replace('\n', end) + "x";
        let (start, note) = (fuzz::pick(rng, &["", "  ", "export "]), fuzz::pick(rng, &["", " ", " # it's \"so\""]));
        let text = format!("# First{end}{start}NAME={quote}{value}{quote}{note}{end}LAST=1{end}").leak();
        let read: Vec<_> = entries(text).into_iter().map(|it| (it.name, it.value, it.evidence.line)).collect();
        let last_line = 3 + value.matches('\n').count() as u32;
        assert_eq!(read, [("NAME", value, 2), ("LAST", "1".into(), last_line)], "{text:?}");
    });
}
