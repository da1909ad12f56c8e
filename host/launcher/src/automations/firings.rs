//! Takes webhooks' deliveries, and shows how an automation has been set off.

use jiff::Timestamp;
use prestage_model::{Automation, Error, Firing, FiringStatus, Name, Result, Scope, Secret, Trigger};
use prestage_store::{Catalog, SecretSource};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Calendar, ShowAutomation, signature};
use crate::access::{Needs, Target};
use crate::{Launcher, Operation};

/// The largest body of a delivery.
pub const MAX_PAYLOAD_BYTES: usize = 2 << 20;
/// How many of an automation's firings may be under way or waiting.
const MAX_OPEN: usize = 100;
/// A shorter secret could be guessed from one delivery.
const MIN_SECRET_BYTES: usize = 16;
const LISTED: u32 = 100;

/// Takes a signed delivery for an automation, which then runs once however often it is delivered.
///
/// The signature is all the right that is needed. A [`Background`](crate::background::Background) does the running.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct ReceiveWebhook {
    /// The automation's project.
    pub scope: Scope,
    /// The automation's name.
    pub name: Name,
    /// The request's headers.
    pub headers: Vec<(String, String)>,
    /// The request's body, exactly as it came.
    #[serde(with = "crate::bytes")]
    #[schemars(with = "crate::bytes::Bytes")]
    pub body: Vec<u8>,
}

/// A delivery that is on record.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Delivered {
    /// The id of its firing.
    pub firing: String,
    /// Whether it had come before, so that nothing more happens.
    pub repeated: bool,
}

impl ReceiveWebhook {
    pub(super) fn header(&self, wanted: &str) -> Option<&str> {
        self.headers.iter().find(|(name, _)| name.eq_ignore_ascii_case(wanted)).map(|(_, value)| value.trim())
    }

    /// A stranger learns nothing of why, not even whether the automation exists.
    async fn verified_id(&self, launcher: &Launcher) -> Result<String> {
        let Self { scope, name, .. } = self;
        let catalog = launcher.store().await?.catalog().await;
        let automation = catalog.automation(scope, name).await?;
        let refused = || {
            Error::new("webhook.unauthenticated", "there is no webhook here that this signature is good for")
                .hint("check the URL and the secret; the server's log gives the reason")
        };
        let verified = match &automation {
            Some(Automation { webhook_secret: Some(secret), .. }) => {
                let secret = webhook_secret(&catalog, scope, secret).await?.map_err(|error| error.message);
                secret.and_then(|it| Ok(signature::verify(self, it.expose(), Timestamp::now())?))
            }
            Some(_) => Err("the automation has no webhook".into()),
            None => Err("there is no such automation".into()),
        };
        drop(catalog);
        verified.map_err(|reason| {
            tracing::warn!(%scope, automation = %name, reason, "refused a webhook's delivery");
            refused()
        })
    }
}

impl Operation for ReceiveWebhook {
    type Output = Delivered;

    fn needs(&mut self) -> Needs<'_> {
        Needs::view(Target::Found)
    }

    async fn run(self, launcher: &Launcher) -> Result<Delivered> {
        if self.body.len() > MAX_PAYLOAD_BYTES {
            return Err(Error::new("webhook.size", format!("a delivery is at most {} MiB", MAX_PAYLOAD_BYTES >> 20)));
        }
        let (id, store) = (self.verified_id(launcher).await?, launcher.store().await?);
        if store.open_firings(&self.scope, &self.name).await?.len() >= MAX_OPEN {
            return Err(Error::new("webhook.limit", format!("{MAX_OPEN} deliveries are waiting for this automation"))
                .hint("deliver it again once they have run"));
        }
        let is_ping = self.header("x-github-event") == Some("ping");
        let firing = Firing {
            id,
            scope: self.scope,
            automation: self.name,
            trigger: Trigger::Webhook,
            time: Timestamp::now(),
            status: if is_ping { FiringStatus::Skipped } else { FiringStatus::Waiting },
            launch: None,
            outcome: None,
            error: is_ping.then(|| Error::new("webhook.ping", "GitHub was trying the webhook out")),
        };
        let is_new = store.add_firing(&firing, if is_ping { &[] } else { &self.body }).await?;
        Ok(Delivered { firing: firing.id, repeated: !is_new })
    }
}

/// Only the project's own, and never from a command or a provider, which a stranger's request would then set off.
pub(super) async fn webhook_secret(catalog: &Catalog, project: &Scope, name: &str) -> Result<Result<Secret>> {
    let problem = match catalog.secret(project, name).await?.map(|stored| stored.source) {
        Some(SecretSource::Value(value)) if value.expose().len() >= MIN_SECRET_BYTES => return Ok(Ok(value)),
        Some(SecretSource::Value(_)) => format!("is shorter than {MIN_SECRET_BYTES} bytes"),
        Some(_) => "comes from a command".into(),
        None => format!("is not stored at {project}"),
    };
    Ok(Err(Error::new("automation.invalid", format!("the webhook's secret {name} {problem}"))
        .hint(format!("store the sender's secret with `prestage secret set {name} --scope {project}`"))))
}

/// Shows when an automation is next due, and its latest 100 firings.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ShowFirings {
    /// Its project.
    pub scope: Scope,
    /// Its name.
    pub name: Name,
}

/// What [`ShowFirings`] found.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Firings {
    /// When its schedule is next due.
    #[schemars(with = "Option<prestage_model::Time>")]
    pub next: Option<Timestamp>,
    /// Newest first.
    pub firings: Vec<Firing>,
}

impl Operation for ShowFirings {
    type Output = Firings;

    fn needs(&mut self) -> Needs<'_> {
        Needs::view(&self.scope)
    }

    async fn run(self, launcher: &Launcher) -> Result<Firings> {
        let Automation { scope, name, schedule, .. } =
            launcher.run(ShowAutomation { scope: self.scope, name: self.name }).await?;
        let next = schedule.as_ref().map(Calendar::new).transpose()?.and_then(|it| it.next(Timestamp::now()));
        Ok(Firings { next, firings: launcher.store().await?.firings(&scope, &name, LISTED).await? })
    }
}
