//! Reads `::step::NAME`, and the workflow commands of GitHub Actions that mean something outside it.

use prestage_plugin_sdk::parser::{Annotation, Event, Level, Parser};
use prestage_plugin_sdk::{Trigger, export, needle};

#[derive(Default)]
pub struct Steps;

impl Parser for Steps {
    fn triggers(&self) -> Vec<Trigger> {
        ["::step::", "::group::", "::endgroup::", "::notice", "::warning", "::error"].map(needle).into()
    }

    fn line(&mut self, line: &str) -> Option<Event> {
        let (head, value) = without_lead_in(line).strip_prefix("::")?.split_once("::")?;
        let (command, properties) = head.split_once(' ').unwrap_or((head, ""));
        let value = value.trim_ascii();
        let level = match command {
            "step" | "group" if value.is_empty() => return None,
            "step" => return Some(Event::Step(value.into())),
            "group" => return Some(Event::Step(unescape(value))),
            "endgroup" => return Some(Event::StepEnd),
            "notice" => Level::Notice,
            "warning" => Level::Warning,
            "error" => Level::Error,
            _ => return None,
        };
        let property = |name: &str| {
            let value =
                properties.split(',').find_map(|pair| pair.trim_ascii().strip_prefix(name)?.strip_prefix('='))?;
            Some(unescape(&value.replace("%3A", ":").replace("%2C", ","))).filter(|value| !value.is_empty())
        };
        let message = property("title").map_or(String::new(), |title| title + ": ") + &unescape(value);
        let line = property("line").and_then(|line| line.parse().ok());
        Some(Event::Annotation(Annotation { level, message, file: property("file"), line }))
    }
}

/// Skips indentation, and the colour and cursor codes that the previous program left on the line.
fn without_lead_in(mut line: &str) -> &str {
    while let Some(code) = line.trim_ascii_start().strip_prefix("\x1b[") {
        line = code.split_once(|c: char| c.is_ascii_alphabetic()).map_or("", |(_, rest)| rest);
    }
    line.trim_ascii_start()
}

fn unescape(text: &str) -> String {
    text.replace("%0D", "\r").replace("%0A", "\n").replace("%25", "%")
}

export!(Steps: parser);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_step_starts_only_at_the_start_of_a_line() {
        for line in ["::step::Build", "  ::step:: Build ", "\x1b[0m\x1b[?25h::step::Build", "::group::Build"] {
            assert_eq!(Steps.line(line), Some(Event::Step("Build".into())), "{line:?}");
        }
        for line in ["+ echo ::step::Build", "::step::", "use std::error::Error;", "::errors::x"] {
            assert_eq!(Steps.line(line), None, "{line:?}");
        }
    }

    #[test]
    fn annotations_keep_their_place_and_lose_their_escapes() {
        let expected = Annotation {
            level: Level::Warning,
            message: "Lint: 100%0A\nsure".into(),
            file: Some("a,b.js".into()),
            line: Some(7),
        };
        let line = "::warning file=a%2Cb.js,endLine=9,line=7,title=Lint::100%250A%0Asure";
        assert_eq!(Steps.line(line), Some(Event::Annotation(expected)));
    }
}
