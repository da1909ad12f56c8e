use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};

/// The schema of a [`jiff::Timestamp`], which has none of its own: `#[schemars(with = "prestage_model::Time")]`.
pub struct Time;

impl JsonSchema for Time {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Time".into()
    }

    fn inline_schema() -> bool {
        true
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "string", "format": "date-time" })
    }
}
