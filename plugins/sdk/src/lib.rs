//! Write Prestage plugins in Rust.
//!
//! Implement the trait of each kind that the plugin is, and name the kinds in [`export!`]. The plugin's name, version
//! and description are those of its Cargo.toml. Everything here also runs natively, so `cargo test` just works.
//!
//! ```
//! use prestage_plugin_sdk::parser::{Event, Parser};
//! use prestage_plugin_sdk::{Trigger, export, needle};
//!
//! #[derive(Default)]
//! pub struct Tasks;
//!
//! impl Parser for Tasks {
//!     fn triggers(&self) -> Vec<Trigger> {
//!         vec![needle("> Task ")]
//!     }
//!
//!     fn line(&mut self, line: &str) -> Option<Event> {
//!         line.strip_prefix("> Task ").map(|name| Event::Step(name.into()))
//!     }
//! }
//!
//! export!(Tasks: parser);
//! # fn main() {}
//! ```

pub mod detector;
mod host;
pub mod parser;
pub mod policy;

#[doc(hidden)]
pub mod bindings {
    wit_bindgen::generate!({
        path: "wit",
        inline: "package prestage:sdk; world base {
            import prestage:plugin/host@0.1.0;
            import prestage:plugin/triggers@0.1.0;
            export prestage:plugin/metadata@0.1.0;
        }",
        world: "prestage:sdk/base",
        generate_all,
        generate_unused_types: true,
        additional_derives: [PartialEq],
        pub_export_macro: true,
        export_macro_name: "export_metadata",
        default_bindings_module: "::prestage_plugin_sdk::bindings",
    });
}

pub use bindings::exports::prestage::plugin::metadata::{Manifest, Setting};
pub use bindings::prestage::plugin::triggers::{Needle, Trigger};
#[cfg(not(target_arch = "wasm32"))]
pub use host::set_setting;
#[doc(hidden)]
pub use host::{Exported, report_panics};
pub use host::{log, setting};

/// Wakes the plugin for lines that hold this text.
pub fn needle(text: &str) -> Trigger {
    Trigger::Needle(Needle { text: text.into(), also: None, following: 0 })
}

impl Setting {
    /// A setting that may be left out.
    pub fn optional(name: &str, description: &str, default: &str) -> Self {
        Self { default_value: Some(default.into()), ..Self::required(name, description) }
    }

    /// A setting without which the plugin cannot be added.
    pub fn required(name: &str, description: &str) -> Self {
        Self { name: name.into(), description: description.into(), default_value: None }
    }
}

/// Makes a type the plugin. The kinds are `detector`, `parser` and `policy`; `settings` and `globs` may be left out.
///
/// ```text
/// export!(Acme: parser, policy; settings = [Setting::optional("prefix", "How our keys begin", "acme_")]);
/// export!(Bazel: detector; globs = ["MODULE.bazel"]);
/// ```
#[macro_export]
macro_rules! export {
    ($plugin:ty: $($kind:ident),+ $(; settings = $settings:expr)? $(; globs = $globs:expr)? $(;)?) => {
        const _: () = {
            use $crate::bindings::exports::prestage::plugin::metadata::Guest;

            struct Metadata;
            // Natively nothing is exported, and the settings would count as dead code.
            const _: fn() -> $crate::Manifest = Metadata::describe;

            impl Guest for Metadata {
                fn describe() -> $crate::Manifest {
                    $crate::report_panics();
                    $crate::Manifest {
                        name: env!("CARGO_PKG_NAME").replace('_', "-"),
                        version: env!("CARGO_PKG_VERSION").into(),
                        description: env!("CARGO_PKG_DESCRIPTION").into(),
                        settings: [].into_iter()$(.chain($settings))?.collect(),
                        globs: [].into_iter()$(.chain($globs.into_iter().map(Into::into)))?.collect(),
                    }
                }
            }

            #[cfg(target_arch = "wasm32")]
            const _: () = {
                type ExportedPlugin = $crate::Exported<$plugin>;
                $crate::bindings::export_metadata!(Metadata);
                $($crate::$kind::export!(ExportedPlugin);)+
            };
        };
    };
}
