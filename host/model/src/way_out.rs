//! The next step for an error that was built without one, such as a failed read or write.

use crate::{Error, ErrorKind};

const DISK_FULL: &str = "free some disk space; `prestage gc` removes what Prestage no longer needs";

/// What the host has run out of, by the number in the operating system's message.
const SHORTAGES: &[(u8, &str)] = &[
    (12, "free some memory, or stop a sandbox"),
    (24, "raise the limit on open files, as with `ulimit -n`"),
    (28, DISK_FULL),
    (122, DISK_FULL),
];

/// What is wrong with a path that the caller gave, by the same numbers.
const PATHS: &[(u8, &str)] = &[
    (2, "check the spelling of the path, and the folder that it starts from"),
    (13, "check the permissions there, or use another path"),
    (20, "check the path: a part of it is a file"),
    (21, "name a file, not a folder"),
];

/// Whole codes, and subjects for their other codes.
const CODES: &[(&str, &str)] = &[
    ("access.token", "copy the whole token, with nothing around it"),
    ("automation.busy", "make its schedule less frequent, or its agent quicker"),
    ("automation.interrupted automation.missed", "`prestage automation run NAME` starts it now"),
    ("call.left call.unanswered mcp.cancelled", "look at the sandbox's state before you repeat it"),
    ("disk home io layer plugin.cache repo.cache", "check that PRESTAGE_HOME is yours and has room"),
    ("docker", "`prestage doctor --backend docker` checks the engine"),
    ("git repo.edits", "`git status` and `git fsck` in the repository may show what is wrong with it"),
    ("github", "try again, or give the repository's git URL"),
    ("host", "`prestage doctor` names what this host lacks"),
    ("http.request mcp.arguments", "the API's description lists each field and its type"),
    ("http.size webhook.size", "send less at a time"),
    ("http.slow launch.cancelled", "ask again if it is still wanted"),
    ("image.format image.unpack", "the image may be cut short or damaged: fetch or export it again"),
    ("image.no_bash", "use an image that has bash, such as one of Debian's"),
    ("image.scratch", "check that there is room for temporary files"),
    ("image.runtime image.tool", "check that the package mirrors can be reached, and try again"),
    ("keeper sandbox", "`prestage timeline ID` shows what happened, and `prestage doctor` checks the host"),
    ("kubernetes", "`kubectl get events` in the sandboxes' namespace says more"),
    ("leak.sweep setup.failed setup.unproven", "`prestage logs ID` shows the output of its launch"),
    ("mcp", "have an MCP client start it, as `prestage mcp --help` shows"),
    ("plugin.crash plugin.glob plugin.memory plugin.path plugin.result", "reproduce it with `prestage plugin test`"),
    ("port.listen", "choose another port to listen on, as in `prestage port ID LOCAL:PORT`"),
    ("registry", "check the reference and `docker login`, and try again"),
    ("repo.submodules", "launch a branch or a repository that has fewer"),
    ("secret.command", "mend the command, and store it with `prestage secret set NAME --command TEXT`"),
    ("secret.value", "give a value of up to 64 KiB with no NUL byte, at the prompt or on stdin"),
    ("server.version upload", "use the same version of Prestage as the server"),
    ("setting.address", "give an address that this machine has, with a free port"),
    ("setup.model", "check --model, and its key and base URL in the environment"),
    ("setup.timeout", "raise --timeout, or find the slow step with `prestage timeline ID`"),
    ("snapshot.quota", "write a size such as 20GiB"),
    ("store", "check that the store is there and that you may write to it"),
    ("store.damaged", "restore the store from a backup"),
    ("store.url", "check PRESTAGE_DATABASE_URL"),
    ("store.key", "put the store's key back, or name its file in PRESTAGE_KEY_FILE"),
];

impl Error {
    /// The next step: its own hint, or else one that suits its cause. There is none only where the message states the
    /// rule that the request broke.
    pub fn way_out(&self) -> Option<&str> {
        self.hint.as_deref().or_else(|| self.usual_way_out())
    }

    pub(crate) fn usual_way_out(&self) -> Option<&'static str> {
        let by_number = |table: &[(u8, &'static str)]| {
            table.iter().find(|(number, _)| self.message.contains(&format!("(os error {number})"))).map(|row| row.1)
        };
        let by_name =
            |name: &str| CODES.iter().find(|(names, _)| names.split(' ').any(|it| it == name)).map(|row| row.1);
        by_number(SHORTAGES)
            .or_else(|| by_number(PATHS).filter(|_| self.kind() == ErrorKind::Invalid))
            .or_else(|| by_name(&self.code))
            .or_else(|| by_name(self.code.split_once('.')?.0))
            .or_else(|| match self.kind() {
                ErrorKind::Unavailable => Some("try again; if that fails too, `prestage doctor` checks the host"),
                ErrorKind::Internal => Some("if `prestage doctor` finds nothing, report this as a fault of Prestage"),
                _ => None,
            })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Context;

    fn failing(code: &'static str, number: i32) -> Error {
        Err::<(), _>(std::io::Error::from_raw_os_error(number)).or_fail(code, "read it").unwrap_err()
    }

    #[test]
    fn the_most_particular_next_step_is_given() {
        for (error, step) in [
            (failing("home", 28).hint("its own"), "its own"),
            (failing("script", 28), "disk space"),
            (failing("script", 21), "not a folder"),
            (failing("host.git", 2), "this host lacks"),
            (failing("store.key", 13), "PRESTAGE_KEY_FILE"),
            (failing("layer.pack", 5), "PRESTAGE_HOME"),
            (failing("internal", 5), "report this"),
        ] {
            assert!(error.way_out().unwrap().contains(step), "{error:?}: {:?}", error.way_out());
        }
    }

    #[test]
    fn json_has_the_next_step_and_reads_back_as_the_same_error() {
        for error in [failing("script", 28), failing("home", 28).hint("its own"), Error::new("name.invalid", "no")] {
            let json = serde_json::to_value(&error).unwrap();
            assert_eq!(json["hint"].as_str(), error.way_out());
            assert_eq!(serde_json::from_value::<Error>(json).unwrap(), error);
        }
    }
}
