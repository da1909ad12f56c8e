use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// Something for the runner to do. Each names the [`Answer`] that it gives.
#[derive(Debug, Serialize, Deserialize)]
pub enum Task {
    /// Runs a command: [`Answer::Exited`]. An error means that it did not run.
    Run(Command),
    /// Runs text in a persistent shell: [`Answer::Called`]. An error means that it did not run.
    Shell(ShellText),
    /// Lists the [`Task::Shell`] calls that have not ended: [`Answer::Open`].
    Status,
    /// Gives an image the user and the host's trust store, unless it has them: [`Answer::Nothing`].
    Prepare {
        /// The new `/etc/resolv.conf`.
        resolv_conf: String,
    },
    /// Replaces a file in one step, with one that the user owns: [`Answer::Nothing`].
    WriteFile {
        /// Where. Missing folders are made.
        path: String,
        /// The whole of it.
        #[serde(with = "serde_bytes")]
        content: Vec<u8>,
    },
    /// Reads a regular file: [`Answer::Bytes`].
    ReadFile {
        /// Which.
        path: String,
        /// A larger file is an error.
        max_bytes: u64,
    },
    /// Copies a regular file, if it is there, with its time of change: [`Answer::Nothing`].
    CopyFile {
        /// The original.
        from: String,
        /// The copy, which the user owns.
        to: String,
    },
    /// Empties and removes files or folders, if they are there: [`Answer::Nothing`].
    Remove(Vec<serde_bytes::ByteBuf>),
    /// Works on a folder that the host keeps a copy of.
    Folder(crate::folder::FolderTask),
    /// Searches the files that differ from the image: [`Answer::Swept`].
    Sweep(Sweep),
    /// Takes these secrets out of sight in every running process: [`Answer::Sealed`].
    Seal(Vec<NamedValue>),
    /// Lists the processes that are not ours: [`Answer::Processes`].
    Processes,
    /// Asks those processes to end, and after this long makes them: [`Answer::Nothing`].
    EndProcesses(Duration),
    /// Sums up what differs from the image under a folder: [`Answer::Fingerprint`].
    Fingerprint {
        /// The folder.
        dir: String,
        /// Entries directly in it that do not count.
        except: Vec<String>,
    },
    /// Reads the kernel's tables of TCP connections: [`Answer::Bytes`].
    Connections,
    /// Makes each file that differs from the image under a folder at least a second old: [`Answer::Nothing`].
    Backdate {
        /// The folder.
        dir: String,
        /// Entries directly in it that stay as they are.
        except: Vec<String>,
    },
}

/// What a [`Task`] gives.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Answer {
    /// It is done.
    Nothing,
    /// The command has ended and its output has been sent.
    Exited(Exit),
    /// The shell has come to the end of the text, and its output has been sent.
    Called(Called),
    /// The calls that have not ended.
    Open(Vec<crate::CallId>),
    /// The file's content.
    Bytes(#[serde(with = "serde_bytes")] Vec<u8>),
    /// Files, by their paths from a folder.
    Listed(Vec<(String, crate::folder::Stamp)>),
    /// What the sweep found.
    Swept(Swept),
    /// The secrets are out of sight.
    Sealed {
        /// Whether that holds only for commands that are [`Command::confined`].
        confine: bool,
    },
    /// The processes, oldest first.
    Processes(Vec<Process>),
    /// A number that changes when any file does, and is 0 when none differs from the image.
    Fingerprint(u64),
}

/// A variable or a secret. Its value never shows in debug output.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct NamedValue {
    /// The variable's name.
    pub name: String,
    /// Its value.
    #[serde(with = "serde_bytes")]
    pub value: Vec<u8>,
}

impl NamedValue {
    /// Pairs a name with a value.
    pub fn new(name: impl Into<String>, value: impl Into<Vec<u8>>) -> Self {
        Self { name: name.into(), value: value.into() }
    }
}

impl fmt::Debug for NamedValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}=..", self.name)
    }
}

/// A process to start as the sandbox's user, in a session of its own.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Command {
    /// The program, looked up in the `PATH` of `env`, and its arguments.
    pub argv: Vec<String>,
    /// Its whole environment. A later entry wins over an earlier one.
    pub env: Vec<NamedValue>,
    /// Its working folder.
    pub dir: String,
    /// Its input and output.
    pub io: Io,
    /// When to end it, with all that it started.
    pub timeout: Option<Duration>,
    /// Whether to close the memory of all processes that it did not start to it.
    pub confined: bool,
}

/// Text for a shell that keeps its folder and exports.
#[derive(Debug, Serialize, Deserialize)]
pub struct ShellText {
    /// The shell's name, which is safe as a file's name.
    pub shell: String,
    /// The bash text.
    pub text: String,
    /// How long it may wait for its turn, and how long it may then run.
    pub timeout: Option<Duration>,
    /// The environment of a shell that is new.
    pub env: Vec<NamedValue>,
    /// The folder of a shell that is new.
    pub dir: String,
    /// As [`Command::confined`].
    pub confined: bool,
}

/// How text for a shell ended.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Called {
    /// Its exit code, or that of the shell if that ended.
    pub code: i32,
    /// Whether it was ended at its deadline.
    pub timed_out: bool,
    /// Whether it was ended on request.
    pub cancelled: bool,
    /// Whether the shell that ran it was a new one, in place of one that had ended unseen.
    pub shell_was_lost: bool,
    /// Whether the shell that ran it was a new one, because the project's variables had changed.
    pub variables_changed: bool,
    /// Whether the shell ended with it.
    pub shell_ended: bool,
}

/// Where a command reads and writes.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub enum Io {
    /// No input, and both outputs on the console.
    Console,
    /// A pipe for each output.
    Pipes {
        /// Whether input will come.
        input: bool,
    },
    /// A terminal.
    Terminal(WindowSize),
}

/// The size of a terminal.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct WindowSize {
    /// Its height in lines.
    pub rows: u16,
    /// Its width in characters.
    pub columns: u16,
}

/// How a command ended.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Exit {
    /// Its exit code, or 128 plus the signal that ended it.
    pub code: i32,
    /// Whether it was ended at its deadline.
    pub timed_out: bool,
    /// For a command on the console, the offset there by which all that it wrote has been sent.
    pub console_end: u64,
}

/// What to search files for.
#[derive(Debug, Serialize, Deserialize)]
pub struct Sweep {
    /// Secrets, in any of their forms.
    pub secrets: Vec<NamedValue>,
    /// Literals around which a policy wants to read.
    pub needles: Vec<Vec<u8>>,
    /// Whether to also remove sockets and pid files, and measure the rest, for a snapshot.
    pub tidy: bool,
}

/// What a sweep found.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Swept {
    /// How many files it read.
    pub files: u64,
    /// The files with a secret or a needle, by path.
    pub hits: Vec<FileHit>,
    /// After tidying, the disk that the changed files take.
    pub bytes: u64,
}

/// A file that holds a secret or a needle.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct FileHit {
    /// Its path in the sandbox.
    pub path: serde_bytes::ByteBuf,
    /// The names of the secrets in it.
    pub secrets: Vec<String>,
    /// The masked text around its needles.
    pub excerpt: String,
}

/// A running process.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Process {
    /// Its id in the sandbox.
    pub pid: i32,
    /// Its parent's id.
    pub parent: i32,
    /// The id of its session.
    pub session: i32,
    /// When it started, in clock ticks since boot. With the id, this names it for good.
    pub started: u64,
    /// Its program's name.
    pub name: String,
}
