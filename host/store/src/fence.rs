//! What keeps a keeper that has been replaced from writing.

use prestage_model::{Error, LaunchId};
use tokio::sync::SetOnce;

/// Finds a row as long as the launch `$1` is kept under the term `$2`.
pub const HOLDS: &str = "SELECT 1 FROM keepers WHERE launch = $1 AND term = $2";

/// One keeper's claim to one launch.
pub struct Fence {
    pub launch: LaunchId,
    pub term: i64,
    pub lost: SetOnce<()>,
}

impl Fence {
    /// Notes that the claim has ended, and gives the error that says so.
    pub fn lose(&self) -> Error {
        let _ = self.lost.set(());
        Error::new("keeper.replaced", format!("another server has taken launch {} over", self.launch)).hint("try again")
    }
}
