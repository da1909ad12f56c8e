use std::borrow::Cow;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// The result of anything in Prestage that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure, with its cause and the way out. It crosses process boundaries unchanged.
#[derive(Debug, Clone, PartialEq, Eq, JsonSchema)]
pub struct Error {
    /// A stable name to branch on, such as `launch.unknown`.
    pub code: Cow<'static, str>,
    /// What went wrong.
    pub message: String,
    /// What to do about it.
    pub hint: Option<String>,
}

impl Error {
    /// An error with no hint yet.
    pub fn new(code: &'static str, message: impl Into<String>) -> Self {
        Self { code: code.into(), message: message.into(), hint: None }
    }

    /// What sort of failure it is. A code that is not Prestage's own is [`Internal`](crate::ErrorKind::Internal).
    pub fn kind(&self) -> crate::ErrorKind {
        crate::ErrorKind::of_code(&self.code).unwrap_or(crate::ErrorKind::Internal)
    }

    /// Adds the way out.
    #[must_use]
    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }
}

/// An error as it is written, for readers that cannot call [`Error::way_out`]: that is its `hint`.
#[derive(Serialize, Deserialize)]
struct Written<Text> {
    code: Text,
    message: Text,
    hint: Option<Text>,
}

impl Serialize for Error {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Written::<&str> { code: &self.code, message: &self.message, hint: self.way_out() }.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Error {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Written::<String> { code, message, hint } = Written::deserialize(deserializer)?;
        let error = Self { code: code.into(), message, hint: None };
        // A step that writing filled in is not the error's own, and leaves room for a better one.
        Ok(Self { hint: hint.filter(|hint| Some(hint.as_str()) != error.usual_way_out()), ..error })
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// Turns another library's failure into an [`Error`] that says what was being done.
pub trait Context<T> {
    /// The message reads `could not {doing}: {cause}`. Pass `format_args!` to format only on failure.
    fn or_fail(self, code: &'static str, doing: impl fmt::Display) -> Result<T>;
}

impl<T, E: fmt::Display> Context<T> for std::result::Result<T, E> {
    fn or_fail(self, code: &'static str, doing: impl fmt::Display) -> Result<T> {
        self.map_err(|cause| Error::new(code, format!("could not {doing}: {cause:#}")))
    }
}

/// The last of an error's sources. An HTTP client's own message seldom says why a request failed.
pub fn root_cause(error: &dyn std::error::Error) -> &dyn std::error::Error {
    error.source().map_or(error, |source| root_cause(source))
}
