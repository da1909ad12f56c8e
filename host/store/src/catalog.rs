//! What people keep in the store: scopes and their repositories, profiles, secrets and automations.

mod agents;
mod automations;
mod ceilings;
pub(crate) mod hosts;
mod logins;
mod plugins;
mod profiles;
pub(crate) mod quotas;
mod scopes;
mod secrets;
mod tokens;
mod variables;

use std::ops::Deref;

use prestage_model::Result;

pub use self::agents::Shelf;
pub use self::scopes::Binding;
pub use self::secrets::{SecretEntry, SecretSource, StoredSecret};
pub use self::variables::StoredVariable;
use crate::Store;
use crate::db::Transaction;

/// Reads what people keep. It has the connection to itself, so drop it before using the [`Store`] in any other way.
pub struct Catalog {
    db: Transaction,
    store: Store,
}

/// A [`Catalog`] that also writes. Its changes take effect together at [`Edit::commit`], or not at all.
pub struct Edit(Catalog);

impl Store {
    /// Starts reading.
    pub async fn catalog(&self) -> Catalog {
        Catalog { db: self.db.reserve().await, store: self.clone() }
    }

    /// Starts an edit. Other writers wait until it ends, so do slow work first.
    pub async fn edit(&self) -> Result<Edit> {
        Ok(Edit(Catalog { db: self.db.begin().await?, store: self.clone() }))
    }
}

impl Edit {
    /// Returns when the changes would survive a power cut.
    pub async fn commit(self) -> Result<()> {
        self.0.db.commit_durably().await
    }
}

impl Deref for Edit {
    type Target = Catalog;

    fn deref(&self) -> &Catalog {
        &self.0
    }
}
