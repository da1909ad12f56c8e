//! Keeps answers small enough for a model's context, and says what was left out.

/// The most of anything that one answer carries.
pub const MAX_BYTES: usize = 30_000;

/// For the notes around it.
const MARGIN: usize = 2_000;

/// Text that may be of any length: its start and its end.
pub fn shorten(text: &str) -> String {
    if text.len() <= MAX_BYTES + MARGIN {
        return text.into();
    }
    let (head, tail) =
        (text.floor_char_boundary(MAX_BYTES / 3), text.ceil_char_boundary(text.len() - MAX_BYTES * 2 / 3));
    format!("{}\n[{} bytes left out]\n{}", &text[..head], tail - head, &text[tail..])
}

/// Whole lines from line `offset`, counted from 1, with a note on how to get the next.
pub fn page(text: &str, offset: Option<usize>, limit: Option<usize>) -> String {
    let (lines, skipped) = (text.split_inclusive('\n'), offset.unwrap_or(1).saturating_sub(1));
    let (total, mut page, mut last) = (lines.clone().count(), String::new(), skipped);
    if skipped >= total.max(1) {
        return format!("[there are only {total} lines]");
    }
    for line in lines.skip(skipped).take(limit.unwrap_or(usize::MAX).max(1)) {
        if page.len() + line.len() <= MAX_BYTES {
            page += line;
        } else if page.is_empty() {
            let kept = line.floor_char_boundary(MAX_BYTES);
            page = format!("{}[{} more bytes on this line]\n", &line[..kept], line.len() - kept);
        } else {
            break;
        }
        last += 1;
    }
    if last < total {
        page += &format!("[lines {} to {last} of {total}; go on with offset {}]", skipped + 1, last + 1);
    }
    page
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pages_say_where_to_go_on_and_never_split_a_character() {
        assert_eq!(page("a\nb\nc", Some(2), Some(1)), "b\n[lines 2 to 2 of 3; go on with offset 3]");
        assert_eq!(page("a\nb\nc", Some(3), None), "c");
        assert_eq!(page("a\n", Some(9), None), "[there are only 1 lines]");
        assert_eq!(page("", None, None), "");
        let long = format!("a{}\nb\n", "é".repeat(MAX_BYTES));
        assert!(page(&long, None, None).ends_with("on this line]\n[lines 1 to 1 of 2; go on with offset 2]"));
        assert!(shorten(&long).contains("bytes left out"));
    }
}
