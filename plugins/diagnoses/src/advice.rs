//! The cause and the fix of each problem.

use prestage_plugin_sdk::parser::Diagnosis;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Problem {
    Refused,
    GitRefused,
    GitOverSsh,
    PackageNotFound,
    Unset,
    NoEnvFile,
    /// The file, and the command that writes it.
    StaleLockfile(&'static str, &'static str),
    NoLockfile(&'static str, &'static str),
    PeerConflict,
    NodeHeaders,
    MissingHeader,
    MissingLibrary,
    MissingCommand,
    /// The same, where the script may have gone on.
    NotFoundByShell,
    WrongRuntime(&'static str),
    SystemPython,
    UnknownAptPackage,
    NeedsRoot,
    NoDocker,
    PortTaken,
    DiskFull,
    OutOfMemory,
    NodeHeap,
    Killed,
}

/// Debian's packages, each with the commands, headers and libraries that builds most often miss.
const PACKAGES: &[(&str, &[&str])] = &[
    (
        "build-essential",
        &["cc", "gcc", "g++", "c++", "make", "x86_64-linux-gnu-gcc", "aarch64-linux-gnu-gcc", "stdio.h"],
    ),
    ("cmake", &["cmake"]),
    ("curl", &["curl"]),
    ("default-libmysqlclient-dev", &["mysql.h", "mysql_config", "mysqlclient"]),
    ("git", &["git"]),
    ("jq", &["jq"]),
    ("libcairo2-dev", &["cairo.h", "cairo"]),
    ("libcurl4-openssl-dev", &["curl/curl.h", "curl-config"]),
    ("libffi-dev", &["ffi.h", "ffi"]),
    ("libjpeg-dev", &["jpeglib.h", "jpeg"]),
    ("libldap-dev", &["lber.h", "ldap.h"]),
    ("libpq-dev", &["libpq-fe.h", "pg_config", "pq"]),
    ("libsasl2-dev", &["sasl/sasl.h"]),
    ("libsqlite3-dev", &["sqlite3.h"]),
    ("libssl-dev", &["openssl/ssl.h", "openssl/opensslv.h", "openssl/evp.h", "ssl", "crypto"]),
    ("libxml2-dev", &["libxml/xmlversion.h", "libxml/parser.h", "xml2"]),
    ("libyaml-dev", &["yaml.h", "yaml"]),
    ("pkg-config", &["pkg-config"]),
    ("postgresql-client", &["psql", "pg_isready", "createdb"]),
    ("protobuf-compiler", &["protoc"]),
    ("python-is-python3", &["python"]),
    ("python3", &["python3"]),
    ("python3-dev", &["Python.h"]),
    ("unzip", &["unzip"]),
    ("wget", &["wget"]),
    ("zlib1g-dev", &["zlib.h", "z"]),
];

/// Keys with which an app signs its own data, so that any value will do.
const OWN_SECRETS: [&str; 8] = [
    "SECRET_KEY",
    "SECRET_KEY_BASE",
    "DJANGO_SECRET_KEY",
    "SESSION_SECRET",
    "COOKIE_SECRET",
    "JWT_SECRET",
    "AUTH_SECRET",
    "NEXTAUTH_SECRET",
];
const RANDOM: &str = "od -An -N32 -tx1 /dev/urandom | tr -d ' \\n'";

/// Node comes with its headers.
const OWN_HEADERS: &str = r#"export npm_config_nodedir="$(node -p 'path.resolve(process.execPath, "../..")')""#;

const STORE_IT: &str = "store it with `prestage secret set NAME` and give it to the script with `--secret NAME`";

impl Problem {
    /// `found` is what the sign captured.
    pub fn explain(self, found: &str, mut variables: Vec<String>) -> Diagnosis {
        let subject = self.subject(found);
        let package = PACKAGES.iter().find(|(_, provides)| provides.contains(&subject.as_str()));
        let remedy = package
            .filter(|_| {
                matches!(
                    self,
                    Self::MissingHeader | Self::MissingLibrary | Self::MissingCommand | Self::NotFoundByShell
                )
            })
            .map(|(package, _)| format!("sudo apt-get update && sudo apt-get install -y {package}"));
        if !matches!(self, Self::Refused | Self::Unset) {
            variables.clear();
        }
        let own_secret = OWN_SECRETS.iter().find(|name| self == Self::Unset && variables == [**name]);
        let remedy = remedy.or(own_secret.map(|name| format!("echo \"{name}=$({RANDOM})\" >>\"$PS_ENV\"")));
        let remedy = remedy.or((self == Self::NodeHeaders).then(|| OWN_HEADERS.into()));
        let remedy = remedy.or(newer_python(found).filter(|_| self == Self::WrongRuntime("python")));
        let (problem, cause, fix) = self.words(&subject, &variables.join(" and "));
        let fix = remedy.as_ref().map_or(fix, |remedy| format!("run `{remedy}` earlier in the script"));
        Diagnosis {
            problem: problem.into(),
            subject: Some(subject).filter(|it| !it.is_empty()),
            cause,
            fix,
            variables,
            remedy,
        }
    }

    fn subject(self, found: &str) -> String {
        let found = found.trim_end_matches(':').trim_matches(['‘', '’']);
        match self {
            Self::Refused | Self::GitRefused | Self::GitOverSsh => host_of(found).into(),
            Self::PackageNotFound => found.rsplit('/').next().unwrap_or(found).replace("%2f", "/").replace("%2F", "/"),
            Self::PortTaken => found.rsplit(':').next().filter(|port| port.parse::<u16>().is_ok()).unwrap_or("").into(),
            Self::StaleLockfile(file, _) | Self::NoLockfile(file, _) => file.into(),
            Self::WrongRuntime(tool) => format!("{tool} {found}").trim_end().into(),
            Self::MissingLibrary if !found.contains(char::is_lowercase) => found.to_lowercase(),
            _ => found.into(),
        }
    }

    /// The problem's name, its cause and its fix.
    fn words(self, subject: &str, variables: &str) -> (&'static str, String, String) {
        let or = |unknown: &'static str| if subject.is_empty() { unknown } else { subject };
        let (problem, cause, fix): (_, String, &str) = match self {
            Self::Refused if variables.is_empty() => (
                "registry-auth",
                format!("{} refused the token, or wants one", or("the registry")),
                &format!("get a token that may read these packages; {STORE_IT}"),
            ),
            Self::Refused => {
                ("registry-auth", format!("{} wants a valid token in {variables}", or("the registry")), STORE_IT)
            }
            Self::GitRefused => (
                "git-auth",
                format!("{subject} would not let git read a repository; it is private or its address is wrong"),
                &format!("if it is private, get a token that may read it; {STORE_IT}"),
            ),
            Self::GitOverSsh => (
                "git-auth",
                "git used SSH, and the sandbox has neither your keys nor your known hosts".into(),
                "fetch over HTTPS with a token: `git config url.\"https://HOST/\".insteadOf git@HOST:`",
            ),
            Self::PackageNotFound => (
                "package-not-found",
                format!("the registry has no {subject}, or hides it from a caller without a valid token"),
                &format!("check its name and version; if it is private, get a token, {STORE_IT}"),
            ),
            Self::Unset => (
                "missing-variable",
                format!("there is no value for {variables}"),
                &format!("set it in the script, or, if it is a secret, {STORE_IT}"),
            ),
            Self::NoEnvFile => (
                "missing-env-file",
                format!("Compose needs {subject}, and files that git ignores stay out of the sandbox"),
                "make that file in the script, from its example if there is one",
            ),
            Self::StaleLockfile(_, command) => (
                "stale-lockfile",
                format!("{subject} is out of date"),
                &format!("run `{command}` in your checkout, and commit {subject}"),
            ),
            Self::NoLockfile(_, command) => (
                "missing-lockfile",
                format!("this install needs {subject}, and the repository has none"),
                &format!("run `{command}` in your checkout, and commit {subject}"),
            ),
            Self::PeerConflict => (
                "peer-conflict",
                "the packages disagree on a peer dependency".into(),
                "bring their versions in line, or install with `--legacy-peer-deps`",
            ),
            Self::NodeHeaders => ("missing-header", "node-gyp could not download Node's headers".into(), ""),
            Self::MissingHeader => (
                "missing-header",
                format!("a native build needs the header {subject}"),
                "install the -dev package that has it earlier in the script; `apt-file search` names it",
            ),
            Self::MissingLibrary => (
                "missing-library",
                format!("a native build needs the library lib{subject}"),
                "install the -dev package that has it earlier in the script; `apt-file search` names it",
            ),
            Self::MissingCommand | Self::NotFoundByShell => (
                "missing-command",
                format!("there is no command `{subject}` on the PATH"),
                "install it earlier in the script, or use an image that has it",
            ),
            Self::WrongRuntime(tool) => (
                "wrong-runtime",
                match subject == tool {
                    true => format!("the project needs another version of {tool}"),
                    false => format!("the project needs {subject}, and another version is installed"),
                },
                "install that version earlier in the script, or use an image that has it",
            ),
            Self::SystemPython => (
                "system-python",
                "pip may not install into the system's Python".into(),
                "run `python3 -m venv .venv`, install with `.venv/bin/pip`, and add `$PWD/.venv/bin` to `$PS_PATH`",
            ),
            Self::UnknownAptPackage => (
                "package-not-found",
                format!("apt knows no package {subject}"),
                "run `sudo apt-get update` first, and check the name against the image's release",
            ),
            Self::NeedsRoot => {
                ("needs-root", "apt must run as root".into(), "put `sudo` before it; it needs no password")
            }
            Self::NoDocker => (
                "no-docker",
                "no Docker daemon answers in the sandbox".into(),
                "start one before Compose, or install the service itself in the script",
            ),
            Self::PortTaken => (
                "port-taken",
                format!("{}{} is already in use", if subject.is_empty() { "" } else { "port " }, or("a port")),
                "the sandbox has its own network, so the script started whatever holds it: start that once, or use another port",
            ),
            Self::DiskFull => {
                ("disk-full", "the disk is full".into(), "free space on the disk that holds PRESTAGE_HOME")
            }
            Self::NodeHeap => (
                "out-of-memory",
                "Node ran out of memory".into(),
                "put `export NODE_OPTIONS=--max-old-space-size=4096` in the script, within the sandbox's `--memory`",
            ),
            Self::OutOfMemory | Self::Killed => (
                "out-of-memory",
                match self {
                    Self::Killed => "a process was killed, most likely for want of memory".into(),
                    _ => "a process ran out of memory".into(),
                },
                "raise `--memory`, or run fewer jobs at once",
            ),
        };
        (problem, cause, fix.into())
    }
}

/// Installs the oldest Python that a range such as `>=3.12` admits, with the standard image's own tool.
fn newer_python(range: &str) -> Option<String> {
    let minor: u8 = range.split_once(">=3.")?.1.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()?;
    Some(format!(
        "prestage-runtime install python 3.{minor}; \
        PATH=$(echo /opt/runtimes/python/3.{minor}.*/bin | cut -d' ' -f1 | tee -a \"$PS_PATH\"):$PATH"
    ))
}

/// The host of a URL, without its login; other text as it is.
fn host_of(text: &str) -> &str {
    let authority = text.split_once("://").map_or(text, |(_, rest)| rest.split('/').next().unwrap_or(rest));
    authority.rsplit('@').next().unwrap_or(authority)
}
