//! What Prestage knows of each coding agent's program.

use std::str::FromStr;

use prestage_model::{Error, Result, Scope};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Where a preset's layer puts everything.
pub(crate) const ROOT: &str = "/opt/prestage-agent";

/// A coding agent that Prestage can install.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Preset {
    /// Claude Code.
    Claude,
    /// Codex.
    Codex,
    /// Gemini CLI.
    Gemini,
}

/// A key that the program sends in a header, and so can be brokered.
pub(crate) struct BoundKey {
    pub name: &'static str,
    pub host: &'static str,
    /// The variable that sends it elsewhere.
    pub base_url: &'static str,
}

const fn key(name: &'static str, (host, base_url): (&'static str, &'static str)) -> BoundKey {
    BoundKey { name, host, base_url }
}

const ANTHROPIC: (&str, &str) = ("api.anthropic.com", "ANTHROPIC_BASE_URL");
const OPENAI: (&str, &str) = ("api.openai.com", "OPENAI_BASE_URL");
const GOOGLE: (&str, &str) = ("generativelanguage.googleapis.com", "GOOGLE_GEMINI_BASE_URL");
const VERTEX: (&str, &str) = ("aiplatform.googleapis.com", "GOOGLE_VERTEX_BASE_URL");

pub(super) struct Facts {
    name: &'static str,
    title: &'static str,
    pub package: &'static str,
    /// Variables that each make a sign-in needless, the usual one first.
    pub keys: &'static [&'static str],
    bound_keys: &'static [BoundKey],
    /// Files in the state folder of which any one shows a sign-in.
    pub sign_in_files: &'static [&'static str],
    sign_in: &'static str,
    /// What in the state folder is a cache, a lock or an index of the rest.
    pub not_kept: &'static [&'static str],
    /// Bash that starts the program, with `$root` and `$state` set.
    start: &'static str,
}

const CLAUDE: Facts = Facts {
    name: "claude",
    title: "Claude Code",
    package: "@anthropic-ai/claude-code",
    keys: &[
        "ANTHROPIC_API_KEY",
        "ANTHROPIC_AUTH_TOKEN",
        "CLAUDE_CODE_OAUTH_TOKEN",
        "CLAUDE_CODE_USE_BEDROCK",
        "CLAUDE_CODE_USE_VERTEX",
    ],
    bound_keys: &[
        key("ANTHROPIC_API_KEY", ANTHROPIC),
        key("ANTHROPIC_AUTH_TOKEN", ANTHROPIC),
        key("CLAUDE_CODE_OAUTH_TOKEN", ANTHROPIC),
    ],
    sign_in_files: &[".credentials.json"],
    sign_in: "open the link that it shows, and paste the code back",
    not_kept: &["backups", "cache", "debug", "session-env", "sessions", "shell-snapshots", "telemetry", "*.lock"],
    start: r#"export CLAUDE_CONFIG_DIR=$state DISABLE_AUTOUPDATER=1 DISABLE_INSTALLATION_CHECKS=1
exec "$root/run" "$@""#,
};

const CODEX: Facts = Facts {
    name: "codex",
    title: "Codex",
    package: "@openai/codex",
    keys: &["OPENAI_API_KEY", "CODEX_API_KEY", "CODEX_ACCESS_TOKEN"],
    bound_keys: &[key("OPENAI_API_KEY", OPENAI), key("CODEX_API_KEY", OPENAI)],
    sign_in_files: &["auth.json"],
    sign_in: "choose the device code, since no browser can reach the sandbox",
    not_kept: &[".tmp", "cache", "log", "shell_snapshots", "skills/.system", "tmp", "*.lock"],
    // Its databases index the session files, and two launches' copies could not be merged.
    // Only `codex exec` takes a key from the environment, so the key signs in, for as long as it is set.
    start: r#"export CODEX_HOME=$state CODEX_SQLITE_HOME=$root/scratch
key=${CODEX_API_KEY:-${OPENAI_API_KEY-}}
if ! [[ -f $state/auth.json && $(<"$state/auth.json") == *refresh_token* ]]; then
  if [[ -n $key ]]; then
    "$root/run" login --with-api-key <<<"$key" &>/dev/null && : >"$state/signed-in-by-variable"
  elif [[ -e $state/signed-in-by-variable ]]; then
    rm -f "$state/auth.json" "$state/signed-in-by-variable"
  fi
fi
exec "$root/run" -c check_for_update_on_startup=false "$@""#,
};

const GEMINI: Facts = Facts {
    name: "gemini",
    title: "Gemini CLI",
    package: "@google/gemini-cli",
    keys: &["GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_APPLICATION_CREDENTIALS"],
    bound_keys: &[key("GEMINI_API_KEY", GOOGLE), key("GOOGLE_API_KEY", GOOGLE), key("GOOGLE_API_KEY", VERTEX)],
    sign_in_files: &[".gemini/oauth_creds.json", ".gemini/gemini-credentials.json"],
    sign_in: "open the link that it shows, and paste the code back",
    not_kept: &[".gemini/tmp/bin", "*.lock"],
    start: r#"export GEMINI_CLI_HOME=$state NO_BROWSER=true
export GEMINI_CLI_SYSTEM_DEFAULTS_PATH=${GEMINI_CLI_SYSTEM_DEFAULTS_PATH:-$root/gemini-defaults.json}
exec "$root/run" "$@""#,
};

impl Preset {
    /// Every preset.
    pub const ALL: [Self; 3] = [Self::Claude, Self::Codex, Self::Gemini];

    pub(super) fn facts(self) -> &'static Facts {
        match self {
            Self::Claude => &CLAUDE,
            Self::Codex => &CODEX,
            Self::Gemini => &GEMINI,
        }
    }

    pub(crate) fn bound_keys(self) -> &'static [BoundKey] {
        self.facts().bound_keys
    }

    /// Its name, which is also its program's.
    pub fn name(self) -> &'static str {
        self.facts().name
    }

    /// Where a project keeps its files. Tokens have a place of their own, so that none gets the operator's sign-in.
    pub(crate) fn shelf(self, is_tokens: bool) -> &'static str {
        match self {
            _ if !is_tokens => self.name(),
            Self::Claude => "claude for tokens",
            Self::Codex => "codex for tokens",
            Self::Gemini => "gemini for tokens",
        }
    }

    /// What its makers call it.
    pub fn title(self) -> &'static str {
        self.facts().title
    }

    /// The two ways to give it access in a scope, in words.
    pub fn access(self, scope: &Scope) -> String {
        let Facts { title, keys, sign_in, .. } = self.facts();
        format!(
            "{title} needs a key or a sign-in.\n  \
             key:      prestage env set {} --sensitive --scope {scope}\n  \
             sign-in:  when it asks, {sign_in}; the project keeps it",
            keys[0]
        )
    }

    /// The script that stands for the program on the agent's `PATH`.
    pub(crate) fn starter(self, scope: &Scope) -> String {
        let Facts { keys, sign_in_files, start, .. } = self.facts();
        let keys: String = keys.iter().map(|key| format!("${{{key}-}}")).collect();
        let files: String = sign_in_files.iter().map(|file| format!(" && ! -s $state/{file}")).collect();
        let (state, access) = (super::memory::dir(), self.access(scope));
        format!(
            "#!/usr/bin/env bash\nroot={ROOT} state={state}\n\
             if [[ -z {keys}{files} && ${{1-}} != --version ]]; then\n  echo '{access}' >&2\nfi\n{start}\n"
        )
    }
}

impl FromStr for Preset {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let is_named = |preset: &Self| {
            [preset.name(), &preset.title().replace(' ', "-")].iter().any(|name| name.eq_ignore_ascii_case(text))
        };
        let unknown =
            || Error::new("agent.preset", format!("{text:?} is none of the presets claude, codex and gemini"));
        Self::ALL.into_iter().find(is_named).ok_or_else(unknown)
    }
}
