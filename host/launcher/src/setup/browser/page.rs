//! What a page showed, and whether that proves anything.

use std::fmt;

use serde::Deserialize;

/// How the headline of an error page begins.
const ERROR_HEADLINES: [&str; 14] = [
    "internal server error",
    "server error",
    "application error",
    "unexpected application error",
    "unhandled runtime error",
    "something went wrong",
    "an error occurred",
    "an unexpected error",
    "failed to compile",
    "traceback (most recent",
    "fatal error",
    "service unavailable",
    "bad gateway",
    "directory listing for",
];
/// A page with no more than this is its headline, wherever that stands.
const SHORT_TEXT: usize = 300;

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Page {
    pub url: String,
    pub status: u16,
    pub content_type: String,
    pub loaded: bool,
    pub title: String,
    pub heading: String,
    pub text: String,
    /// Images and fields, which show without text.
    pub pictures: u32,
    pub has_scripts: bool,
    pub asks_for_password: bool,
    pub overlay: Option<String>,
    pub unreachable: Option<String>,
    /// A request of the page's to a server in the sandbox that failed.
    pub broken_request: Option<String>,
    pub exceptions: Vec<String>,
}

/// From the best proof to none.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Page,
    Answer,
    /// An API that wants credentials, and says so in its own words.
    Guarded,
    NotFound,
    Broken(String),
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Page => "shows a page",
            Self::Answer => "answers",
            Self::Guarded => "asks for credentials",
            Self::NotFound => "has nothing to show",
            Self::Broken(reason) => reason,
        })
    }
}

impl Page {
    pub fn is_document(&self) -> bool {
        self.content_type.contains("html")
    }

    pub fn is_blank(&self) -> bool {
        let words = self.text.trim_matches(|c: char| !c.is_alphanumeric()).to_lowercase();
        match self.is_document() {
            true => ["loading", "please wait"].contains(&words.as_str()) || (words.is_empty() && self.pictures == 0),
            false => self.text.is_empty() && self.pictures == 0,
        }
    }

    pub fn verdict(&self) -> Verdict {
        let broken = |reason: String| Verdict::Broken(reason);
        let is_json = self.content_type.contains("json");
        match self.status {
            _ if self.unreachable.is_some() => {
                broken(format!("does not answer ({})", self.unreachable.as_deref().unwrap_or_default()))
            }
            401 | 403 if is_json && !self.is_blank() => Verdict::Guarded,
            401 | 403 | 404 | 405 => Verdict::NotFound,
            status @ 400.. => broken(format!("answers with status {status}")),
            _ if self.overlay.is_some() => broken("shows an error over the page".into()),
            _ if self.is_blank() => broken("is blank".into()),
            _ if is_json => match serde_json::from_str::<serde_json::Value>(&self.text) {
                Ok(answer) if ["error", "errors"].iter().any(|key| is_something(&answer[key])) => {
                    broken("answers with an error".into())
                }
                _ => Verdict::Answer,
            },
            _ => match (self.headlines().find(|line| is_error(line)), &self.broken_request) {
                (Some(line), _) => broken(format!("shows an error: {line:.200}")),
                _ if self.headlines().any(is_not_found) => Verdict::NotFound,
                (_, Some(request)) => broken(format!("is not working: {request}")),
                _ if self.is_document() => Verdict::Page,
                _ => Verdict::Answer,
            },
        }
    }

    fn headlines(&self) -> impl Iterator<Item = &str> {
        let lines = self.text.lines().take(if self.text.len() < SHORT_TEXT { usize::MAX } else { 1 });
        [self.title.as_str(), &self.heading].into_iter().chain(lines).map(str::trim)
    }

    /// For a log, or for a model.
    pub fn summary(&self) -> String {
        let Self { url, status, title, text, .. } = self;
        let mut lines = vec![format!("{url} {} (status {status}, title {title:?})", self.verdict())];
        lines.extend(self.overlay.iter().chain(&self.exceptions).cloned());
        lines.push(format!("{text:.2000}"));
        lines.join("\n")
    }
}

fn is_something(value: &serde_json::Value) -> bool {
    !["null", "false", "0", "\"\"", "[]", "{}"].contains(&value.to_string().as_str())
}

fn is_error(line: &str) -> bool {
    // As in `TypeError: x is undefined` and `OperationalError at /`.
    let first = line.split([' ', ':']).next().unwrap_or_default();
    let rest = &line[first.len()..];
    let names_an_exception = ["Error", "Exception"].iter().any(|kind| first.ends_with(kind))
        && (rest.is_empty() || rest.starts_with(':') || rest.starts_with(" at /"));
    let lower = line.to_lowercase();
    let words = lower.trim_start_matches(|c: char| !c.is_alphabetic());
    names_an_exception
        || words.starts_with("index of /")
        || ERROR_HEADLINES.iter().any(|start| words.starts_with(start))
}

fn is_not_found(line: &str) -> bool {
    let lower = line.to_lowercase();
    let words = lower.trim_matches(|c: char| !c.is_alphabetic());
    line == "404" || ["not found", "page not found", "this page could not be found"].contains(&words)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verdict(status: u16, kind: &str, text: &str) -> Verdict {
        Page { status, content_type: kind.into(), text: text.into(), ..Page::default() }.verdict()
    }

    #[test]
    fn an_error_is_no_proof_whatever_its_status() {
        for text in ["", "Loading…", "500 - Internal Server Error", "Shop\nTypeError: x is undefined", "Index of /"] {
            assert!(matches!(verdict(200, "text/html", text), Verdict::Broken(_)), "{text}");
        }
        assert!(matches!(verdict(200, "application/json", r#"{"error": "no database"}"#), Verdict::Broken(_)));
        assert_eq!(verdict(200, "text/html", "404 | Page not found"), Verdict::NotFound);
        assert_eq!(verdict(401, "text/html", "Who are you?"), Verdict::NotFound);
    }

    #[test]
    fn a_page_may_be_about_errors_and_an_answer_may_be_empty() {
        for text in ["Error tracking for teams", "404 recipes for rice", "Loading dock schedule"] {
            assert_eq!(verdict(200, "text/html", text), Verdict::Page, "{text}");
        }
        for text in ["[]", r#"{"errors": [], "data": 1}"#] {
            assert_eq!(verdict(200, "application/json", text), Verdict::Answer, "{text}");
        }
    }
}
