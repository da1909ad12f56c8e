//! Every call's unconfirmed output and result, and the connection that they go out on.

use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::os::unix::net::UnixStream;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use prestage_wire::{Answer, CONSOLE, CallId, FromRunner, Stream, VERSION, WINDOW, frame};

use super::command::Control;

pub struct Calls {
    state: Mutex<State>,
    room: Condvar,
}

struct State {
    host: Host,
    calls: BTreeMap<CallId, Call>,
}

struct Host(Option<UnixStream>);

#[derive(Default)]
struct Call {
    unconfirmed: VecDeque<(Stream, u64, Vec<u8>)>,
    sent: u64,
    consumed: u64,
    control: Option<Control>,
    result: Option<Result<Answer, String>>,
}

impl Host {
    /// With no host to hear it, the message waits in its call for the next one.
    fn send(&mut self, message: &FromRunner, payload: &[u8]) {
        self.0.take_if(|host| frame::write(host, message, payload).is_err());
    }
}

impl Calls {
    pub fn new() -> Self {
        let state = State { host: Host(None), calls: BTreeMap::from([(CONSOLE, Call::default())]) };
        Self { state: Mutex::new(state), room: Condvar::new() }
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Greets a new host and tells it all that its predecessor did not confirm.
    pub fn connect(&self, stream: UnixStream) {
        let State { host, calls } = &mut *self.lock();
        *host = Host(Some(stream));
        host.send(&FromRunner::Hello { version: VERSION, calls: calls.keys().copied().collect() }, &[]);
        for (&call, state) in calls.iter() {
            for (stream, start, bytes) in &state.unconfirmed {
                let offset = state.consumed.max(*start);
                host.send(&FromRunner::Output { call, stream: *stream, offset }, &bytes[(offset - start) as usize..]);
            }
            if let Some(result) = &state.result {
                host.send(&FromRunner::Done(call, result.clone()), &[]);
            }
        }
    }

    /// False if the call is known, and so must not run again.
    pub fn begin(&self, call: CallId) -> bool {
        let calls = &mut self.lock().calls;
        !calls.contains_key(&call) && calls.insert(call, Call::default()).is_none()
    }

    pub fn set_control(&self, call: CallId, control: Control) {
        if let Some(state) = self.lock().calls.get_mut(&call) {
            state.control = Some(control);
        }
    }

    pub fn control(&self, call: CallId, act: impl FnOnce(&mut Control)) {
        if let Some(control) = self.lock().calls.get_mut(&call).and_then(|state| state.control.as_mut()) {
            act(control);
        }
    }

    /// Waits for room in the call's window. Output of a call that has ended or been forgotten is dropped.
    pub fn output(&self, call: CallId, stream: Stream, bytes: Vec<u8>) {
        let is_full = |state: &mut State| state.calls.get(&call).is_some_and(|it| it.sent - it.consumed >= WINDOW);
        let State { host, calls } =
            &mut *self.room.wait_while(self.lock(), is_full).unwrap_or_else(PoisonError::into_inner);
        if let Some(state) = calls.get_mut(&call).filter(|state| state.result.is_none()) {
            let offset = state.sent;
            host.send(&FromRunner::Output { call, stream, offset }, &bytes);
            state.sent += bytes.len() as u64;
            state.unconfirmed.push_back((stream, offset, bytes));
        }
    }

    pub fn sent(&self, call: CallId) -> u64 {
        self.lock().calls.get(&call).map_or(0, |state| state.sent)
    }

    pub fn input_taken(&self, call: CallId, bytes: usize) {
        self.lock().host.send(&FromRunner::InputTaken(call, bytes as u64), &[]);
    }

    pub fn consumed(&self, call: CallId, offset: u64) {
        if let Some(state) = self.lock().calls.get_mut(&call) {
            state.consumed = offset.clamp(state.consumed, state.sent);
            let confirmed =
                state.unconfirmed.partition_point(|(_, start, bytes)| start + bytes.len() as u64 <= state.consumed);
            state.unconfirmed.drain(..confirmed);
        }
        self.room.notify_all();
    }

    pub fn finish(&self, call: CallId, result: io::Result<Answer>) {
        let State { host, calls } = &mut *self.lock();
        if let Some(state) = calls.get_mut(&call) {
            let result = result.map_err(|error| error.to_string());
            host.send(&FromRunner::Done(call, result.clone()), &[]);
            state.result = Some(result);
            state.control = None;
        }
    }

    pub fn forget(&self, call: CallId) {
        self.lock().calls.remove(&call);
        self.room.notify_all();
    }
}
