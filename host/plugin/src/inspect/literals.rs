//! Finds every occurrence of many literals, overlapping ones too, at the speed of a vector search.

use std::collections::BTreeMap;

use aho_corasick::{AhoCorasick, Input, MatchKind};

/// Past this many patterns, aho-corasick gives up its vector search.
const PATTERNS_PER_SEARCH: usize = 64;
/// The vector search looks at no more of a pattern than this.
const ANCHOR_BYTES: usize = 4;

pub(super) struct Literals {
    texts: Vec<Vec<u8>>,
    searches: Vec<Search>,
}

/// The literals that may be at a match of an anchor, and how far before it each starts.
type Candidates = Vec<(usize, usize)>;

struct Search {
    anchors: AhoCorasick,
    /// One for each anchor.
    candidates: Vec<Candidates>,
}

impl Literals {
    pub(super) fn new(texts: &[&[u8]]) -> Self {
        let mut by_anchor: BTreeMap<&[u8], Candidates> = BTreeMap::new();
        for (index, text) in texts.iter().enumerate() {
            let windows = text.windows(ANCHOR_BYTES.min(text.len())).enumerate();
            if let Some((offset, anchor)) = windows.min_by_key(|(_, anchor)| anchor.iter().map(commonness).sum::<u32>())
            {
                by_anchor.entry(anchor).or_default().push((index, offset));
            }
        }
        let mut anchors: Vec<_> = by_anchor.into_iter().collect();
        // One short anchor makes the whole search look at fewer bytes and stop far more often, so each length has its own.
        anchors.sort_by_key(|(anchor, _)| anchor.len());
        let search = |group: &[(&[u8], Candidates)]| Search {
            anchors: AhoCorasick::builder()
                .match_kind(MatchKind::LeftmostFirst)
                .build(group.iter().map(|(anchor, _)| anchor))
                .expect("a few short patterns fit"),
            candidates: group.iter().map(|(_, literals)| literals.clone()).collect(),
        };
        let by_length = anchors.chunk_by(|(one, _), (other, _)| one.len() == other.len());
        let searches = by_length.flat_map(|anchors| anchors.chunks(PATTERNS_PER_SEARCH)).map(search).collect();
        Self { texts: texts.iter().map(|text| text.to_vec()).collect(), searches }
    }

    /// Calls `found` with a literal's index and start; for each literal, from first to last.
    pub(super) fn each(&self, text: &[u8], mut found: impl FnMut(usize, usize)) {
        for search in &self.searches {
            let mut input = Input::new(text);
            while let Some(anchor) = search.anchors.find(input.clone()) {
                for &(index, offset) in &search.candidates[anchor.pattern().as_usize()] {
                    if let Some(start) = anchor.start().checked_sub(offset)
                        && text[start..].starts_with(&self.texts[index])
                    {
                        found(index, start);
                    }
                }
                input.set_start(anchor.start() + 1);
            }
        }
    }
}

/// Roughly how often build output holds a byte.
fn commonness(byte: &u8) -> u32 {
    match byte {
        b' ' | b'e' | b't' | b'a' | b'o' | b'i' | b'n' | b's' | b'r' => 4,
        b'j' | b'k' | b'q' | b'x' | b'y' | b'z' | b'_' => 2,
        b'a'..=b'z' | b'0'..=b'9' | b'.' | b'/' | b'-' => 3,
        _ => 1,
    }
}
