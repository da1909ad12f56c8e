//! The static program inside each sandbox.

fn main() {}
