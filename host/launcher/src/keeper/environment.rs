//! The environment of a script, and of the agent.

use prestage_image::Stack;
use prestage_network::intercept::Interceptor;
use prestage_sandbox::TRUST_VARIABLES;
use prestage_wire::NamedValue;
use prestage_wire::inside::{HOME, JAVA_TRUST_STORE, PROJECT_ENV_SCRIPT, TOOLS, TRUST_STORE, USER};

use super::live::Live;
use super::record::HandOver;
use super::variables::VERSION_VARIABLE;
use super::{Keeper, State};

/// Where the agent can read how setup went.
pub const STATUS_FILE: &str = "/run/prestage/status.json";

/// Every Java reads this, and says on stderr that it did.
pub const JAVA_OPTIONS: &str = "JAVA_TOOL_OPTIONS";

const DEFAULTS: [(&str, &str); 4] = [
    ("LANG", "C.UTF-8"),
    // Nobody is there to answer a prompt.
    ("COREPACK_ENABLE_DOWNLOAD_PROMPT", "0"),
    ("DEBIAN_FRONTEND", "noninteractive"),
    ("GIT_TERMINAL_PROMPT", "0"),
];

impl Keeper {
    /// The folder in which scripts and the agent start.
    pub(super) fn work_dir(&self) -> String {
        self.state(|state| state.record.source.as_ref().map_or(HOME.into(), crate::tree::top_dir))
    }

    /// What setup left for the agent.
    pub(super) fn handed_over(&self) -> HandOver {
        self.state(|state| state.record.sandbox.as_ref().map(|it| it.hand_over.clone())).unwrap_or_default()
    }

    /// [`Keeper::environment`], with the hook by which each bash that the agent starts gets later variables.
    pub(super) fn agents_environment(&self, live: &Live, hand_over: &HandOver) -> Vec<NamedValue> {
        let mut env = self.environment(live, hand_over);
        env.extend([
            NamedValue::new("BASH_ENV", PROJECT_ENV_SCRIPT),
            NamedValue::new(VERSION_VARIABLE, self.variables.stamp().to_string()),
            // The outermost bash skips BASH_ENV if its input is a socket, as that of a Node program's child is.
            NamedValue::new("SHLVL", "1"),
        ]);
        env
    }

    /// Later entries win.
    pub(super) fn environment(&self, live: &Live, hand_over: &HandOver) -> Vec<NamedValue> {
        let (at_launch, saved_later) = self.variables.split(self.state(|state| state.launch.created));
        let (image, id) =
            self.state(|State { record, launch, .. }| (record.recipe.image.env.clone(), launch.id.to_string()));
        let owned = |(name, value): (&str, &str)| (name.to_owned(), value.to_owned());
        let account = [("HOME", HOME), ("USER", USER), ("LOGNAME", USER), ("SHELL", "/bin/bash")];
        let mut env: Vec<_> = (DEFAULTS.map(owned).into_iter().chain(image).chain(account.map(owned)))
            .chain(TRUST_VARIABLES.map(|name| owned((name, TRUST_STORE))))
            .chain(live.network.sandbox_env())
            .chain([("PRESTAGE_LAUNCH", id.as_str()), ("PRESTAGE_STATUS", STATUS_FILE)].map(owned))
            .chain(at_launch)
            .chain(hand_over.variables.iter().cloned())
            .chain(saved_later)
            .collect();
        if live.brokering.broker.wants_any() {
            let own = env.iter().rfind(|(name, _)| name == JAVA_OPTIONS).map_or("", |(_, options)| options);
            let options = format!("-Djavax.net.ssl.trustStore={JAVA_TRUST_STORE} {own}");
            env.push(owned((JAVA_OPTIONS, options.trim_end())));
        }
        let base = env.iter().rfind(|(name, _)| name == "PATH").map_or(Stack::DEFAULT_PATH, |(_, path)| path);
        let path = path(&hand_over.path, base);
        env.extend([("PATH", path.as_str()), ("PRESTAGE_PATH", &path)].map(owned));
        env.into_iter().map(|(name, value)| NamedValue::new(name, value)).collect()
    }
}

/// The handed-over folders, then the base with our own folders ahead of it unless it places them itself.
fn path(handed_over: &[String], base: &str) -> String {
    let ours = [format!("{HOME}/.local/bin"), format!("{TOOLS}/bin")];
    let missing = ours.iter().filter(|dir| !base.split(':').any(|listed| listed == *dir));
    let mut dirs: Vec<&str> = Vec::new();
    for dir in handed_over.iter().chain(missing).map(String::as_str).chain(base.split(':')) {
        // An empty entry would mean the current folder.
        if !dir.is_empty() && !dirs.contains(&dir) {
            dirs.push(dir);
        }
    }
    dirs.join(":")
}

#[cfg(test)]
mod tests {
    #[test]
    fn handed_over_folders_come_first_and_none_is_blank_or_repeated() {
        let path = super::path(&["/opt/t/bin".into(), "/bin".into()], "/usr/bin::/bin:");
        assert_eq!(path, "/opt/t/bin:/bin:/home/sandbox/.local/bin:/.prestage/bin:/usr/bin");
    }
}
