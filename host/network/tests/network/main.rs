//! The stack between real kernels' sockets. Every address here exists only in namespaces that the tests make.

mod dns;
mod guard;
mod lab;
#[path = "../../../../tests/cli/support/namespace.rs"]
mod namespace;
mod settings;
mod tcp;
mod udp;
