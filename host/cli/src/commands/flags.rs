//! Flags and parsers that several commands share.

use bytesize::ByteSize;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use prestage::model::Limits;
use serde::de::DeserializeOwned;

#[derive(clap::Args)]
pub struct LimitFlags {
    /// Limit memory, such as 4GiB [default: three quarters of the machine's]
    #[arg(long, value_name = "SIZE", help_heading = "Sandbox")]
    memory: Option<ByteSize>,
    /// Limit processor time [default: an equal share]
    #[arg(long, value_name = "CORES", help_heading = "Sandbox")]
    cpus: Option<f64>,
    /// Limit processes and threads [default: 8192]
    #[arg(long, value_name = "COUNT", help_heading = "Sandbox")]
    processes: Option<u64>,
}

impl From<LimitFlags> for Limits {
    fn from(LimitFlags { memory, cpus, processes }: LimitFlags) -> Self {
        Self { memory: memory.map(|size| size.as_u64()), cpus, processes }
    }
}

/// Parses a flag into an enum of the library, whose JSON has `_` where the flag has `-`.
pub fn one_of<T: DeserializeOwned + Clone + Send + Sync + 'static>(
    words: &'static [&'static str],
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(words).try_map(|word| serde_json::from_value(word.replace('-', "_").into()))
}
