//! What the store promises, checked on real files.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::Duration;

use jiff::Timestamp;
use prestage_model::{Event, EventKind, Launch, LaunchId, Secret, Status};
use prestage_store::{LaunchFilter, Store};
use serde_json::json;

const VALUE: &str = "tangerine-90417x";
const MINUTE: Duration = Duration::from_secs(60);

async fn open(dir: &Path) -> Store {
    Store::open(dir, &dir.join("key")).await.unwrap()
}

fn launch(number: u64, scope: &str, status: Status) -> Launch {
    serde_json::from_value(json!({
        "id": LaunchId::from_random(number), "status": status, "scope": scope, "image": "debian", "warm": false,
        "created": Timestamp::from_second(number as i64).unwrap(), "warnings": [], "work": "none",
    }))
    .unwrap()
}

fn event(seq: u64) -> Event {
    Event { seq, time: Timestamp::UNIX_EPOCH, kind: EventKind::Warning { message: format!("number {seq}") } }
}

async fn store_with_secret(dir: &Path) -> (Store, Launch) {
    let (store, launch) = (open(dir).await, launch(1, "a/b/c", Status::Ready));
    store.create_launch(&launch, &VALUE, &[("TOKEN".into(), Secret::new(VALUE))]).await.unwrap();
    (store, launch)
}

fn tamper(dir: &Path, sql: &str) {
    rusqlite::Connection::open(dir.join("prestage.db")).unwrap().execute_batch(sql).unwrap();
}

#[tokio::test]
async fn private_values_come_back_and_are_in_no_file() {
    let dir = tempfile::tempdir().unwrap();
    let (store, launch) = store_with_secret(dir.path()).await;
    store.add_launch_secret(&launch.id, "TOKEN", &Secret::new("rotated")).await.unwrap();
    store.save_launch(&launch, None::<&()>, &[]).await.unwrap();
    store.flush().await.unwrap();

    let store = open(dir.path()).await;
    assert_eq!(store.launch_detail::<String>(&launch.id).await.unwrap().unwrap(), VALUE);
    let both = [("TOKEN".to_owned(), Secret::new(VALUE)), ("TOKEN".to_owned(), Secret::new("rotated"))];
    assert_eq!(store.launch_secrets(&launch.id).await.unwrap(), both);
    for file in std::fs::read_dir(dir.path()).unwrap() {
        assert!(!String::from_utf8_lossy(&std::fs::read(file.unwrap().path()).unwrap()).contains(VALUE));
    }
    assert_eq!(dir.path().join("key").metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[tokio::test]
async fn a_value_moved_to_another_row_does_not_decrypt() {
    let dir = tempfile::tempdir().unwrap();
    let (store, launch) = store_with_secret(dir.path()).await;
    tamper(dir.path(), "UPDATE launch_secrets SET name = 'OTHER'");
    assert_eq!(store.launch_secrets(&launch.id).await.unwrap_err().code, "store.damaged");
}

#[tokio::test]
async fn a_lost_or_wrong_key_is_named_and_never_replaced() {
    let dir = tempfile::tempdir().unwrap();
    let (_, launch) = store_with_secret(dir.path()).await;
    let file = dir.path().join("key");
    let key = std::fs::read_to_string(&file).unwrap();

    std::fs::remove_file(&file).unwrap();
    let store = open(dir.path()).await;
    assert_eq!(store.launch_secrets(&launch.id).await.unwrap_err().code, "store.key");
    assert_eq!(store.launch(&launch.id).await.unwrap().as_ref(), Some(&launch));
    assert!(!file.exists());

    std::fs::write(&file, format!("{}=", "A".repeat(43))).unwrap();
    let refused = open(dir.path()).await.add_launch_secret(&launch.id, "NEW", &Secret::new(VALUE)).await.unwrap_err();
    assert!(refused.message.contains("another store's key"), "{refused}");

    std::fs::write(&file, format!("\u{feff}{}\r\n", key.trim())).unwrap();
    assert_eq!(open(dir.path()).await.launch_secrets(&launch.id).await.unwrap().len(), 1);
}

#[tokio::test]
async fn a_newer_store_is_refused() {
    let dir = tempfile::tempdir().unwrap();
    open(dir.path()).await;
    tamper(dir.path(), "UPDATE about SET version = version + 1");
    assert_eq!(Store::open(dir.path(), &dir.path().join("key")).await.err().unwrap().code, "store.newer");
}

#[tokio::test]
async fn a_save_that_fails_changes_nothing() {
    let dir = tempfile::tempdir().unwrap();
    let (store, ready) = store_with_secret(dir.path()).await;
    store.append_events(&ready.id, &[event(1), event(2)]).await.unwrap();
    let stopped = Launch { status: Status::Stopped, ..ready.clone() };
    store.save_launch(&stopped, Some(&"new"), &[event(3), event(2)]).await.unwrap_err();
    assert_eq!(store.launch(&ready.id).await.unwrap().unwrap().status, Status::Ready);
    assert_eq!(store.last_seq(&ready.id).await.unwrap(), 2);
    assert_eq!(store.events(&ready.id, 1, 10).await.unwrap(), [event(2)]);

    store.delete_launch(&ready.id).await.unwrap();
    assert_eq!(store.last_seq(&ready.id).await.unwrap(), 0);
    assert_eq!(store.launch_secrets(&ready.id).await.unwrap(), []);
}

#[tokio::test]
async fn launches_are_filtered_and_newest_first() {
    let dir = tempfile::tempdir().unwrap();
    let store = open(dir.path()).await;
    let all = [(1, "a/b/c", Status::Ready), (2, "a/b/d", Status::Failed), (3, "a/b-2/c", Status::Ready)];
    for (number, scope, status) in all {
        store.create_launch(&launch(number, scope, status), &(), &[]).await.unwrap();
    }
    let any = LaunchFilter::default;
    for (filter, expected) in [
        (any(), vec![3, 2, 1]),
        (LaunchFilter { limit: 2, ..any() }, vec![3, 2]),
        (LaunchFilter { statuses: vec![Status::Ready], ..any() }, vec![3, 1]),
        (LaunchFilter { scope: "a/b".parse().ok(), ..any() }, vec![2, 1]),
        (LaunchFilter { scope: "a/b/c".parse().ok(), ..any() }, vec![1]),
        (LaunchFilter { id_prefix: Some("20".into()), ..any() }, vec![2]),
        (LaunchFilter { id_prefix: Some("%".into()), ..any() }, vec![]),
    ] {
        let found = store.launches(filter.clone()).await.unwrap();
        assert_eq!(found.iter().map(|launch| launch.created.as_second()).collect::<Vec<_>>(), expected, "{filter:?}");
    }
}

#[tokio::test]
async fn a_lease_has_one_holder_until_it_runs_out() {
    let dir = tempfile::tempdir().unwrap();
    let store = open(dir.path()).await;
    assert!(store.acquire_lease("job", "a", MINUTE).await.unwrap());
    assert!(!store.acquire_lease("job", "b", MINUTE).await.unwrap());
    store.release_lease("job", "b").await.unwrap();
    assert_eq!(store.lease_holder("job").await.unwrap().unwrap(), "a");
    assert!(store.acquire_lease("job", "a", Duration::ZERO).await.unwrap());
    assert_eq!(store.lease_holder("job").await.unwrap(), None);
    assert!(store.acquire_lease("job", "b", MINUTE).await.unwrap());
    store.take_lease("job", "c", MINUTE).await.unwrap();
    assert_eq!(store.lease_holder("job").await.unwrap().unwrap(), "c");
}

#[tokio::test]
async fn twenty_connections_create_one_store_and_lose_nothing() {
    let dir = tempfile::tempdir().unwrap();
    let mut writers = tokio::task::JoinSet::new();
    for number in 0..20 {
        let dir = dir.path().to_owned();
        writers.spawn(async move {
            let (store, launch) = (open(&dir).await, launch(number, "a/b/c", Status::Ready));
            store.create_launch(&launch, &number, &[]).await.unwrap();
            for seq in 1..=20 {
                store.append_events(&launch.id, &[event(seq)]).await.unwrap();
            }
            store.tidy().await.unwrap();
        });
    }
    writers.join_all().await;
    let store = open(dir.path()).await;
    for number in 0..20 {
        let id = LaunchId::from_random(number);
        assert_eq!(store.launch_detail::<u64>(&id).await.unwrap(), Some(number));
        assert_eq!(store.events(&id, 0, 100).await.unwrap().len(), 20);
    }
    store.tidy().await.unwrap();
    assert!(dir.path().join("prestage.db-wal").metadata().unwrap().len() < 256 << 10);
}
