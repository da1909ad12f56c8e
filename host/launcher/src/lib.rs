//! Gives a coding agent a sandbox that is already set up.
