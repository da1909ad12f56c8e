//! The store's values on PostgreSQL's wire.

use std::error::Error;

use bytes::BytesMut;
use deadpool_postgres::Object;
use futures_util::TryStreamExt;
use tokio_postgres::Statement;
use tokio_postgres::types::{FromSql, IsNull, ToSql, Type, to_sql_checked};

use crate::sql::{Row, Value};

type Converted<T> = Result<T, Box<dyn Error + Sync + Send>>;

#[derive(Clone, PartialEq)]
pub struct Answer {
    pub changed: usize,
    pub rows: Vec<Row>,
}

/// Each parameter has the type of its value, as in SQLite.
pub async fn prepare(client: &Object, sql: &str, params: &[Value]) -> Result<Statement, tokio_postgres::Error> {
    let type_of = |value: &Value| match value {
        Value::Null => Type::UNKNOWN,
        Value::Integer(_) => Type::INT8,
        Value::Text(_) => Type::TEXT,
        Value::Bytes(_) => Type::BYTEA,
    };
    let types: Vec<_> = params.iter().map(type_of).collect();
    client.prepare_typed_cached(sql, &types).await
}

/// The statement is sent when this is first polled, so several can be under way at once, in order.
pub async fn run(client: &Object, statement: &Statement, params: &[Value]) -> Result<Answer, tokio_postgres::Error> {
    let mut stream = std::pin::pin!(client.query_raw(statement, params).await?);
    let mut rows = Vec::new();
    while let Some(row) = stream.try_next().await? {
        rows.push(Row((0..row.len()).map(|column| row.try_get(column)).collect::<Result<_, _>>()?));
    }
    Ok(Answer { changed: stream.rows_affected().unwrap_or(0) as usize, rows })
}

/// PostgreSQL's text cannot hold NUL. This spelling can be undone, and sorts as the original does.
fn escape(text: &str) -> String {
    text.replace('\u{1}', "\u{1}\u{3}").replace('\0', "\u{1}\u{2}")
}

fn unescape(text: &str) -> String {
    text.replace("\u{1}\u{2}", "\0").replace("\u{1}\u{3}", "\u{1}")
}

impl ToSql for Value {
    fn to_sql(&self, kind: &Type, out: &mut BytesMut) -> Converted<IsNull> {
        match self {
            Self::Null => Ok(IsNull::Yes),
            Self::Integer(number) => number.to_sql(kind, out),
            Self::Text(text) => escape(text).to_sql(kind, out),
            Self::Bytes(bytes) => bytes.to_sql(kind, out),
        }
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}

impl FromSql<'_> for Value {
    fn from_sql(kind: &Type, raw: &[u8]) -> Converted<Self> {
        Ok(match *kind {
            Type::BOOL => bool::from_sql(kind, raw)?.into(),
            Type::INT4 => Self::Integer(i32::from_sql(kind, raw)?.into()),
            Type::INT8 => Self::Integer(i64::from_sql(kind, raw)?),
            Type::TEXT => Self::Text(unescape(str::from_utf8(raw)?)),
            Type::BYTEA => Self::Bytes(raw.into()),
            Type::VOID => Self::Null,
            _ => return Err(format!("the store has no values of the type {kind}").into()),
        })
    }

    fn from_sql_null(_: &Type) -> Converted<Self> {
        Ok(Self::Null)
    }

    fn accepts(_: &Type) -> bool {
        true
    }
}
