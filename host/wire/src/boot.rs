use std::path::PathBuf;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

/// The first frame on the input of the runner's program, when the host starts it to do something in a user namespace.
/// It exits with 0, or else with the reason on its standard error.
#[derive(Debug, Serialize, Deserialize)]
pub struct Helper {
    /// The ids of that namespace. With none there is no namespace: files are the caller's, with their owners noted.
    pub ids: Option<IdMap>,
    /// What to do in it.
    pub job: Job,
}

/// The host's ids that stand for 0 to 65535 in every sandbox and layer of one store.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct IdMap {
    /// The host's user id for root inside.
    pub first_uid: u32,
    /// The host's group id for root inside.
    pub first_gid: u32,
}

impl IdMap {
    /// How many ids are mapped.
    pub const COUNT: u32 = 65536;
}

/// Work that needs the id map. Paths are relative to the helper's working folder.
#[derive(Debug, Serialize, Deserialize)]
pub enum Job {
    /// Starts a sandbox, which outlives the helper.
    Boot(Boot),
    /// Makes this folder from the tar archive that follows the frame.
    Unpack(PathBuf),
    /// Writes this folder to standard output as a tar archive, with this number added to every owner.
    Pack(PathBuf, u32),
    /// Adds Docker's data to the changes of the stopped sandbox in this folder.
    Stow(PathBuf),
    /// Moves a folder.
    Move(PathBuf, PathBuf),
    /// Removes these folders, if they are there.
    Remove(Vec<PathBuf>),
    /// Writes the names, kinds, sizes, times and link targets in this folder to standard output.
    Survey(PathBuf),
}

/// A sandbox to start.
#[derive(Debug, Serialize, Deserialize)]
pub struct Boot {
    /// Its own folder, where its files and sockets go.
    pub dir: PathBuf,
    /// The folder that holds layers.
    pub layers_dir: PathBuf,
    /// The names of its layers there, lowest first.
    pub layers: Vec<String>,
    /// The control groups that limit it.
    pub cgroups: Cgroups,
    /// The limits that no control group covers.
    pub rlimits: Rlimits,
}

impl Boot {
    /// The socket in `dir` that the runner listens on.
    pub const RUNNER_SOCKET: &str = "runner.sock";
    /// The socket in `dir` on which init hands out a descriptor for the network link, and one for its own process.
    pub const INIT_SOCKET: &str = "init.sock";
    /// The folder in `dir` that holds the files that differ from the layers.
    pub const CHANGES: &str = "upper";
    /// The folder in `dir` that holds the data of the Docker daemon inside.
    pub const DOCKER_DATA: &str = "docker";
}

/// What the runner's program does as the first process of a container.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Contained {
    /// Who the sandbox's root is.
    pub root: Root,
    /// A moment after the image's files were written, and before any of the sandbox's own.
    pub created: SystemTime,
    /// Whether a Docker daemon may run inside.
    pub docker: bool,
    /// Add that daemon's data to the container's files and end, in place of starting the sandbox.
    pub stow: bool,
    /// Whether the host comes through a [`Relay`].
    pub relayed: bool,
}

/// What the runner's program does when an engine runs it in a container whose sockets the host cannot reach.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Relay {
    /// Joins its input and output to the runner's stream.
    Runner,
    /// Joins them to the network link, with each packet after its size in two bytes.
    Link,
    /// Waits until the sandbox is up, and prints [`Relay::DONE`].
    Ready,
    /// Writes the sandbox's files to disk, and prints the same.
    Sync,
}

impl Relay {
    /// Each of them.
    pub const ALL: [Self; 4] = [Self::Runner, Self::Link, Self::Ready, Self::Sync];
    /// The sign of success.
    pub const DONE: &[u8] = b"done\n";

    /// Takes the place of the command's first word under gVisor, which lets no engine run that. It appears a moment
    /// after the container has started.
    pub const PROGRAM_IN_GVISOR: &str = "/proc/1/fd/102";

    /// Its command line. The sandbox could replace the program at any other path.
    pub const fn command(self) -> [&'static str; 3] {
        ["/proc/1/exe", "relay", ["runner", "link", "ready", "sync"][self as usize]]
    }
}

impl Contained {
    /// The folder that holds the two below. For a relayed sandbox it is a volume, and they are no mounts of their own.
    pub const OURS: &str = "/dev/.prestage";
    /// Where the program is mounted. Nothing that a sandbox writes under `/dev` outlives it, so it cannot put
    /// another program here for the next start.
    pub const PROGRAM: &str = "/dev/.prestage/prestage-container";
    /// Where the sandbox's folder on the host is mounted, for the sockets that [`Boot`] names.
    pub const DIR: &str = "/dev/.prestage/sandbox";
    /// The file in that folder that holds this, as a frame. It is read once, and a container that finds none idles.
    pub const REQUEST: &str = "request";
    /// What the program says of a runtime that keeps no files.
    pub const FORGETS: &str = "the runtime would drop its files, and the agent's work, when it stops";
}

/// Who the root of a sandbox in a container is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Root {
    /// A user without privileges, whom we choose, because the container's root is the host's.
    Shifted,
    /// The container's root, whom the engine has already made somebody else on the host.
    Remapped,
    /// The container's root, whoever that is, with no user namespace of ours.
    Real,
}

impl Root {
    /// The container's id for the sandbox's root, who owns its files.
    pub const fn first_id(self) -> u32 {
        match self {
            // Near the top of the range that systemd sets aside for containers.
            Self::Shifted => 0x6ffe_0000,
            Self::Remapped | Self::Real => 0,
        }
    }
}

/// Control groups to join, as absolute paths.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Cgroups {
    /// One for each version 1 controller.
    pub v1: Vec<PathBuf>,
    /// The one in the unified hierarchy.
    pub v2: Option<PathBuf>,
}

/// Limits on each process or user in a sandbox.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Rlimits {
    /// Bytes of data for each process.
    pub memory: Option<u64>,
    /// Processes and threads for each user.
    pub processes: Option<u64>,
}
