//! Offers a [`prestage::Launcher`] to other programs. Each server is a thin client of the library.

pub mod console;
pub mod http;
pub mod mcp;
pub mod remote;
