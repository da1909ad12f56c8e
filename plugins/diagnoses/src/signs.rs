//! What tools print when they fail. Within a line the first sign that fits wins, and among lines the last.

use crate::advice::Problem::{self, *};

/// Each of these names the cause.
pub const CONCLUSIVE: &[(&str, Problem)] = &[
    // Any program
    ("o space left on device", DiskFull),
    ("Disk quota exceeded", DiskFull),
    ("JavaScript heap out of memory", NodeHeap),
    ("MemoryError", OutOfMemory),
    ("Cannot allocate memory", OutOfMemory),
    ("memory allocation of * failed", OutOfMemory),
    ("runtime: out of memory", OutOfMemory),
    ("out of memory allocating", OutOfMemory),
    ("Killed signal terminated program", Killed),
    ("signal: 9, SIGKILL", Killed),
    ("EADDRINUSE*in use %", PortTaken),
    ("listen tcp %: bind: address already in use", PortTaken),
    ("ddress already in use", PortTaken),
    // Shells and make
    ("%: command not found", NotFoundByShell),
    ("sh: *: %: not found", NotFoundByShell),
    ("env: %: No such file or directory", NotFoundByShell),
    ("make*: %: No such file or directory", NotFoundByShell),
    ("%: unbound variable", Unset),
    ("%: parameter null or not set", Unset),
    // Compilers and linkers, as any package manager runs them
    ("fatal error: '%' file not found", MissingHeader),
    ("fatal error: %: No such file or directory", MissingHeader),
    ("unable to find library -l%", MissingLibrary),
    ("cannot find -l%", MissingLibrary),
    ("Specify %_CFLAGS and *_LDFLAGS env vars", MissingLibrary),
    ("error: command '%' failed: No such file", MissingCommand),
    ("Error: % executable not found", MissingCommand),
    ("gyp ERR! stack Error: not found: %", MissingCommand),
    // npm
    ("npm * code E401", Refused),
    ("npm * code ENEEDAUTH", Refused),
    ("npm * 403 Forbidden - GET %", Refused),
    ("`npm ci` can only install packages when", StaleLockfile("package-lock.json", "npm install")),
    ("`npm ci` command can only install with an existing", NoLockfile("package-lock.json", "npm install")),
    ("npm *notsup Required: *\"node\":\"%\"", WrongRuntime("node")),
    ("npm * code ERESOLVE", PeerConflict),
    ("gyp WARN install got an error, rolling back", NodeHeaders),
    // pnpm
    ("ERR_PNPM_FETCH_401*GET %", Refused),
    ("ERR_PNPM_FETCH_403*GET %", Refused),
    ("ERR_PNPM_OUTDATED_LOCKFILE", StaleLockfile("pnpm-lock.yaml", "pnpm install")),
    ("ERR_PNPM_LOCKFILE_CONFIG_MISMATCH", StaleLockfile("pnpm-lock.yaml", "pnpm install")),
    ("ERR_PNPM_NO_LOCKFILE", NoLockfile("pnpm-lock.yaml", "pnpm install")),
    ("Your Node version is incompatible with", WrongRuntime("node")),
    // Yarn 1, and later ones
    ("%: Request failed *401 Unauthorized", Refused),
    ("%: Request failed *403 Forbidden", Refused),
    ("Error: Failed to replace env in config: ${%}", Unset),
    ("Your lockfile needs to be updated", StaleLockfile("yarn.lock", "yarn install")),
    ("The engine \"node\" is incompatible*Expected version \"%\"", WrongRuntime("node")),
    ("YN0041*Invalid authentication", Refused),
    ("Environment variable not found (%)", Unset),
    ("YN0028*The lockfile would have been", StaleLockfile("yarn.lock", "yarn install")),
    // pip
    ("User for %: ERROR", Refused),
    ("401 Error, Credentials not correct for %", Refused),
    ("HTTP error 401 while getting %", Refused),
    ("HTTP error 403 while getting %", Refused),
    ("requires a different Python: * not in '%'", WrongRuntime("python")),
    ("error: externally-managed-environment", SystemPython),
    // uv
    ("index URL (%) could not be queried due to a lack of valid auth", Refused),
    ("index URL (%) returned a 403", Refused),
    ("The lockfile at `uv.lock` needs to be updated", StaleLockfile("uv.lock", "uv lock")),
    ("Unable to find lockfile at `uv.lock`", NoLockfile("uv.lock", "uv lock")),
    ("No interpreter found for Python % in ", WrongRuntime("python")),
    // apt
    ("E: Failed to fetch % *401  Unauthorized", Refused),
    ("E: Failed to fetch % *403  Forbidden", Refused),
    ("E: Unable to locate package %", UnknownAptPackage),
    ("E: Package '%' has no installation candidate", UnknownAptPackage),
    ("E: Could not open lock file*Permission denied", NeedsRoot),
    ("E: You don't have enough free space", DiskFull),
    // cargo
    ("authenticated registries require a credential-provider", Refused),
    ("no token found for `%`", Refused),
    ("failed to get successful HTTP response from `%`*got 401", Refused),
    ("failed to get successful HTTP response from `%`*got 403", Refused),
    ("lock file *--locked was passed", StaleLockfile("Cargo.lock", "cargo check")),
    ("@* requires rustc %", WrongRuntime("rust")),
    ("error: linker `%` not found", MissingCommand),
    // go
    ("go: *reading %: 401 Unauthorized", Refused),
    ("go: *reading %: 403 Forbidden", Refused),
    ("missing go.sum entry", StaleLockfile("go.sum", "go mod tidy")),
    ("updates to go.mod needed", StaleLockfile("go.mod", "go mod tidy")),
    ("requires go % (running go", WrongRuntime("go")),
    // git
    ("fatal: could not read Username for '%'", GitRefused),
    ("fatal: Authentication failed for '%'", GitRefused),
    ("fatal: unable to access '%'*returned error: 403", GitRefused),
    ("fatal: repository '%' not found", GitRefused),
    ("%: Permission denied (publickey", GitOverSsh),
    ("Host key verification failed", GitOverSsh),
    // Compose
    ("required variable % is missing a value", Unset),
    ("env file % not found", NoEnvFile),
    ("Bind for % failed: port is already allocated", PortTaken),
    ("pull access denied for %,", Refused),
    ("Cannot connect to the Docker daemon", NoDocker),
    ("failed to connect to the docker API", NoDocker),
];

/// These follow from many causes, so they count only when no line names one.
pub const SUGGESTIVE: &[(&str, Problem)] = &[
    ("npm * 404 Not Found - GET %", PackageNotFound),
    ("ERR_PNPM_FETCH_404*GET %", PackageNotFound),
    ("No matching distribution found for %", PackageNotFound),
    ("Because % was not found in the package registry", PackageNotFound),
];

/// Each names a variable that a tool wanted.
pub const UNSET_VARIABLES: &[&str] = &[
    "Failed to replace env in config: ${%}",
    "Environment variable not found (%)",
    "required variable % is missing a value",
    "or use environment variable %",
    "%: unbound variable",
    "%: parameter null or not set",
];

/// How apps say, in lower case, that they lack a variable.
pub const APP_COMPLAINTS: &[&str] = &[
    "keyerror: '",
    "missing*env",
    "env*missing",
    "env*not found",
    "not found*envvar",
    "env*required",
    "env*not defined",
    "set the*env",
    "is not set",
    "must be set",
    "must be defined",
];
