//! The one way in which a work tree moves: from one recorded tree to another, looking at no file that both share.

use prestage_model::Result;

use super::Tree;

/// Files that change how git sees the others.
const RULES: [&str; 2] = [".gitignore", ".gitattributes"];

/// Whether git would now find just the tree that the files were moved to, so that it need not be asked.
pub type Known = bool;

impl Tree<'_> {
    /// Puts a tree, or nothing, in the index. What git knows of files that stay the same is kept.
    pub(super) async fn stage(&self, tree: Option<&str>) -> Result<()> {
        let args: &[&str] = match tree {
            Some(tree) => &["read-tree", "--reset", tree],
            None => &["read-tree", "--empty"],
        };
        self.text(args).await.map(drop)
    }

    /// Gives the files the changes from `from`, which the index must hold, to `to`. Whatever is in their way goes,
    /// and all else stays as it is. The index then holds `staged`.
    pub(super) async fn move_files(&self, from: Option<&str>, to: &str, staged: Option<&str>) -> Result<()> {
        let read = ["-c", "checkout.workers=0", "read-tree", "--reset", "-u", "--no-recurse-submodules"];
        self.text(&[&read, from.as_slice(), &[to]].concat()).await?;
        if staged == Some(to) { Ok(()) } else { self.stage(staged).await }
    }

    /// The same to this part's own content, whose objects are here.
    pub(super) async fn move_to_content(&self, from: Option<&str>) -> Result<Known> {
        let (from, to) = tokio::try_join!(self.or_empty(from), self.or_empty(self.part.content()))?;
        let staged = self.part.clean.commit.as_deref();
        let (known, ()) = tokio::try_join!(self.is_foreseeable(&from, &to), self.move_files(Some(&from), &to, staged))?;
        Ok(known)
    }

    /// Whether git, having seen the files as `from`, will see them as `to` after a move.
    async fn is_foreseeable(&self, from: &str, to: &str) -> Result<bool> {
        let changes = self.changes(from, to).await?;
        let is_rule = |path: &[u8]| RULES.iter().any(|name| path.ends_with(name.as_bytes()));
        if changes.iter().any(|(path, entry)| is_rule(path) || entry.starts_with(b"160000")) {
            return Ok(false);
        }
        if self.part.edited_tree.is_none() || changes.is_empty() {
            return Ok(true);
        }
        // A new file is not in the index, so git passes over one that is ignored here.
        let paths: Vec<u8> = changes.into_keys().flat_map(|path| [b"./".as_slice(), &path, b"\0"].concat()).collect();
        let check = ["check-ignore", "--no-index", "--stdin", "-z"];
        Ok(self.attempt(&check, Some(&mut paths.as_slice()), &mut tokio::io::sink()).await?.0 == 1)
    }
}
