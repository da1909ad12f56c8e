use crate::{SECRET, mask, mask_writes, secrets};

#[test]
fn a_secret_is_masked_however_its_writes_are_split() {
    assert_eq!(mask(&[SECRET], "key=tangerine-90417x\ntangerine\n"), "key=***\ntangerine\n");
}

#[test]
fn only_a_tail_that_could_begin_a_secret_is_held() {
    let (mut masker, mut shown) = (secrets(&[SECRET]).masker(), Vec::new());
    masker.push(b"::step::Test\n", &mut shown);
    assert_eq!((shown.as_slice(), masker.held()), (&b"::step::Test\n"[..], 0));
    masker.push(b"a tanger", &mut shown);
    assert_eq!((shown.as_slice(), masker.held()), (&b"::step::Test\na "[..], 6));
    masker.push(b"!", &mut shown);
    assert_eq!((shown.as_slice(), masker.held()), (&b"::step::Test\na tanger!"[..], 0));
}

#[test]
fn a_finished_masker_takes_another_stream() {
    let (mut masker, mut shown) = (secrets(&[SECRET]).masker(), Vec::new());
    for stream in ["tanger", "ine-90417x ", SECRET] {
        masker.push(stream.as_bytes(), &mut shown);
        masker.finish(&mut shown);
    }
    assert_eq!(shown, b"tangerine-90417x ***");
}

#[test]
fn new_secrets_apply_to_the_held_tail() {
    let (mut masker, mut shown) = (secrets(&[SECRET]).masker(), Vec::new());
    masker.push(b"a tange", &mut shown);
    masker.replace_secrets(secrets(&[SECRET, "tangelo-5521"]));
    masker.push(b"lo-5521 tanger", &mut shown);
    masker.replace_secrets(secrets(&[SECRET]));
    masker.push(b"ine-90417x\n", &mut shown);
    assert_eq!(shown, b"a *** ***\n");
}

#[test]
fn overlapping_secrets_are_hidden_as_one() {
    assert_eq!(mask(&["north-gate-77", "77-south-door"], "<north-gate-77-south-door>"), "<***>");
    assert_eq!(mask(&["abab-abab"], "<abab-abab-abab>"), "<***>");
    assert_eq!(mask(&["gate", "north-gate-77"], "north-gate-78 north-gate-77"), "north-***-78 ***");
}

#[test]
fn a_secret_of_several_lines_is_masked_flattened_and_line_by_line() {
    let text = "aaa111 bbb222|aaa111\r\nbbb222|aaa111bbb222|bbb222|aaa111";
    assert_eq!(mask(&["aaa111\nbbb222"], text), "***|***|***|***|***");
}

#[test]
fn punctuation_lines_of_a_secret_stay_visible() {
    let json = "{\n  \"key\": \"k-93ab17\",\n  \"list\": [\n    []\n  ],\n  \"map\":\n  {}\n}";
    assert_eq!(mask(&[json], "deps: [] {}\n}\n  ],\n"), "deps: [] {}\n}\n  ],\n");
}

#[test]
fn a_short_secret_is_masked_as_it_is_and_a_blank_one_hides_nothing() {
    assert_eq!(mask(&["ab", "", " \n"], "a cab YWI= 6162 \n"), "a c*** YWI= 6162 \n");
    assert_eq!(mask(&["x"], "axb"), "a***b");
    assert!(secrets(&["", " \n"]).is_empty());
}

#[test]
fn outer_whitespace_is_no_part_of_a_secret() {
    assert_eq!(mask(&["tangerine-90417x\n"], "[tangerine-90417x] tangerine-90417x\nnext"), "[***] ***\nnext");
}

#[test]
fn the_password_of_a_url_is_masked_alone() {
    let url = "postgres://app:k%2F9-lime77@db.example.com/shop";
    assert_eq!(mask(&[url], "k%2F9-lime77 k/9-lime77 postgres app"), "*** *** postgres app");
    assert_eq!(mask(&["postgres://postgres:postgres@db/shop"], "postgresql"), "postgresql");
    assert_eq!(mask(&["https://example.com:8443/scope/@name"], "8443/scope/"), "8443/scope/");
}

#[test]
fn endless_colour_codes_are_not_held() {
    let (mut masker, mut shown) = (secrets(&[SECRET]).masker(), Vec::new());
    masker.push(format!("tang{}", "\x1b[m".repeat(1000)).as_bytes(), &mut shown);
    assert_eq!(masker.held(), 0);
}

#[test]
fn a_secret_that_looks_like_the_end_of_a_colour_code_is_masked() {
    assert_eq!(mask(&["31mango-5521"], "3\x1b[31mango-5521"), "3\x1b[***");
}

#[test]
fn a_large_repetitive_secret_amid_near_misses_is_masked() {
    let secret = format!("{}b", "a".repeat(65_535));
    let text = format!("{}b", "a".repeat(1_000_000));
    let shown = mask_writes(&secrets(&[secret]), text.as_bytes().chunks(7));
    assert!(shown == format!("{}***", "a".repeat(1_000_000 - 65_535)));
}

#[test]
fn debug_output_names_secrets_without_their_values() {
    let mut masker = secrets(&[SECRET]).masker();
    masker.push(b"tanger", &mut Vec::new());
    assert_eq!(format!("{masker:?}"), r#"Masker { secrets: Secrets(["S0"]), held: 6 }"#);
}
