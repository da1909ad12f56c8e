//! The OpenAPI 3.1 document, from the routes and the schemas of their types.

use schemars::SchemaGenerator;
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use super::fields::{Field, Object};
use super::idempotency::MAX_KEY_BYTES;
use super::problem::{self, Problem};
use super::route::Route;

pub fn document(routes: &[Route]) -> Value {
    let settings = SchemaSettings::draft2020_12().with(|it| it.definitions_path = "/components/schemas".into());
    let (mut generator, mut paths) = (settings.into_generator(), json!({}));
    for route in routes {
        paths[route.path][route.method.as_str().to_ascii_lowercase()] = operation(route, &mut generator);
    }
    let content = json!({ problem::MEDIA_TYPE: { "schema": generator.subschema_for::<Problem>() } });
    json!({
        "openapi": "3.1.0",
        "info": {
            "title": "Prestage",
            "version": env!("CARGO_PKG_VERSION"),
            "description": "Gives a coding agent a sandbox that is already set up.",
        },
        "security": [{ "token": [] }],
        "paths": paths,
        "components": {
            "schemas": generator.take_definitions(true),
            "responses": { "Problem": { "description": "A failure", "content": content } },
            "securitySchemes": { "token": { "type": "http", "scheme": "bearer" } },
        },
    })
}

fn operation(route: &Route, generator: &mut SchemaGenerator) -> Value {
    let (docs, fields) = route.fields.describe(generator);
    let (mut parameters, mut properties, mut required) = (Vec::new(), Object::new(), Vec::new());
    for Field { name, schema, is_required } in fields {
        if route.has_in_path(&name) {
            parameters.push(parameter(&name, "path", true, schema));
        } else if route.takes_json() {
            required.extend(is_required.then(|| name.clone()));
            properties.insert(name, schema);
        } else {
            parameters.push(parameter(&name, "query", is_required, schema));
        }
    }
    if route.takes_key {
        let about = "For a day, the same request with the same key gets the first answer and does nothing.";
        let schema = json!({ "type": "string", "minLength": 1, "maxLength": MAX_KEY_BYTES, "description": about });
        parameters.push(parameter("Idempotency-Key", "header", false, schema));
    }
    let mut responses = (route.answers)(generator);
    responses.insert("default".into(), json!({ "$ref": "#/components/responses/Problem" }));
    let subject = route.path.split('/').skip(2).find(|part| *part != "scopes" && !part.starts_with('{'));
    let about = route.about.unwrap_or(&docs).replace("[`", "`").replace("`]", "`");
    let mut operation = json!({
        "operationId": route.name,
        "tags": [subject.unwrap_or("scopes")],
        "description": about,
        "parameters": parameters,
        "responses": responses,
    });
    match route.role {
        Some(role) => operation["x-role"] = json!(role),
        None => operation["security"] = json!([]),
    }
    if route.takes_bytes {
        operation["requestBody"] = json!({ "content": { "application/octet-stream": { "schema": binary() } } });
    } else if !properties.is_empty() {
        let schema =
            json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false });
        operation["requestBody"] =
            json!({ "required": !required.is_empty(), "content": { "application/json": { "schema": schema } } });
    }
    operation
}

pub fn binary() -> Value {
    json!({ "type": "string", "format": "binary" })
}

/// A parameter cannot be null: it is left out.
fn parameter(name: &str, place: &str, is_required: bool, mut schema: Value) -> Value {
    if let Some(Value::Array(types)) = schema.get_mut("type") {
        types.retain(|kind| kind != "null");
        if let [kind] = &types[..] {
            schema["type"] = kind.clone();
        }
    }
    if let Some(Value::Array(choices)) = schema.get_mut("anyOf") {
        choices.retain(|choice| choice["type"] != "null");
    }
    let mut description = None;
    if let Some(schema) = schema.as_object_mut() {
        schema.retain(|_, value| !value.is_null());
        description = schema.remove("description");
    }
    let description = description.unwrap_or_else(|| "".into());
    json!({ "name": name, "in": place, "required": is_required, "description": description, "schema": schema })
}
