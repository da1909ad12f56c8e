//! All that a snapshot's content depends on, as named parts, so that a miss can say what changed.

use std::collections::BTreeMap;
use std::path::Path;

use globset::GlobSet;
use prestage_model::{Context, Result};
use prestage_sandbox::LayerId;
use serde::{Deserialize, Serialize};

use crate::repo::{Git, Part};

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Key {
    /// Each under words for a person, such as "the image".
    pub parts: BTreeMap<String, String>,
    /// The watched files, each with its mode and object.
    pub files: BTreeMap<String, String>,
}

impl Key {
    pub fn set(&mut self, name: impl Into<String>, version: impl ToString) {
        self.parts.insert(name.into(), version.to_string());
    }

    pub fn digest(&self) -> LayerId {
        LayerId::of(format!("{self:?}"))
    }

    /// The names of the parts and files that differ.
    pub fn changes_since(&self, older: &Self) -> Vec<String> {
        let changes = |(old, new)| crate::util::differences(old, new).map(|(name, _)| name.to_owned());
        [(&older.parts, &self.parts), (&older.files, &self.files)].into_iter().flat_map(changes).collect()
    }

    /// Reads the files that match. `edits` is an object folder that holds the parts' edited trees.
    pub async fn watch(&mut self, globs: &[String], parts: &[Part], edits: &Path) -> Result<()> {
        let globs = compile(globs)?;
        for part in parts {
            let Some(tree) = part.content() else { continue };
            let listed = Git::at(&part.dir).also_reading(edits).text(&["ls-tree", "-r", "-z", tree]).await?;
            for (entry, path) in listed.split_terminator('\0').filter_map(|line| line.split_once('\t')) {
                let path = Path::new(&part.clean.path).join(path);
                if globs.is_match(&path) {
                    self.files.insert(path.display().to_string(), entry.into());
                }
            }
        }
        Ok(())
    }
}

/// As in `.gitignore`: a glob with no slash matches at any depth, and a folder stands for all that is in it.
fn compile(globs: &[String]) -> Result<GlobSet> {
    let from_top = |glob: &str| match glob.contains('/') {
        true => glob.trim_start_matches("./").trim_start_matches('/').into(),
        false => format!("**/{glob}"),
    };
    let globs = globs.iter().map(|glob| from_top(glob.trim_end_matches('/')));
    crate::util::globs_and_below(globs).or_fail("profile.watch", "read the watched globs")
}

#[cfg(test)]
mod tests {
    #[test]
    fn globs_match_as_in_gitignore() {
        let globs = super::compile(&["package.json", "/Makefile", "patches/", "db/*.sql"].map(String::from)).unwrap();
        for path in ["package.json", "apps/web/package.json", "Makefile", "patches/a/b.diff", "db/schema.sql"] {
            assert!(globs.is_match(path), "{path}");
        }
        for path in ["my-package.json", "docs/Makefile", "db/seeds/users.sql"] {
            assert!(!globs.is_match(path), "{path}");
        }
    }
}
