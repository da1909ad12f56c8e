use prestage_wire::{
    Answer, FromRunner, Greeting, MAX_CHUNK, Place, Presence, Stream, Task, ToRunner, VERSION, WINDOW, frame,
};
use tokio::io::AsyncWriteExt;

use super::fuzz::{self, Rng, number};
use crate::runner::{CLIENTS_CALL, Call, Report, Runner, greeting};

/// A greeting and then messages that are mostly in order, as a sandbox that has subverted its runner might send them.
fn conversation(rng: &mut Rng) -> Vec<u8> {
    let place = |rng: &mut Rng| Place { written: if rng.bool() { 0 } else { number(rng) }, shown: number(rng) };
    let calls = (0..rng.usize(..4)).map(|_| (number(rng), place(rng))).collect();
    let greeting = Greeting { boot: number(rng), presence: Presence::Serving { replaced: None }, calls, begun: vec![] };
    let (mut bytes, mut offsets) = (Vec::new(), [0; 4]);
    frame::write(&mut bytes, &FromRunner::Hello { version: VERSION, greeting }, &[]).unwrap();
    for _ in 0..rng.usize(..12) {
        let (call, payload) = (rng.u64(..4), vec![b'x'; rng.usize(..20)]);
        let stream = fuzz::pick(rng, &[Stream::Stdout, Stream::Stderr]);
        let message = match rng.u8(..10) {
            0 => FromRunner::Output { call: number(rng), stream, offset: number(rng) },
            1 => FromRunner::InputTaken(call, number(rng)),
            2 => FromRunner::Done(call, Ok(Answer::Fingerprint(number(rng)))),
            3 => FromRunner::Done(call, Err("refused".into())),
            _ => {
                let offset = offsets[call as usize];
                offsets[call as usize] += payload.len() as u64;
                FromRunner::Output { call, stream, offset }
            }
        };
        frame::write(&mut bytes, &message, &payload).unwrap();
    }
    fuzz::damage(rng, &mut bytes);
    bytes
}

async fn expect_orderly_reports(mut call: Call) {
    let (mut next, mut is_done) = (call.from.written, false);
    while let Some(report) = call.next().await {
        match report {
            Report::Output { offset, bytes, .. } => {
                assert!(!is_done && offset == next && bytes.len() <= MAX_CHUNK);
                next += bytes.len() as u64;
                assert!(next - call.from.written <= 2 * WINDOW);
            }
            Report::InputTaken(offset) => assert_eq!(offset, 0, "no input was sent"),
            Report::Done(_) => assert!(!std::mem::replace(&mut is_done, true)),
        }
    }
}

#[test]
fn whatever_a_runner_sends_each_call_gets_its_output_in_order_and_ends() {
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    fuzz::cases(3000, |rng| {
        runtime.block_on(async {
            let (ours, mut theirs) = tokio::io::duplex(1 << 16);
            theirs.write_all(&conversation(rng)).await.and(theirs.shutdown().await).unwrap();
            let mut stream: Box<dyn prestage_sandbox::Duplex> = Box::new(ours);
            let Ok(greeting) = greeting(&mut stream).await else { return };
            let runner = Runner::new(stream, greeting);
            let mut calls: Vec<_> = runner.orphans().into_iter().filter_map(|id| runner.resume(id)).collect();
            calls.extend([runner.start(Task::Processes), runner.start(Task::Processes)]);
            for call in calls {
                expect_orderly_reports(call).await;
            }
        });
    });
}

#[test]
fn a_message_that_can_be_read_at_all_reads_the_same_when_it_is_written_again() {
    fn check<T: serde::Serialize + serde::de::DeserializeOwned>(bytes: &[u8]) {
        let Ok(message) = frame::decode::<T>(bytes) else { return };
        let written = frame::encode(&message).unwrap();
        assert_eq!(frame::encode(&frame::decode::<T>(&written).unwrap()).unwrap(), written);
    }
    fuzz::cases(20_000, |rng| {
        // Small numbers are the valid tags and lengths.
        let mut bytes: Vec<u8> = (0..rng.usize(..48)).map(|_| rng.u8(..20) >> rng.u8(..5)).collect();
        fuzz::damage(rng, &mut bytes);
        check::<FromRunner>(&bytes);
        check::<ToRunner>(&bytes);
    });
}

#[tokio::test]
async fn both_calls_end_even_if_a_greeting_has_made_them_share_an_id() {
    let calls = [CLIENTS_CALL - 1, CLIENTS_CALL].map(|id| (id, Place::default())).into();
    let greeting = Greeting { boot: 1, presence: Presence::Serving { replaced: None }, calls, begun: vec![] };
    let runner = Runner::new(Box::new(tokio::io::duplex(64).0), greeting);
    let (first, second) = (runner.resume(CLIENTS_CALL).unwrap(), runner.start(Task::Processes));
    expect_orderly_reports(first).await;
    expect_orderly_reports(second).await;
}
