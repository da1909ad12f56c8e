//! One tree for JSON, TOML, YAML and XML, in which every value knows its line.

use std::ops::Index;

use jsonc_parser::ast;
use jsonc_parser::common::Ranged;
use prestage_plugin_sdk::detector::Evidence;
use toml::de::{DeTable, DeValue};

use crate::Source;

/// How deep a document may nest.
pub(crate) const MAX_DEPTH: usize = 64;

/// A value in a document. Looking up what is not there gives a null node, so lookups can be chained.
#[derive(Clone, Debug)]
pub struct Node {
    /// The document's path.
    pub file: &'static str,
    /// The line of its key, or else its own.
    pub line: u32,
    /// What it holds.
    pub value: Value,
    /// How it is laid over another.
    pub merge: Merge,
}

/// What a node holds. Numbers and booleans stay as they were written, so that version `3.10` is not `3.1`.
#[derive(Clone, Debug)]
pub enum Value {
    /// Nothing.
    Null,
    /// A scalar.
    Text(String),
    /// A sequence.
    List(Vec<Node>),
    /// A mapping. An XML element's keys may repeat, and its attributes' begin with `@`.
    Map(Vec<(String, Node)>),
}

/// Compose's YAML tags.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Merge {
    /// No tag.
    Usual,
    /// `!reset`.
    Reset,
    /// `!override`.
    Override,
}

/// Where and why a document is broken.
pub(crate) type Fault = (u32, String);

pub(crate) fn too_deep(line: u32) -> Fault {
    (line, format!("it nests more than {MAX_DEPTH} levels deep"))
}

pub(crate) static NULL: Node = Node::new("", 1, Value::Null);

impl Node {
    /// A node with no tag.
    pub const fn new(file: &'static str, line: u32, value: Value) -> Self {
        Self { file, line, value, merge: Merge::Usual }
    }

    /// This node as evidence.
    pub fn at(&self) -> Evidence {
        Evidence::new(self.file, self.line)
    }

    /// This node, if the document has it.
    pub fn found(&self) -> Option<&Self> {
        (!self.file.is_empty()).then_some(self)
    }

    /// Whether the document has this node.
    pub fn exists(&self) -> bool {
        self.found().is_some()
    }

    /// A scalar's text, or an XML element's.
    pub fn text(&self) -> Option<&str> {
        match &self.value {
            Value::Text(text) => Some(text),
            Value::Map(_) => self["#text"].text(),
            _ => None,
        }
    }

    /// Whether this is the given scalar, in any case.
    pub fn is(&self, text: &str) -> bool {
        self.text().is_some_and(|own| own.eq_ignore_ascii_case(text))
    }

    /// A sequence's items. Anything else but null is a sequence of one.
    pub fn items(&self) -> &[Node] {
        match &self.value {
            Value::Null => &[],
            Value::List(items) => items,
            _ => std::slice::from_ref(self),
        }
    }

    /// The texts of [`Node::items`].
    pub fn texts(&self) -> impl Iterator<Item = &str> {
        self.items().iter().filter_map(Node::text)
    }

    /// A mapping's entries.
    pub fn entries(&self) -> &[(String, Node)] {
        if let Value::Map(entries) = &self.value { entries } else { &[] }
    }

    /// This node and all below it, each with the key that it lies under.
    pub fn walk(&self) -> Vec<(&str, &Node)> {
        let (mut seen, mut pending) = (Vec::new(), vec![("", self)]);
        while let Some((key, node)) = pending.pop() {
            seen.push((key, node));
            if let Value::List(items) = &node.value {
                pending.extend(items.iter().rev().map(|item| (key, item)));
            }
            pending.extend(node.entries().iter().rev().map(|(key, node)| (key.as_str(), node)));
        }
        seen
    }

    /// Every node under this key, at any depth.
    pub fn all(&self, wanted: &str) -> Vec<&Node> {
        self.walk().into_iter().filter(|(key, _)| *key == wanted).map(|(_, node)| node).collect()
    }
}

impl Index<&str> for Node {
    type Output = Node;

    fn index(&self, key: &str) -> &Node {
        self.entries().iter().rfind(|(own, _)| own == key).map_or(&NULL, |(_, node)| node)
    }
}

/// Turns byte offsets into line numbers.
pub(crate) struct Lines {
    pub file: &'static str,
    ends: Vec<usize>,
}

impl Lines {
    pub fn of(source: Source) -> Self {
        Self { file: source.file, ends: source.text.match_indices('\n').map(|(at, _)| at).collect() }
    }

    pub fn at(&self, offset: usize) -> u32 {
        self.ends.partition_point(|end| *end < offset) as u32 + 1
    }
}

pub(crate) fn json(source: Source) -> Result<Node, Fault> {
    fn convert(value: &ast::Value, line: u32, lines: &Lines, depth: usize) -> Result<Node, Fault> {
        if depth > MAX_DEPTH {
            return Err(too_deep(line));
        }
        let child = |value, offset| convert(value, lines.at(offset), lines, depth + 1);
        let value = match value {
            ast::Value::NullKeyword(_) => Value::Null,
            ast::Value::StringLit(text) => Value::Text(text.value.to_string()),
            ast::Value::NumberLit(number) => Value::Text(number.value.into()),
            ast::Value::BooleanLit(flag) => Value::Text(flag.value.to_string()),
            ast::Value::Array(array) => {
                Value::List(array.elements.iter().map(|item| child(item, item.start())).collect::<Result<_, _>>()?)
            }
            ast::Value::Object(object) => {
                let entries =
                    object.properties.iter().map(|p| Ok((p.name.as_str().into(), child(&p.value, p.start())?)));
                Value::Map(entries.collect::<Result<_, Fault>>()?)
            }
        };
        Ok(Node::new(lines.file, line, value))
    }
    let lines = Lines::of(source);
    let options = jsonc_parser::ParseOptions {
        allow_missing_commas: false,
        allow_loose_object_property_names: false,
        ..Default::default()
    };
    let parsed = jsonc_parser::parse_to_ast(source.text, &Default::default(), &options)
        .map_err(|error| (lines.at(error.range().start), error.kind().to_string()))?;
    parsed.value.map_or(Ok(Node::new(source.file, 1, Value::Null)), |value| convert(&value, 1, &lines, 0))
}

pub(crate) fn toml(source: Source) -> Result<Node, Fault> {
    fn convert(value: &DeValue, line: u32, lines: &Lines, depth: usize) -> Result<Node, Fault> {
        if depth > MAX_DEPTH {
            return Err(too_deep(line));
        }
        let child = |value, offset| convert(value, lines.at(offset), lines, depth + 1);
        let value = match value {
            DeValue::String(text) => Value::Text(text.to_string()),
            DeValue::Integer(number) => Value::Text(number.as_str().into()),
            DeValue::Float(number) => Value::Text(number.as_str().into()),
            DeValue::Boolean(flag) => Value::Text(flag.to_string()),
            DeValue::Datetime(_) => Value::Null,
            DeValue::Array(items) => Value::List(
                items.iter().map(|item| child(item.get_ref(), item.span().start)).collect::<Result<_, _>>()?,
            ),
            DeValue::Table(table) => {
                let entries = table
                    .iter()
                    .map(|(key, item)| Ok((key.get_ref().to_string(), child(item.get_ref(), key.span().start)?)));
                Value::Map(entries.collect::<Result<_, Fault>>()?)
            }
        };
        Ok(Node::new(lines.file, line, value))
    }
    let lines = Lines::of(source);
    let table = DeTable::parse(source.text)
        .map_err(|error| (error.span().map_or(1, |span| lines.at(span.start)), error.message().to_string()))?;
    convert(&DeValue::Table(table.into_inner()), 1, &lines, 0)
}
