//! Finds the statements in the store's source, so that one that only SQLite takes fails here and not on a server.

use std::path::Path;

use tokio_postgres::NoTls;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::Type;

use crate::Place;

/// These speak to one database alone.
const PARTICULAR: [&str; 3] = ["sqlite.rs", "postgres", "migration.rs"];

fn statements_in(path: &Path) -> Vec<String> {
    if PARTICULAR.iter().any(|name| path.ends_with(name)) {
        return Vec::new();
    }
    if path.is_dir() {
        return path.read_dir().unwrap().flat_map(|entry| statements_in(&entry.unwrap().path())).collect();
    }
    let source = std::fs::read_to_string(path).unwrap();
    let starts = ["\"SELECT ", "\"INSERT ", "\"UPDATE ", "\"DELETE ", "\"WITH "];
    let places = starts.iter().flat_map(|start| source.match_indices(start));
    places.map(|(at, _)| filled_in(source[at + 1..].split('"').next().unwrap(), &source)).collect()
}

/// Puts a constant's text, or else a condition or a number, for each `{...}` of a format string.
fn filled_in(text: &str, source: &str) -> String {
    let Some((before, (name, after))) = text.split_once('{').and_then(|(a, b)| Some((a, b.split_once('}')?))) else {
        return text.into();
    };
    let constant = source.split_once(&format!("const {name}: &str =")).and_then(|(_, rest)| rest.split('"').nth(1));
    let is_condition = ["WHERE ", "AND ", "OR ", "NOT "].iter().any(|word| before.ends_with(word));
    format!("{before}{}{}", constant.unwrap_or(if is_condition { "TRUE" } else { "NULL" }), filled_in(after, source))
}

#[tokio::test]
async fn every_statement_that_sqlite_takes_prepares_on_postgresql() {
    let (lone, shared) = (Place::new(None), Place::on_postgres());
    tokio::join!(lone.open(), shared.open());
    let sqlite = rusqlite::Connection::open(lone.dir.path().join("prestage.db")).unwrap();
    let (postgres, connection) = tokio_postgres::connect(shared.url.as_ref().unwrap(), NoTls).await.unwrap();
    tokio::spawn(connection);

    let mut statements = statements_in(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"));
    statements.retain(|sql| sqlite.prepare(sql).is_ok());
    assert!(statements.len() > 80, "found only {}", statements.len());
    let (readable, mut faults) = ([Type::INT8, Type::INT4, Type::BOOL, Type::TEXT, Type::BYTEA], Vec::new());
    // The store gives each parameter its type, which this test cannot know.
    let untyped = [SqlState::INDETERMINATE_DATATYPE, SqlState::AMBIGUOUS_PARAMETER, SqlState::AMBIGUOUS_FUNCTION];
    for sql in statements {
        match postgres.prepare(&sql).await {
            Ok(prepared) if prepared.columns().iter().all(|column| readable.contains(column.type_())) => {}
            Ok(_) => faults.push(format!("{sql}\n  gives a value that needs CAST(... AS BIGINT)")),
            Err(error) if error.code().is_some_and(|code| untyped.contains(code)) => {}
            Err(error) => faults.push(format!("{sql}\n  {}", error.as_db_error().unwrap().message())),
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
