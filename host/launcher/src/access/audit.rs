//! The audit log: who changed what, and who was refused a change. It holds names, and never a value.

use jiff::Timestamp;
use prestage_model::{Error, Result, Scope};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Caller, Needs};
use crate::{Launcher, Operation};

const DEFAULT_PAGE: u32 = 100;
const MAX_PAGE: u32 = 1000;
const MAX_SUBJECT_CHARS: usize = 300;

/// One change, or one attempt at a change.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct AuditEntry {
    /// Its name. A later entry has a greater one.
    pub id: String,
    /// When the change was asked for.
    #[schemars(with = "prestage_model::Time")]
    pub time: Timestamp,
    /// Who asked.
    pub caller: Caller,
    /// The operation, such as `SetSecret`.
    pub action: String,
    /// Where the change was made or, if it was refused, the caller's own scope. None means the whole server.
    pub scope: Option<Scope>,
    /// The name of what was changed.
    pub subject: String,
    /// `done`, an error's code, or `unknown` while it is under way and if it was interrupted.
    pub outcome: String,
}

/// An entry whose outcome is not known yet.
pub(crate) struct Audited(Box<AuditEntry>);

impl Launcher {
    pub(super) async fn audit(
        &self,
        action: &str,
        scope: Option<Scope>,
        subject: String,
        refusal: Option<&Error>,
    ) -> Result<Audited> {
        let (time, random) = (Timestamp::now(), crate::util::random()? as u32);
        let entry = AuditEntry {
            id: format!("{:014x}{random:08x}", time.as_microsecond()),
            time,
            caller: self.caller().clone(),
            action: action.into(),
            scope: scope.or_else(|| self.caller().scope().cloned()),
            subject: subject.chars().filter(|c| !c.is_control()).take(MAX_SUBJECT_CHARS).collect(),
            outcome: refusal.map_or("unknown", |error| &error.code).into(),
        };
        self.store().await?.put_audit(&entry.id, entry.scope.as_ref(), time, &entry).await?;
        Ok(Audited(Box::new(entry)))
    }

    /// The change has been made by now, so a failure to say so leaves `unknown` and does not fail it.
    pub(crate) async fn conclude(
        &self,
        Audited(mut entry): Audited,
        outcome: Result<Option<(Option<Scope>, String)>, &Error>,
    ) {
        entry.outcome = outcome.as_ref().map_or_else(|error| &*error.code, |_| "done").into();
        if let Ok(Some(made)) = outcome {
            (entry.scope, entry.subject) = made;
        }
        let put = async { self.store().await?.put_audit(&entry.id, entry.scope.as_ref(), entry.time, &entry).await };
        if let Err(error) = put.await {
            tracing::warn!(%error, "could not put a change's outcome into the audit log");
        }
    }
}

/// Reads the audit log, newest first.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ReadAudit {
    /// Only the changes in this scope or one inside it.
    pub scope: Option<Scope>,
    /// Only those before the entry with this id: the `next` of the page before.
    pub before: Option<String>,
    /// At most this many, from 1 to 1000. The default is 100.
    pub limit: Option<u32>,
}

/// A stretch of the audit log.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct AuditPage {
    /// Newest first.
    pub entries: Vec<AuditEntry>,
    /// Where to go on from, if there is more.
    pub next: Option<String>,
}

impl Operation for ReadAudit {
    type Output = AuditPage;

    fn needs(&mut self) -> Needs<'_> {
        Needs::admin(&mut self.scope)
    }

    async fn run(self, launcher: &Launcher) -> Result<AuditPage> {
        let limit = self.limit.unwrap_or(DEFAULT_PAGE).clamp(1, MAX_PAGE);
        let mut entries: Vec<AuditEntry> =
            launcher.store().await?.audit(self.scope.as_ref(), self.before.as_deref(), limit + 1).await?;
        let has_more = entries.len() > limit as usize;
        entries.truncate(limit as usize);
        Ok(AuditPage { next: entries.last().filter(|_| has_more).map(|last| last.id.clone()), entries })
    }
}
