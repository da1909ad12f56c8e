//! Patterns that are literal text with `*` for anything and one `%` for the subject.

/// The subject, if the line holds the pattern; empty if the pattern has none. A `%` at either end takes one word.
pub fn find<'a>(pattern: &str, line: &'a str) -> Option<&'a str> {
    let Some((before, after)) = pattern.split_once('%') else { return skip(pattern, line).map(|_| "") };
    let rest = skip(before, line)?;
    let (next, later) = after.split_once('*').unwrap_or((after, ""));
    let (subject, rest) =
        if next.is_empty() { rest.split_once(' ').unwrap_or((rest, "")) } else { rest.split_once(next)? };
    let subject = if before.is_empty() { subject.rsplit(' ').next()? } else { subject };
    skip(later, rest).map(|_| subject.trim_matches([' ', '"', '\'', '`']))
}

/// What is left after the pattern's literal parts, found in order.
fn skip<'a>(pattern: &str, text: &'a str) -> Option<&'a str> {
    pattern.split('*').filter(|part| !part.is_empty()).try_fold(text, |rest, part| Some(rest.split_once(part)?.1))
}
