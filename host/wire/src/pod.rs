//! What the Kubernetes backend and the first process of its pods agree on.

/// Where the image's top layer has the runner's program. It takes one of the orders below.
pub const PROGRAM: &str = "/.prestage/prestage-pod";
/// Where the pod's volume is mounted.
pub const VOLUME: &str = "/dev/.prestage/volume";
/// The node's id for the sandbox's root, who owns the image's files.
pub const FIRST_ID: u32 = crate::Root::Shifted.first_id();
/// The most processes and threads for each user in a sandbox.
pub const PROCESSES: u64 = 8192;

/// Starts the sandbox, and lasts as long as the pod is to.
pub const BOOT: &str = "boot";
/// Acts as the [`crate::Relay`] that the next word names.
pub const RELAY: &str = "relay";
/// Writes the volume to disk.
pub const SYNC: &str = "sync";
/// Kills all that runs in the sandbox, and then does the same.
pub const HALT: &str = "halt";
/// Kills all that runs in the sandbox, and prints what it changed as a tar archive.
pub const CAPTURE: &str = "capture";
