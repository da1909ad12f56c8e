//! The tests that run on each database.

use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use prestage_model::{Launch, LaunchId, Secret, Status};
use prestage_store::{FileChange, LaunchFilter, Store, StoredVariable, Stretch};

use crate::{MINUTE, Place, event, launch, settings};

const VALUE: &str = "tangerine-90417x";

macro_rules! on_both {
    ($($test:ident),* $(,)?) => {
        mod sqlite {
            $(#[tokio::test] async fn $test() { super::$test(crate::Place::new(None)).await })*
        }
        #[cfg(feature = "postgres")]
        mod postgres {
            $(#[tokio::test] async fn $test() { super::$test(crate::Place::on_postgres()).await })*
        }
    };
}

on_both!(
    private_values_come_back_and_are_in_no_file,
    a_value_moved_to_another_row_does_not_decrypt,
    a_lost_or_wrong_key_is_named_and_never_replaced,
    a_newer_store_is_refused,
    a_save_that_fails_changes_nothing,
    launches_are_filtered_and_newest_first,
    a_lease_has_one_holder_until_it_runs_out,
    twenty_connections_create_one_store_and_lose_nothing,
    edits_that_read_and_then_write_take_turns,
    an_edit_outlives_a_failed_statement_and_ends_if_it_is_dropped,
    any_text_comes_back_and_sorts_by_its_bytes,
    a_file_grows_by_pieces_and_forgets_its_start,
);

async fn store_with_secret(place: &Place) -> (Store, Launch) {
    let (store, launch) = (place.open().await, launch(1, "a/b/c", Status::Ready));
    store.create_launch(&launch, &VALUE, &[("TOKEN".into(), Secret::new(VALUE))]).await.unwrap();
    (store, launch)
}

async fn private_values_come_back_and_are_in_no_file(place: Place) {
    let (store, launch) = store_with_secret(&place).await;
    store.add_launch_secret(&launch.id, "TOKEN", &Secret::new("rotated")).await.unwrap();
    store.save_launch(&launch, None::<&()>, None::<&()>, &[]).await.unwrap();
    store.flush().await.unwrap();

    let store = place.open().await;
    assert_eq!(store.launch_detail::<String>(&launch.id).await.unwrap().unwrap(), VALUE);
    let both = [("TOKEN".to_owned(), Secret::new(VALUE)), ("TOKEN".to_owned(), Secret::new("rotated"))];
    assert_eq!(store.launch_secrets(&launch.id).await.unwrap(), both);
    for file in std::fs::read_dir(place.dir.path()).unwrap() {
        assert!(!String::from_utf8_lossy(&std::fs::read(file.unwrap().path()).unwrap()).contains(VALUE));
    }
    assert_eq!(place.key().metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

async fn a_value_moved_to_another_row_does_not_decrypt(place: Place) {
    let (store, launch) = store_with_secret(&place).await;
    place.tamper("UPDATE launch_secrets SET name = 'OTHER'");
    assert_eq!(store.launch_secrets(&launch.id).await.unwrap_err().code, "store.damaged");
}

async fn a_lost_or_wrong_key_is_named_and_never_replaced(place: Place) {
    let (_, launch) = store_with_secret(&place).await;
    let file = place.key();
    let key = std::fs::read_to_string(&file).unwrap();

    std::fs::remove_file(&file).unwrap();
    let store = place.open().await;
    assert_eq!(store.launch_secrets(&launch.id).await.unwrap_err().code, "store.key");
    assert_eq!(store.launch(&launch.id).await.unwrap().as_ref(), Some(&launch));
    assert!(!file.exists());

    std::fs::write(&file, format!("{}=", "A".repeat(43))).unwrap();
    let refused = place.open().await.add_launch_secret(&launch.id, "NEW", &Secret::new(VALUE)).await.unwrap_err();
    assert!(refused.message.contains("another store's key"), "{refused}");

    std::fs::write(&file, format!("\u{feff}{}\r\n", key.trim())).unwrap();
    assert_eq!(place.open().await.launch_secrets(&launch.id).await.unwrap().len(), 1);
}

async fn a_newer_store_is_refused(place: Place) {
    place.open().await;
    place.tamper("UPDATE about SET version = version + 1");
    assert_eq!(place.try_open().await.err().unwrap().code, "store.newer");
}

async fn a_save_that_fails_changes_nothing(place: Place) {
    let (store, ready) = store_with_secret(&place).await;
    store.append_events(&ready.id, &[event(1), event(2)]).await.unwrap();
    let stopped = Launch { status: Status::Stopped, ..ready.clone() };
    store.save_launch(&stopped, Some(&"new"), None::<&()>, &[event(3), event(2)]).await.unwrap_err();
    assert_eq!(store.launch(&ready.id).await.unwrap().unwrap().status, Status::Ready);
    assert_eq!(store.last_seq(&ready.id).await.unwrap(), 2);
    assert_eq!(store.events(&ready.id, 1, 10).await.unwrap(), [event(2)]);

    store.delete_launch(&ready.id).await.unwrap();
    assert_eq!(store.last_seq(&ready.id).await.unwrap(), 0);
    assert_eq!(store.launch_secrets(&ready.id).await.unwrap(), []);
}

async fn launches_are_filtered_and_newest_first(place: Place) {
    let store = place.open().await;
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

async fn a_lease_has_one_holder_until_it_runs_out(place: Place) {
    let store = place.open().await;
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

async fn twenty_connections_create_one_store_and_lose_nothing(place: Place) {
    let mut writers = tokio::task::JoinSet::new();
    for number in 0..20 {
        let place = place.clone();
        writers.spawn(async move {
            let (store, launch) = (place.open().await, launch(number, "a/b/c", Status::Ready));
            store.create_launch(&launch, &number, &[]).await.unwrap();
            for seq in 1..=20 {
                store.append_events(&launch.id, &[event(seq)]).await.unwrap();
            }
            store.tidy().await.unwrap();
        });
    }
    writers.join_all().await;
    let store = place.open().await;
    for number in 0..20 {
        let id = LaunchId::from_random(number);
        assert_eq!(store.launch_detail::<u64>(&id).await.unwrap(), Some(number));
        assert_eq!(store.events(&id, 0, 100).await.unwrap().len(), 20);
    }
    store.tidy().await.unwrap();
    if place.url.is_none() {
        assert!(place.dir.path().join("prestage.db-wal").metadata().unwrap().len() < 256 << 10);
    }
}

async fn edits_that_read_and_then_write_take_turns(place: Place) {
    let mut editors = tokio::task::JoinSet::new();
    for _ in 0..4 {
        let store = place.open().await;
        editors.spawn(async move {
            let (scope, name, mut revisions) = ("a/b".parse().unwrap(), "node".parse().unwrap(), Vec::new());
            for _ in 0..10 {
                let edit = store.edit().await.unwrap();
                revisions.push(edit.revise_profile(&scope, &name, settings(), false).await.unwrap());
                edit.commit().await.unwrap();
            }
            revisions
        });
    }
    let mut revisions = editors.join_all().await.concat();
    revisions.sort_unstable();
    assert_eq!(revisions, (1..=40).collect::<Vec<_>>());
}

async fn an_edit_outlives_a_failed_statement_and_ends_if_it_is_dropped(place: Place) {
    let (store, kept, dropped) = (place.open().await, "kept".parse().unwrap(), "dropped".parse().unwrap());
    store.edit().await.unwrap().keep_scope(&dropped).await.unwrap();
    let edit = store.edit().await.unwrap();
    edit.keep_scope(&kept).await.unwrap();
    let (name, value) = ("A".into(), Some(Secret::new("1")));
    let homeless = StoredVariable { scope: dropped, name, value, sensitive: false, hosts: None, version: 1, saved: 1 };
    edit.put_variable(&homeless).await.unwrap_err();
    edit.commit().await.unwrap();
    assert_eq!(store.catalog().await.scopes(None).await.unwrap(), [kept]);
}

async fn any_text_comes_back_and_sorts_by_its_bytes(place: Place) {
    let store = place.open().await;
    let names = ["B", "a", "a\0", "a\0\u{3}", "a\u{1}", "a\u{1}\u{2}", "a\u{2}", "a-c", "a/b", "ab", "é"];
    for name in names.iter().rev() {
        store.put_image(name, name).await.unwrap();
        store.take_lease(name, name, MINUTE).await.unwrap();
        assert_eq!(store.lease_holder(name).await.unwrap().unwrap(), *name);
    }
    assert_eq!(store.images::<String>().await.unwrap(), names);
}

async fn a_file_grows_by_pieces_and_forgets_its_start(place: Place) {
    let store = place.open().await;
    for (start, bytes, keep_from) in [(0, b"one ", 0), (4, b"two ", 0), (8, b"six ", 5)] {
        store.change_files("o", &[("log", FileChange::Append { start, bytes, keep_from })]).await.unwrap();
    }
    assert_eq!(store.file("o", "log", 0).await.unwrap(), Stretch { start: 4, bytes: b"two six ".into() });
    assert_eq!(store.file("o", "log", 9).await.unwrap(), Stretch { start: 8, bytes: b"six ".into() });
    let large = vec![7; 3 << 20];
    store.change_files("o", &[("pack/a", FileChange::Replace(&large))]).await.unwrap();
    assert!(store.file_or("o", "pack/a", b"other").await.unwrap() == large);
    store.remove_files("o", "pack/").await.unwrap();
    assert_eq!((store.file_end("o", "pack/a").await.unwrap(), store.file_end("o", "log").await.unwrap()), (0, 12));
}
