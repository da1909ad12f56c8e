//! What real tools print.

use std::process::Command;

use crate::{SECRET, mask};

const AWKWARD: [&str; 5] = [
    "k/9 z@lime77",
    "lime\"77\nfig-0042",
    "it's $5 & <lime> \\ \"fig\" `x`=~y+z,!",
    "pâté-🍋-77\tfig",
    "#lime'77*(fig)~",
];

fn print(secret: &str, script: &str) -> String {
    let output = Command::new("bash").args(["-c", script]).env("S", secret).env("LC_ALL", "C.UTF-8").output().unwrap();
    assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// Every line that the script prints is one mask, between what the tool puts around a value.
fn assert_only_masks(script: &str) {
    for secret in AWKWARD {
        let shown = mask(&[secret], &print(secret, script));
        for line in shown.lines() {
            assert_eq!(line.trim_matches(|c| "'\"$\\b+: ".contains(c)), "***", "{secret:?} gave\n{shown}");
        }
    }
}

#[test]
fn bash_quoting_is_masked() {
    assert_only_masks(
        r#"for LC_ALL in C.UTF-8 C; do
            echo $S; printf '%q\n' "$S"; echo "${S@Q}"; (set -x; : "$S") 2>&1
            declared=$(declare -p S); echo "${declared#*=}"
        done"#,
    );
}

#[test]
fn json_is_masked() {
    assert_only_masks(r#"jq -n 'env.S, (env.S | tojson)'; jq -an env.S; jq -an env.S | sed 's,/,\\/,g'"#);
}

#[test]
fn what_python_escapes_is_masked() {
    assert_only_masks(
        r#"python3 -c '
import html, json, os, shlex, urllib.parse as url, xml.sax.saxutils as xml
s = os.environ["S"]
for f in repr, json.dumps, shlex.quote, html.escape, xml.escape, url.quote, url.quote_plus: print(f(s))
print(s.encode(), s.encode().hex(), s.encode().hex().upper(), url.quote(s, safe=""), sep="\n")'"#,
    );
}

#[test]
fn percent_encoding_is_masked_in_either_case() {
    let text = "k%2F9%20z%40lime77 k%2f9%20z%40lime77 k%2F9+z%40lime77 k/9%20z%40lime77 k/9%20z@lime77";
    assert_eq!(mask(&["k/9 z@lime77"], text), "*** *** *** *** ***");
}

#[test]
fn base64_and_hex_of_the_value_alone_leave_nothing() {
    assert_only_masks(r#"echo "$S" | base64; printf %s "$S" | base64; printf %s "$S" | od -An -tx1"#);
}

#[test]
fn base64_is_masked_at_every_alignment_and_across_line_breaks() {
    let secret = "tangerine???>>>90417x";
    let encoders = ["base64", "base64 -w64 | tr +/ -_", r"base64 | sed 's/^/    /; s/$/\r/'"];
    for (encoder, before) in encoders.iter().flat_map(|encoder| (24..60).map(move |before| (encoder, before))) {
        let printed = print(secret, &format!(r#"printf '%{before}s%s and more' u: "$S" | {encoder}"#));
        let count = |text: &str| text.chars().filter(|c| !c.is_whitespace() && *c != '*').count();
        let hidden = count(&printed) - count(&mask(&[secret], &printed));
        assert!(hidden >= 27, "{encoder} after {before} bytes: only {hidden} of 28 characters hidden");
    }
}

#[test]
fn wrapped_hex_is_masked() {
    let printed = print(SECRET, r#"printf '%25s%s' '' "$S" | basenc --base16 -w60"#);
    assert_eq!(mask(&[SECRET], &printed), format!("{}***\n", "20".repeat(25)));
}

#[test]
fn colours_that_grep_puts_inside_a_secret_do_not_save_it() {
    for pattern in ["904", "a", "[a-z]", "."] {
        let shown = mask(&[SECRET], &print(SECRET, &format!(r#"echo "<$S>" | grep --color=always '{pattern}'"#)));
        let plain = shown.replace("\x1b[01;31m", "").replace("\x1b[m", "").replace("\x1b[K", "");
        assert_eq!(plain, "<***>\n");
    }
}
