//! The static program inside each sandbox.
//!
//! Started by the host it builds a sandbox ([`boot`]), whose init forks the runner proper ([`serve`]). Neither ever
//! calls `exec`, so their memory stays in the host's user namespace, closed even to the sandbox's root. Under other
//! names it stands in for programs that an image may lack ([`tools`]).
//!
//! Init starts the other two, so [`boot`] may import from them. What they share is in the modules beside them.

mod accounts;
mod boot;
mod changes;
mod docker_processes;
mod domain;
mod files;
#[cfg(test)]
mod fuzzed;
mod os;
mod pack;
mod processes;
mod serve;
mod tools;
mod unpack;

use std::path::PathBuf;
use std::process::ExitCode;

fn main() -> ExitCode {
    let mut args = std::env::args_os();
    let called = PathBuf::from(args.next().unwrap_or_default());
    let result = match called.file_name().and_then(|name| name.to_str()) {
        Some("sudo") => tools::sudo::run(args.collect()),
        // One copy of this program is setuid, and its caller chooses the name.
        _ if rustix::process::geteuid() != rustix::process::getuid() => Err(std::io::Error::other("call me as sudo")),
        Some("carry") => tools::carry::run(&args.collect::<Vec<_>>()),
        Some("git") => tools::git::run(called.is_absolute().then_some(&called), args.collect()),
        Some(prestage_wire::inside::DOCKER_HELPER) => tools::docker::run(args.collect()),
        Some("prestage-container") => boot::container::run(),
        Some("prestage-pod") => {
            let [order, what] = [(); 2].map(|()| args.next().unwrap_or_default().to_string_lossy().into_owned());
            boot::pod::run(&order, &what)
        }
        Some("exe" | "102") => boot::relay::run(&args.nth(1).unwrap_or_default().to_string_lossy()),
        _ => boot::run(),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}
