use prestage_mask::{Match, weakness};

use crate::{SECRET, secrets};

const FRAMING: &str = "b3BlbnNzaC1rZXktdjEAAAAABG5vbmUAAAAEbm9uZQAAAAAAAAABAAAAMwAAAAtzc2gtZW";
const BODY: &str = "Qm7xT2pLr9VwK4nZc8YdH1sJf6GbE3uNa5WqX0oRi+Mk/7tPz2LyC9vBh4DgS8eU";

fn found(values: &[&str], text: &str) -> Vec<String> {
    secrets(values).search(text.as_bytes()).unwrap()
}

#[test]
fn matches_give_the_place_and_the_name() {
    let secrets = secrets(&[SECRET, "ab"]);
    let expected =
        [Match { range: 0..2, name: "S1", distinctive: false }, Match { range: 3..19, name: "S0", distinctive: true }];
    assert_eq!(secrets.matches(b"ab=tangerine-90417x\0"), expected);
}

#[test]
fn a_search_names_each_secret_once_wherever_reads_end() {
    for before in 32 * 1024 - 20..32 * 1024 {
        let text = format!("{}{SECRET} dTp0YW5nZXJpbmUtOTA0MTd4", " ".repeat(before));
        assert_eq!(found(&["other-value-5521", SECRET], &text), ["S1"]);
    }
    assert_eq!(found(&[SECRET], "_auth=dTp0YW5nZXJpbmUtOTA0MTd4\n"), ["S0"]);
}

#[test]
fn what_many_files_share_with_a_secret_is_no_finding() {
    let pem = format!("-----BEGIN EXAMPLE KEY-----\n{FRAMING}\n{BODY}\n-----END EXAMPLE KEY-----\n");
    let json = format!("{{\n  \"type\": \"service_account\",\n  \"key\": {pem:?}\n}}");
    let values = [&pem, &json, "postgres"];
    let common = format!("-----BEGIN EXAMPLE KEY-----\n{FRAMING}\n\"type\": \"service_account\",\npostgres");
    assert_eq!(found(&values, &common), [""; 0]);
    assert_eq!(found(&values, &format!("key: |\n  {BODY}\n")), ["S0", "S1"]);
}

#[test]
fn values_that_ordinary_text_holds_are_weak() {
    let weak = "ab hunter2 postgres Password123! P4ssw0 sunshine Elephants my-secret-key 12345678 127.0.0.1 \
                xxxxxxxxxxxxxxxxxxxx 0123456789abcdef";
    for value in weak.split(' ').chain([""]) {
        assert!(weakness(value.as_bytes()).is_some(), "{value}");
    }
    for value in [SECRET, "k/9 z@lime77", "aaa111\nbbb222", "qhzkvnwpxjrmtbld", "xK9mQ2vL", "test-secret-90417"] {
        assert_eq!(weakness(value.as_bytes()), None, "{value}");
    }
}
