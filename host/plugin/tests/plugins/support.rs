use std::path::Path;
use std::sync::LazyLock;

use prestage_model::{EventKind, Outcome};
use prestage_plugin::{Inspector, PluginHost, PluginSet, Seen};

pub static HOST: LazyLock<PluginHost> =
    LazyLock::new(|| PluginHost::new(Path::new(env!("CARGO_TARGET_TMPDIR")).join("plugin-cache")));

/// Made here, so that no file holds something that looks like a live token.
pub fn github_token() -> String {
    format!("ghp_{}", "a1B2c3D4e5F6".repeat(3))
}

/// All that an inspector gave, with a mark in the text for each event.
#[derive(Default)]
pub struct Transcript {
    pub text: Vec<u8>,
    pub events: Vec<EventKind>,
}

impl Transcript {
    pub fn of(plugins: &PluginSet, chunks: &[&[u8]], code: i32) -> Self {
        let mut inspector = Inspector::new(&HOST, plugins).unwrap();
        let mut transcript = Self::default();
        for chunk in chunks {
            inspector.push(chunk, &mut |seen| transcript.add(seen));
        }
        inspector.finish(&Outcome::Exited { code }, &mut |seen| transcript.add(seen));
        transcript
    }

    pub fn add(&mut self, seen: Seen) {
        match seen {
            Seen::Text(text) => self.text.extend(text),
            Seen::Step { name, .. } => self.text.extend(format!("<step {name}>").bytes()),
            Seen::StepEnd => self.text.extend(b"<end>"),
            Seen::Stop(error) => self.text.extend(format!("<{error}>").bytes()),
            Seen::Event(event) => self.events.push(event),
        }
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.text).into()
    }
}

pub fn shown(plugins: &PluginSet, output: &str) -> String {
    Transcript::of(plugins, &[output.as_bytes()], 0).text()
}
