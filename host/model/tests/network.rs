//! The grammar of an allowlist, and what its entries cover.

use prestage_model::network::{Access, Destination, Network, NetworkChanges, PRESETS, Protocol, Rule};
use serde_json::json;

fn allows(rule: &str, host: &str, port: u16, protocol: Protocol) -> bool {
    let address = host.parse().ok();
    let to = Destination { name: address.is_none().then(|| host.into()), address, port, protocol };
    rule.parse::<Rule>().unwrap().hosts().iter().any(|hosts| hosts.allows(&to))
}

#[test]
fn an_entry_is_read_however_it_is_typed() {
    for (typed, kept) in [
        (" Example.COM. ", "example.com"),
        ("*.example.com:8000-8100", "*.example.com:8000-8100"),
        ("db:5432/tcp", "db:5432"),
        ("10.1.2.3/16:*", "10.1.0.0/16:*"),
        ("192.0.2.2:123/UDP", "192.0.2.2:123/udp"),
        ("NPM", "npm"),
    ] {
        assert_eq!(typed.parse::<Rule>().unwrap().to_string(), kept);
    }
}

#[test]
fn a_bad_entry_is_refused_with_its_cause() {
    for (typed, cause) in [
        ("npn", "no preset"),
        ("https://me:hunter2@example.com/", "is a URL"),
        ("*", "`open`"),
        ("a*.example.com", "no host name"),
        ("10.1.2", "no host name"),
        ("", "no host name"),
        ("example.com:0", "a port is"),
        ("example.com:9-8", "a port is"),
        ("example.com/udp", "needs a port"),
        ("[2001:db8::1]", "IPv6"),
        ("bücher.example", "xn--"),
    ] {
        let message = typed.parse::<Rule>().unwrap_err().message;
        assert!(message.contains(cause) && !message.contains("hunter2"), "{typed}: {message}");
    }
}

#[test]
fn an_entry_covers_its_hosts_and_ports_alone() {
    use Protocol::{Dns, Tcp, Udp};
    for (rule, host, port, protocol, expected) in [
        ("example.com", "EXAMPLE.com", 443, Tcp, true),
        ("example.com", "example.com", 22, Tcp, false),
        ("example.com", "example.com", 443, Udp, false),
        ("example.com", "a.example.com", 443, Tcp, false),
        ("example.com:22", "example.com", 0, Dns, true),
        ("*.example.com", "a.b.example.com", 80, Tcp, true),
        ("*.example.com", "example.com", 80, Tcp, false),
        ("*.example.com", "badexample.com", 80, Tcp, false),
        ("*.example.com", "example.org#.example.com", 80, Tcp, false),
        ("10.1.0.0/16:5000-5500", "10.1.9.9", 5432, Tcp, true),
        ("10.1.0.0/16:*", "10.2.0.1", 5432, Tcp, false),
        ("10.1.0.1:123/udp", "10.1.0.1", 123, Tcp, false),
    ] {
        assert_eq!(allows(rule, host, port, protocol), expected, "{rule} {host}:{port}");
    }
}

#[test]
fn every_entry_of_a_preset_is_valid() {
    for preset in PRESETS {
        assert_eq!(preset.name.parse::<Rule>().unwrap().hosts().len(), preset.hosts.len(), "{}", preset.name);
    }
}

#[test]
fn entries_add_to_a_list_and_a_mode_starts_it_afresh() {
    let change = |network, agent| {
        serde_json::from_value::<NetworkChanges>(json!({ "agent": agent })).unwrap().applied_to(network)
    };
    let listed = change(Network::default(), json!({ "allow": ["npm"] })).unwrap();
    let longer = change(listed.clone(), json!({ "allow": ["pypi", "npm"] })).unwrap();
    assert_eq!((longer.setup, longer.agent.to_string()), (Access::Open, "only npm, pypi".into()));
    let afresh = change(listed.clone(), json!({ "mode": "allowlist", "allow": ["go"] })).unwrap();
    assert_eq!(afresh.agent.to_string(), "only go");
    assert_eq!(change(listed, json!({ "mode": "open", "allow": ["go"] })).unwrap_err().code, "network.mode");
}
