use std::time::Duration;

use jiff::Timestamp;
use prestage::access::{self, CreateToken, ListTokens, RevokeToken, Role, WhoAmI};
use prestage::model::{Name, Scope};
use prestage::{Caller, Error, Launcher};

use super::flags::one_of;
use crate::output;

/// Make, list and revoke the tokens that a server takes
#[derive(clap::Subcommand)]
#[command(after_help = "Example:\n  prestage token create ci --scope acme/web/shop --role launch --expires 90d")]
pub enum Token {
    /// Make a token and print it, this once
    #[command(
        after_help = "Examples:\n  prestage token create ci --scope acme/web/shop --role launch --expires 90d\n  \
        prestage token create operations --whole-server --role admin"
    )]
    Create {
        /// What it is for
        name: Name,
        /// It reaches this scope and those inside it
        #[arg(long, required_unless_present = "whole_server")]
        scope: Option<Scope>,
        /// It reaches every scope
        #[arg(long, conflicts_with = "scope")]
        whole_server: bool,
        /// What it may do
        #[arg(long, value_parser = one_of::<Role>(&["view", "launch", "admin"]))]
        role: Role,
        /// How long it works [default: as long as the token that makes it, or else for good]
        #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
        expires: Option<Duration>,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// List tokens
    #[command(alias = "ls", after_help = "Example:\n  prestage token list --scope acme")]
    List {
        /// Only those for this scope and those inside it
        #[arg(long)]
        scope: Option<Scope>,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// End a token at once, with every token that it made
    #[command(after_help = "Example:\n  prestage token revoke 4f7k2m9x1c")]
    Revoke {
        /// Its id, or a name that no other token has
        #[arg(value_name = "ID|NAME")]
        id: String,
    },
    /// Show the token that this command uses
    #[command(after_help = "Example:\n  PRESTAGE_SERVER=https://prestage.example.com prestage token show")]
    Show {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
}

impl Token {
    pub async fn run(self, launcher: &Launcher) -> anyhow::Result<()> {
        match self {
            Self::Create { name, scope, role, expires, json, .. } => {
                let expires = expires.map(|life| Timestamp::now().checked_add(life)).transpose();
                let expires = expires.unwrap_or_else(|_| {
                    output::wrong_usage("--expires is too far off; leave it out for a token that never ends")
                });
                let created = launcher.run(CreateToken { name, scope, role, expires }).await?;
                if json {
                    return Ok(output::json(&created)?);
                }
                let [id, name, scope, role, _] = row(&created.token);
                output::note(format!(
                    "Made `{name}` ({id}), with the {role} role in {scope}. It is shown only this once:"
                ));
                output::line(created.secret)?;
            }
            Self::List { scope, json } => match launcher.run(ListTokens { scope }).await? {
                tokens if json => output::json(&tokens)?,
                tokens if tokens.is_empty() => output::note("There are no tokens; `prestage token create` makes one."),
                tokens => output::table(HEADER, tokens.iter().map(row))?,
            },
            Self::Revoke { id } => {
                let name = launcher.run(RevokeToken { id: id_of(launcher, id).await? }).await?.name;
                output::note(format!("Revoked `{name}`, and any token that it made."));
            }
            Self::Show { json } => match launcher.run(WhoAmI {}).await? {
                caller if json => output::json(&caller)?,
                Caller::Token(token) => output::table(HEADER, [row(&token)])?,
                Caller::Operator => output::line("You are the operator of this state folder, and need no token.")?,
            },
        }
        Ok(())
    }
}

async fn id_of(launcher: &Launcher, given: String) -> prestage::Result<String> {
    // Whoever may not list tokens gets the answer of the revocation itself.
    let tokens = launcher.run(ListTokens::default()).await.unwrap_or_default();
    let named: Vec<_> = tokens.iter().filter(|token| token.name.as_str().eq_ignore_ascii_case(&given)).collect();
    match named[..] {
        _ if tokens.iter().any(|token| token.id == given) => Ok(given),
        [] => Ok(given),
        [only] => Ok(only.id.clone()),
        _ => Err(Error::new("token.invalid", format!("several tokens are named `{given}`"))
            .hint("give an id; `prestage token list` shows them")),
    }
}

const HEADER: [&str; 5] = ["ID", "NAME", "SCOPE", "ROLE", "EXPIRES"];

fn row(token: &access::Token) -> [String; 5] {
    let expires = match token.expires {
        _ if token.has_expired() => "expired".into(),
        Some(end) => format!("{end:.0}"),
        None => "never".into(),
    };
    let scope = token.scope.as_ref().map_or("the whole server", Scope::as_str);
    [token.id.clone(), token.name.to_string(), scope.into(), token.role.to_string(), expires]
}
