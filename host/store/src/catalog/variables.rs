use jiff::Timestamp;
use prestage_model::{BoundHost, Result, Scope, Secret};

use super::{Catalog, Edit, hosts};
use crate::sql::{Conditions, Row, params};

const COLUMNS: &str = "scope, name, removed, sensitive, version, saved, value, hosts";

/// A variable at one scope, or the trace of one that was removed, by which running sandboxes learn of that.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct StoredVariable {
    /// Where it is kept.
    pub scope: Scope,
    /// Its name.
    pub name: String,
    /// Its value, or nothing once it is removed.
    pub value: Option<Secret>,
    /// Whether it is masked.
    pub sensitive: bool,
    /// The hosts that it is bound to, where a choice was made.
    pub hosts: Option<Vec<BoundHost>>,
    /// Changes when the value does, and says nothing about it.
    pub version: i64,
    /// When it was last set or removed, in microseconds. Each change in a store has a larger one than all before.
    pub saved: i64,
}

impl Catalog {
    /// A number that changes whenever [`Catalog::variables_for`] would, and is 0 if no variable ever was there.
    pub async fn variables_stamp(&self, scope: &Scope) -> Result<i64> {
        let conditions = Conditions::at_or_above(scope);
        let sql = format!("SELECT COALESCE(MAX(saved), 0) FROM variables WHERE {}", conditions.sql());
        self.db.find(&sql, conditions.params).await?.map_or(Ok(0), |row| row.integer(0))
    }

    /// The variables at a scope and above it, widest scope first.
    pub async fn variables_for(&self, scope: &Scope) -> Result<Vec<StoredVariable>> {
        self.select_variables(Conditions::at_or_above(scope)).await
    }

    /// Every variable, or those within a scope, by scope and name.
    pub async fn variables(&self, within: Option<&Scope>) -> Result<Vec<StoredVariable>> {
        self.select_variables(Conditions::within_any("scope", within)).await
    }

    async fn select_variables(&self, conditions: Conditions) -> Result<Vec<StoredVariable>> {
        let sql = format!("SELECT {COLUMNS} FROM variables WHERE {} ORDER BY scope, name", conditions.sql());
        self.db.query(&sql, conditions.params).await?.iter().map(|row| self.variable(row)).collect()
    }

    fn variable(&self, row: &Row) -> Result<StoredVariable> {
        let hosts = row.text(7)?;
        let value =
            || self.store.decrypt(&hosts::place(["variable", row.text(0)?, row.text(1)?], hosts), row.bytes(6)?);
        Ok(StoredVariable {
            scope: row.parse(0)?,
            name: row.parse(1)?,
            value: (!row.flag(2)?).then(value).transpose()?,
            sensitive: row.flag(3)?,
            hosts: hosts::decode(hosts)?,
            version: row.integer(4)?,
            saved: row.integer(5)?,
        })
    }
}

impl Edit {
    /// The next [`StoredVariable::saved`].
    pub async fn next_variable_stamp(&self) -> Result<i64> {
        let latest = self.db.find("SELECT COALESCE(MAX(saved), 0) FROM variables", params![]).await?;
        Ok(Timestamp::now().as_microsecond().max(latest.map_or(Ok(0), |row| row.integer::<i64>(0))? + 1))
    }

    /// Stores a variable, in place of any of that name at that scope. Every value is encrypted.
    pub async fn put_variable(&self, variable: &StoredVariable) -> Result<()> {
        let StoredVariable { scope, name, value, sensitive, hosts, version, saved } = variable;
        let hosts = hosts::encode(hosts.as_deref());
        let (removed, content) = (value.is_none(), value.as_ref().map_or(&[][..], Secret::expose));
        let content = self.store.encrypt(&hosts::place(["variable", scope.as_str(), name], &hosts), content)?;
        let sql = format!(
            "INSERT INTO variables ({COLUMNS}) VALUES ($1, $2, $3, $4, $5, $6, $7, $8) ON CONFLICT (scope, name)
            DO UPDATE SET removed = $3, sensitive = $4, version = $5, saved = $6, value = $7, hosts = $8"
        );
        let values =
            params![scope.as_str(), name.as_str(), removed, *sensitive, *version, *saved, content, hosts.as_str()];
        self.db.execute(&sql, values).await.map(drop)
    }
}
