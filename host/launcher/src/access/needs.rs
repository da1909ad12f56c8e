use prestage_model::{LaunchId, Scope};

use super::Role;

/// What an operation asks of its caller.
///
/// ```ignore
/// Needs::view(&self.id)                         // a launch
/// Needs::view(&mut self.scope)                  // a list, which is narrowed to what the caller reaches
/// Needs::admin(&self.scope).change(&self.name)  // goes into the audit log
/// Needs::operator("name a file on the host")
/// ```
#[derive(Debug)]
#[must_use]
pub struct Needs<'a> {
    pub(super) role: Role,
    pub(super) target: Target<'a>,
    /// What the audit log calls the thing that changes.
    pub(super) change: Option<String>,
}

/// What the caller's scope must cover.
#[derive(Debug)]
pub enum Target<'a> {
    /// This scope.
    Scope(&'a Scope),
    /// Each of these.
    Scopes(Vec<&'a Scope>),
    /// This filter of a list. Where it is empty, it becomes the caller's own scope.
    Within(&'a mut Option<Scope>),
    /// The project of this launch. One that is out of reach reads as unknown.
    Launch(&'a LaunchId),
    /// The project of this setup run, in the same way.
    Setup(&'a str),
    /// The whole server.
    Server,
    /// Nothing: the operation is about no scope, or finds its own and holds [`Caller::covers`](super::Caller::covers)
    /// to that.
    Found,
    /// The host itself, which no token reaches. The words follow "only the server's operator may".
    Host(&'static str),
}

impl<'a> Needs<'a> {
    /// Any role.
    pub fn view(target: impl Into<Target<'a>>) -> Self {
        Self { role: Role::View, target: target.into(), change: None }
    }

    /// The launch role or higher.
    pub fn launch(target: impl Into<Target<'a>>) -> Self {
        Self { role: Role::Launch, ..Self::view(target) }
    }

    /// The admin role.
    pub fn admin(target: impl Into<Target<'a>>) -> Self {
        Self { role: Role::Admin, ..Self::view(target) }
    }

    /// No token will do. `doing` follows "only the server's operator may".
    pub fn operator(doing: &'static str) -> Self {
        Self::admin(Target::Host(doing))
    }

    /// Puts it into the audit log, as a change to what has this name. Never give a value that may be secret.
    pub fn change(self, subject: impl ToString) -> Self {
        Self { change: Some(subject.to_string()), ..self }
    }
}

impl<'a> From<&'a Scope> for Target<'a> {
    fn from(scope: &'a Scope) -> Self {
        Self::Scope(scope)
    }
}

impl<'a> From<&'a mut Option<Scope>> for Target<'a> {
    fn from(filter: &'a mut Option<Scope>) -> Self {
        Self::Within(filter)
    }
}

/// For a request that may leave its project to be found from its repository.
impl<'a> From<Option<&'a Scope>> for Target<'a> {
    fn from(scope: Option<&'a Scope>) -> Self {
        scope.map_or(Self::Found, Self::Scope)
    }
}

impl<'a> From<&'a LaunchId> for Target<'a> {
    fn from(id: &'a LaunchId) -> Self {
        Self::Launch(id)
    }
}
