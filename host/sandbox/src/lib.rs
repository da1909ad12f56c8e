//! Sandbox backends and the layers that they stack.
