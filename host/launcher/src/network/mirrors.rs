//! The mirrors that this host uses in place of a preset's registries.
//!
//! Only the user's and the system's own files count. The environment does not, since a tool such as `npm run` fills
//! it from the repository's settings.

use prestage_model::network::{Access, Network, Protocol, Rule};
use url::Url;

/// A preset, its files, and how a line that names a mirror starts once its spaces are gone.
const SOURCES: &[(&str, &[&str], &[&str])] = &[
    ("npm", &["/etc/npmrc", "~/.npmrc"], &["registry="]),
    ("pypi", &["/etc/pip.conf", "~/.pip/pip.conf", "~/.config/pip/pip.conf"], &["index-url=", "index_url="]),
    ("pypi", &["/etc/uv/uv.toml", "~/.config/uv/uv.toml"], &["index-url=", "url="]),
    ("cargo", &["~/.cargo/config.toml"], &["registry="]),
    ("go", &["~/.config/go/env"], &["GOPROXY="]),
    ("conda", &["~/.condarc"], &["channel_alias:"]),
    (
        "apt",
        &["/etc/apt/sources.list", "/etc/apt/sources.list.d/debian.sources", "/etc/apt/sources.list.d/ubuntu.sources"],
        &["deb", "URIs:"],
    ),
];

/// Adds each preset's mirrors to the lists that have that preset.
pub(super) fn follow(network: &mut Network) {
    for access in [&mut network.setup, &mut network.agent] {
        let Access::Allowlist { allow } = access else { continue };
        for (preset, files, starts) in SOURCES {
            if !allow.iter().any(|rule| matches!(rule, Rule::Preset(listed) if listed.name == *preset)) {
                continue;
            }
            for text in files.iter().filter_map(|file| read(file)) {
                for mirror in text.lines().filter_map(|line| mirror_in(line, starts)) {
                    if !allow.contains(&mirror) {
                        allow.push(mirror);
                    }
                }
            }
        }
    }
}

fn read(file: &str) -> Option<String> {
    let path = match file.strip_prefix("~/") {
        Some(in_home) => std::env::home_dir()?.join(in_home),
        None => file.into(),
    };
    Some(crate::text::unix_text(&String::from_utf8_lossy(&std::fs::read(path).ok()?)))
}

fn mirror_in(line: &str, starts: &[&str]) -> Option<Rule> {
    let packed = line.replace([' ', '\t'], "");
    starts.iter().find(|start| packed.starts_with(**start))?;
    let mut words = line.split([' ', '\t', '=', '"', '\'', ',', '|']).take_while(|word| !word.starts_with(['#', ';']));
    let url = words.find_map(|word| Url::parse(word.trim_start_matches("sparse+")).ok().filter(Url::has_host))?;
    Rule::exactly(url.host_str()?, Some(url.port_or_known_default()?), Protocol::Tcp)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_mirror_is_its_host_and_port_alone() {
        for (line, expected) in [
            ("registry = https://me:secret@NPM.example.com/a/ ; ours", Some("npm.example.com")),
            ("registry = \"sparse+https://crates.example.com:8443/\"", Some("crates.example.com:8443")),
            ("deb [signed-by=/k.gpg] http://apt.example.com/debian bookworm main", Some("apt.example.com")),
            ("; registry=https://old.example.com", None),
            ("registry= # https://old.example.com", None),
            ("@acme:registry=https://other.example.com", None),
            ("registry=https://*.example.com", None),
        ] {
            let mirror = super::mirror_in(line, &["registry=", "deb"]).map(|rule| rule.to_string());
            assert_eq!(mirror.as_deref(), expected, "{line}");
        }
    }
}
