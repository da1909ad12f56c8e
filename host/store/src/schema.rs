//! The tables, and the steps that bring an older store up to date.

use prestage_model::{Error, Result};

use crate::db::Database;
use crate::sql::{Row, params};

/// The statements of each version, oldest first. A version that has been released never changes.
const VERSIONS: &[&[&str]] = &[&[
    "CREATE TABLE launches (
        id TEXT PRIMARY KEY, scope TEXT NOT NULL, status TEXT NOT NULL, created BIGINT NOT NULL,
        record TEXT NOT NULL, detail BYTEA NOT NULL, spare TEXT NOT NULL DEFAULT '')",
    "CREATE INDEX launches_by_status ON launches (status, created, id)",
    "CREATE INDEX launches_by_scope ON launches (scope, status, created, id)",
    "CREATE TABLE launch_secrets (
        launch TEXT NOT NULL REFERENCES launches ON DELETE CASCADE, place BIGINT NOT NULL,
        name TEXT NOT NULL, value BYTEA NOT NULL, PRIMARY KEY (launch, place))",
    "CREATE TABLE events (
        launch TEXT NOT NULL REFERENCES launches ON DELETE CASCADE, seq BIGINT NOT NULL,
        record TEXT NOT NULL, PRIMARY KEY (launch, seq))",
    "CREATE TABLE calls (
        launch TEXT NOT NULL REFERENCES launches ON DELETE CASCADE, id TEXT NOT NULL, number BIGINT NOT NULL,
        open BIGINT NOT NULL, boot BIGINT NOT NULL, digest TEXT NOT NULL, record TEXT NOT NULL, output BYTEA NOT NULL,
        PRIMARY KEY (launch, id), UNIQUE (launch, number))",
    "CREATE INDEX open_calls ON calls (launch) WHERE open = 1",
    "CREATE TABLE identity (one BIGINT PRIMARY KEY, name TEXT NOT NULL)",
    "CREATE TABLE images (name TEXT PRIMARY KEY, record TEXT NOT NULL)",
    "CREATE TABLE snapshots (id TEXT PRIMARY KEY, project TEXT NOT NULL, record BYTEA NOT NULL)",
    "CREATE INDEX snapshots_by_project ON snapshots (project)",
    "CREATE TABLE leases (name TEXT PRIMARY KEY, holder TEXT NOT NULL, expires BIGINT NOT NULL)",
    "CREATE TABLE memos (id TEXT PRIMARY KEY, expires BIGINT NOT NULL, record BYTEA NOT NULL)",
    "CREATE INDEX memos_by_expiry ON memos (expires)",
    "CREATE TABLE machines (
        id TEXT PRIMARY KEY, name TEXT NOT NULL, address TEXT NOT NULL, renewed BIGINT NOT NULL, lasts BIGINT NOT NULL)",
    "CREATE TABLE keepers (launch TEXT PRIMARY KEY, machine TEXT NOT NULL, term BIGINT NOT NULL)",
    "CREATE INDEX keepers_by_machine ON keepers (machine)",
    "CREATE TABLE files (
        owner TEXT NOT NULL, name TEXT NOT NULL, start BIGINT NOT NULL, finish BIGINT NOT NULL, content BYTEA NOT NULL,
        PRIMARY KEY (owner, name, start))",
    "CREATE TABLE scopes (name TEXT PRIMARY KEY)",
    "CREATE TABLE repositories (
        identity TEXT PRIMARY KEY, url TEXT NOT NULL, project TEXT NOT NULL REFERENCES scopes ON DELETE CASCADE,
        place BIGINT NOT NULL)",
    "CREATE INDEX repositories_by_project ON repositories (project)",
    "CREATE TABLE profiles (
        scope TEXT NOT NULL REFERENCES scopes ON DELETE CASCADE, name TEXT NOT NULL, revision BIGINT NOT NULL,
        marked BIGINT NOT NULL, archived BIGINT NOT NULL, PRIMARY KEY (scope, name))",
    "CREATE INDEX profiles_by_rank ON profiles (scope, archived, marked DESC)",
    "CREATE UNIQUE INDEX one_mark_a_level ON profiles (scope) WHERE marked = 1",
    "CREATE TABLE revisions (
        scope TEXT NOT NULL, name TEXT NOT NULL, revision BIGINT NOT NULL, record TEXT NOT NULL,
        PRIMARY KEY (scope, name, revision), FOREIGN KEY (scope, name) REFERENCES profiles ON DELETE CASCADE)",
    "CREATE TABLE secrets (
        scope TEXT NOT NULL REFERENCES scopes ON DELETE CASCADE, name TEXT NOT NULL, from_command BIGINT NOT NULL,
        value BYTEA NOT NULL, updated BIGINT NOT NULL, hosts TEXT NOT NULL, shared BIGINT NOT NULL DEFAULT 0,
        PRIMARY KEY (scope, name))",
    "CREATE TABLE variables (
        scope TEXT NOT NULL REFERENCES scopes ON DELETE CASCADE, name TEXT NOT NULL, removed BIGINT NOT NULL,
        sensitive BIGINT NOT NULL, version BIGINT NOT NULL, saved BIGINT NOT NULL, value BYTEA NOT NULL,
        hosts TEXT NOT NULL, PRIMARY KEY (scope, name))",
    "CREATE TABLE automations (
        scope TEXT NOT NULL REFERENCES scopes ON DELETE CASCADE, name TEXT NOT NULL, record TEXT NOT NULL,
        schedule TEXT NOT NULL, fired BIGINT NOT NULL, PRIMARY KEY (scope, name))",
    "CREATE TABLE firings (
        scope TEXT NOT NULL REFERENCES scopes ON DELETE CASCADE, name TEXT NOT NULL, id TEXT NOT NULL,
        cause TEXT NOT NULL, created BIGINT NOT NULL, open BIGINT NOT NULL, record TEXT NOT NULL,
        payload BYTEA NOT NULL, PRIMARY KEY (scope, name, id))",
    "CREATE INDEX firings_by_time ON firings (scope, name, created)",
    "CREATE INDEX open_firings ON firings (scope, name, created) WHERE open = 1",
    "CREATE TABLE agents (scope TEXT PRIMARY KEY REFERENCES scopes ON DELETE CASCADE, record TEXT NOT NULL)",
    "CREATE TABLE ceilings (scope TEXT PRIMARY KEY REFERENCES scopes ON DELETE CASCADE, record TEXT NOT NULL)",
    "CREATE TABLE agent_programs (preset TEXT PRIMARY KEY, record TEXT NOT NULL)",
    "CREATE TABLE agent_files (
        scope TEXT NOT NULL REFERENCES scopes ON DELETE CASCADE, preset TEXT NOT NULL, path TEXT NOT NULL,
        record TEXT NOT NULL, content BYTEA NOT NULL, PRIMARY KEY (scope, preset, path))",
    "CREATE TABLE setups (id TEXT PRIMARY KEY, project TEXT NOT NULL, created BIGINT NOT NULL, record BYTEA NOT NULL)",
    "CREATE TABLE tokens (
        id TEXT PRIMARY KEY, hash TEXT NOT NULL UNIQUE, scope TEXT REFERENCES scopes ON DELETE CASCADE,
        parent TEXT REFERENCES tokens ON DELETE CASCADE, record TEXT NOT NULL)",
    "CREATE INDEX tokens_by_parent ON tokens (parent)",
    "CREATE TABLE quotas (scope TEXT PRIMARY KEY REFERENCES scopes ON DELETE CASCADE, sandboxes BIGINT NOT NULL)",
    "CREATE TABLE resuming (launch TEXT PRIMARY KEY REFERENCES launches ON DELETE CASCADE, expires BIGINT NOT NULL)",
    "CREATE TABLE git_logins (
        project TEXT NOT NULL REFERENCES scopes ON DELETE CASCADE, identity TEXT NOT NULL, url TEXT NOT NULL,
        record BYTEA NOT NULL, PRIMARY KEY (project, identity))",
    "CREATE TABLE audit (id TEXT PRIMARY KEY, scope TEXT NOT NULL, created BIGINT NOT NULL, record TEXT NOT NULL)",
    "CREATE INDEX audit_by_scope ON audit (scope, id)",
    "CREATE TABLE components (digest TEXT PRIMARY KEY, content BYTEA NOT NULL)",
    "CREATE TABLE plugins (
        scope TEXT NOT NULL REFERENCES scopes ON DELETE CASCADE, name TEXT NOT NULL,
        digest TEXT NOT NULL REFERENCES components, record TEXT NOT NULL, PRIMARY KEY (scope, name))",
]];

const CREATE_ABOUT: &str = "CREATE TABLE IF NOT EXISTS about (version BIGINT NOT NULL, key_check BYTEA NOT NULL)";
const READ_ABOUT: &str = "SELECT version, key_check FROM about";

/// Brings the store to the newest version and returns its key check. An up-to-date store is only read.
pub async fn prepare(db: &Database, new_key_check: impl FnOnce() -> Result<Vec<u8>>) -> Result<Vec<u8>> {
    // A new store has no such table; any other failure comes up again below.
    if let Ok(Some(about)) = db.find(READ_ABOUT, params![]).await
        && version(&about)? == VERSIONS.len()
    {
        return Ok(about.bytes(1)?.into());
    }
    let transaction = db.begin().await?;
    transaction.execute(CREATE_ABOUT, params![]).await?;
    let (done, key_check) = match transaction.find(READ_ABOUT, params![]).await? {
        Some(about) => (version(&about)?, about.bytes(1)?.to_vec()),
        None => (0, new_key_check()?),
    };
    if done < VERSIONS.len() {
        for statement in VERSIONS[done..].concat() {
            transaction.execute(&db.definition(statement), params![]).await?;
        }
        transaction.execute("DELETE FROM about", params![]).await?;
        transaction
            .execute("INSERT INTO about VALUES ($1, $2)", params![VERSIONS.len() as u64, key_check.clone()])
            .await?;
        transaction.commit_durably().await?;
    }
    Ok(key_check)
}

fn version(about: &Row) -> Result<usize> {
    let (found, known) = (about.integer(0)?, VERSIONS.len());
    if found > known {
        let message = format!("a newer Prestage wrote this store: it has version {found}, and this one reads {known}");
        return Err(Error::new("store.newer", message).hint("upgrade Prestage, or set PRESTAGE_HOME to another folder"));
    }
    Ok(found)
}
