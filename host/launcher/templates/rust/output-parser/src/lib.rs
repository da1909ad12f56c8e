//! Starts a step at each Gradle task.

use prestage_plugin_sdk::parser::{Event, Parser};
use prestage_plugin_sdk::{Trigger, export, needle};

#[derive(Default)]
pub struct Plugin;

impl Parser for Plugin {
    fn triggers(&self) -> Vec<Trigger> {
        vec![needle("> Task :")]
    }

    fn line(&mut self, line: &str) -> Option<Event> {
        let task = line.strip_prefix("> Task :")?.split(' ').next()?;
        Some(Event::Step(task.into()))
    }
}

export!(Plugin: parser);

#[test]
fn a_task_is_a_step() {
    assert_eq!(Plugin.line("> Task :jar UP-TO-DATE"), Some(Event::Step("jar".into())));
}
