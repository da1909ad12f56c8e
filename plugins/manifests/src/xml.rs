//! XML as nested mappings. Entities that a document defines are never expanded.

use quick_xml::events::{BytesStart, Event};

use crate::node::{Fault, Lines, MAX_DEPTH, too_deep};
use crate::{Node, Source, Value};

#[derive(Default)]
struct Element {
    name: String,
    line: u32,
    entries: Vec<(String, Node)>,
    text: String,
}

impl Element {
    fn open(tag: &BytesStart, file: &'static str, line: u32) -> Self {
        let attributes = tag.html_attributes().flatten().map(|attribute| {
            (format!("@{}", attribute.key.0), Node::new(file, line, Value::Text(attribute.value.into_owned())))
        });
        Self { name: tag.name().0.into(), line, entries: attributes.collect(), text: String::new() }
    }

    fn close(mut self, file: &'static str) -> (String, Node) {
        if !self.text.trim().is_empty() {
            self.entries.push(("#text".into(), Node::new(file, self.line, Value::Text(self.text.trim().into()))));
        }
        (self.name, Node::new(file, self.line, Value::Map(self.entries)))
    }
}

/// The root element.
pub(crate) fn parse(source: Source) -> Result<Node, Fault> {
    let (file, lines) = (source.file, Lines::of(source));
    let mut reader = quick_xml::Reader::from_str(source.text);
    reader.config_mut().expand_empty_elements = true;
    let (mut current, mut parents) = (Element::default(), Vec::new());
    loop {
        let line = lines.at(reader.buffer_position() as usize);
        match reader.read_event().map_err(|error| (line, error.to_string()))? {
            Event::Start(_) if parents.len() >= MAX_DEPTH => return Err(too_deep(line)),
            Event::Start(tag) => parents.push(std::mem::replace(&mut current, Element::open(&tag, file, line))),
            Event::End(_) => {
                let closed = std::mem::replace(&mut current, parents.pop().unwrap_or_default()).close(file);
                if parents.is_empty() {
                    return Ok(closed.1);
                }
                current.entries.push(closed);
            }
            Event::Text(text) => current.text.push_str(&text),
            Event::CData(text) => current.text.push_str(&text),
            Event::Eof if parents.is_empty() => return Ok(Node::new(file, 1, Value::Null)),
            Event::Eof => return Err((current.line, format!("<{}> is never closed", current.name))),
            _ => {}
        }
    }
}
