//! The credential formats that the bundled leak policies know: vendors' tokens, passwords in URLs and private keys.

mod keys;
mod tokens;
mod urls;

use prestage_plugin_sdk::policy::Found;
use prestage_plugin_sdk::{Needle, Trigger, needle};

/// Finds credentials in the lines of one text, given in order.
#[derive(Default)]
pub struct Finder {
    keys: keys::Keys,
    tokens: tokens::Tokens,
}

impl Finder {
    /// The credentials in the next line.
    pub fn find<'a>(&mut self, line: &'a str) -> Vec<Found<'a>> {
        let mut found = Vec::new();
        self.keys.find(line, &mut found);
        self.tokens.find(line, &mut found);
        urls::find(line, &mut found);
        found
    }
}

/// What a line must hold for [`Finder`] to find anything in it.
pub fn triggers() -> Vec<Trigger> {
    let key = Needle { text: keys::NEEDLE.into(), also: None, following: keys::MAX_LINES };
    let url = Needle { text: "://".into(), also: Some("@".into()), following: 0 };
    tokens::prefixes().map(needle).chain([key, url].map(Trigger::Needle)).collect()
}

/// The same for files. Nearly every file holds `://`, so those are woken by the schemes of databases and brokers.
pub fn file_needles() -> Vec<String> {
    let schemes = ["postgres://", "postgresql://", "mysql://", "mongodb://", "mongodb+srv://", "rediss://", "amqps://"];
    tokens::prefixes().chain([keys::NEEDLE]).chain(schemes).map(Into::into).collect()
}

#[cfg(test)]
fn found_in(text: &str) -> Vec<(&'static str, &str)> {
    let mut finder = Finder::default();
    text.lines().flat_map(|line| finder.find(line)).map(|found| (found.kind, found.text)).collect()
}
