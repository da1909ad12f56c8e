//! Messages between the host and the runner.
//!
//! The host starts a [`Task`] under a call id. The runner answers with output at growing offsets and, last, with
//! [`FromRunner::Done`]. It keeps whatever the host has not confirmed and sends it again on the next connection, so
//! the host can be replaced at any moment. A call with [`WINDOW`] bytes unconfirmed waits, and holds up no other.

mod boot;
pub mod frame;
mod task;

use serde::{Deserialize, Serialize};

pub use boot::{Boot, Cgroups, Contained, Helper, IdMap, Job, Rlimits, Root};
pub use task::{Answer, Command, Exit, FileHit, Io, NamedValue, Process, Sweep, Swept, Task, WindowSize};

/// Changes whenever a message does.
pub const VERSION: u32 = 1;

/// How many bytes of one call's input or output may be on their way.
pub const WINDOW: u64 = 2 << 20;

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
    /// The bundle of trusted certificates.
    pub const TRUST_STORE: &str = "/etc/ssl/certs/ca-certificates.crt";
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
    /// The largest packet.
    pub const MTU: usize = 65520;
}

/// A message from the host.
#[derive(Debug, Serialize, Deserialize)]
pub enum ToRunner {
    /// Begins a task, unless this call is known already.
    Start(CallId, Box<Task>),
    /// The frame's payload goes to the command's input. An empty one ends the input.
    Input(CallId),
    /// The command's terminal has a new size.
    Resize(CallId, WindowSize),
    /// Sends a signal to the command's process group.
    Signal(CallId, i32),
    /// Output before this offset is dealt with and need never be sent again.
    Consumed(CallId, u64),
    /// Nothing more about this call is wanted.
    Forget(CallId),
}

/// A message from the runner.
#[derive(Debug, Serialize, Deserialize)]
pub enum FromRunner {
    /// The first message on a connection. It stays first in this list, with its version first, in every version.
    Hello {
        /// The runner's [`VERSION`].
        version: u32,
        /// The calls that it has started and not been told to forget.
        calls: Vec<CallId>,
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
    /// The command has taken this many more bytes of input.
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
