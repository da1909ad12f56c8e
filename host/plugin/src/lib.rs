//! Loads, limits and runs WebAssembly plugins.
//!
//! A [`PluginHost`] compiles components and caches the result. [`PluginHost::prepare`] turns a component into a
//! [`Plugin`]: plain data that pins it by digest and says what wakes it. A [`PluginSet`] is the plugins of one scope,
//! and an [`Inspector`] runs a set's leak policies and output parsers over one launch.
//!
//! ```no_run
//! use prestage_plugin::{Inspector, PluginHost, PluginSet, Seen};
//!
//! let host = PluginHost::new("cache".into());
//! let mut inspector = Inspector::new(&host, &PluginSet::bundled())?;
//! inspector.push(b"::step::Install\n", &mut |seen| {
//!     if let Seen::Step { name, plugin } = seen {
//!         println!("{plugin} saw {name} begin");
//!     }
//! });
//! # Ok::<(), prestage_model::Error>(())
//! ```

mod bindings;
mod cache;
mod clock;
mod detector;
mod guest;
mod host;
mod imports;
mod inspect;
mod plugin;
mod prepare;
mod set;
mod wasi;

pub use cache::digest_of;
pub use detector::{Content, MAX_FILE_BYTES, Reader, Repository};
pub use guest::Log;
pub use host::PluginHost;
pub use inspect::{Inspector, Judgement, Seen, Verdict};
pub use plugin::{
    Manifest, Needle, ParserInterests, Plugin, PolicyInterests, Setting, Settings, Triggers, World, is_word,
};
pub use prepare::{MAX_COMPONENT_BYTES, componentize};
pub use set::PluginSet;
