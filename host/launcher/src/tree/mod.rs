//! The repository on the sandbox's side. All of it is done by git inside the sandbox, as the sandbox's user, so
//! nothing that the agent wrote is ever run or followed on the host.

mod carry;
mod checkout;
mod export;
mod moves;
mod state;

use prestage_model::{Context, Error, Result};
use prestage_wire::inside::{HOME, TOOLS, WORKSPACE};
use prestage_wire::{Command, Io, NamedValue, Task};
use tokio::io::{AsyncRead, AsyncWrite};

use crate::repo::git::{failure, text_of};
use crate::repo::{Part, Source};
use crate::runner::Runner;
pub use carry::Carried;
pub use export::Tip;
pub use moves::Known;
pub use state::State;

/// Keeps the agent's settings from changing what we see.
const SETTINGS: [&str; 5] = [
    "core.fsmonitor=false",
    "core.hooksPath=/dev/null",
    "core.splitIndex=false",
    "core.untrackedCache=false",
    "safe.directory=*",
];

/// More than any list of paths or refs; a sandbox cannot make the host keep more.
const MAX_ANSWER_BYTES: usize = 256 << 20;

/// The repository's folder in the sandbox.
pub fn top_dir(source: &Source) -> String {
    format!("{WORKSPACE}/{}", source.name)
}

/// One git repository in a sandbox.
#[derive(Clone)]
pub struct Tree<'a> {
    runner: &'a Runner,
    confined: bool,
    dir: String,
    pub part: &'a Part,
    env: Vec<NamedValue>,
}

impl<'a> Tree<'a> {
    /// One for each part of the source.
    pub fn all(runner: &'a Runner, source: &'a Source, confined: bool) -> Vec<Self> {
        let tree = |part: &'a Part| {
            let dir = format!("{}/{}", top_dir(source), part.clean.path);
            // Naming the repository keeps git from taking a parent's for it, once its own is gone.
            let env = vec![NamedValue::new("HOME", HOME), NamedValue::new("GIT_DIR", format!("{dir}/.git"))];
            Self { runner, confined, dir, part, env }
        };
        source.parts.iter().map(tree).collect()
    }

    fn with(&self, variables: &[(&str, &str)]) -> Self {
        let mut tree = self.clone();
        tree.env.extend(variables.iter().map(|(name, value)| NamedValue::new(*name, *value)));
        tree
    }

    /// Git's exit code and standard error.
    async fn attempt(
        &self,
        args: &[&str],
        input: Option<&mut (dyn AsyncRead + Send + Unpin)>,
        output: &mut (dyn AsyncWrite + Send + Unpin),
    ) -> Result<(i32, String)> {
        let settings = SETTINGS.map(|setting| ["-c", setting]).into_iter().flatten();
        let argv = [format!("{TOOLS}/git/git")]
            .into_iter()
            .chain(settings.chain(args.iter().copied()).map(Into::into))
            .collect();
        let io = Io::Pipes { input: input.is_some() };
        let command =
            Command { argv, env: self.env.clone(), dir: self.dir.clone(), io, timeout: None, confined: self.confined };
        self.runner.pipe(command, input, output).await.map(|(exit, errors)| (exit.code, errors))
    }

    async fn stream(
        &self,
        args: &[&str],
        input: Option<&mut (dyn AsyncRead + Send + Unpin)>,
        output: &mut (dyn AsyncWrite + Send + Unpin),
    ) -> Result<()> {
        match self.attempt(args, input, output).await? {
            (0, _) => Ok(()),
            (_, errors) => Err(failure(args, &errors)),
        }
    }

    async fn bytes(&self, args: &[&str], mut input: &[u8]) -> Result<Vec<u8>> {
        let mut output = Bounded(Vec::new());
        self.stream(args, (!input.is_empty()).then_some(&mut input), &mut output).await?;
        Ok(output.0)
    }

    async fn text(&self, args: &[&str]) -> Result<String> {
        self.bytes(args, &[]).await.map(|bytes| text_of(&bytes))
    }

    /// The output, or `None` if git's answer is no.
    async fn query(&self, args: &[&str]) -> Result<Option<String>> {
        let mut output = Bounded(Vec::new());
        Ok((self.attempt(args, None, &mut output).await?.0 == 0).then(|| text_of(&output.0)))
    }

    async fn write_to(&self, args: &[&str], input: &str, file: &std::path::Path) -> Result<()> {
        let mut output =
            tokio::fs::File::create(file).await.or_fail("home", format_args!("write {}", file.display()))?;
        self.stream(args, Some(&mut input.as_bytes()), &mut output).await
    }

    /// Takes in a pack of objects.
    async fn receive(&self, pack: &mut (dyn AsyncRead + Send + Unpin)) -> Result<()> {
        let promisor = self.part.clean.is_partial.then_some("--promisor");
        let args: Vec<_> = ["index-pack", "--stdin"].into_iter().chain(promisor).collect();
        self.stream(&args, Some(pack), &mut tokio::io::sink()).await
    }

    pub async fn receive_file(&self, pack: &std::path::Path) -> Result<()> {
        let mut file = tokio::fs::File::open(pack).await.or_fail("home", format_args!("read {}", pack.display()))?;
        self.receive(&mut file).await
    }

    /// The same repository with an index of its own, which starts as a copy of the real one or empty.
    async fn with_spare_index(&self, copy: bool) -> Result<SpareIndex<'a>> {
        let path = format!("/dev/shm/prestage-index-{:x}", crate::util::random()?);
        if copy {
            self.runner.ask(Task::CopyFile { from: format!("{}/.git/index", self.dir), to: path.clone() }).await?;
        }
        Ok(SpareIndex { tree: self.with(&[("GIT_INDEX_FILE", &path)]), path })
    }
}

struct SpareIndex<'a> {
    tree: Tree<'a>,
    path: String,
}

impl Drop for SpareIndex<'_> {
    fn drop(&mut self) {
        self.tree.runner.start(Task::Remove(vec![std::mem::take(&mut self.path).into_bytes().into()]));
    }
}

pub fn is_object(name: &str) -> bool {
    [40, 64].contains(&name.len()) && name.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Checks an object name that a sandbox gave, before it goes into a command.
fn object(name: String) -> Result<String> {
    if is_object(&name) { Ok(name) } else { Err(not_an_object()) }
}

fn not_an_object() -> Error {
    Error::new("git", "git in the sandbox gave something that is not an object's name")
}

struct Bounded(Vec<u8>);

impl AsyncWrite for Bounded {
    fn poll_write(
        mut self: std::pin::Pin<&mut Self>,
        _: &mut std::task::Context<'_>,
        bytes: &[u8],
    ) -> std::task::Poll<std::io::Result<usize>> {
        if self.0.len() + bytes.len() > MAX_ANSWER_BYTES {
            return Err(std::io::Error::other(format!("git's answer is over {} MiB", MAX_ANSWER_BYTES >> 20))).into();
        }
        self.0.extend_from_slice(bytes);
        Ok(bytes.len()).into()
    }

    fn poll_flush(
        self: std::pin::Pin<&mut Self>,
        _: &mut std::task::Context<'_>,
    ) -> std::task::Poll<std::io::Result<()>> {
        Ok(()).into()
    }

    fn poll_shutdown(
        self: std::pin::Pin<&mut Self>,
        _: &mut std::task::Context<'_>,
    ) -> std::task::Poll<std::io::Result<()>> {
        Ok(()).into()
    }
}
