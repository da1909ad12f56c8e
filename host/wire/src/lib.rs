//! Messages between the host and the runner.
//!
//! The host starts a [`Task`] under a call id. The runner answers with output at growing offsets and, last, with
//! [`FromRunner::Done`]. It keeps whatever the host has not confirmed and sends it again on the next connection's
//! request, so the host can be replaced at any moment. A call with [`WINDOW`] bytes unconfirmed waits, and holds up no
//! other.

pub mod archive;
mod boot;
pub mod descriptors;
pub mod folder;
pub mod frame;
mod greeting;
pub mod pod;
mod task;

use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use boot::{Boot, Cgroups, Contained, Helper, IdMap, Job, Relay, Rlimits, Root};
pub use greeting::{Greeting, Presence, Replaced};
pub use task::{
    Answer, Called, Command, Exit, FileHit, Io, NamedValue, Process, ShellText, Sweep, Swept, Task, WindowSize,
};

/// Changes whenever a message does.
pub const VERSION: u32 = 2;

/// How many bytes of one call's input or output may be on their way.
pub const WINDOW: u64 = 2 << 20;

/// The most output in one message.
pub const MAX_CHUNK: usize = 256 << 10;

/// How often a call's unconfirmed output may change from one stream to the other.
pub const MAX_RUNS: usize = 8192;

/// How long a worker may give no sign of life, unless [`ToRunner::Watch`] says otherwise.
pub const SILENCE: Duration = Duration::from_secs(150);

/// Names one task. The host chooses it and never uses it twice.
pub type CallId = u64;

/// The call whose output is all that setup scripts and their services print. It never ends.
pub const CONSOLE: CallId = 0;

/// What every sandbox looks like from inside.
pub mod inside {
    /// The account that scripts and the agent run as.
    pub const USER: &str = "sandbox";
    /// Its user id, and the id of its group.
    pub const UID: u32 = 1000;
    /// Its home folder.
    pub const HOME: &str = "/home/sandbox";
    /// The folder that holds the repository.
    pub const WORKSPACE: &str = "/workspace";
    /// The folder of what Prestage brings along.
    pub const TOOLS: &str = "/.prestage";
    /// The program that reads and writes files, and reaches ports, as the user.
    pub const CARRY: &str = "/.prestage/carry";
    /// The project's variables as JSON. It is in memory, and is replaced in one step.
    pub const PROJECT_ENV: &str = "/run/prestage/project-env.json";
    /// The bash script that brings an older environment up to date with those variables.
    pub const PROJECT_ENV_SCRIPT: &str = "/run/prestage/project-env.sh";
    /// The bundle of trusted certificates.
    pub const TRUST_STORE: &str = "/etc/ssl/certs/ca-certificates.crt";
    /// The host's trusted certificates and the broker's, as a Java key store.
    pub const JAVA_TRUST_STORE: &str = "/.prestage/java-certificates.jks";
    /// The same in every sandbox, because services write it into their files.
    pub const HOSTNAME: &str = "sandbox";
    /// The text of `/etc/hosts`.
    pub const HOSTS: &str = "127.0.0.1 localhost\n127.0.1.1 sandbox\n::1 localhost ip6-localhost ip6-loopback\n";
    /// The program that runs Docker's daemon, and the name of its process.
    pub const DOCKER_HELPER: &str = "prestage-docker";
    /// The socket at which the first caller starts that daemon.
    pub const DOCKER_SOCKET: &str = "/run/docker.sock";
    /// Its data, on a volume beside the overlay.
    pub const DOCKER_DATA: &str = "/var/lib/docker";
    /// That data as a layer holds it.
    pub const DOCKER_SEED: &str = "/.prestage-docker.tar";
    /// Its variables, one `NAME=value` a line.
    pub const DOCKER_ENV: &str = "/run/prestage/docker.env";
}

/// The addresses on a sandbox's only link.
pub mod net {
    use std::net::Ipv4Addr;

    /// The sandbox's own address.
    pub const ADDRESS: Ipv4Addr = Ipv4Addr::new(10, 0, 2, 15);
    /// The mask of the link's network.
    pub const NETMASK: Ipv4Addr = Ipv4Addr::new(255, 255, 255, 0);
    /// The keeper's end of the link.
    pub const GATEWAY: Ipv4Addr = Ipv4Addr::new(10, 0, 2, 2);
    /// Where the sandbox sends DNS queries.
    pub const DNS: Ipv4Addr = Ipv4Addr::new(10, 0, 2, 3);
    /// Cloud services that hand out the host's credentials from outside the link-local range: Alibaba's, Azure's, Oracle's.
    pub const METADATA: [Ipv4Addr; 3] =
        [Ipv4Addr::new(100, 100, 100, 200), Ipv4Addr::new(168, 63, 129, 16), Ipv4Addr::new(192, 0, 0, 192)];
    /// The largest packet.
    pub const MTU: usize = 65520;
}

/// A message from the host.
#[derive(Debug, Serialize, Deserialize)]
pub enum ToRunner {
    /// Begins a task, unless this call is known already.
    Start(CallId, Box<Task>),
    /// The frame's payload goes to the command's input at this offset, unless it has gone already. An empty one ends it.
    Input(CallId, u64),
    /// The command's terminal has a new size.
    Resize(CallId, WindowSize),
    /// Sends a signal to the command's process group.
    Signal(CallId, i32),
    /// Ends a [`Task::Shell`], with all that it started.
    Cancel(CallId),
    /// Output before this place is dealt with and need never be sent again.
    Consumed(CallId, Place),
    /// Asks for all that is unconfirmed of a call from an earlier connection, and for what follows.
    Resume(CallId),
    /// Nothing more about this call is wanted.
    Forget(CallId),
    /// From now on, a worker that is silent for this long is replaced.
    Watch(Duration),
    /// In answer to [`Presence::Absent`], has init start a runner.
    Revive,
}

/// A place in a call's output.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    /// How many bytes the command wrote before it.
    pub written: u64,
    /// How many those came to once masked. The runner only keeps this for the next host.
    pub shown: u64,
}

/// A message from the runner.
#[derive(Debug, Serialize, Deserialize)]
pub enum FromRunner {
    /// The first message on a connection. It stays first in this list, with its version first, in every version.
    Hello {
        /// The runner's [`VERSION`].
        version: u32,
        /// How things stand.
        greeting: Greeting,
    },
    /// The frame's payload is output.
    Output {
        /// Whose output.
        call: CallId,
        /// Which stream it was written to.
        stream: Stream,
        /// How much output of this call, on both streams, came before.
        offset: u64,
    },
    /// The command has taken the input before this offset.
    InputTaken(CallId, u64),
    /// The task is over. The error says why it could not be done.
    Done(CallId, Result<Answer, String>),
}

/// One of a command's two output streams. A terminal and the console have only the first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stream {
    /// Standard output.
    Stdout,
    /// Standard error.
    Stderr,
}
