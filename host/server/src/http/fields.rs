//! Gathers a request's fields from its path, query and body, by what the schema of its type says of them.

use prestage::{Error, Result};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::route::Route;

pub type Object = Map<String, Value>;

type Describe = fn(&mut SchemaGenerator) -> Schema;

/// The fields of one route.
pub struct Fields {
    /// The request's type, and then those of its options.
    types: Vec<Describe>,
    /// The schema of each field that a client may give.
    open: Object,
    options: Vec<String>,
    presets: Object,
}

/// A field, for the OpenAPI document.
pub struct Field {
    pub name: String,
    pub schema: Value,
    pub is_required: bool,
}

fn properties(schema: &Schema) -> Object {
    schema.get("properties").and_then(Value::as_object).cloned().unwrap_or_default()
}

impl Fields {
    pub fn of<T: JsonSchema>() -> Self {
        let open = properties(&T::json_schema(&mut SchemaGenerator::default()));
        Self { types: vec![T::json_schema], open, options: Vec::new(), presets: Object::new() }
    }

    pub fn add_options<T: JsonSchema>(&mut self) {
        let Self { types, open, .. } = Self::of::<T>();
        self.types.extend(types);
        self.options.extend(open.keys().cloned());
        self.open.extend(open);
    }

    pub fn preset(&mut self, values: Value, stay_open: bool) {
        let Value::Object(values) = values else { panic!("presets are an object") };
        self.open.retain(|name, _| stay_open || !values.contains_key(name));
        self.presets.extend(values);
    }

    /// The docs of the request's type, and its fields.
    pub fn describe(&self, generator: &mut SchemaGenerator) -> (String, Vec<Field>) {
        let schemas: Vec<_> = self.types.iter().map(|describe| describe(generator)).collect();
        let field = |name: &String| {
            let owner = schemas.iter().rfind(|schema| properties(schema).contains_key(name))?;
            let mut schema = properties(owner).remove(name)?;
            let preset = self.presets.get(name).filter(|_| !self.options.contains(name));
            if let Some((schema, preset)) = schema.as_object_mut().zip(preset) {
                schema.insert("default".into(), preset.clone());
            }
            let required = owner.get("required").and_then(Value::as_array);
            let is_required = preset.is_none() && required.is_some_and(|names| names.iter().any(|it| it == name));
            Some(Field { name: name.clone(), schema, is_required })
        };
        let docs = schemas[0].get("description").and_then(Value::as_str).unwrap_or_default();
        (docs.into(), self.open.keys().filter_map(field).collect())
    }

    /// The names of the fields that a client may give, and of those inside them.
    pub fn names(&self) -> Vec<String> {
        let mut generator = SchemaGenerator::default();
        self.describe(&mut generator);
        let inner = generator.definitions().values().filter_map(|schema| schema.get("properties")?.as_object());
        inner.chain([&self.open]).flat_map(Map::keys).cloned().collect()
    }

    /// Adds a field that came as text.
    fn add_text(&self, given: &mut Object, name: String, text: String) -> Result<()> {
        // These are names, ids and paths, and PostgreSQL fails a query whose text has one.
        if text.contains('\0') {
            return Err(invalid(format!("`{name:.40}` holds a NUL byte")));
        }
        let types = self.open.get(&name).and_then(|schema| schema.get("type"));
        let is = |kind: &str| types.is_some_and(|it| it == kind || it.get(0).is_some_and(|first| first == kind));
        if is("array") {
            if let Value::Array(items) = given.entry(name).or_insert_with(|| Value::Array(Vec::new())) {
                items.push(text.into());
            }
            return Ok(());
        }
        let parsed = (is("boolean") || is("integer")).then(|| text.parse::<Value>().ok()).flatten();
        match given.insert(name.clone(), parsed.filter(|value| !value.is_null()).unwrap_or(text.into())) {
            Some(_) => Err(invalid(format!("`{name}` is given twice"))),
            None => Ok(()),
        }
    }
}

/// The fields of the route's request, and those of its options.
pub fn gather(
    route: &Route,
    path: Vec<(String, String)>,
    query: Vec<(String, String)>,
    json: &[u8],
) -> Result<(Object, Object)> {
    let Fields { open, options, presets, .. } = &route.fields;
    let mut given = Object::new();
    if route.takes_json() {
        if let Some((name, _)) = query.first() {
            return Err(invalid(format!("`{name:.40}` is in the query")).hint("this route takes its fields as JSON"));
        }
        given = parse_body(json)?;
    }
    for (name, text) in query {
        route.fields.add_text(&mut given, name, text)?;
    }
    let is_open = |name: &&String| open.contains_key(*name) && !route.has_in_path(name);
    if let Some(name) = given.keys().find(|name| !is_open(name)) {
        let known = open.keys().filter(is_open).map(String::as_str).collect::<Vec<_>>().join(", ");
        let known = if known.is_empty() { "none" } else { &known };
        return Err(invalid(format!("this route has no field `{name:.40}`")).hint(format!("it takes {known}")));
    }
    for (name, text) in path {
        let text = if name == "scope" { text.replace(':', "/") } else { text };
        route.fields.add_text(&mut given, name, text)?;
    }
    let options = options.iter().filter_map(|name| given.remove_entry(name)).collect();
    for (name, value) in presets {
        given.entry(name).or_insert_with(|| value.clone());
    }
    Ok((given, options))
}

fn parse_body(json: &[u8]) -> Result<Object> {
    let json = json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json);
    if json.trim_ascii().is_empty() {
        return Ok(Object::new());
    }
    match serde_json::from_slice(json) {
        Ok(Value::Object(fields)) => Ok(fields),
        Ok(_) => Err(invalid("the body is not a JSON object")),
        Err(cause) => Err(invalid(format!("the body is not JSON: {cause}"))),
    }
}

/// Refuses a field that would be ignored, since a slip in a setting's name must not pass for its default.
pub fn read<T: DeserializeOwned>(fields: Object) -> Result<T> {
    let mut unknown = None;
    let mut note = |path: serde_ignored::Path<'_>| unknown = Some(path.to_string().replace(".?", ""));
    let read = serde_path_to_error::deserialize(serde_ignored::Deserializer::new(Value::Object(fields), &mut note));
    let hint = "/openapi.json describes each field";
    match (read, unknown) {
        (_, Some(path)) => Err(invalid(format!("this route has no field `{path:.80}`")).hint(hint)),
        (Ok(request), None) => Ok(request),
        (Err(error), None) => {
            let (path, cause) = (error.path().to_string(), error.inner().to_string());
            // What comes before this quotes the value, which may be a secret in the wrong place.
            let message = match cause.rsplit_once(", expected ") {
                Some((_, "struct Duration")) => format!(r#"`{path:.80}` must be like {{"secs": 90, "nanos": 0}}"#),
                Some((_, "a boolean")) => format!("`{path:.80}` must be a boolean: true or false"),
                Some((found, expected)) if found.starts_with("unknown variant") => {
                    format!(r#"`{path:.80}` must be {expected}; one that takes a value is written {{"NAME": VALUE}}"#)
                }
                Some((_, expected)) => format!("`{path:.80}` must be {expected}"),
                None if path == "." => format!("{cause:.300}"),
                None => format!("`{path:.80}`: {cause:.300}"),
            };
            Err(invalid(message).hint(hint))
        }
    }
}

pub fn invalid(message: impl Into<String>) -> Error {
    Error::new("http.request", message)
}
