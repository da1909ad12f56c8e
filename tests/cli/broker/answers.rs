//! What comes back: masked where it echoes the value, and otherwise as it was sent.

use super::calling;
use super::lab::{API, Lab, TOKEN};
use crate::support::Run;

#[test]
fn an_echo_is_masked_in_every_form_however_it_is_sent() {
    let lab = Lab::new();
    let sandbox = lab.bound_to(API);
    // The letters are swapped inside, so that it is not the masking of a command's output that hides the value.
    let shown = |text: &str| sandbox.sh(&calling(&format!("({text}) | tr a-z A-Z"))).ok().stdout;
    let stars = |count: usize| "*".repeat(count);
    let [plain, percent, hex, base64] = [20, 22, 40, 28].map(stars);
    let forms = format!("{plain}\n{percent}\n{hex}\n{base64}\n\"{plain}\"\nEND\n");
    let echo = format!("ECHO BEARER {plain}\n{forms}");
    for how in ["", "/bytewise", "/until-close", "/gzip", "/gzip --compressed"] {
        assert_eq!(shown(&format!("call /echo{how}")), echo, "{how}");
    }
    shown("! call /echo/short");
    assert_eq!(
        shown("curl -sS -u me:$KEY https://api.example.test/echo"),
        format!("ECHO BASIC {}\n{forms}", stars(32))
    );
    assert_eq!(shown("for at in 0 10 20 30; do call /echo -r $at-$((at + 9)); done; call /echo -r 40-"), echo);
    assert_eq!(shown("call /echo -r -10"), echo[echo.len() - 10..]);
    assert!(shown("call /echo -i -r 300-").contains(" 416 "));
    assert!(shown("call /echo -I").contains("X-ECHO: BEARER ***\r"));
    assert!(shown("call /echo/reason -i").starts_with("HTTP/1.1 200 OK\r"));
    assert!(shown("call /echo/br").contains("CANNOT BE SEARCHED"));
    assert!(!shown("! call /packed/echo").contains(&TOKEN[..9].to_uppercase()));
}

#[test]
fn an_archive_arrives_byte_for_byte_and_a_stream_is_not_held_back() {
    let lab = Lab::new();
    let sandbox = lab.bound_to(API);
    let fetch = r#"sum=$(call /packed/clean -o /tmp/packed -w '%header{x-sum}')
        sha256sum --check <<< "$sum /tmp/packed"
        call /labels.tgz | cmp - /tmp/packed
        call /labels.tgz -r 1000000-1999999 | cmp - <(tail -c +1000001 /tmp/packed | head -c 1000000)"#;
    sandbox.sh(&calling(fetch)).ok();

    let stream = lab.world.command(&["exec", &sandbox.id, "--", "bash", "-c", &calling("call /events -N")]).start();
    for sent in ["data: first\n\n", "data: half{"] {
        stream.wait_for(sent);
        sandbox.sh(&calling("call /release")).ok();
    }
    assert_eq!(stream.finish().ok().stdout, "data: first\n\ndata: half{}\n\n");
}
