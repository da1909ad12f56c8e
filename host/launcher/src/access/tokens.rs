//! Tokens. The store keeps a hash of each, and is asked on every use, so a revocation holds at once on every server.

use std::time::Duration;

use jiff::Timestamp;
use prestage_model::{Context, Error, Name, Result, Scope};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{Caller, Needs, Role, Target, Token};
use crate::{Launcher, Operation};

const PREFIX: &str = "pst_";
const RANDOM_BYTES: usize = 32;
/// How long a stream may go on after its token has ended.
const RECHECK: Duration = Duration::from_secs(1);

/// A token is random and long, so a fast hash with no salt is enough.
fn hash(secret: &str) -> String {
    hex::encode(Sha256::digest(secret))
}

fn admitted(found: Option<Token>) -> Result<Caller> {
    let refusal = |why: String| Error::new("access.token", why).hint("an admin makes one with `prestage token create`");
    match found {
        None => Err(refusal("the token is not known here, or has been revoked".into())),
        Some(token) if token.has_expired() => Err(refusal(format!("token `{}` has expired", token.name))),
        Some(token) => Ok(Caller::Token(token)),
    }
}

impl Launcher {
    /// The caller that a token stands for, to give to [`Launcher::with_caller`]. It is one read of the store.
    pub async fn authenticate(&self, token: &str) -> Result<Caller> {
        admitted(self.store().await?.token_by_hash(&hash(token.trim())).await?)
    }

    /// The same by a token's id, which is no secret: only for a session that the token itself opened.
    pub async fn authenticate_id(&self, id: &str) -> Result<Caller> {
        admitted(self.store().await?.token(id).await?)
    }

    /// Waits until the caller's token has been revoked or has expired. Whatever streams to a caller races this.
    pub async fn until_revoked(&self) -> Error {
        let Some(token) = self.caller().token() else { return std::future::pending().await };
        loop {
            tokio::time::sleep(RECHECK).await;
            match self.authenticate_id(&token.id).await {
                Err(error) if error.code == "access.token" => return error,
                _ => {}
            }
        }
    }
}

/// Makes a token. One that a token makes is no wider than its maker, and ends when its maker does.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct CreateToken {
    /// What it is for.
    pub name: Name,
    /// It reaches this scope and those inside it; with none, the whole server.
    #[serde(default)]
    pub scope: Option<Scope>,
    /// What it may do there.
    pub role: Role,
    /// When it stops working. By default when its maker does, or else never.
    #[serde(default)]
    #[schemars(with = "Option<prestage_model::Time>")]
    pub expires: Option<Timestamp>,
}

/// A new token.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct CreatedToken {
    /// What lists show of it.
    #[serde(flatten)]
    pub token: Token,
    /// The token itself. It is not stored, so it is shown this once.
    pub secret: String,
}

impl Operation for CreateToken {
    type Output = CreatedToken;

    fn needs(&mut self) -> Needs<'_> {
        Needs::admin(self.scope.as_ref().map_or(Target::Server, Target::Scope)).change(&self.name)
    }

    fn made(CreatedToken { token, .. }: &CreatedToken) -> Option<(Option<Scope>, String)> {
        Some((token.scope.clone(), format!("{} ({}, {})", token.name, token.id, token.role)))
    }

    async fn run(self, launcher: &Launcher) -> Result<CreatedToken> {
        let (Self { name, scope, role, expires }, maker) = (self, launcher.caller().token());
        let (created, last) = (Timestamp::now(), maker.and_then(|maker| maker.expires));
        if expires.is_some_and(|end| end <= created) {
            return Err(Error::new("token.invalid", "the token would have expired already").hint("give a later time"));
        }
        if let Some((_, last)) = expires.zip(last).filter(|(end, last)| end > last) {
            return Err(Error::new("token.invalid", format!("the token would outlive yours, which ends at {last:.0}"))
                .hint("give an earlier time, or none"));
        }
        let mut random = [0; RANDOM_BYTES];
        getrandom::fill(&mut random).or_fail("internal", "make a token")?;
        let (secret, id) = (format!("{PREFIX}{}", hex::encode(random)), crate::launch::new_id()?.into());
        let parent = maker.map(|maker| maker.id.clone());
        let token = Token { id, name, scope, role, created, expires: expires.or(last), parent };
        let edit = launcher.store().await?.edit().await?;
        edit.add_token(&token.id, &hash(&secret), token.scope.as_ref(), token.parent.as_deref(), &token).await?;
        edit.commit().await.map(|()| CreatedToken { token, secret })
    }
}

/// Lists tokens, oldest first.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ListTokens {
    /// Only those for this scope or one inside it.
    pub scope: Option<Scope>,
}

impl Operation for ListTokens {
    type Output = Vec<Token>;

    fn needs(&mut self) -> Needs<'_> {
        Needs::admin(&mut self.scope)
    }

    async fn run(self, launcher: &Launcher) -> Result<Vec<Token>> {
        let mut tokens: Vec<Token> =
            launcher.catalog_of(self.scope.as_ref()).await?.tokens(self.scope.as_ref()).await?;
        tokens.sort_by_key(|token| token.created);
        Ok(tokens)
    }
}

/// Ends a token at once, with every token that it made.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct RevokeToken {
    /// Its id.
    pub id: String,
}

impl Operation for RevokeToken {
    type Output = Token;

    // What was given may be the token itself, so the log gets a name only once one is found.
    fn needs(&mut self) -> Needs<'_> {
        Needs::admin(Target::Found).change("")
    }

    fn made(token: &Token) -> Option<(Option<Scope>, String)> {
        Some((token.scope.clone(), format!("{} ({})", token.name, token.id)))
    }

    async fn run(self, launcher: &Launcher) -> Result<Token> {
        let store = launcher.store().await?;
        let found = store.token::<Token>(&self.id).await?;
        let token = found.filter(|token| launcher.caller().require_scope(token.scope.as_ref()).is_ok());
        let token = token.ok_or_else(|| {
            Error::new("token.unknown", "there is no token with that id").hint("`prestage token list` shows the ids")
        })?;
        let edit = store.edit().await?;
        edit.remove_token(&token.id).await?;
        edit.commit().await.map(|()| token)
    }
}

/// Tells the caller who it is.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct WhoAmI {}

impl Operation for WhoAmI {
    type Output = Caller;

    fn needs(&mut self) -> Needs<'_> {
        Needs::view(Target::Found)
    }

    async fn run(self, launcher: &Launcher) -> Result<Caller> {
        Ok(launcher.caller().clone())
    }
}
