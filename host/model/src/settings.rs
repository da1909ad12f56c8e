use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fmt;
use std::sync::Arc;

use crate::{Error, Result};

/// Settings, each under the name of the environment variable that gives it to the `prestage` command.
#[derive(Clone, Default)]
pub struct Settings(Arc<BTreeMap<OsString, OsString>>);

impl Settings {
    /// A setting's text, without space around it. One that is blank, or is not text, is not set.
    pub fn get(&self, name: &str) -> Option<String> {
        Some(self.raw(name)?.to_str()?.trim().to_owned()).filter(|text| !text.is_empty())
    }

    /// A yes-or-no setting. One that is not set is no.
    pub fn consent(&self, name: &str) -> Result<bool> {
        match self.get(name).map(|text| text.to_ascii_lowercase()).as_deref() {
            None | Some("0" | "false" | "no") => Ok(false),
            Some("1" | "true" | "yes") => Ok(true),
            Some(other) => Err(Error::new("setting", format!("{name} is {other:?}")).hint("set it to 1, or unset it")),
        }
    }

    /// A setting exactly as it was given.
    pub fn raw(&self, name: &str) -> Option<&OsStr> {
        self.0.get(OsStr::new(name)).map(OsString::as_os_str)
    }

    /// Those whose names start with `PRESTAGE_`.
    pub fn own(&self) -> impl Iterator<Item = (&OsString, &OsString)> {
        self.0.iter().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"PRESTAGE_"))
    }
}

/// Of two values for a name, the later counts.
impl<N: Into<OsString>, V: Into<OsString>> FromIterator<(N, V)> for Settings {
    fn from_iter<I: IntoIterator<Item = (N, V)>>(pairs: I) -> Self {
        Self(Arc::new(pairs.into_iter().map(|(name, value)| (name.into(), value.into())).collect()))
    }
}

/// Some are credentials.
impl fmt::Debug for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Settings(..)")
    }
}

#[cfg(test)]
mod tests {
    use super::Settings;

    #[test]
    fn consent_is_read_as_people_write_it_and_is_never_guessed() {
        let consent = |text| Settings::from_iter([("A", text)]).consent("A").ok();
        assert_eq!(["1", " True\r\n", "YES"].map(consent), [Some(true); 3]);
        assert_eq!(["", "0", "false", "No"].map(consent), [Some(false); 4]);
        assert_eq!(consent("maybe"), None);
    }
}
