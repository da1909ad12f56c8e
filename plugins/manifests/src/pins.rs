//! Which version of a tool a folder asks for.

use prestage_plugin_sdk::detector::{Evidence, Runtime};

use crate::version::Version;
use crate::{Files, Line, Node, path};

/// Each tool's own version files, strongest first.
pub const VERSION_FILES: [(&str, &str); 15] = [
    ("node", ".nvmrc"),
    ("node", ".node-version"),
    ("python", ".python-version"),
    ("python", "runtime.txt"),
    ("go", ".go-version"),
    ("ruby", ".ruby-version"),
    ("java", ".java-version"),
    ("bun", ".bun-version"),
    ("deno", ".dvmrc"),
    ("php", ".php-version"),
    ("elixir", ".exenv-version"),
    ("swift", ".swift-version"),
    ("zig", ".zigversion"),
    ("crystal", ".crystal-version"),
    ("rust", "rust-toolchain"),
];

/// Where mise keeps a folder's settings, strongest first.
pub const MISE_FILES: [&str; 6] = [
    "mise.toml",
    ".mise.toml",
    "mise/config.toml",
    ".mise/config.toml",
    ".config/mise.toml",
    ".config/mise/config.toml",
];

/// One file's say on a version.
pub struct Claim {
    /// What it says.
    pub version: Version,
    /// Where.
    pub evidence: Evidence,
}

/// Turns a file's text into a version.
pub type Grammar = fn(&str) -> Option<Version>;

impl Claim {
    /// What a node says, if it is there.
    pub fn of(node: &Node, grammar: Grammar) -> Option<Self> {
        Some(Self { version: grammar(node.text().filter(|text| !text.trim().is_empty())?)?, evidence: node.at() })
    }

    /// The first number on a line.
    pub fn on(line: Line, grammar: Grammar) -> Option<Self> {
        Some(Self { version: grammar(line.digits()?)?, evidence: line.at() })
    }
}

/// Whether a version manager's name for a tool, such as `nodejs` or `aqua:oven-sh/bun`, means `tool`.
pub fn names(tool: &str, name: &str) -> bool {
    let name = name.rsplit([':', '/']).next().unwrap_or(name);
    name == tool || matches!((tool, name), ("node", "nodejs") | ("go", "golang") | ("dotnet", "dotnet-core"))
}

/// What version managers' files say, in a folder and then above it.
pub fn managed(files: &Files, dir: &str, tool: &str) -> Vec<Claim> {
    let mut said: Vec<(&str, Evidence)> = Vec::new();
    for dir in path::upward(dir) {
        let lines = |name| files.get(dir, name).into_iter().flat_map(|file| files.source(".", file).lines("#"));
        for (_, name) in VERSION_FILES.iter().filter(|(own, _)| *own == tool) {
            // nvm keeps `key=value` lines for itself, and `runtime.txt` serves other languages too.
            let is_version = |line: &Line| match *name {
                "runtime.txt" => line.text.starts_with("python"),
                _ => !line.text.starts_with('[') && !line.text.trim_start_matches(['>', '<', '=', '~']).contains('='),
            };
            said.extend(lines(name).find(is_version).map(|line| (line.text, line.at())));
        }
        for file in MISE_FILES.iter().filter_map(|name| files.get(dir, name)) {
            for (_, entry) in files.toml(".", file)["tools"].entries().iter().filter(|(name, _)| names(tool, name)) {
                let text = entry.items().first().and_then(|first| first.text().or(first["version"].text()));
                said.extend(text.filter(|text| !text.contains("{{")).map(|text| (text, entry.at())));
            }
        }
        for line in lines(".tool-versions") {
            let mut words = line.text.split_whitespace();
            said.extend(words.next().filter(|name| names(tool, name)).and(words.next()).map(|text| (text, line.at())));
        }
    }
    let claims = said.into_iter().filter_map(|(text, evidence)| {
        let version = Version::pinned(tool, text);
        if version.is_none() {
            files.warn(evidence.clone(), format!("this names no {tool} version that is known, so it was passed over"));
        }
        Some(Claim { version: version?, evidence })
    });
    claims.collect()
}

/// What a folder's own manifests say of a tool that a launch can switch, or of Bun.
pub fn declared(files: &Files, dir: &str, tool: &str) -> Vec<Claim> {
    let claims = match tool {
        "node" | "bun" if files.has(dir, "package.json") => {
            let package = files.json(dir, "package.json");
            let for_development = package["devEngines"]["runtime"].items().iter().find(|one| one["name"].is(tool));
            vec![
                Claim::of(&package["volta"][tool], Version::npm),
                for_development.and_then(|runtime| Claim::of(&runtime["version"], Version::npm)),
                Claim::of(&package["engines"][tool], Version::npm),
            ]
        }
        "python" => {
            let mut claims = Vec::new();
            if files.has(dir, "Pipfile") {
                let requires = &files.toml(dir, "Pipfile")["requires"];
                claims.extend(
                    ["python_full_version", "python_version"].map(|key| Claim::of(&requires[key], Version::pep440)),
                );
            }
            if files.has(dir, "pyproject.toml") {
                let project = files.toml(dir, "pyproject.toml");
                claims.push(Claim::of(&project["project"]["requires-python"], Version::pep440));
                claims.push(Claim::of(&project["tool"]["poetry"]["dependencies"]["python"], Version::pep440));
            }
            claims
        }
        // Both directives are floors: any later Go builds the module.
        "go" => files.first(dir, &["go.work", "go.mod"]).map_or(Vec::new(), |file| {
            let directive = |word| {
                let line =
                    files.source(".", file).lines("//").find(|line| line.text.split_whitespace().next() == Some(word));
                Claim::on(line?, Version::at_least)
            };
            vec![directive("toolchain"), directive("go")]
        }),
        _ => Vec::new(),
    };
    claims.into_iter().flatten().collect()
}

/// Takes the first claim that says something, and warns of each one that it goes against.
pub fn settle(files: &Files, tool: &str, claims: Vec<Claim>) -> Option<Runtime> {
    let winner = claims.iter().find(|claim| claim.version.range != "*").or(claims.first())?;
    let Evidence { file, line } = &winner.evidence;
    for loser in claims.iter().filter(|claim| !claim.version.overlaps(&winner.version)) {
        let (lost, won) = (&loser.version.shown, &winner.version.shown);
        files.warn(loser.evidence.clone(), format!("{tool} {lost} conflicts with {won} in {file}:{line}, which wins"));
    }
    let Version { shown, range } = winner.version.clone();
    Some(Runtime { tool: tool.into(), version: shown, range, evidence: winner.evidence.clone() })
}
