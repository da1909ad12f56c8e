//! What a sandbox in a pod may reach, as nftables rules in the pod's network namespace.
//!
//! The sandbox has no say in that namespace. So safety rule 7 holds whether or not the cluster enforces a
//! NetworkPolicy, none of which could close the pod's own node anyway.

use std::io;
use std::net::Ipv4Addr;

use prestage_wire::net;

use crate::boot::netlink::{self, attribute, message, nested, text};

/// A network's address and the length of its prefix.
pub type Range = (Ipv4Addr, u8);

const LINK_LOCAL: Range = (Ipv4Addr::new(169, 254, 0, 0), 16);

/// Where a cluster has its nodes, pods and services.
const PRIVATE: [Range; 6] = [
    (Ipv4Addr::new(10, 0, 0, 0), 8),
    (Ipv4Addr::new(100, 64, 0, 0), 10),
    (Ipv4Addr::new(172, 16, 0, 0), 12),
    (Ipv4Addr::new(192, 168, 0, 0), 16),
    (Ipv4Addr::new(198, 18, 0, 0), 15),
    (Ipv4Addr::new(224, 0, 0, 0), 3),
];

const TABLE: &str = "prestage";
const REGISTER: u32 = libc::NFT_REG_1 as u32;

// The kernel's bits for a connection's state and status.
const UNDER_WAY: u32 = 2 | 4;
const NEW: u32 = 8;
const REDIRECTED: u32 = 1 << 5;

pub struct Firewall<'a> {
    /// The pod's end of the sandbox's link.
    pub link: &'a str,
    pub resolver: Option<Ipv4Addr>,
    /// The node's addresses, as far as a pod can know them.
    pub node: Vec<Ipv4Addr>,
    /// The private ranges that the operator has opened.
    pub open: Vec<Range>,
}

/// Tests and an action, which the kernel goes through until a test fails.
type Rule = Vec<Vec<u8>>;

impl Firewall<'_> {
    pub fn install(&self) -> io::Result<()> {
        let lookups = self.resolver.map(|resolver| vec![to((net::DNS, 32)), to_port(53), redirect(resolver)]);
        let batch = |kind: i32| message(kind as u16, 0, &[vec![0, 0, 0, libc::NFNL_SUBSYS_NFTABLES as u8]]);
        let messages = [
            batch(libc::NFNL_MSG_BATCH_BEGIN),
            make(libc::NFT_MSG_NEWTABLE, &[]),
            chain(libc::NF_INET_PRE_ROUTING, "nat", -100, lookups.into_iter().collect()),
            chain(libc::NF_INET_LOCAL_IN, "filter", 0, vec![vec![refuse()]]),
            chain(libc::NF_INET_FORWARD, "filter", 0, self.forwarding()),
            chain(libc::NF_INET_POST_ROUTING, "nat", 100, vec![vec![step("masq", &[])]]),
            batch(libc::NFNL_MSG_BATCH_END),
        ];
        netlink::send(Some(rustix::net::netlink::NETFILTER), &messages)
    }

    /// The first rule that matches decides, and what matches none goes out.
    fn forwarding(&self) -> Vec<Rule> {
        let from = [load("meta", libc::NFT_META_IIFNAME), compare(libc::NFT_CMP_NEQ, format!("{}\0", self.link))];
        let mut rules = vec![
            vec![connection(libc::NFT_CT_STATE, UNDER_WAY), verdict(libc::NF_ACCEPT)],
            vec![from.concat(), refuse()],
            // A packet of no connection would leave with whatever source the sandbox wrote in it.
            vec![connection(libc::NFT_CT_STATE, !NEW), verdict(libc::NF_DROP)],
            vec![connection(libc::NFT_CT_STATUS, REDIRECTED), verdict(libc::NF_ACCEPT)],
        ];
        // The keeper names the gateway for a proxy on its own loopback. Here that address would be a stranger's.
        let never = self.node.iter().chain(&net::METADATA).chain([&net::GATEWAY]);
        let never = never.map(|address| (*address, 32)).chain([LINK_LOCAL]);
        rules.extend(never.map(|range| vec![to(range), refuse()]));
        rules.extend(self.open.iter().map(|range| vec![to(*range), verdict(libc::NF_ACCEPT)]));
        rules.extend(PRIVATE.map(|range| vec![to(range), refuse()]));
        rules
    }
}

// The bare numbers below name attributes, as in the kernel's `linux/netfilter/nf_tables.h`.

fn number(attribute_number: u16, value: u32) -> Vec<u8> {
    attribute(attribute_number, value.to_be_bytes())
}

fn data(attribute_number: u16, value: impl AsRef<[u8]>) -> Vec<u8> {
    nested(attribute_number, &[attribute(1, value)])
}

fn make(what: i32, attributes: &[Vec<u8>]) -> Vec<u8> {
    let kind = (libc::NFNL_SUBSYS_NFTABLES << 8 | what) as u16;
    let body = [vec![libc::NFPROTO_IPV4 as u8, 0, 0, 0], text(1, TABLE), attributes.concat()];
    message(kind, libc::NLM_F_CREATE | libc::NLM_F_APPEND, &body)
}

fn chain(hook: i32, kind: &str, priority: i32, rules: Vec<Rule>) -> Vec<u8> {
    let name = format!("hook{hook}");
    let hook = nested(4, &[number(1, hook as u32), number(2, priority as u32)]);
    let rules = rules.iter().flat_map(|rule| make(libc::NFT_MSG_NEWRULE, &[text(2, &name), nested(4, rule)]));
    make(libc::NFT_MSG_NEWCHAIN, &[text(3, &name), hook, text(7, kind)]).into_iter().chain(rules).collect()
}

fn step(name: &str, attributes: &[Vec<u8>]) -> Vec<u8> {
    nested(1, &[text(1, name), nested(2, attributes)])
}

fn load(source: &str, key: i32) -> Vec<u8> {
    step(source, &[number(1, REGISTER), number(2, key as u32)])
}

fn load_from_packet(header: i32, offset: u32, size: u32) -> Vec<u8> {
    step("payload", &[number(1, REGISTER), number(2, header as u32), number(3, offset), number(4, size)])
}

fn mask(bits: [u8; 4]) -> Vec<u8> {
    step("bitwise", &[number(1, REGISTER), number(2, REGISTER), number(3, 4), data(4, bits), data(5, [0; 4])])
}

fn compare(how: i32, value: impl AsRef<[u8]>) -> Vec<u8> {
    step("cmp", &[number(1, REGISTER), number(2, how as u32), data(3, value)])
}

fn to((address, prefix): Range) -> Vec<u8> {
    let bits = !u32::MAX.unbounded_shr(prefix.into());
    let is_inside = compare(libc::NFT_CMP_EQ, (address.to_bits() & bits).to_be_bytes());
    [load_from_packet(libc::NFT_PAYLOAD_NETWORK_HEADER, 16, 4), mask(bits.to_be_bytes()), is_inside].concat()
}

fn to_port(port: u16) -> Vec<u8> {
    [load_from_packet(libc::NFT_PAYLOAD_TRANSPORT_HEADER, 2, 2), compare(libc::NFT_CMP_EQ, port.to_be_bytes())].concat()
}

fn connection(key: i32, any_of: u32) -> Vec<u8> {
    [load("ct", key), mask(any_of.to_ne_bytes()), compare(libc::NFT_CMP_NEQ, [0; 4])].concat()
}

fn verdict(code: i32) -> Vec<u8> {
    step("immediate", &[number(1, libc::NFT_REG_VERDICT as u32), nested(2, &[nested(2, &[number(1, code as u32)])])])
}

/// As a port on which nothing listens would.
fn refuse() -> Vec<u8> {
    step("reject", &[number(1, libc::NFT_REJECT_ICMP_UNREACH as u32), attribute(2, [3])])
}

fn redirect(address: Ipv4Addr) -> Vec<u8> {
    let nat = [number(1, libc::NFT_NAT_DNAT as u32), number(2, libc::NFPROTO_IPV4 as u32), number(3, REGISTER)];
    [step("immediate", &[number(1, REGISTER), data(2, address.octets())]), step("nat", &nat)].concat()
}
