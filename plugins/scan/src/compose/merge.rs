//! How one Compose file is laid over another, as far as it bears on what a scan reports.

use std::collections::BTreeMap;

use manifests::{Merge, Node, Value};

/// Lists that replace the earlier one; all others add to it.
const REPLACED: [&str; 3] = ["command", "entrypoint", "test"];

pub type Entries = Vec<(String, Node)>;

pub fn into_entries(node: Node) -> Entries {
    if let Value::Map(entries) = node.value { entries } else { Vec::new() }
}

/// Gives a service's `environment` and `env_file` one form each, so that they merge.
pub fn normalize(service: &mut Node) {
    let Value::Map(entries) = &mut service.value else { return };
    for (key, node) in entries {
        match (key.as_str(), &node.value) {
            ("environment", Value::List(items)) => {
                let entry = |item: &Node| {
                    let (name, value) = item.text()?.split_once('=')?;
                    Some((name.into(), Node::new(item.file, item.line, Value::Text(value.into()))))
                };
                node.value = Value::Map(items.iter().filter_map(entry).collect());
            }
            ("env_file", Value::Text(_)) => node.value = Value::List(vec![node.clone()]),
            _ => {}
        }
    }
}

pub fn lay_over(base: &mut Entries, new: Entries) {
    let mut places: BTreeMap<String, usize> = base.iter().map(|(key, _)| key.clone()).zip(0..).collect();
    for (key, mut node) in new {
        let Some(&place) = places.get(&key) else {
            if let Value::Map(entries) = &mut node.value {
                entries.retain(|(_, inner)| inner.merge != Merge::Reset);
            }
            places.insert(key.clone(), base.len());
            base.push((key, node));
            continue;
        };
        let earlier = &mut base[place].1;
        match (&mut earlier.value, node.merge, node.value) {
            (_, Merge::Usual, Value::Null) => {}
            (Value::Map(entries), Merge::Usual, Value::Map(new)) => lay_over(entries, new),
            (Value::List(items), Merge::Usual, Value::List(new)) if !REPLACED.contains(&key.as_str()) => {
                items.extend(new)
            }
            (_, _, value) => *earlier = Node { value, ..node },
        }
    }
    base.retain(|(_, node)| node.merge != Merge::Reset);
    base.iter_mut().for_each(|(_, node)| node.merge = Merge::Usual);
}
