//! Who may do what. Every [`Operation`](crate::Operation) declares its [`Needs`], and the launcher holds its
//! [`Caller`] to them, so a server has no check of its own to forget.
//!
//! ```no_run
//! # async fn example(launcher: prestage::Launcher, bearer: &str) -> prestage::Result<()> {
//! let theirs = launcher.with_caller(launcher.authenticate(bearer).await?);
//! let launches = theirs.run(prestage::launch::ListLaunches::default()).await?;
//! # Ok(()) }
//! ```
//!
//! | Error code | Meaning |
//! |---|---|
//! | `access.token` | The token is unknown, revoked or expired |
//! | `access.role` | Its role is too low |
//! | `access.scope` | Its scope does not cover what was named |
//! | `access.host` | Only the operator, on the host, may do this |
//! | `access.secret` | A higher level does not share that secret |
//! | `launch.unknown`, `setup.unknown`, `token.unknown` | Also the answer for what is outside its scope |
//! | `quota.sandboxes` | The scope has as many live sandboxes as it may |

mod admit;
mod audit;
mod caller;
mod launching;
mod needs;
mod quotas;
mod sharing;
mod tokens;

pub(crate) use admit::LaunchScopes;
pub use audit::{AuditEntry, AuditPage, ReadAudit};
pub use caller::{Caller, Role, Token};
pub use needs::{Needs, Target};
pub use quotas::{DEFAULT_LIVE_SANDBOXES, ListQuotas, Quota, SetQuota};
pub(crate) use sharing::{Trust, WITHHELD};
pub use tokens::{CreateToken, CreatedToken, ListTokens, RevokeToken, WhoAmI};
