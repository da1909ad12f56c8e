use std::fmt;
use std::str::FromStr;

use prestage_model::{Context, Error, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// Short, because the names of all of a sandbox's layers must fit in one page of mount options.
const ID_BYTES: usize = 16;

/// The name of a layer: a digest of whatever determines its content.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct LayerId(String);

impl LayerId {
    /// The name for the content that this key stands for.
    pub fn of(key: impl AsRef<[u8]>) -> Self {
        Self(hex::encode(&Sha256::digest(key)[..ID_BYTES]))
    }
}

impl FromStr for LayerId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        hex::decode_to_slice(text, &mut [0; ID_BYTES])
            .or_fail("layer.id", format_args!("read {text:?} as a layer's name"))?;
        Ok(Self(text.into()))
    }
}

impl TryFrom<String> for LayerId {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<LayerId> for String {
    fn from(id: LayerId) -> Self {
        id.0
    }
}

impl fmt::Display for LayerId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}
