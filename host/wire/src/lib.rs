//! Messages between the host and the runner.
