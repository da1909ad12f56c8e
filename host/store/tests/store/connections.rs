//! Reaching PostgreSQL, and losing it.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use prestage_model::{Secret, Status};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use crate::{Place, Postgres, event, launch, settings};

/// The URL of a proxy that cuts a connection at every `every`th commit: by turns just before it, and just after.
async fn cutting_commits(url: &str, every: usize, commits: Arc<AtomicUsize>) -> String {
    let (listener, server) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), Postgres::shared().address);
    let url = url.replace(&server.to_string(), &listener.local_addr().unwrap().to_string());
    let carry = move |mut client: TcpStream, commits: Arc<AtomicUsize>| async move {
        let (mut server, mut up, mut down) = (TcpStream::connect(server).await?, [0; 65536], [0; 65536]);
        client.set_nodelay(true).and(server.set_nodelay(true))?;
        loop {
            tokio::select! {
                count = client.read(&mut up) => {
                    let sent = &up[..count?];
                    let number = sent.ends_with(b"\x0bCOMMIT\0").then(|| commits.fetch_add(1, Ordering::Relaxed));
                    match number.map(|number| number % (2 * every)) {
                        _ if sent.is_empty() => return Ok(()),
                        Some(0) => return Ok(()),
                        Some(number) if number == every => {
                            server.write_all(sent).await?;
                            return server.read(&mut down).await.map(drop);
                        }
                        _ => server.write_all(sent).await?,
                    }
                }
                count = server.read(&mut down) => match count? {
                    0 => return Ok(()),
                    count => client.write_all(&down[..count]).await?,
                },
            }
        }
    };
    tokio::spawn(async move {
        loop {
            tokio::spawn(carry(listener.accept().await.unwrap().0, commits.clone()));
        }
    });
    url
}

#[tokio::test]
async fn a_commit_that_gets_no_answer_takes_effect_once() {
    let commits = Arc::new(AtomicUsize::new(0));
    let place = Place::new(Some(cutting_commits(&Postgres::shared().database(), 3, commits.clone()).await));
    let (store, launch) = (place.open().await, launch(1, "a/b/c", Status::Ready));
    store.create_launch(&launch, &(), &[]).await.unwrap();
    let values: Vec<_> = (0..12).map(|number| ("A".to_owned(), Secret::new(number.to_string()))).collect();
    for (name, value) in &values {
        store.add_launch_secret(&launch.id, name, value).await.unwrap();
    }
    assert_eq!(store.launch_secrets(&launch.id).await.unwrap(), values);
    assert!(commits.load(Ordering::Relaxed) > 14, "the proxy has cut nothing");
}

#[tokio::test]
async fn an_edit_whose_reads_went_stale_while_it_was_cut_off_stores_nothing() {
    let place = Place::on_postgres();
    let (ours, theirs) = (place.open().await, place.open().await);
    let (scope, name) = ("a".parse().unwrap(), "node".parse().unwrap());
    let edit = ours.edit().await.unwrap();
    assert_eq!(edit.revise_profile(&scope, &name, settings(), false).await.unwrap(), 1);
    place.tamper(
        "SELECT pg_terminate_backend(pid) FROM pg_stat_activity
        WHERE datname = current_database() AND state = 'idle in transaction'",
    );
    let other = theirs.edit().await.unwrap();
    assert_eq!(other.revise_profile(&scope, &name, settings(), false).await.unwrap(), 1);
    other.commit().await.unwrap();
    assert_eq!(edit.commit().await.unwrap_err().code, "store.conflict");
}

#[tokio::test]
async fn writers_lose_and_double_nothing_across_a_restart_and_a_crash() {
    let server = Postgres::start();
    let store = Place::new(Some(server.database())).open().await;
    let trouble = tokio::task::spawn_blocking(move || {
        ["restart", "crash", "start"].iter().for_each(|order| drop(server.order(order)));
        server
    });
    let write = async |number| {
        let (launch, mut written) = (launch(number, "a/b/c", Status::Ready), 0);
        store.create_launch(&launch, &(), &[]).await.unwrap();
        while !trouble.is_finished() {
            written += 1;
            store.add_launch_secret(&launch.id, "A", &Secret::new("1")).await.unwrap();
            store.save_launch(&launch, None::<&()>, None::<&()>, &[event(written)]).await.unwrap();
        }
        assert_eq!(store.launch_secrets(&launch.id).await.unwrap().len() as u64, written);
        assert_eq!(store.events(&launch.id, 0, u32::MAX).await.unwrap().len() as u64, written);
    };
    tokio::join!(write(1), write(2), write(3), write(4));
    trouble.await.unwrap();
}

#[tokio::test]
async fn no_error_shows_the_password() {
    let (url, password) = (Postgres::shared().database(), Postgres::PASSWORD);
    let address = Postgres::shared().address;
    for (url, code) in [
        (url.replace(password, &format!("{password}x")), "store.login"),
        (format!("{url}-missing"), "store.url"),
        (url.replace(password, &format!("a@{password}")), "store.url"),
        (url.replace(password, &format!("a?{password}")), "store.url"),
        (url.replace("postgres://", "mysql://"), "store.url"),
        (format!("postgres://prestage:{password}"), "store.url"),
        (format!("postgres://{address}/a?password=a&{password}=b"), "store.url"),
        (format!("postgres://{address}/a?password={password}@b"), "store.url"),
    ] {
        let error = Place::new(Some(url)).try_open().await.err().unwrap();
        assert_eq!(error.code, code, "{error}");
        assert!(error.hint.is_some() && !format!("{error:?}").contains(password), "{error:?}");
    }
}

#[tokio::test]
async fn tls_takes_only_a_certificate_that_it_can_check() {
    let (url, folder) = (Postgres::shared().database(), &Postgres::shared().folder);
    let refused = Place::new(Some(format!("{url}?sslmode=require"))).try_open().await.err().unwrap();
    assert!(refused.message.contains("certificate"), "{refused}");

    let _store = Place::new(Some(format!("{url}?sslrootcert={folder}/server.crt"))).open().await;
    let encrypted = "SELECT DISTINCT ssl FROM pg_stat_ssl JOIN pg_stat_activity USING (pid)
        WHERE datname = current_database() AND application_name = 'prestage'";
    assert_eq!(Postgres::sql(&url, encrypted), "t");
}
