//! YAML with anchors, merge keys and Compose's tags.

use std::collections::{BTreeMap, BTreeSet};

use saphyr_parser::{Event, Parser, ScalarStyle, StrInput};

use crate::node::{Fault, MAX_DEPTH, too_deep};
use crate::{Merge, Node, Source, Value};

/// How many bytes anchors and aliases may copy in one document.
const MAX_COPIED: usize = 16 << 20;

struct Loader {
    file: &'static str,
    parser: Parser<'static, StrInput<'static>>,
    anchors: BTreeMap<usize, Node>,
    copied: usize,
}

pub(crate) fn parse(source: Source) -> Result<Node, Fault> {
    let parser = Parser::new_from_str(source.text);
    let mut loader = Loader { file: source.file, parser, anchors: BTreeMap::new(), copied: 0 };
    Ok(loader.node(0)?.unwrap_or(Node::new(source.file, 1, Value::Null)))
}

/// The bytes that a node takes, and how deep it nests.
fn measure(node: &Node) -> (usize, usize) {
    let add = |(bytes, depth): (usize, usize), (key, child): (usize, &Node)| {
        let inner = measure(child);
        (bytes + key + inner.0, depth.max(inner.1 + 1))
    };
    let own = (64, 0);
    match &node.value {
        Value::Null => own,
        Value::Text(text) => (own.0 + text.len(), 0),
        Value::List(items) => items.iter().map(|item| (0, item)).fold(own, add),
        Value::Map(entries) => entries.iter().map(|(key, item)| (key.len(), item)).fold(own, add),
    }
}

impl Loader {
    /// The next node, or none at the end of a collection.
    fn node(&mut self, depth: usize) -> Result<Option<Node>, Fault> {
        let (event, span) = loop {
            let Some(next) = self.parser.next_event() else { return Ok(None) };
            match next.map_err(|error| (error.marker().line() as u32, error.info().to_string()))? {
                (Event::StreamStart | Event::DocumentStart(_), _) => {}
                next => break next,
            }
        };
        let line = span.start.line() as u32;
        if depth > MAX_DEPTH {
            return Err(too_deep(line));
        }
        let (value, anchor, tag) = match event {
            Event::Alias(anchor) => {
                let node = self.anchors.get(&anchor).ok_or((line, "an alias refers to itself".into()))?.clone();
                self.charge(&node, line, depth)?;
                return Ok(Some(node));
            }
            Event::Scalar(text, style, anchor, tag) => {
                let null = style == ScalarStyle::Plain && matches!(&*text, "" | "~" | "null" | "Null" | "NULL");
                (if null { Value::Null } else { Value::Text(text.into_owned()) }, anchor, tag)
            }
            Event::SequenceStart(anchor, tag) => {
                let items = std::iter::from_fn(|| self.node(depth + 1).transpose());
                (Value::List(items.collect::<Result<_, _>>()?), anchor, tag)
            }
            Event::MappingStart(anchor, tag) => (self.mapping(depth + 1)?, anchor, tag),
            _ => return Ok(None),
        };
        let merge = match tag.as_ref().map(|tag| tag.suffix.as_str()) {
            Some("reset") => Merge::Reset,
            Some("override") => Merge::Override,
            _ => Merge::Usual,
        };
        let node = Node { file: self.file, line, value, merge };
        if anchor != 0 {
            self.charge(&node, line, depth)?;
            self.anchors.insert(anchor, node.clone());
        }
        Ok(Some(node))
    }

    fn mapping(&mut self, depth: usize) -> Result<Value, Fault> {
        let (mut entries, mut merged) = (Vec::new(), Vec::new());
        while let Some(key) = self.node(depth)? {
            let Some(value) = self.node(depth)? else { break };
            match key.text().unwrap_or_default() {
                "<<" => merged.extend(value.items().iter().flat_map(Node::entries).cloned()),
                name => entries.push((name.to_string(), Node { line: key.line, ..value })),
            }
        }
        if !merged.is_empty() {
            // A mapping's own keys win, and then those of the earlier alias.
            let mut taken: BTreeSet<String> = entries.iter().map(|(key, _)| key.clone()).collect();
            entries.extend(merged.into_iter().filter(|(key, _)| taken.insert(key.clone())));
        }
        Ok(Value::Map(entries))
    }

    fn charge(&mut self, node: &Node, line: u32, depth: usize) -> Result<(), Fault> {
        let (bytes, nesting) = measure(node);
        self.copied += bytes;
        if self.copied > MAX_COPIED {
            return Err((line, format!("its aliases expand to more than {} MiB", MAX_COPIED >> 20)));
        }
        if depth + nesting > MAX_DEPTH { Err(too_deep(line)) } else { Ok(()) }
    }
}
