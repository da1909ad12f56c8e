//! Who keeps a launch.

use prestage_model::Status;
use prestage_store::{FileChange, Machine};

use crate::{MINUTE, Place, event, launch};

fn machine(id: &str) -> Machine {
    Machine { id: id.into(), name: format!("{id}.example.com"), address: Some(format!("{id}.example.com:1")) }
}

#[tokio::test]
async fn a_launch_moves_only_when_its_lease_has_ended_and_the_old_keeper_writes_no_more() {
    let (store, launch) = (Place::on_postgres().open().await, launch(1, "a/b/c", Status::Ready));
    let (id, a, b) = (&launch.id, machine("a"), machine("b"));
    store.renew_machine(&a, MINUTE).await.unwrap();
    let old = store.claim_launch(id, &a, true).await.unwrap().unwrap();
    old.create_launch(&launch, &(), &[]).await.unwrap();
    assert!(store.claim_launch(id, &b, true).await.unwrap().is_none());
    assert_eq!(store.keeper_of(id).await.unwrap(), Some((a.clone(), true)));
    assert_eq!(store.orphans().await.unwrap(), []);

    store.leave("a").await.unwrap();
    assert_eq!(store.orphans().await.unwrap(), std::slice::from_ref(&launch));
    assert!(store.claim_launch(id, &b, false).await.unwrap().is_none());
    old.append_events(id, &[event(1)]).await.unwrap();
    let new = store.claim_launch(id, &b, true).await.unwrap().unwrap();

    let refused = [
        old.append_events(id, &[event(2)]).await,
        old.save_launch(&launch, Some(&"old"), None::<&()>, &[]).await,
        old.change_files(id.as_str(), &[("log", FileChange::Replace(b"old"))]).await,
        old.put_image("old", &()).await,
        old.release_launch().await,
        old.check_claim().await,
    ];
    assert_eq!(refused.map(|result| result.unwrap_err().code), ["keeper.replaced"; 6]);
    assert!(old.has_lost_claim() && !new.has_lost_claim());
    assert_eq!(store.last_seq(id).await.unwrap(), 1);
    assert_eq!(store.kept_elsewhere("a").await.unwrap(), std::slice::from_ref(id));

    new.release_launch().await.unwrap();
    assert_eq!(store.keeper_of(id).await.unwrap(), None);
}
