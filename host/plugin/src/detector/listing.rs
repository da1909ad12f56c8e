//! A repository's paths, searched by glob without a full pass for each glob.

use globset::{Candidate, Glob, GlobBuilder, GlobSetBuilder};
use prestage_model::{Error, Result};

const SPECIAL: [char; 5] = ['*', '?', '[', '{', '\\'];
const MAX_GLOBS: usize = 1000;
const MAX_GLOB_BYTES: usize = 4096;

/// Sorted paths.
pub(super) struct Listing(Vec<String>);

impl Listing {
    pub fn new(mut paths: Vec<String>) -> Self {
        // This sort is quick on git's output, which is two sorted runs.
        paths.sort();
        paths.dedup();
        Self(paths)
    }

    pub fn contains(&self, path: &str) -> bool {
        self.0.binary_search_by(|own| own.as_str().cmp(path)).is_ok()
    }

    pub fn matching(&self, globs: &[String]) -> Result<Vec<&str>> {
        if globs.len() > MAX_GLOBS || globs.iter().any(|glob| glob.len() > MAX_GLOB_BYTES) {
            return Err(refusal(format_args!("more than {MAX_GLOBS} globs, or one of over {MAX_GLOB_BYTES} bytes")));
        }
        let (mut found, mut by_name): (Vec<&str>, _) = (Vec::new(), GlobSetBuilder::new());
        for glob in globs {
            let literal = glob.find(SPECIAL).map_or(glob.as_str(), |at| &glob[..at]);
            let near = self.beginning(literal);
            match glob.strip_prefix("**/") {
                Some(name) if !name.contains('/') && !name.contains("**") => drop(by_name.add(compile(name)?)),
                _ if literal == glob => found.extend(near.first().filter(|path| *path == glob).map(String::as_str)),
                _ => found.extend(matching_one(glob, near)?),
            }
        }
        let by_name = by_name.build().map_err(refusal)?;
        if !by_name.is_empty() {
            let name_matches = |path: &&str| by_name.is_match_candidate(&Candidate::new(name(path)));
            found.extend(self.0.iter().map(String::as_str).filter(name_matches));
        }
        found.sort_unstable();
        found.dedup();
        Ok(found)
    }

    fn beginning(&self, prefix: &str) -> &[String] {
        let rest = &self.0[self.0.partition_point(|path| path.as_str() < prefix)..];
        &rest[..rest.partition_point(|path| path.starts_with(prefix))]
    }
}

fn name(path: &str) -> &str {
    memchr::memrchr(b'/', path.as_bytes()).map_or(path, |at| &path[at + 1..])
}

/// Most globs end in plain text, which rules out nearly every path before the glob need be compiled.
fn matching_one<'a>(glob: &str, paths: &'a [String]) -> Result<Vec<&'a str>> {
    let ending = glob.rsplit(['*', '?', ']', '}', '\\']).next().unwrap_or_default().trim_start_matches('/');
    let mut paths: Vec<&str> = paths.iter().map(String::as_str).filter(|path| path.ends_with(ending)).collect();
    if !paths.is_empty() {
        let matcher = compile(glob)?.compile_matcher();
        paths.retain(|path| matcher.is_match(path));
    }
    Ok(paths)
}

fn compile(glob: &str) -> Result<Glob> {
    GlobBuilder::new(glob).literal_separator(true).empty_alternates(true).build().map_err(refusal)
}

fn refusal(cause: impl std::fmt::Display) -> Error {
    Error::new("plugin.glob", format!("asked for paths with {cause}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_star_stays_within_a_name_and_two_cross_folders() {
        let listing =
            Listing::new(["b/a.go", "a.go", "a.gox", "b/c/a.go", "b/go.mod", "[x]/a.go"].map(String::from).into());
        let found = |glob: &str| listing.matching(&[glob.into()]).unwrap();
        assert_eq!(found("a.go"), ["a.go"]);
        assert_eq!(found("*.go"), ["a.go"]);
        assert_eq!(found("**/*.go"), ["[x]/a.go", "a.go", "b/a.go", "b/c/a.go"]);
        assert_eq!(found("b/**/a.go"), ["b/a.go", "b/c/a.go"]);
        assert_eq!(found("{,b/}a.go"), ["a.go", "b/a.go"]);
        assert_eq!(found("**/b/go.mod"), ["b/go.mod"]);
        assert_eq!(found("\\[x\\]/*"), ["[x]/a.go"]);
        assert!(found("b").is_empty());
    }
}
