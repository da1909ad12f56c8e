//! Black-box tests of the `prestage` binary, one module a topic. They need root, which `scripts/test` arranges.

mod support;

mod apply;
mod profiles;
mod secrets;
mod images;
mod usage;
