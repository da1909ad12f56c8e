//! What has come for one call and waits to be read. A sandbox is not trusted, so all of it is held to the window.

use std::collections::VecDeque;
use std::io;

use parking_lot::Mutex;
use prestage_wire::{MAX_CHUNK, MAX_RUNS, Place, Stream, WINDOW};
use tokio::sync::Notify;

use super::Report;

/// A runner looks for room before it sends a chunk of each stream.
const MAX_AHEAD: u64 = WINDOW + 2 * MAX_CHUNK as u64;

#[derive(Default)]
pub struct Route {
    state: Mutex<State>,
    arrived: Notify,
}

#[derive(Default)]
struct State {
    reports: VecDeque<Report>,
    is_over: bool,
    received: u64,
    /// The confirmation that waits to be written, and the last that was.
    to_confirm: Option<Place>,
    confirmed: u64,
    input_written: u64,
    input_taken: Option<u64>,
}

impl Route {
    pub fn starting_at(offset: u64) -> Self {
        Self { state: Mutex::new(State { received: offset, confirmed: offset, ..State::default() }), ..Self::default() }
    }

    /// An error means that the runner has broken the protocol.
    pub fn output(&self, stream: Stream, offset: u64, bytes: Vec<u8>) -> io::Result<()> {
        let mut state = self.state.lock();
        let end = offset.saturating_add(bytes.len() as u64);
        let fits = bytes.len() <= MAX_CHUNK && end.saturating_sub(state.confirmed) <= MAX_AHEAD;
        if !fits
            || offset != state.received
            || end > u64::MAX / 4
            || state.is_over
            || state.reports.len() > 2 * MAX_RUNS
        {
            return Err(io::ErrorKind::InvalidData.into());
        }
        state.received = end;
        match state.reports.back_mut() {
            Some(Report::Output { stream: last, bytes: run, .. })
                if *last == stream && run.len() + bytes.len() <= MAX_CHUNK =>
            {
                run.extend(bytes);
            }
            _ => state.reports.push_back(Report::Output { stream, offset, bytes }),
        }
        self.arrived.notify_one();
        Ok(())
    }

    /// A runner that claims more than it was given would make room for input that nothing reads.
    pub fn input_taken(&self, offset: u64) {
        let mut state = self.state.lock();
        state.input_taken = Some(offset.min(state.input_written));
        self.arrived.notify_one();
    }

    pub fn input_written(&self, offset: u64) {
        self.state.lock().input_written = offset;
    }

    /// Nothing follows but this, if anything.
    pub fn end(&self, last: Option<Report>) {
        let mut state = self.state.lock();
        if !std::mem::replace(&mut state.is_over, true) {
            state.reports.extend(last);
        }
        self.arrived.notify_one();
    }

    /// Whether the writer has to be told; otherwise it will find this in place of an earlier one.
    pub fn confirm(&self, place: Place) -> bool {
        self.state.lock().to_confirm.replace(place).is_none()
    }

    /// Opens the window, now that the confirmation is being written.
    pub fn confirmation(&self) -> Option<Place> {
        let mut state = self.state.lock();
        state.to_confirm.take().inspect(|place| state.confirmed = state.confirmed.max(place.written))
    }

    pub async fn next(&self) -> Option<Report> {
        loop {
            {
                let mut state = self.state.lock();
                let report = state.input_taken.take().map(Report::InputTaken).or_else(|| state.reports.pop_front());
                if report.is_some() || state.is_over {
                    return report;
                }
            }
            self.arrived.notified().await;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn accepted(route: &Route, from: u64, size: usize, stream: impl Fn(u64) -> Stream) -> u64 {
        let sent = (from..).step_by(size).take_while(|at| route.output(stream(*at), *at, vec![0; size]).is_ok());
        sent.count() as u64 * size as u64
    }

    #[test]
    fn a_runner_that_ignores_the_window_is_cut_off() {
        let route = Route::default();
        assert_eq!(accepted(&route, 0, MAX_CHUNK, |_| Stream::Stdout), MAX_AHEAD);
        route.confirm(Place { written: WINDOW, shown: 0 });
        assert_eq!(accepted(&route, MAX_AHEAD, MAX_CHUNK, |_| Stream::Stdout), 0, "it has not read the confirmation");
        route.confirmation();
        assert_eq!(accepted(&route, MAX_AHEAD, MAX_CHUNK, |_| Stream::Stdout), WINDOW);
    }

    #[test]
    fn tiny_messages_cannot_cost_more_than_the_window() {
        let alternating = |at: u64| if at.is_multiple_of(2) { Stream::Stdout } else { Stream::Stderr };
        assert_eq!(accepted(&Route::default(), 0, 1, alternating), 2 * MAX_RUNS as u64 + 1);
    }
}
