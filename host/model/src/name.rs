use std::fmt;
use std::str::FromStr;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use crate::text::stored_as_text;
use crate::{Error, Result};

/// The name of a profile, an automation or one level of a scope. Case does not matter.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Name(String);

impl Name {
    /// The longest name.
    pub const MAX_LENGTH: usize = 100;

    /// The name as it is written.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl JsonSchema for Name {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Name".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "type": "string",
            "description": "A name. Case does not matter.",
            "pattern": "^[A-Za-z0-9][A-Za-z0-9._-]{0,99}$",
        })
    }
}

impl FromStr for Name {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if text.len() <= Self::MAX_LENGTH
            && text.starts_with(|c: char| c.is_ascii_alphanumeric())
            && text.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
        {
            return Ok(Self(text.to_ascii_lowercase()));
        }
        let rule =
            format!("up to {} letters, digits, `.`, `_` and `-`, with a letter or digit first", Self::MAX_LENGTH);
        Err(Error::new("name.invalid", format!("{text:?} is not a name: use {rule}")))
    }
}

stored_as_text!(Name);

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}
