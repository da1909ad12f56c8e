use std::sync::Arc;

use prestage_model::Result;

use crate::{Caller, Home, Operation};

/// Runs operations against one state folder. Clones share everything, and each part is opened on first use.
#[derive(Clone)]
pub struct Launcher {
    shared: Arc<Shared>,
    caller: Caller,
}

struct Shared {
    home: Home,
}

impl Launcher {
    /// A launcher for the operator of this state folder.
    pub fn new(home: Home) -> Self {
        Self { shared: Arc::new(Shared { home }), caller: Caller::Operator }
    }

    /// Runs one operation.
    pub async fn run<O: Operation>(&self, operation: O) -> Result<O::Output> {
        operation.run(self).await
    }

    /// Who this launcher acts for.
    pub fn caller(&self) -> &Caller {
        &self.caller
    }

    /// The state folder.
    pub fn home(&self) -> &Home {
        &self.shared.home
    }
}
