use std::fmt;
use std::str::FromStr;

use jiff::Timestamp;
use prestage_model::{Error, Name, Result, Scope};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Who is asking.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Caller {
    /// The owner of the state folder, who may name host paths and use the host's credentials.
    #[default]
    Operator,
    /// Whoever holds this token.
    Token(Token),
}

/// All that may be shown of a token.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Token {
    /// Names it in lists and in the audit log. It is no secret.
    pub id: String,
    /// What it is for.
    pub name: Name,
    /// It reaches this scope and those inside it; with none, the whole server.
    pub scope: Option<Scope>,
    /// What it may do there.
    pub role: Role,
    /// When it was made.
    #[schemars(with = "prestage_model::Time")]
    pub created: Timestamp,
    /// When it stops working.
    #[schemars(with = "Option<prestage_model::Time>")]
    pub expires: Option<Timestamp>,
    /// The id of the token that made it, and whose revocation also ends it.
    pub parent: Option<String>,
}

/// What a token may do. Each role may do all that the one before it may.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "TokenRole")]
pub enum Role {
    /// Read settings, launches, timelines and logs.
    View,
    /// Launch with a stored profile, and work in sandboxes.
    Launch,
    /// Change settings, supply scripts, name secrets and make tokens.
    Admin,
}

impl Caller {
    /// The token, unless this is the operator.
    pub fn token(&self) -> Option<&Token> {
        match self {
            Self::Operator => None,
            Self::Token(token) => Some(token),
        }
    }

    /// Whether this is the owner of the state folder.
    pub fn is_operator(&self) -> bool {
        self.token().is_none()
    }

    /// The scope that it is confined to, if any.
    pub fn scope(&self) -> Option<&Scope> {
        self.token()?.scope.as_ref()
    }

    /// Whether it has this role or a higher one.
    pub fn has(&self, role: Role) -> bool {
        self.token().is_none_or(|token| token.role >= role)
    }

    /// Whether it reaches this scope.
    pub fn covers(&self, scope: &Scope) -> bool {
        self.scope().is_none_or(|own| own.contains(scope))
    }

    /// Refuses a lower role. `doing` follows "may not".
    pub fn require_role(&self, role: Role, doing: &str) -> Result<()> {
        match self.token() {
            Some(Token { name, role: own, .. }) if *own < role => {
                Err(Error::new("access.role", format!("token `{name}` has the {own} role, which may not {doing}"))
                    .hint(format!("use a token with the {role} role")))
            }
            _ => Ok(()),
        }
    }

    /// Refuses a caller that does not reach this scope or, with none, the whole server.
    pub fn require_scope(&self, scope: Option<&Scope>) -> Result<()> {
        match self.token() {
            Some(Token { name, scope: Some(own), .. }) if !scope.is_some_and(|scope| own.contains(scope)) => {
                let wanted = scope.map_or("the whole server", Scope::as_str);
                Err(Error::new("access.scope", format!("token `{name}` is for {own}, and does not reach {wanted}"))
                    .hint(format!("use a token for {wanted}")))
            }
            _ => Ok(()),
        }
    }

    /// Refuses any token. `doing` follows "may".
    pub fn require_operator(&self, doing: &str) -> Result<()> {
        match self {
            Self::Operator => Ok(()),
            Self::Token(_) => Err(Error::new("access.host", format!("only the server's operator may {doing}"))
                .hint("do it on the server's host as the server's user, without PRESTAGE_SERVER")),
        }
    }
}

impl Token {
    /// Whether its time is over.
    pub fn has_expired(&self) -> bool {
        self.expires.is_some_and(|end| end <= Timestamp::now())
    }
}

impl Role {
    /// The name that `--role` takes.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::View => "view",
            Self::Launch => "launch",
            Self::Admin => "admin",
        }
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl FromStr for Role {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let named =
            [Self::View, Self::Launch, Self::Admin].into_iter().find(|it| text.eq_ignore_ascii_case(it.as_str()));
        named
            .ok_or_else(|| Error::new("token.invalid", format!("there is no role {text:?}: use view, launch or admin")))
    }
}
