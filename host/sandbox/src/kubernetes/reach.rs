//! The addresses that a sandbox in a cluster is kept from, besides those that no sandbox reaches.

use std::net::Ipv4Addr;
use std::sync::Arc;

use ipnet::Ipv4Net;
use k8s_openapi::api::core::v1::Pod;

use crate::Closed;

/// Where a cluster has its nodes, pods and services.
const PRIVATE: [Ipv4Net; 6] = [
    Ipv4Net::new_assert(Ipv4Addr::new(10, 0, 0, 0), 8),
    Ipv4Net::new_assert(Ipv4Addr::new(100, 64, 0, 0), 10),
    Ipv4Net::new_assert(Ipv4Addr::new(172, 16, 0, 0), 12),
    Ipv4Net::new_assert(Ipv4Addr::new(192, 168, 0, 0), 16),
    Ipv4Net::new_assert(Ipv4Addr::new(198, 18, 0, 0), 15),
    Ipv4Net::new_assert(Ipv4Addr::new(240, 0, 0, 0), 4),
];

/// `open` are the private ranges that the operator has opened.
pub fn closed(pod: Option<Pod>, open: Vec<Ipv4Net>) -> Closed {
    let node = pod.and_then(|pod| pod.status?.host_ips).unwrap_or_default();
    let node: Vec<Ipv4Addr> = node.iter().filter_map(|address| address.ip.parse().ok()).collect();
    Arc::new(move |address| {
        let is_in = |ranges: &[Ipv4Net]| ranges.iter().any(|range| range.contains(&address));
        if node.contains(&address) {
            return Some("it is the sandbox's node");
        }
        (is_in(&PRIVATE) && !is_in(&open))
            .then_some("it is a private address that PRESTAGE_KUBERNETES_REACH does not list")
    })
}
