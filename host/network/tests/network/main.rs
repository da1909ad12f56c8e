//! The stack between real kernels' sockets. Every address here exists only in namespaces that the tests make.

mod allowlist;
mod company_proxy;
mod dns;
mod guard;
mod lab;
#[path = "../../../../tests/cli/support/namespace.rs"]
#[allow(dead_code, reason = "the black-box tests use the rest")]
mod namespace;
#[path = "../../../../tests/cli/network/servers.rs"]
mod servers;
mod settings;
mod tcp;
mod udp;
