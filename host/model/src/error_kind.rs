//! Sorts error codes into the few kinds that a caller branches on.
//!
//! A code is `subject` or `subject.word`. Its kind is that of the first of these to know it: [`CODES`], [`WORDS`] and
//! [`SUBJECTS`]. A test reads the source of every crate, and fails for a code that none of them knows.

use serde::{Deserialize, Serialize};

use self::ErrorKind::{Conflict, Denied, Internal, Invalid, Limit, NotFound, Unauthenticated, Unavailable};

/// What sort of failure an [`Error`](crate::Error) is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ErrorKind {
    /// The request, or something that it brings such as a script or a repository, is wrong. Asking again will not help.
    Invalid,
    /// Something that the request names does not exist.
    NotFound,
    /// The request does not fit the present state, such as a name that is taken or a launch that is stopped.
    Conflict,
    /// It is not known who is asking.
    Unauthenticated,
    /// The caller may not do this.
    Denied,
    /// A limit of size, count or rate was reached.
    Limit,
    /// Something that Prestage depends on is missing, busy or out of reach. Asking again later may help.
    Unavailable,
    /// A fault of Prestage or its host.
    Internal,
}

type Table = &'static [(ErrorKind, &'static str)];

/// Whole codes for which the other two tables would be wrong.
const CODES: Table = &[
    (
        Invalid,
        "backend.unknown call.id call.text docker.host github.name github.not_found github.refused \
        launch.ambiguous mcp.arguments registry.denied registry.platform registry.reference registry.unknown",
    ),
    (NotFound, "agent.unset profile.example"),
    (
        Conflict,
        "backend.custom call.left launch.failed launch.forgotten launch.starting plugin.inherited project.repository push.source repo.none \
        store.key_exists work.uncarried work.unpulled",
    ),
    (Unauthenticated, "access.token"),
    (Denied, "http.csrf http.origin mcp.reach"),
    (Limit, "agent.memory sandbox.layers setup.budget"),
    (
        Unavailable,
        "docker.refused docker.removed docker.stopped github.rate_limit image.bootstrap image.runtime \
        limit.unenforceable network.unenforceable repo.fetch setup.browser setup.model store.busy store.full",
    ),
    (Internal, "image.scratch layer.missing plugin.cache plugin.engine plugin.missing repo.cache snapshot.quota"),
];

/// Last words that mean the same for every subject.
const WORDS: Table = &[
    (Invalid, "invalid"),
    (NotFound, "unknown not_found"),
    (Conflict, "archived cancelled conflict diverged exists in_use open removed stopped"),
    (Unauthenticated, "unauthenticated"),
    (Denied, "denied forbidden"),
    (Limit, "limit quota rate rate_limit size"),
    (Unavailable, "busy interrupted unavailable unreachable"),
    (Internal, "damaged internal"),
];

/// What a subject's other failures are.
const SUBJECTS: Table = &[
    (
        Invalid,
        "agent apply automation binding cli devcontainer file http image leak name network plugin port profile project pull \
        migrate push repo request scan scope script secret setup variable webhook",
    ),
    (Unauthenticated, "auth"),
    (Denied, "access"),
    (Limit, "limit quota"),
    (Unavailable, "backend call docker exec github host keeper kubernetes machine registry sandbox server"),
    (Internal, "disk git home internal io layer mcp setting store"),
];

impl ErrorKind {
    /// The kind of a code that the tables know.
    pub fn of_code(code: &str) -> Option<Self> {
        let find = |table: Table, wanted: &str| {
            table.iter().find(|(_, names)| names.split_whitespace().any(|name| name == wanted)).map(|(kind, _)| *kind)
        };
        let (subject, word) = code.split_once('.').unwrap_or((code, ""));
        find(CODES, code).or_else(|| find(WORDS, word)).or_else(|| find(SUBJECTS, subject))
    }
}
