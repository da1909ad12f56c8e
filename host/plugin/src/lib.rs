//! Loads, limits and runs WebAssembly plugins.
