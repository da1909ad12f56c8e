//! A transaction that takes effect exactly once, whenever its connection breaks.
//!
//! It keeps its statements and their answers. On a new connection it runs them again, and goes on only if the answers
//! are the same. It also writes a receipt, which tells whether a commit that got no answer took effect. The server's
//! own transaction ids cannot, since a crash may hand one out twice.

use deadpool_postgres::Object;
use prestage_model::{Context, Error, Result};
use tokio::sync::Mutex;

use super::values::{self, Answer};
use super::{Database, Failure};
use crate::fence;
use crate::sql::{Row, Value, params};

/// A process that freezes must not hold up the other writers for long.
const BEGIN: &str = "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '10s'";
const BEGIN_BULK: &str = "BEGIN ISOLATION LEVEL READ COMMITTED";
/// It waits for an earlier try that is still open, and changes nothing if that one commits.
const WRITE_RECEIPT: &str = "INSERT INTO receipts (writer, number, written) VALUES ($1, $2, now())
    ON CONFLICT (writer) DO UPDATE SET number = excluded.number, written = excluded.written
    WHERE receipts.number < excluded.number";
const TAKE_TURN: &str = "SELECT pg_advisory_xact_lock(hashtextextended($1, 0))";

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Read,
    Write,
    /// Keeps no statements, and so fails with its connection.
    Bulk,
}

/// One row serves a process's transactions one after another.
#[derive(Clone, Copy)]
pub struct Receipt {
    writer: i64,
    number: i64,
}

pub struct Transaction {
    db: Database,
    purpose: Purpose,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    open: Option<Open>,
    receipt: Option<Receipt>,
    done: Vec<(String, Vec<Value>, Answer)>,
}

/// A connection inside a transaction. Dropping it closes the connection, which rolls that back.
struct Open(Option<Object>);

impl Open {
    fn client(&self) -> &Object {
        self.0.as_ref().expect("it is taken only at the end")
    }

    fn give_back(mut self) {
        self.0 = None;
    }
}

impl Drop for Open {
    fn drop(&mut self) {
        drop(self.0.take().map(Object::take));
    }
}

impl Transaction {
    pub(super) fn new(db: Database, purpose: Purpose) -> Self {
        Self { db, purpose, state: Mutex::default() }
    }

    pub async fn execute(&self, sql: &str, params: Vec<Value>) -> Result<usize> {
        Ok(self.run(sql, params).await?.changed)
    }

    pub async fn query(&self, sql: &str, params: Vec<Value>) -> Result<Vec<Row>> {
        Ok(self.run(sql, params).await?.rows)
    }

    /// As in SQLite, a statement that fails leaves those before it standing.
    pub(super) async fn run(&self, sql: &str, params: Vec<Value>) -> Result<Answer> {
        if self.purpose == Purpose::Read {
            return self.db.repeat(sql, &params).await;
        }
        let (mut state, mut patience) = (self.state.lock().await, self.db.patience());
        let (open, answer) = loop {
            let attempt = async {
                let open = self.resume(&mut state).await?.ok_or_else(|| Failure::Final(conflict()))?;
                let answer = self.db.send(open.client(), sql, &params).await?;
                Ok((open, answer))
            };
            match attempt.await {
                Ok(both) => break both,
                Err(failure) => patience.wait(failure).await?,
            }
        };
        state.open = Some(open);
        if self.purpose == Purpose::Write {
            state.done.push((sql.into(), params, answer.clone()));
        }
        Ok(answer)
    }

    pub async fn commit(self) -> Result<()> {
        let (mut state, mut patience) = (self.state.lock().await, self.db.patience());
        while state.receipt.is_some() {
            let attempt = async {
                let Some(open) = self.resume(&mut state).await? else { return Ok(()) };
                open.client().batch_execute("COMMIT").await.map_err(|cause| self.db.judge(&cause))?;
                open.give_back();
                Ok(())
            };
            match attempt.await {
                Ok(()) => self.db.server.receipts.lock().extend(state.receipt.take()),
                Err(failure) => patience.wait(failure).await?,
            }
        }
        Ok(())
    }

    fn next_receipt(&self) -> Result<Receipt> {
        if let Some(Receipt { writer, number }) = self.db.server.receipts.lock().pop() {
            return Ok(Receipt { writer, number: number + 1 });
        }
        Ok(Receipt { writer: getrandom::u64().or_fail("store", "get random bytes")? as i64, number: 1 })
    }

    /// A connection on which all that was done so far stands. `None` if that has been committed already.
    async fn resume(&self, state: &mut State) -> Result<Option<Open>, Failure> {
        if let Some(open) = state.open.take() {
            return Ok(Some(open));
        }
        let is_first_try = state.receipt.is_none();
        let receipt = state.receipt.map_or_else(|| self.next_receipt(), Ok).map_err(Failure::Final)?;
        state.receipt = Some(receipt);
        let Some(open) = self.begin(receipt).await? else { return Ok(None) };
        if self.purpose == Purpose::Bulk && !is_first_try {
            return Err(Failure::Final(conflict()));
        }
        for (sql, params, answer) in &state.done {
            if self.db.send(open.client(), sql, params).await? != *answer {
                return Err(Failure::Final(conflict()));
            }
        }
        Ok(Some(open))
    }

    /// Begins, writes the receipt, waits for the lane's turn and checks the fence, in one round trip.
    async fn begin(&self, Receipt { writer, number }: Receipt) -> Result<Option<Open>, Failure> {
        let Database { lane, fence, .. } = &self.db;
        let mut steps = vec![(WRITE_RECEIPT, params![writer, number]), (TAKE_TURN, params![&**lane])];
        if let Some(fence) = fence {
            // A launch changes hands in its own lane, so not between this check and our commit.
            let launch = fence.launch.as_str();
            steps.extend((launch != &**lane).then(|| (TAKE_TURN, params![launch])));
            steps.push((fence::HOLDS, params![launch, fence.term]));
        }
        let open = Open(Some(self.db.client().await?));
        let (client, begin) = (open.client(), if self.purpose == Purpose::Bulk { BEGIN_BULK } else { BEGIN });
        let send = async {
            let (mut statements, mut runs) = (Vec::new(), Vec::new());
            for (sql, params) in &steps {
                statements.push(values::prepare(client, sql, params).await?);
            }
            for (statement, (_, params)) in statements.iter().zip(&steps) {
                runs.push(values::run(client, statement, params));
            }
            futures_util::future::try_join(client.batch_execute(begin), futures_util::future::try_join_all(runs)).await
        };
        let ((), answers) = send.await.map_err(|cause| self.db.judge(&cause))?;
        match fence {
            _ if answers[0].changed == 0 => Ok(None),
            Some(fence) if answers[answers.len() - 1].rows.is_empty() => Err(Failure::Final(fence.lose())),
            _ => Ok(Some(open)),
        }
    }
}

fn conflict() -> Error {
    Error::new(crate::CONFLICT, "the connection to the database broke during a change, and none of that was stored")
        .hint("try again")
}
