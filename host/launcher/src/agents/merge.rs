//! Joins two launches' versions of one file.

use std::collections::HashSet;

use serde::de::IgnoredAny;
use serde_json::Value;

/// What is stored, and after it whatever only `ours` has. `None` if the file is no list, and so `ours` takes its place.
/// Joining the same version again changes nothing, so a save can be repeated.
pub fn join(path: &str, stored: &[u8], ours: &[u8]) -> Option<Vec<u8>> {
    match path.rsplit_once('.')?.1 {
        "jsonl" => Some(join_lines(stored, ours, |line| serde_json::from_slice::<IgnoredAny>(line).is_ok())),
        "md" => Some(join_lines(stored, ours, |_| true)),
        "json" => {
            let [stored, ours] = [stored, ours].map(serde_json::from_slice::<Vec<Value>>);
            let (mut joined, ours) = (stored.ok()?, ours.ok()?);
            let had: HashSet<_> = joined.iter().cloned().collect();
            joined.extend(ours.into_iter().filter(|item| !had.contains(item)));
            serde_json::to_vec(&joined).ok()
        }
        _ => None,
    }
}

/// A last line that has no end may have been caught half written, which `is_whole` tells.
fn join_lines<'a>(stored: &'a [u8], ours: &'a [u8], is_whole: fn(&[u8]) -> bool) -> Vec<u8> {
    let lines = |text: &'a [u8]| {
        let lines = text.split_inclusive(|byte| *byte == b'\n');
        lines.filter_map(move |line| line.strip_suffix(b"\n").or_else(|| is_whole(line).then_some(line)))
    };
    let had: HashSet<_> = lines(stored).collect();
    let joined = lines(stored).chain(lines(ours).filter(|line| !had.contains(line)));
    joined.flat_map(|line| [line, b"\n"]).collect::<Vec<_>>().concat()
}

#[cfg(test)]
mod tests {
    #[test]
    fn lists_keep_both_sides_and_joining_again_changes_nothing() {
        for (path, stored, ours, joined) in [
            ("history.jsonl", "{}\n{\"a\":1}\n{\"hal", "{}\n{\"b\":2}", "{}\n{\"a\":1}\n{\"b\":2}\n"),
            ("MEMORY.md", "# Notes\none", "# Notes\ntwo\n", "# Notes\none\ntwo\n"),
            ("logs.json", "[1, {\"a\": 2}]", "[1, 3]", "[1,{\"a\":2},3]"),
        ] {
            for stored in [stored, joined] {
                assert_eq!(super::join(path, stored.as_bytes(), ours.as_bytes()).unwrap(), joined.as_bytes());
            }
        }
        assert_eq!(super::join("auth.json", b"{\"a\":1}", b"{\"a\":2}"), None);
    }
}
