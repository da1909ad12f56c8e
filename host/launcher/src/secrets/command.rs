//! Secrets whose value a command on the host prints.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::process::Stdio;
use std::time::Duration;

use prestage_model::{Scope, Secret};
use rustix::process::{Pid, Signal, kill_process};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::{Child, Command};

use super::{MAX_SECRET_BYTES, flaw, without_wrapping};

/// Long enough for a person to unlock a password manager.
const TIMEOUT: Duration = Duration::from_secs(60);
/// How long to go on reading from a command that has ended, whose pipes an agent that it started may keep open.
const DRAIN: Duration = Duration::from_millis(100);

/// Why a command gave no value.
pub struct Failure {
    /// Words of ours, safe for a timeline.
    pub reason: String,
    /// What it wrote to stdout.
    pub printed: Secret,
    /// What it wrote to stderr, which may hold anything.
    pub complaint: Secret,
}

/// Runs a secret's command for one project.
pub async fn run(command: &Secret, project: &Scope, name: &str) -> Result<Secret, Failure> {
    let (mut printed, mut complaint) = (Vec::new(), Vec::new());
    let mut shell = Command::new("/bin/sh");
    // Not in the caller's folder: a repository there must have no say in what runs.
    shell.arg("-c").arg(OsStr::from_bytes(command.expose())).current_dir("/");
    shell.env("PRESTAGE_PROJECT", project.as_str()).env("PRESTAGE_SECRET", name);
    shell.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let finish = async {
        let Family(child) = &mut Family(shell.spawn()?);
        let (stdout, stderr) = (child.stdout.take(), child.stderr.take());
        let mut reading =
            std::pin::pin!(async { tokio::join!(keep(stdout, &mut printed), keep(stderr, &mut complaint)) });
        tokio::select! {
            _ = &mut reading => child.wait().await,
            status = child.wait() => {
                let _ = tokio::time::timeout(DRAIN, reading).await;
                status
            }
        }
    };
    let outcome = tokio::time::timeout(TIMEOUT, finish).await;
    let value = without_wrapping(Secret::new(printed).expose());
    let reason = match (outcome, flaw(&value)) {
        (Ok(Ok(status)), None) if status.success() => return Ok(value),
        (Err(_), _) => format!("its command did not finish in {} seconds", TIMEOUT.as_secs()),
        (Ok(Err(cause)), _) => format!("its command could not be run: {cause}"),
        (Ok(Ok(status)), Some(flaw)) if status.success() || value.expose().len() > MAX_SECRET_BYTES => {
            format!("the output of its command {flaw}")
        }
        (Ok(Ok(status)), _) => format!("its command failed ({status})"),
    };
    Err(Failure { reason, printed: value, complaint: Secret::new(complaint) })
}

/// A command that, if it is dropped before its end, is killed with its descendants.
///
/// A process group would do that too, but would keep the command from asking for a password at the terminal.
struct Family(Child);

impl Drop for Family {
    fn drop(&mut self) {
        self.0.id().into_iter().for_each(|pid| kill_with_descendants(pid as i32));
    }
}

fn kill_with_descendants(pid: i32) {
    let Some(process) = Pid::from_raw(pid) else { return };
    // While it is stopped it starts no child, and frees no child's id.
    let _ = kill_process(process, Signal::STOP);
    for thread in std::fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten() {
        let children = std::fs::read_to_string(thread.path().join("children")).unwrap_or_default();
        children.split_whitespace().flat_map(str::parse).for_each(kill_with_descendants);
    }
    let _ = kill_process(process, Signal::KILL);
}

/// Reads well past the largest value and then closes the pipe, which ends a command that would never stop printing.
async fn keep(pipe: Option<impl AsyncRead + Unpin>, kept: &mut Vec<u8>) {
    if let Some(pipe) = pipe {
        let _ = pipe.take(2 * MAX_SECRET_BYTES as u64).read_to_end(kept).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn eventually<T>(look: impl Fn() -> Option<T>) -> T {
        loop {
            match look() {
                Some(found) => return found,
                None => tokio::time::sleep(Duration::from_millis(5)).await,
            }
        }
    }

    #[tokio::test]
    async fn a_command_that_is_given_up_on_leaves_no_descendant() {
        let (file, project) = (tempfile::NamedTempFile::new().unwrap(), "acme".parse().unwrap());
        let text = format!("(sleep 600 & echo $! >'{}'; wait) | cat", file.path().display());
        let command = Secret::new(text.into_bytes());
        let grandchild = tokio::select! {
            _ = run(&command, &project, "TOKEN") => panic!("the command ended"),
            pid = eventually(|| std::fs::read_to_string(file.path()).ok()?.strip_suffix('\n').map(String::from)) => pid,
        };
        // A zombie has no command line.
        let line = || std::fs::read(format!("/proc/{grandchild}/cmdline")).unwrap_or_default();
        tokio::time::timeout(TIMEOUT, eventually(|| line().is_empty().then_some(()))).await.unwrap();
    }
}
