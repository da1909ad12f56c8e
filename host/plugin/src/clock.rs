//! Lets running plugins notice their deadline, with no thread while none is running.

use std::sync::Arc;
use std::time::Duration;
use std::{io, thread};

use parking_lot::Mutex;
use rustix::time::{ClockId, clock_gettime};
use wasmtime::Engine;

const TICK: Duration = Duration::from_millis(25);

/// The processor time that this thread has used. Deadlines count this, so a busy machine fails no plugin.
pub(crate) fn thread_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}

#[derive(Default)]
struct Activity {
    calls: usize,
    ticking: bool,
}

/// Advances an engine's epoch for as long as calls are under way.
#[derive(Clone, Default)]
pub(crate) struct Clock(Arc<Mutex<Activity>>);

/// A call under way.
pub(crate) struct Running<'a>(&'a Clock);

impl Clock {
    pub(crate) fn run(&self, engine: &Engine) -> io::Result<Running<'_>> {
        let mut activity = self.0.lock();
        if !activity.ticking {
            let (clock, engine) = (self.clone(), engine.clone());
            thread::Builder::new().name("plugin-clock".into()).spawn(move || clock.tick(&engine))?;
            activity.ticking = true;
        }
        activity.calls += 1;
        Ok(Running(self))
    }

    fn tick(&self, engine: &Engine) {
        loop {
            thread::sleep(TICK);
            let mut activity = self.0.lock();
            if activity.calls == 0 {
                activity.ticking = false;
                return;
            }
            engine.increment_epoch();
        }
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        self.0.0.lock().calls -= 1;
    }
}
