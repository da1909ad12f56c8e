//! Output parsers turn a script's output into steps, progress, annotations and diagnoses.

use crate::host::numbered;
use crate::{Exported, Trigger};

#[doc(hidden)]
pub mod bindings {
    wit_bindgen::generate!({
        path: "wit",
        inline: "package prestage:sdk; world parses { export prestage:plugin/parser@0.1.0; }",
        world: "prestage:sdk/parses",
        with: { "prestage:plugin/triggers@0.1.0": crate::bindings::prestage::plugin::triggers },
        generate_all,
        additional_derives: [PartialEq],
        pub_export_macro: true,
        export_macro_name: "export_parser",
        default_bindings_module: "::prestage_plugin_sdk::parser::bindings",
    });
}

#[doc(hidden)]
pub use bindings::export_parser as export;
pub use bindings::exports::prestage::plugin::parser::{Annotation, Diagnosis, Event, Failure, Level, Progress};
use bindings::exports::prestage::plugin::parser::{Guest, Interests, Sighting};

/// An output parser. One value sees one stream, so it may keep state.
pub trait Parser: Default {
    /// Whether [`finish`](Self::finish) gets the end of the output when the script fails.
    const EXPLAINS_FAILURE: bool = false;

    /// The lines that [`line`](Self::line) should get.
    fn triggers(&self) -> Vec<Trigger> {
        Vec::new()
    }

    /// Reads one line, without its line end.
    fn line(&mut self, _line: &str) -> Option<Event> {
        None
    }

    /// The script has ended.
    fn finish(&mut self, _failure: Option<&Failure>) -> Vec<Event> {
        Vec::new()
    }
}

impl<P: Parser + 'static> Guest for Exported<P> {
    fn wants() -> Interests {
        Interests { output: Self::with(|parser| parser.triggers()), failure: P::EXPLAINS_FAILURE }
    }

    fn parse(lines: String) -> Vec<Sighting> {
        Self::with(|parser| {
            numbered(&lines).filter_map(|(line, text)| Some(Sighting { line, event: parser.line(text)? })).collect()
        })
    }

    fn finish(failure: Option<Failure>) -> Vec<Event> {
        Self::with(|parser| parser.finish(failure.as_ref()))
    }
}
