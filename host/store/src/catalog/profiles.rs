use jiff::Timestamp;
use prestage_model::{Name, Profile, ProfileRef, ProfileSettings, Result, Revision, Scope};

use super::{Catalog, Edit};
use crate::sql::{Conditions, Value, params};

impl Catalog {
    /// The profile of this name at exactly this scope.
    pub async fn profile(&self, scope: &Scope, name: &str) -> Result<Option<Profile>> {
        Ok(self.select_profiles("scope = $1 AND name = $2", params![scope.as_str(), name]).await?.pop())
    }

    /// The profiles at exactly this scope, by name.
    pub async fn profiles_at(&self, scope: &Scope) -> Result<Vec<Profile>> {
        self.select_profiles("scope = $1 ORDER BY name", params![scope.as_str()]).await
    }

    /// Every profile, or those within a scope, by scope and name.
    pub async fn profiles(&self, within: Option<&Scope>) -> Result<Vec<Profile>> {
        let conditions = Conditions::within_any("scope", within);
        self.select_profiles(&format!("{} ORDER BY scope, name", conditions.sql()), conditions.params).await
    }

    /// The two profiles that settle a level's default, however many it has.
    pub async fn leading_profiles(&self, scope: &Scope) -> Result<Vec<Profile>> {
        self.select_profiles("scope = $1 ORDER BY archived, marked DESC LIMIT 2", params![scope.as_str()]).await
    }

    /// One revision of a profile.
    pub async fn revision(&self, ProfileRef { scope, name, revision }: &ProfileRef) -> Result<Option<Revision>> {
        let sql = "SELECT record FROM revisions WHERE scope = $1 AND name = $2 AND revision = $3";
        self.db.find(sql, params![scope.as_str(), name.as_str(), *revision]).await?.map(|row| row.json(0)).transpose()
    }

    async fn select_profiles(&self, rest: &str, params: Vec<Value>) -> Result<Vec<Profile>> {
        let sql = format!("SELECT name, scope, revision, marked, archived FROM profiles WHERE {rest}");
        let rows = self.db.query(&sql, params).await?;
        rows.iter()
            .map(|row| {
                let (marked, archived) = (row.flag(3)?, row.flag(4)?);
                Ok(Profile { name: row.parse(0)?, scope: row.parse(1)?, revision: row.integer(2)?, marked, archived })
            })
            .collect()
    }
}

impl Edit {
    /// Adds a revision to a profile, which is made if it is new, and returns the revision's number.
    pub async fn revise_profile(
        &self,
        scope: &Scope,
        name: &Name,
        settings: ProfileSettings,
        by_token: bool,
    ) -> Result<u32> {
        self.keep_scope(scope).await?;
        let latest = self.profile(scope, name.as_str()).await?;
        let by_token = match &latest {
            Some(latest) if !by_token => self.revision(&latest.into()).await?.is_some_and(|it| it.by_token),
            _ => by_token,
        };
        let revision = latest.map_or(1, |profile| profile.revision + 1);
        let record = Value::json(&Revision { saved: Timestamp::now(), by_token, settings })?;
        let params = params![scope.as_str(), name.as_str(), revision, record];
        let sql = "INSERT INTO profiles (scope, name, revision, marked, archived) VALUES ($1, $2, $3, 0, 0)
            ON CONFLICT (scope, name) DO UPDATE SET revision = excluded.revision";
        self.db.execute(sql, params[..3].to_vec()).await?;
        self.db
            .execute("INSERT INTO revisions (scope, name, revision, record) VALUES ($1, $2, $3, $4)", params)
            .await?;
        Ok(revision)
    }

    /// Gives a profile its level's one mark, or takes it away.
    pub async fn mark_profile(&self, scope: &Scope, name: &Name, marked: bool) -> Result<()> {
        if marked {
            let sql = "UPDATE profiles SET marked = 0 WHERE scope = $1 AND marked = 1";
            self.db.execute(sql, params![scope.as_str()]).await?;
        }
        let sql = "UPDATE profiles SET marked = $3 WHERE scope = $1 AND name = $2";
        self.db.execute(sql, params![scope.as_str(), name.as_str(), marked]).await.map(drop)
    }

    /// Takes a profile out of use, or puts it back.
    pub async fn archive_profile(&self, scope: &Scope, name: &Name, archived: bool) -> Result<()> {
        let sql = "UPDATE profiles SET archived = $3 WHERE scope = $1 AND name = $2";
        self.db.execute(sql, params![scope.as_str(), name.as_str(), archived]).await.map(drop)
    }
}
