//! Knows how long a sandbox has been left alone, and stops one that is past a time limit.

use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use parking_lot::Mutex;
use prestage_model::Result;

use super::Keeper;
use crate::background::TimeLimits;

/// How many requests are using the sandbox, and when the last ended. A new keeper starts the time afresh.
pub struct Activity(Arc<Mutex<(usize, Instant)>>);

pub struct Busy(Activity);

impl Default for Activity {
    fn default() -> Self {
        Self(Arc::new(Mutex::new((0, Instant::now()))))
    }
}

impl Activity {
    pub fn busy(&self) -> Busy {
        self.0.lock().0 += 1;
        Busy(Self(self.0.clone()))
    }

    fn idle_for(&self) -> Duration {
        let (users, since) = *self.0.lock();
        if users == 0 { since.elapsed() } else { Duration::ZERO }
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        let mut activity = self.0.0.lock();
        *activity = (activity.0 - 1, Instant::now());
    }
}

impl Keeper {
    pub(super) async fn enforce(&self, limits: TimeLimits) -> Result<()> {
        // Whoever has the turn is starting, stopping or looking into the sandbox. The next round will tell.
        let (Ok(_turn), Ok(live)) = (self.lifecycle.try_lock(), self.live()) else { return Ok(()) };
        let sandbox = self.sandbox()?;
        let running_for = Duration::try_from(Timestamp::now().duration_since(sandbox.ready)).unwrap_or_default();
        let Some(reason) = limits.passed(self.calls.activity.idle_for(), running_for) else { return Ok(()) };
        self.wind_down(&live, &sandbox).await;
        self.halt(&sandbox, &reason).await
    }
}
