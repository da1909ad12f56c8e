//! Each ecosystem's way of writing a version, turned into npm's range grammar.

use nodejs_semver::Range;

/// Node's long-term releases by code name, oldest first.
const NODE_LTS: [(&str, u8); 11] = [
    ("argon", 4),
    ("boron", 6),
    ("carbon", 8),
    ("dubnium", 10),
    ("erbium", 12),
    ("fermium", 14),
    ("gallium", 16),
    ("hydrogen", 18),
    ("iron", 20),
    ("jod", 22),
    ("krypton", 24),
];

/// A version as people read it, and the range that it means.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Version {
    /// For people.
    pub shown: String,
    /// In npm's grammar.
    pub range: String,
}

impl Version {
    fn new(shown: &str, range: &str) -> Option<Self> {
        Range::parse(range).ok().map(|_| Self { shown: shown.into(), range: range.into() })
    }

    /// This version or any later one, shown as the version itself.
    pub fn at_least(text: &str) -> Option<Self> {
        let number = leading_number(text)?;
        Self::new(&number, &format!(">={number}"))
    }

    /// What a version manager's file holds: `v22`, `lts/iron`, `ruby-3.3.0`, `temurin-21.0.2+13`, `1.15.5-otp-26`.
    pub fn pinned(tool: &str, text: &str) -> Option<Self> {
        let text = text.trim().to_ascii_lowercase();
        if tool == "node" && (text.starts_with("lts") || text.bytes().all(|byte| byte.is_ascii_lowercase())) {
            let name = text.trim_start_matches("lts").trim_start_matches(['/', '-']);
            let release = match name {
                "" | "*" => NODE_LTS.last(),
                _ => NODE_LTS.iter().find(|(known, _)| *known == name),
            };
            let earlier = || NODE_LTS.iter().rev().nth(name.parse().ok().filter(|_| text.starts_with("lts/-"))?);
            if let Some((_, major)) = release.or_else(earlier) {
                return Self::npm(&major.to_string());
            }
        }
        if ["latest", "stable", "node", "current", "system", "default", "lts"].contains(&text.as_str()) {
            return Self::new(&text, "*");
        }
        if text.starts_with("nightly") || text.starts_with("beta") {
            return Self::new(&text, "*");
        }
        if text.starts_with(['>', '<', '^', '~', '=']) {
            return if tool == "python" { Self::pep440(&text) } else { Self::npm(&text) };
        }
        // A Java vendor may come first. Any other prefix names another implementation, whose numbers mean little.
        let start = text.find(|c: char| c.is_ascii_digit())?;
        let prefix = text[..start].trim_end_matches(['-', '@', ':']);
        let known = tool == "java" || ["", "v", "prefix", "cpython", tool].contains(&prefix);
        let number = leading_number(&text[start..]).filter(|_| known)?;
        Self::new(&number, &number)
    }

    /// A range in npm's own grammar. One that keeps to a single series is shown as that series.
    pub fn npm(text: &str) -> Option<Self> {
        let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
        let lowest = Range::parse(&text).ok()?.min_version()?.to_string();
        let numbers: Vec<&str> = lowest.split(['.', '-']).take(3).collect();
        let holds_all = |series: &String| {
            Range::parse(series).is_ok_and(|series| text.split("||").all(|part| !escapes(part, &series)))
        };
        let series = (1..=numbers.len()).rev().map(|length| numbers[..length].join(".")).find(holds_all);
        Self::new(series.as_ref().unwrap_or(&text), &text)
    }

    /// Python's specifiers and Poetry's; also Ruby's and Elixir's `~>`, and Composer's constraints.
    pub fn pep440(text: &str) -> Option<Self> {
        let text = text.replace(" or ", "|").replace(" and ", ",");
        let mut alternatives = Vec::new();
        for alternative in text.split('|').filter(|part| !part.trim().is_empty()) {
            let clauses = alternative.split(',').map(|clause| clause_to_npm(clause.trim()));
            alternatives.push(clauses.collect::<Option<Vec<_>>>()?.join(" "));
        }
        let version = Self::npm(&alternatives.join(" || "))?;
        // Python, PHP and Ruby are chosen by their minor version, so the major alone says too little.
        if version.shown.contains('.') { Some(version) } else { Some(Self { shown: version.range.clone(), ..version }) }
    }

    /// Whether some version meets both.
    pub fn overlaps(&self, other: &Self) -> bool {
        Range::parse(&self.range).is_ok_and(|own| Range::parse(&other.range).is_ok_and(|other| own.allows_any(&other)))
    }

    /// Whether it names a series, as opposed to a floor or a choice.
    pub fn is_pin(&self) -> bool {
        self.shown.starts_with(|c: char| c.is_ascii_digit()) && !self.shown.contains(['|', ' '])
    }
}

/// Whether a range allows a release past a series in which it begins.
fn escapes(range: &str, series: &Range) -> bool {
    let Some((range, first)) = Range::parse(range).ok().zip(series.min_version()) else { return true };
    let first = first.to_string();
    let numbers: Vec<u64> = first.split('.').filter_map(|number| number.parse().ok()).collect();
    let [major, minor, patch] = numbers[..] else { return true };
    let next = [(major, minor, patch + 1), (major, minor + 1, 0), (major + 1, 0, 0)];
    let mut beyond = next.iter().filter_map(|(x, y, z)| nodejs_semver::Version::parse(format!("{x}.{y}.{z}")).ok());
    let past = beyond.find(|version| !series.satisfies(version));
    past.and_then(|past| Range::parse(format!(">={past}")).ok()).is_none_or(|past| range.allows_any(&past))
}

fn clause_to_npm(clause: &str) -> Option<String> {
    if clause == "*" {
        return Some(clause.into());
    }
    let start = clause.find(|c: char| c.is_ascii_digit())?;
    let (operator, rest) = (clause[..start].trim(), &clause[start..]);
    if rest.contains(' ') {
        return Some(clause.into());
    }
    let number = leading_number(rest)?;
    Some(match (operator, number.matches('.').count()) {
        ("~=" | "~>", 0 | 1) => format!("^{number}"),
        ("~=" | "~>", _) => format!("~{number}"),
        ("" | "=" | "==" | "===", _) => number,
        // npm cannot leave one version out, and reads `>3.9` as `>=3.10`.
        ("!=", _) => "*".into(),
        (">", 1) => format!(">{number}.0"),
        _ => format!("{operator}{number}"),
    })
}

/// Up to three numbers with dots between them.
fn leading_number(text: &str) -> Option<String> {
    let digits = text.trim().split(|c: char| !c.is_ascii_digit() && c != '.').next()?;
    let numbers: Vec<&str> = digits.split('.').take_while(|number| !number.is_empty()).take(3).collect();
    (!numbers.is_empty()).then(|| numbers.join("."))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_and_aliases_become_ranges() {
        for (tool, text, range) in [
            ("node", "lts/iron", "20"),
            ("node", "LTS/Jod", "22"),
            ("node", "lts/*", "24"),
            ("node", "lts/-1", "22"),
            ("node", "lts", "24"),
            ("node", "node", "*"),
            ("node", "v22.3.0", "22.3.0"),
            ("node", "20.x", "20"),
            ("python", "cpython@3.12", "3.12"),
            ("python", "3.13t", "3.13"),
            ("ruby", "ruby-3.3.0", "3.3.0"),
            ("java", "temurin-21.0.2+13", "21.0.2"),
            ("elixir", "1.15.5-otp-26", "1.15.5"),
        ] {
            assert_eq!(Version::pinned(tool, text).unwrap().range, range, "{text}");
        }
        assert_eq!(Version::pinned("python", "pypy3.10"), None);
        assert_eq!(Version::pinned("node", "lts/unheard"), None);
    }

    #[test]
    fn a_range_within_one_series_is_shown_as_that_series() {
        for (text, shown) in
            [("^20.1.0", "20"), ("22.x", "22"), (">=22 <23", "22"), ("20.0.0", "20.0.0"), (">=18", ">=18")]
        {
            assert_eq!(Version::npm(text).unwrap().shown, shown);
        }
        assert_eq!(Version::npm("^18.20 || >=22.14").unwrap().shown, "^18.20 || >=22.14");
    }

    #[test]
    fn python_specifiers_keep_their_meaning() {
        for (text, shown, range) in [
            ("~=3.11", "^3.11", "^3.11"),
            ("~= 3.11.2", "3.11", "~3.11.2"),
            ("==3.12.*", "3.12", "3.12"),
            (">= 3.12, <3.13", "3.12", ">=3.12 <3.13"),
            (">3.9", ">3.9.0", ">3.9.0"),
        ] {
            assert_eq!(Version::pep440(text).unwrap(), Version { shown: shown.into(), range: range.into() });
        }
    }
}
