use std::fmt;
use std::str::FromStr;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use crate::text::stored_as_text;
use crate::{Error, Name, Result};

const LEVELS: usize = 3;

/// An organization, a workspace in it, or a project in that: `acme`, `acme/web`, `acme/web/shop`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Scope(String);

impl Scope {
    /// The workspace of repositories that are bound to no project.
    pub const LOCAL: &str = "local/default";
    /// The project of launches that have no repository and name no scope.
    pub const NO_REPOSITORY: &str = "local/default/no-repo";

    /// The scope as it is written.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Whether it has all three levels.
    pub fn is_project(&self) -> bool {
        self.0.split('/').count() == LEVELS
    }

    /// Whether it is [`Scope::LOCAL`] or inside it.
    pub fn is_local(&self) -> bool {
        self.chain().any(|level| level.0 == Self::LOCAL)
    }

    /// Whether `other` is this scope or lies inside it.
    pub fn contains(&self, other: &Scope) -> bool {
        other.0.strip_prefix(&self.0).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    }

    /// The narrowest scope that contains all of these, if any does.
    pub fn around<'a>(scopes: impl Iterator<Item = &'a Scope> + Clone) -> Option<Scope> {
        scopes.clone().next()?.chain().find(|level| scopes.clone().all(|scope| level.contains(scope)))
    }

    /// The scopes above this one, widest first.
    pub fn above(&self) -> Vec<Scope> {
        self.0.match_indices('/').map(|(end, _)| Self(self.0[..end].into())).collect()
    }

    /// This scope and those above it, narrowest first.
    pub fn chain(&self) -> impl Iterator<Item = Scope> {
        std::iter::successors(Some(self.clone()), |scope| scope.0.rsplit_once('/').map(|(up, _)| Self(up.into())))
    }
}

impl JsonSchema for Scope {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Scope".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "type": "string",
            "description": "An organization, a workspace in it, or a project in that: `acme`, `acme/web`, `acme/web/shop`.",
            "pattern": "^[A-Za-z0-9][A-Za-z0-9._-]{0,99}(/[A-Za-z0-9][A-Za-z0-9._-]{0,99}){0,2}$",
        })
    }
}

impl FromStr for Scope {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if text.split('/').count() <= LEVELS && text.split('/').all(|level| level.parse::<Name>().is_ok()) {
            return Ok(Self(text.to_ascii_lowercase()));
        }
        // In the message, since the parsers of flags and of files show no hint.
        let rule = "write ORG, ORG/WORKSPACE or ORG/WORKSPACE/PROJECT, each of letters, digits, `.`, `_` and `-`";
        Err(Error::new("scope.invalid", format!("{text:?} is not a scope: {rule}")))
    }
}

stored_as_text!(Scope);

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}
