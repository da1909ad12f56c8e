//! Detectors read a repository, and say how to run it and what it needs.
//!
//! ```
//! use prestage_plugin_sdk::detector::{Detector, Evidence, Project, Report, Repository};
//!
//! #[derive(Default)]
//! pub struct Bazel;
//!
//! impl Detector for Bazel {
//!     fn detect(&mut self, repository: &dyn Repository, _earlier: &Report) -> Report {
//!         let mut report = Report::default();
//!         if repository.text("MODULE.bazel").is_some() {
//!             let at = Evidence::new("MODULE.bazel", 1);
//!             report.projects.push(Project::new(".", "bazel").command("test", "bazel test //...", at));
//!         }
//!         report
//!     }
//! }
//!
//! let report = Bazel.detect(&[("MODULE.bazel", "")], &Report::default());
//! assert_eq!(report.projects[0].commands[0].run, "bazel test //...");
//! ```

mod findings;

use crate::Exported;

#[doc(hidden)]
pub mod bindings {
    wit_bindgen::generate!({
        path: "wit",
        inline: "package prestage:sdk; world detects {
            import prestage:plugin/repository@0.1.0;
            export prestage:plugin/detect@0.1.0;
        }",
        world: "prestage:sdk/detects",
        generate_all,
        additional_derives: [PartialEq],
        pub_export_macro: true,
        export_macro_name: "export_detector",
        default_bindings_module: "::prestage_plugin_sdk::detector::bindings",
    });
}

#[doc(hidden)]
pub use bindings::export_detector as export;
use bindings::exports::prestage::plugin::detect::{Goal, Guest};
pub use bindings::prestage::plugin::findings::{
    Command, Endpoint, Evidence, Project, Remote, Removal, Report, Runtime, Service, Supply, Variable, Warning,
};
use bindings::prestage::plugin::repository as imports;
pub use imports::ReadError;

/// A detector. Its findings are laid over those of the detectors before it.
pub trait Detector: Default {
    /// Whether launches call it too, for [`Report::pins`]. It then sees only the files of the root folder.
    const PINS_RUNTIMES: bool = false;

    /// Reads the repository. `earlier` is what the detectors before this one found.
    fn detect(&mut self, repository: &dyn Repository, earlier: &Report) -> Report;
}

/// The files under scan. In a native test, an array of `(path, text)` pairs is one.
pub trait Repository {
    /// The paths that match any of these globs, sorted. `*` stays within a name and `**` crosses folders.
    fn paths(&self, globs: &[&str]) -> Vec<String>;

    /// The text of each file, with LF line ends. One call for many files is fastest.
    fn read(&self, paths: &[&str]) -> Vec<Result<String, ReadError>>;

    /// The text of one file.
    fn text(&self, path: &str) -> Option<String> {
        self.read(&[path]).pop()?.ok()
    }
}

struct Host;

fn owned(texts: &[&str]) -> Vec<String> {
    texts.iter().copied().map(Into::into).collect()
}

impl Repository for Host {
    fn paths(&self, globs: &[&str]) -> Vec<String> {
        imports::paths(&owned(globs))
    }

    fn read(&self, paths: &[&str]) -> Vec<Result<String, ReadError>> {
        imports::read(&owned(paths))
    }
}

#[cfg(not(target_arch = "wasm32"))]
impl<T: AsRef<[(&'static str, &'static str)]>> Repository for T {
    fn paths(&self, globs: &[&str]) -> Vec<String> {
        let matches = |path: &&str| globs.iter().any(|glob| fast_glob::glob_match(glob, path));
        let mut paths: Vec<String> = self.as_ref().iter().map(|file| file.0).filter(matches).map(Into::into).collect();
        paths.sort();
        paths
    }

    fn read(&self, paths: &[&str]) -> Vec<Result<String, ReadError>> {
        let text = |path: &&str| self.as_ref().iter().find(|file| file.0 == *path).map(|file| file.1.into());
        paths.iter().map(|path| text(path).ok_or(ReadError::Missing)).collect()
    }
}

impl<D: Detector + 'static> Guest for Exported<D> {
    fn detect(goal: Goal, earlier: Report) -> Report {
        match goal {
            Goal::Pins if !D::PINS_RUNTIMES => Report::default(),
            _ => Self::with(|detector| detector.detect(&Host, &earlier)),
        }
    }
}
