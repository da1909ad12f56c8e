//! The allowlist that a scan's findings call for.

use prestage_model::network::{PRESETS, Protocol, Rule};
use prestage_model::scan::Scan;

/// Presets first. A repository's own words become single hosts, never a wildcard or a preset.
pub(crate) fn propose(scan: &Scan) -> Vec<Rule> {
    let used = scan.projects.iter().flat_map(|project| {
        let tools = project.tools.iter().flat_map(|commands| commands.split_whitespace());
        project.package_manager.as_deref().into_iter().chain(tools)
    });
    let used: Vec<&str> = used.collect();
    let images =
        scan.services.iter().filter(|service| !service.optional).filter_map(|service| service.image.as_deref());
    let registries: Vec<&str> = images.map(registry_of).collect();

    let presets = PRESETS.iter().filter(|preset| {
        preset.package_managers.iter().any(|manager| used.contains(manager))
            || preset.hosts.iter().any(|host| registries.contains(host))
    });
    let mut rules: Vec<Rule> = presets.map(Rule::Preset).collect();
    let is_covered =
        |host: &str| rules.iter().any(|rule| matches!(rule, Rule::Preset(preset) if preset.hosts.contains(&host)));
    let hosts = scan.hosts.iter().map(|found| found.host.as_str()).chain(registries.iter().copied());
    for rule in hosts.filter(|host| !is_covered(host)).filter_map(one_host).collect::<Vec<_>>() {
        if !rules.contains(&rule) {
            rules.push(rule);
        }
    }
    rules
}

/// As Docker reads an image's name.
fn registry_of(image: &str) -> &str {
    let first = image.split_once('/').map(|(first, _)| first);
    first.filter(|first| first.contains(['.', ':']) && *first != "docker.io").unwrap_or("index.docker.io")
}

fn one_host(text: &str) -> Option<Rule> {
    let (host, port) = text.split_once(':').map_or((text, None), |(host, port)| (host, Some(port)));
    let is_inside = host == "localhost" || host.starts_with("127.");
    Rule::exactly(host, port.map(str::parse).transpose().ok()?, Protocol::Tcp).filter(|_| !is_inside)
}
