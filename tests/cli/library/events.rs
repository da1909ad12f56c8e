use futures_util::{StreamExt, TryStreamExt};
use prestage::ErrorKind;
use prestage::calls::ShellCall;
use prestage::launch::{NewLaunch, ReadTimeline, Remove};
use prestage::model::{Event, EventKind, LaunchId};

use super::{builder, finish, runtime};
use crate::support::World;

#[test]
fn every_reader_gets_every_event_once_and_a_stalled_one_holds_nobody_up() {
    let (world, runtime) = (World::new(), runtime());
    let launcher = builder(&world).build();
    finish(&runtime, async {
        let id = launcher.run(NewLaunch::default()).await.unwrap().id;
        let mut stalled = launcher.events(&id, 0).await.unwrap();
        let first = stalled.next().await.unwrap().unwrap();
        let mut readers = Vec::new();
        for after in [0, 0, 2, 50] {
            let events = launcher.events(&id, after).await.unwrap();
            readers.push((after as usize, tokio::spawn(events.try_collect::<Vec<Event>>())));
        }
        for _ in 0..300 {
            launcher.run(ShellCall::new(&id, "true")).await.unwrap();
        }
        let unanswered = launcher.call(ShellCall::new(&id, "echo begun; sleep 600")).await;
        let mut unanswered = unanswered.unwrap();
        unanswered.next().await.unwrap();
        launcher.run(Remove { id: id.clone(), force: true }).await.unwrap();

        let rest: Vec<Event> = stalled.try_collect().await.unwrap();
        let timeline = launcher.run(ReadTimeline { id, after: 0, limit: None }).await.unwrap();
        assert_eq!(timeline.iter().filter(|event| matches!(event.kind, EventKind::CallFinished { .. })).count(), 301);
        assert_eq!([vec![first], rest].concat(), timeline);
        for (after, reader) in readers {
            assert_eq!(reader.await.unwrap().unwrap(), timeline[after..]);
        }
    });
}

#[test]
fn a_command_that_is_sent_on_hearing_ready_runs() {
    let (world, runtime) = (World::new(), runtime());
    let (launcher, (heard, mut ready)) = (builder(&world).build(), tokio::sync::mpsc::unbounded_channel());
    launcher
        .observe(move |id, event| {
            if matches!(event.kind, EventKind::Ready { .. }) {
                heard.send(id.clone()).unwrap();
            }
        })
        .unwrap();
    finish(&runtime, async {
        let call = async { launcher.run(ShellCall::new(&ready.recv().await.unwrap(), "echo up")).await };
        let (launch, answer) = tokio::try_join!(launcher.run(NewLaunch::default()), call).unwrap();
        assert_eq!(answer.stdout, b"up\n");
        launcher.run(Remove { id: launch.id, force: true }).await.unwrap();
    });
}

#[test]
fn a_stream_follows_a_keeper_in_another_process_through_a_stop() {
    let (world, runtime) = (World::new(), runtime());
    let (launcher, sandbox) = (builder(&world).build(), world.launch(&["--no-repo"]));
    let mut events = finish(&runtime, launcher.events(&sandbox.id.parse().unwrap(), 0)).unwrap();
    let mut until = |wanted: fn(&EventKind) -> bool| {
        finish(&runtime, async { while !wanted(&events.next().await.unwrap().unwrap().kind) {} });
    };
    until(|kind| matches!(kind, EventKind::Ready { .. }));
    sandbox.run("stop", &[]).ok();
    until(|kind| matches!(kind, EventKind::Stopped { .. }));
    sandbox.run("rm", &["--force"]).ok();
    until(|kind| *kind == EventKind::Removed);
    assert!(finish(&runtime, events.next()).is_none());

    let unknown = finish(&runtime, launcher.events(&LaunchId::from_random(7), 0));
    assert_eq!(unknown.err().unwrap().kind(), ErrorKind::NotFound);
}
