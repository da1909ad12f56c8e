//! Runs the host's git so that it takes no optional lock, and starts no hook or file monitor.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Output, Stdio};

use prestage_model::{Context, Error, Result};
use tokio::io::AsyncWriteExt;
use tokio::process::{Child, ChildStdout, Command};

/// Set when we are called from a git hook or alias, and about another repository than the one we mean.
const INHERITED: [&str; 5] = ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR"];
const SETTINGS: [&str; 5] = [
    "core.fsmonitor=false",
    "core.hooksPath=/dev/null",
    "core.splitIndex=false",
    "gc.auto=0",
    "maintenance.auto=false",
];
/// All that an isolated git keeps of our environment: the way to its programs and through the network.
const WAYS_OUT: [&str; 14] = [
    "PATH",
    "GIT_EXEC_PATH",
    "GIT_SSL_CAINFO",
    "GIT_SSL_CAPATH",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "http_proxy",
    "https_proxy",
    "HTTPS_PROXY",
    "all_proxy",
    "ALL_PROXY",
    "no_proxy",
    "NO_PROXY",
    "TMPDIR",
];

#[derive(Clone)]
pub struct Git {
    dir: PathBuf,
    env: Vec<(String, OsString)>,
    is_isolated: bool,
}

impl Git {
    pub fn at(dir: impl Into<PathBuf>) -> Self {
        Self { dir: dir.into(), env: Vec::new(), is_isolated: false }
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    pub fn env(mut self, name: impl Into<String>, value: impl AsRef<OsStr>) -> Self {
        self.env.push((name.into(), value.as_ref().into()));
        self
    }

    /// The same git with these settings, which no command line shows.
    pub fn with_settings(self, settings: &[(String, String)]) -> Self {
        let git = self.env("GIT_CONFIG_COUNT", settings.len().to_string());
        settings.iter().enumerate().fold(git, |git, (index, (key, value))| {
            git.env(format!("GIT_CONFIG_KEY_{index}"), key).env(format!("GIT_CONFIG_VALUE_{index}"), value)
        })
    }

    /// The same git with none of the host's settings, credential helpers, `.netrc` or prompts.
    pub fn isolated(self) -> Self {
        let git = Self { is_isolated: true, ..self }.env("HOME", "/dev/null").env("GIT_CONFIG_GLOBAL", "/dev/null");
        git.env("GIT_CONFIG_NOSYSTEM", "1").env("GIT_TERMINAL_PROMPT", "0")
    }

    /// The same git, which also finds objects in this folder.
    pub fn also_reading(self, objects: &Path) -> Self {
        // The quotes keep a colon in the path from splitting it.
        let quoted = objects.to_string_lossy().replace('\\', r"\\").replace('"', "\\\"");
        self.env("GIT_ALTERNATE_OBJECT_DIRECTORIES", format!("\"{quoted}\""))
    }

    /// Starts git with its three streams piped.
    pub fn spawn(&self, args: &[&str]) -> Result<Child> {
        let mut git = if self.is_isolated { crate::util::command("git") } else { Command::new("git") };
        git.arg("-C").arg(&self.dir).args(SETTINGS.iter().flat_map(|setting| ["-c", setting])).args(args);
        if self.is_isolated {
            git.env_clear().envs(WAYS_OUT.iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
        }
        for name in INHERITED {
            git.env_remove(name);
        }
        git.env("GIT_OPTIONAL_LOCKS", "0").env("LC_ALL", "C").envs(self.env.iter().cloned());
        git.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
        git.spawn().or_fail("host.git", "run git").map_err(|error| error.hint("`prestage doctor` says how to get it"))
    }

    /// How git ended, well or not.
    pub async fn attempt(&self, args: &[&str], input: &[u8]) -> Result<Output> {
        let mut child = self.spawn(args)?;
        let mut stdin = child.stdin.take().expect("it is piped");
        // A git that stops reading says why by how it ends.
        let feed = async move { stdin.write_all(input).await };
        tokio::join!(feed, child.wait_with_output()).1.or_fail("host.git", "run git")
    }

    pub async fn bytes(&self, args: &[&str], input: &[u8]) -> Result<Vec<u8>> {
        succeeded(args, self.attempt(args, input).await?)
    }

    /// Hands `take` a stream of the pack of these [`revisions`].
    pub async fn pack<F: Future<Output = Result<()>>>(
        &self,
        options: &[&str],
        revisions: String,
        take: impl FnOnce(ChildStdout) -> F,
    ) -> Result<()> {
        let args = [&["pack-objects", "--quiet", "--revs", "--stdout", "--delta-base-offset"], options].concat();
        let mut packer = self.spawn(&args)?;
        let (mut stdin, pack) = packer.stdin.take().zip(packer.stdout.take()).expect("both are piped");
        let feed = async move { stdin.write_all(revisions.as_bytes()).await };
        let (_, taken, packed) = tokio::join!(feed, take(pack), packer.wait_with_output());
        let packed = packed.or_fail("host.git", "run git")?;
        // Whichever side failed first has made the other fail too.
        let was_cut_off = packed.status.signal() == Some(rustix::process::Signal::PIPE.as_raw());
        let packed = succeeded(&args, packed).map(drop);
        if was_cut_off { taken.and(packed) } else { packed.and(taken) }
    }

    /// The output without its last line end.
    pub async fn text(&self, args: &[&str]) -> Result<String> {
        self.bytes(args, &[]).await.map(|bytes| text_of(&bytes))
    }

    /// The output, or `None` if git's answer is no.
    pub async fn query(&self, args: &[&str]) -> Result<Option<String>> {
        let output = self.attempt(args, &[]).await?;
        Ok(output.status.success().then(|| text_of(&output.stdout)))
    }

    /// The commit that a name stands for.
    pub async fn commit(&self, name: &str) -> Result<Option<String>> {
        self.query(&["rev-parse", "--quiet", "--verify", "--end-of-options", &format!("{name}^{{commit}}")]).await
    }

    pub async fn is_ancestor(&self, older: &str, newer: &str) -> Result<bool> {
        Ok(self.query(&["merge-base", "--is-ancestor", older, newer]).await?.is_some())
    }

    /// Those of these objects that the repository has.
    pub async fn having(&self, objects: impl Iterator<Item = &String>) -> Result<Vec<String>> {
        let asked = lines(objects);
        let git = self.clone().env("GIT_NO_LAZY_FETCH", "1");
        let answers = text_of(&git.bytes(&["cat-file", "--batch-check=%(objectname)"], asked.as_bytes()).await?);
        Ok(answers.lines().filter(|line| !line.contains(' ')).map(Into::into).collect())
    }

    /// The settings that `source` selects, or all that apply here. Where a key repeats, the last counts.
    pub async fn config(&self, source: &[&str]) -> Result<BTreeMap<String, String>> {
        let listed = self.text(&[&["config", "--list", "-z"], source].concat()).await?;
        Ok(listed
            .split('\0')
            .filter_map(|entry| entry.split_once('\n'))
            .map(|(key, value)| (key.into(), value.into()))
            .collect())
    }
}

/// Stages every file that is not ignored, with no time spent on compressing or syncing what is only passing through.
pub const ADD_WHAT_CAN_BE: [&str; 12] = [
    "-c",
    "core.looseCompression=1",
    "-c",
    "core.fsync=none",
    "-c",
    "core.safecrlf=false",
    "-c",
    "advice.addEmbeddedRepo=false",
    "add",
    "--all",
    "--sparse",
    "--ignore-errors",
];

/// The variables that make Prestage the author of a commit, on a fixed date.
pub fn own_authorship(date: &str) -> [(&'static str, &str); 6] {
    let (name, email) = ("Prestage", "prestage@localhost");
    [
        ("GIT_AUTHOR_NAME", name),
        ("GIT_AUTHOR_EMAIL", email),
        ("GIT_AUTHOR_DATE", date),
        ("GIT_COMMITTER_NAME", name),
        ("GIT_COMMITTER_EMAIL", email),
        ("GIT_COMMITTER_DATE", date),
    ]
}

/// Lists branches and tags for [`parse_refs`].
pub const LIST_REFS: [&str; 4] =
    ["for-each-ref", "--format=%(objectname) %(refname) %(symref)", "refs/heads", "refs/tags"];

/// Names and their objects, from lines that start with the object. Symbolic refs are left out.
pub fn parse_refs(listed: &str) -> BTreeMap<String, String> {
    let entry = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [object, name] => Some((name.into(), object.into())),
        _ => None,
    };
    listed.lines().filter_map(entry).collect()
}

/// From the output of `diff-tree -r -z --no-renames`: each path with its new entry, as `update-index -z --index-info`
/// takes it.
pub fn parse_changes(listed: &[u8]) -> BTreeMap<Vec<u8>, Vec<u8>> {
    let fields: Vec<_> = listed.split(|byte| *byte == 0).collect();
    let change = |pair: &[&[u8]]| {
        let [_, mode, _, object, _] = pair[0].split(|byte| *byte == b' ').collect::<Vec<_>>()[..] else { return None };
        Some((pair[1].to_vec(), [mode, b" ", object, b"\t", pair[1], b"\0"].concat()))
    };
    fields.chunks_exact(2).filter_map(change).collect()
}

/// The arguments that make a commit.
pub fn commit_tree<'a>(tree: &'a str, parents: &[&'a str], message: &'a str) -> Vec<&'a str> {
    let parents = parents.iter().flat_map(|parent| ["-p", parent]);
    ["commit-tree", "--no-gpg-sign", "-m", message, tree].into_iter().chain(parents).collect()
}

pub fn lines(items: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    items.into_iter().flat_map(|item| [item.as_ref().to_owned(), "\n".into()]).collect()
}

/// The input of `pack-objects --revs` and its kin: all that `wanted` reaches and `had` does not.
pub fn revisions<'a>(
    wanted: impl IntoIterator<Item = &'a String>,
    had: impl IntoIterator<Item = &'a String>,
) -> String {
    lines(wanted.into_iter().cloned().chain(had.into_iter().map(|object| format!("^{object}"))))
}

pub fn text_of(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes.strip_suffix(b"\n").unwrap_or(bytes)).into_owned()
}

pub fn succeeded(args: &[&str], output: Output) -> Result<Vec<u8>> {
    if output.status.success() { Ok(output.stdout) } else { Err(failure(args, &text_of(&output.stderr))) }
}

pub fn failure(args: &[&str], stderr: &str) -> Error {
    let command = args.iter().find(|arg| !arg.starts_with('-') && !arg.contains('=')).unwrap_or(&"");
    Error::new("git", format!("git {command} failed: {}", stderr.trim().trim_start_matches("fatal: ")))
}
