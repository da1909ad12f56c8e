//! Notices when the token or session behind open streams stops counting. All the streams of one share the look.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use prestage::{Error, ErrorKind};
use tokio::sync::watch;

use super::Api;
use super::auth::{Credential, Holder, no_token};

/// Any process or server may revoke a token, so only the store knows.
const POLL: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Watches(Mutex<HashMap<Credential, watch::Sender<Option<Error>>>>);

pub struct Watch(watch::Receiver<Option<Error>>);

impl Watches {
    pub fn of(&self, api: &Arc<Api>, holder: &Holder) -> Watch {
        let begin = || {
            tokio::spawn(poll(api.clone(), holder.credential.clone()));
            watch::Sender::default()
        };
        Watch(self.0.lock().entry(holder.credential.clone()).or_insert_with(begin).subscribe())
    }
}

async fn poll(api: Arc<Api>, credential: Credential) {
    loop {
        tokio::time::sleep(POLL).await;
        let lapse = credential.check(&api).await.err().filter(|error| error.kind() == ErrorKind::Unauthenticated);
        let mut watches = api.watches.0.lock();
        if lapse.is_some() || watches.get(&credential).is_none_or(watch::Sender::is_closed) {
            if let Some(streams) = watches.remove(&credential) {
                streams.send_replace(lapse);
            }
            return;
        }
    }
}

impl Watch {
    pub async fn lapsed(mut self) -> Error {
        let lapse = self.0.wait_for(Option::is_some).await.ok().and_then(|lapse| lapse.clone());
        lapse.unwrap_or_else(no_token)
    }
}
