//! Moves a state folder's SQLite store into PostgreSQL.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use prestage_model::{Context, Error, Result};
use prestage_store::{Migration, Store};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{SHARED_FILE, URL};
use crate::access::{Needs, Target};
use crate::keeper::log;
use crate::keeper::record::EDITS;
use crate::{Launcher, Operation};

/// A keeper whose launch has just stopped needs a moment to end.
const KEEPERS_END: Duration = Duration::from_secs(5);

/// Copies the SQLite store, with the logs, edits and screenshots beside it, into the empty database at
/// `PRESTAGE_DATABASE_URL`. All of it is read back and takes effect at once, and the SQLite store stays as it is.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Migrate {}

/// What [`Migrate`] moved.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Migrated {
    /// Whether an earlier run had moved it all, so that this one moved nothing.
    pub already: bool,
    /// The rows of each table.
    pub tables: BTreeMap<String, u64>,
    /// How many files.
    pub files: usize,
}

impl Operation for Migrate {
    type Output = Migrated;

    /// It is not audited, since neither store may be written to.
    fn needs(&mut self) -> Needs<'_> {
        Needs::admin(Target::Server)
    }

    async fn run(self, launcher: &Launcher) -> Result<Migrated> {
        launcher.caller().require_operator("move the store")?;
        let (home, key_file) = (launcher.home().path(), launcher.key_file());
        let url = launcher.settings().get(URL).ok_or_else(|| {
            Error::new("store.url", format!("{URL} is not set"))
                .hint("set it to the empty database to move the store to")
        })?;
        if !Store::exists(&home.join("store")) {
            return Err(Error::new("migrate.source", format!("{} holds no SQLite store", home.display()))
                .hint("set PRESTAGE_HOME to the state folder to move; a new one needs no migration"));
        }
        let source = Store::open(&home.join("store"), &key_file).await?;
        source.check_key()?;
        let target = Store::connect(&url, &key_file).await?;
        let (launches, began) = (entries(&home.join("launches"))?, Instant::now());
        while let Err(error) = no_keeper(&launches) {
            if began.elapsed() > KEEPERS_END {
                return Err(error);
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        }

        let migration = source.migrate(&target, launcher.machine().await?.clone()).await?;
        // From here on no launch can be recorded, but one may have begun meanwhile.
        let launches = entries(&home.join("launches"))?;
        no_keeper(&launches)?;
        let Some(tables) = migration.copy_tables().await? else {
            return launcher.keep_in_home(SHARED_FILE, "").map(|_| Migrated { already: true, ..Migrated::default() });
        };
        if home.join(SHARED_FILE).exists() {
            return Err(Error::new("migrate.source", "this state folder's store was moved to another database before")
                .hint(format!("name that one in {URL}; to move a PostgreSQL store, use pg_dump")));
        }
        let mut files = 0;
        for dir in &launches {
            files += copy_launch(&migration, dir).await?;
        }
        for picture in
            entries(&home.join("setups"))?.iter().filter(|file| file.extension().is_some_and(|it| it == "png"))
        {
            migration.add_file(crate::setup::SCREENSHOTS, &name_of(picture), 0, &read(picture)?).await?;
            files += 1;
        }
        migration.commit().await?;
        launcher.keep_in_home(SHARED_FILE, "").map(|_| Migrated { already: false, tables, files })
    }
}

async fn copy_launch(migration: &Migration, dir: &Path) -> Result<usize> {
    let mut files = log::files(dir).or_fail("migrate.source", format_args!("read the log in {}", dir.display()))?;
    for pack in entries(&dir.join(EDITS))?.iter().filter(|pack| pack.is_file()) {
        files.push((format!("{EDITS}/{}", name_of(pack)), 0, read(pack)?));
    }
    for (name, start, bytes) in &files {
        migration.add_file(&name_of(dir), name, *start, bytes).await?;
    }
    Ok(files.len())
}

/// A keeper would go on writing to the old store.
fn no_keeper(launches: &[PathBuf]) -> Result<()> {
    let is_kept = |dir: &&PathBuf| File::open(dir).is_ok_and(|dir| dir.try_lock_shared().is_err());
    let Some(id) = launches.iter().find(is_kept).map(|dir| name_of(dir)) else { return Ok(()) };
    Err(Error::new("migrate.busy", format!("launch {id} is running")).hint(format!(
        "without {URL}, stop it with `prestage stop {id}`; or end the server that keeps it, which leaves its sandbox running"
    )))
}

fn entries(dir: &Path) -> Result<Vec<PathBuf>> {
    let list = || fs::read_dir(dir)?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<_>>();
    if dir.exists() { list().or_fail("migrate.source", format_args!("list {}", dir.display())) } else { Ok(Vec::new()) }
}

fn read(file: &Path) -> Result<Vec<u8>> {
    fs::read(file).or_fail("migrate.source", format_args!("read {}", file.display()))
}

fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}
