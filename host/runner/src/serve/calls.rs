//! Every call's unconfirmed output and result, and the connection that they go out on.

use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::os::unix::net::UnixStream;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use prestage_wire::{Answer, CONSOLE, CallId, FromRunner, Greeting, MAX_RUNS, Place, Stream, VERSION, WINDOW, frame};

use super::command::Control;

/// Small writes to one stream are kept together, up to this size.
const RUN_BYTES: usize = 64 << 10;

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
    consumed: Place,
    input_received: u64,
    input_taken: u64,
    /// Whether the present host has yet to ask for it.
    muted: bool,
    control: Option<Control>,
    result: Option<Result<Answer, String>>,
}

impl Host {
    /// With no host to hear it, the message waits in its call for the next one.
    fn send(&mut self, message: &FromRunner, payload: &[u8]) {
        self.0.take_if(|host| frame::write(host, message, payload).is_err());
    }
}

impl Call {
    fn is_full(&self) -> bool {
        self.sent - self.consumed.written >= WINDOW || self.unconfirmed.len() >= MAX_RUNS
    }

    fn tell(&self, host: &mut Host, message: &FromRunner, payload: &[u8]) {
        if !self.muted {
            host.send(message, payload);
        }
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

    /// Greets a new host with the calls that it can resume.
    pub fn connect(&self, stream: UnixStream, greet: impl FnOnce(Vec<(CallId, Place)>) -> Greeting) {
        let State { host, calls } = &mut *self.lock();
        *host = Host(Some(stream));
        calls.values_mut().for_each(|state| state.muted = true);
        let greeting = greet(calls.iter().map(|(call, state)| (*call, state.consumed)).collect());
        host.send(&FromRunner::Hello { version: VERSION, greeting }, &[]);
    }

    /// Tells the host all that its predecessor did not confirm.
    pub fn resume(&self, call: CallId) {
        let State { host, calls } = &mut *self.lock();
        let Some(state) = calls.get_mut(&call).filter(|state| state.muted) else { return };
        state.muted = false;
        for (stream, start, bytes) in &state.unconfirmed {
            let offset = state.consumed.written.max(*start);
            host.send(&FromRunner::Output { call, stream: *stream, offset }, &bytes[(offset - start) as usize..]);
        }
        if let Some(result) = &state.result {
            host.send(&FromRunner::Done(call, result.clone()), &[]);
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

    /// Passes on the part of the input that is new; a host that replaces another sends some of it again.
    pub fn input(&self, call: CallId, offset: u64, mut bytes: Vec<u8>) {
        let State { host, calls } = &mut *self.lock();
        let Some(state) = calls.get_mut(&call) else { return };
        let (is_end, known) = (bytes.is_empty(), state.input_received.saturating_sub(offset) as usize);
        if known > 0 {
            bytes.drain(..known.min(bytes.len()));
            state.tell(host, &FromRunner::InputTaken(call, state.input_taken), &[]);
        }
        state.input_received += bytes.len() as u64;
        if let Some(control) = state.control.as_mut().filter(|_| is_end || !bytes.is_empty()) {
            control.input(bytes);
        }
    }

    /// Whether the call's window has room, or gets some within this time.
    pub fn has_room(&self, call: CallId, patience: Duration) -> bool {
        let is_full = |state: &mut State| state.calls.get(&call).is_some_and(Call::is_full);
        !self
            .room
            .wait_timeout_while(self.lock(), patience, is_full)
            .unwrap_or_else(PoisonError::into_inner)
            .1
            .timed_out()
    }

    /// Waits for room in the call's window, and sends.
    pub fn output(&self, call: CallId, stream: Stream, bytes: Vec<u8>) {
        self.has_room(call, Duration::MAX);
        self.send(call, stream, bytes);
    }

    /// Sends at most a chunk of each stream since there last was room. Output of a call that is over is dropped.
    pub fn send(&self, call: CallId, stream: Stream, bytes: Vec<u8>) {
        let State { host, calls } = &mut *self.lock();
        if let Some(state) = calls.get_mut(&call).filter(|state| state.result.is_none()) {
            let offset = state.sent;
            state.tell(host, &FromRunner::Output { call, stream, offset }, &bytes);
            state.sent += bytes.len() as u64;
            match state.unconfirmed.back_mut() {
                Some((last, _, run)) if *last == stream && run.len() + bytes.len() <= RUN_BYTES => run.extend(bytes),
                _ => state.unconfirmed.push_back((stream, offset, bytes)),
            }
        }
    }

    pub fn sent(&self, call: CallId) -> u64 {
        self.lock().calls.get(&call).map_or(0, |state| state.sent)
    }

    pub fn input_taken(&self, call: CallId, bytes: usize) {
        let State { host, calls } = &mut *self.lock();
        if let Some(state) = calls.get_mut(&call) {
            state.input_taken += bytes as u64;
            state.tell(host, &FromRunner::InputTaken(call, state.input_taken), &[]);
        }
    }

    pub fn consumed(&self, call: CallId, place: Place) {
        let calls = &mut self.lock().calls;
        if let Some(state) = calls.get_mut(&call).filter(|it| (it.consumed.written..=it.sent).contains(&place.written))
        {
            state.consumed = place;
            let confirmed =
                state.unconfirmed.partition_point(|(_, start, bytes)| start + bytes.len() as u64 <= place.written);
            state.unconfirmed.drain(..confirmed);
        }
        self.room.notify_all();
    }

    pub fn finish(&self, call: CallId, result: io::Result<Answer>) {
        let State { host, calls } = &mut *self.lock();
        if let Some(state) = calls.get_mut(&call) {
            let result = result.map_err(|error| error.to_string());
            state.tell(host, &FromRunner::Done(call, result.clone()), &[]);
            state.result = Some(result);
            state.control = None;
        }
    }

    pub fn forget(&self, call: CallId) {
        self.lock().calls.remove(&call);
        self.room.notify_all();
    }
}
