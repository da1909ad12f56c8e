//! The values that queries take and return: `BIGINT`, `TEXT`, `BYTEA` and `NULL`, which every database has.

use std::str::FromStr;

use prestage_model::{Context, Error, Result, Scope};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// The values of `$1`, `$2` and so on.
macro_rules! params {
    ($($value:expr),* $(,)?) => { vec![$($crate::sql::Value::from($value)),*] };
}
pub(crate) use params;

#[derive(Debug, Clone, PartialEq)]
pub enum Value {
    Null,
    Integer(i64),
    Text(String),
    Bytes(Vec<u8>),
}

impl Value {
    /// A document, for a `TEXT` column.
    pub fn json(document: &impl Serialize) -> Result<Self> {
        serde_json::to_string(document).map(Self::Text).or_fail("store", "encode a record")
    }
}

impl From<i64> for Value {
    fn from(number: i64) -> Self {
        Self::Integer(number)
    }
}

impl From<u64> for Value {
    fn from(number: u64) -> Self {
        Self::Integer(number.try_into().unwrap_or(i64::MAX))
    }
}

impl From<u32> for Value {
    fn from(number: u32) -> Self {
        Self::Integer(number.into())
    }
}

impl From<bool> for Value {
    fn from(flag: bool) -> Self {
        Self::Integer(flag.into())
    }
}

impl From<jiff::Timestamp> for Value {
    fn from(time: jiff::Timestamp) -> Self {
        Self::Integer(time.as_microsecond())
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl From<Vec<u8>> for Value {
    fn from(bytes: Vec<u8>) -> Self {
        Self::Bytes(bytes)
    }
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

/// One row of a result, with columns counted from 0.
#[derive(Debug, Clone, PartialEq)]
pub struct Row(pub Vec<Value>);

impl Row {
    pub fn integer<T: TryFrom<i64>>(&self, column: usize) -> Result<T> {
        match self.0.get(column) {
            Some(Value::Integer(number)) => T::try_from(*number).map_err(|_| unexpected(column)),
            _ => Err(unexpected(column)),
        }
    }

    pub fn flag(&self, column: usize) -> Result<bool> {
        Ok(self.integer::<u8>(column)? == 1)
    }

    pub fn time(&self, column: usize) -> Result<jiff::Timestamp> {
        jiff::Timestamp::from_microsecond(self.integer(column)?).map_err(|_| unexpected(column))
    }

    pub fn text(&self, column: usize) -> Result<&str> {
        match self.0.get(column) {
            Some(Value::Text(text)) => Ok(text),
            _ => Err(unexpected(column)),
        }
    }

    pub fn bytes(&self, column: usize) -> Result<&[u8]> {
        match self.0.get(column) {
            Some(Value::Bytes(bytes)) => Ok(bytes),
            _ => Err(unexpected(column)),
        }
    }

    pub fn parse<T: FromStr>(&self, column: usize) -> Result<T> {
        self.text(column)?.parse().map_err(|_| unexpected(column))
    }

    pub fn json<T: DeserializeOwned>(&self, column: usize) -> Result<T> {
        serde_json::from_str(self.text(column)?).or_fail("store.damaged", "read a stored record")
    }
}

fn unexpected(column: usize) -> Error {
    Error::new("store.damaged", format!("column {column} of a stored record holds the wrong kind of value"))
        .hint("restore the store from a backup")
}

/// Builds a statement whose conditions depend on the request.
#[derive(Default)]
pub struct Conditions {
    clauses: Vec<String>,
    pub params: Vec<Value>,
}

impl Conditions {
    /// Requires `column` to name this scope or one inside it. With no scope there is no condition.
    pub fn within_any(column: &str, scope: Option<&Scope>) -> Self {
        let mut conditions = Self::default();
        let Some(scope) = scope else { return conditions };
        let itself = conditions.bind(scope.as_str());
        let clause = if scope.is_project() {
            format!("{column} = {itself}")
        } else {
            // `0` is the character after `/`.
            let (from, to) = (conditions.bind(format!("{scope}/")), conditions.bind(format!("{scope}0")));
            format!("({column} = {itself} OR ({column} > {from} AND {column} < {to}))")
        };
        conditions.require(clause);
        conditions
    }

    /// Requires the column `scope` to name this scope or one above it.
    pub fn at_or_above(scope: &Scope) -> Self {
        let mut conditions = Self::default();
        let levels: Vec<_> = scope.chain().map(|level| conditions.bind(level.as_str())).collect();
        conditions.require(format!("scope IN ({})", levels.join(", ")));
        conditions
    }

    /// Adds a parameter and returns its placeholder.
    pub fn bind(&mut self, value: impl Into<Value>) -> String {
        self.params.push(value.into());
        format!("${}", self.params.len())
    }

    pub fn require(&mut self, clause: String) {
        self.clauses.push(clause);
    }

    /// The text that follows `WHERE`.
    pub fn sql(&self) -> String {
        if self.clauses.is_empty() { "TRUE".into() } else { self.clauses.join(" AND ") }
    }
}
