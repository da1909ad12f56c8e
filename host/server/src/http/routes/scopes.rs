//! Scopes, and all that is kept in them.

use axum::Json;
use base64::prelude::{BASE64_STANDARD, Engine};
use prestage::Result;
use prestage::access::Role::{Admin, View};
use prestage::agents::{ForgetAgent, ListAgents, SetAgent, ShowAgent, UnsetAgent};
use prestage::automations::{AddAutomation, ListAutomations, RemoveAutomation, ShowAutomation};
use prestage::model::{Choice, Scope};
use prestage::network::{ListCeilings, SetCeiling};
use prestage::plugins::{AddPlugin, Added, ListPlugins, MAX_COMPONENT_BYTES, RemovePlugin, Settings, Source};
use prestage::profiles::{
    AddProfile, ArchiveProfile, EditProfile, Example, ExplainProfile, Explanation, ListProfiles, ShowProfile,
};
use prestage::projects::{
    AddProject, ListProjects, Project, RemoveGitCredential, RemoveProject, SetGitCredential, ShowProject,
};
use prestage::secrets::{ListSecrets, RemoveSecret, SavedSecret, SecretContent, SetSecret, ShareSecret};
use prestage::snapshots::{ListSnapshots, RemoveSnapshot};
use prestage::variables::{ChangedVariables, ImportVariables, ListVariables, RemoveVariables, SetVariables};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::{Nothing, create, done, list, page_of, run};
use crate::http::fields::invalid;
use crate::http::limits::MAX_JSON_BYTES;
use crate::http::page::{Page, Paging};
use crate::http::reply::Created;
use crate::http::route::{Asked, Route};

pub fn routes() -> Vec<Route> {
    vec![
        list::<ListProjects, _>("GET /v1/scopes", "listScopes", View),
        Route::new("GET /v1/projects", "listProjects", View, projects).with::<Paging>().about("Lists projects."),
        Route::new("GET /v1/scopes/{scope}", "showScope", View, run::<ShowProject>),
        Route::new("PUT /v1/scopes/{scope}", "addScope", Admin, run::<AddProject>)
            .defaults(json!({ "repositories": [] })),
        Route::new("DELETE /v1/scopes/{scope}", "removeScope", Admin, done::<RemoveProject>)
            .defaults(json!({ "repositories": [], "force": false })),
        Route::new("PUT /v1/scopes/{scope}/git-credential", "setGitCredential", Admin, run::<SetGitCredential>),
        Route::new(
            "DELETE /v1/scopes/{scope}/git-credential",
            "removeGitCredential",
            Admin,
            done::<RemoveGitCredential>,
        ),
        //
        list::<ListProfiles, _>("GET /v1/profiles", "listProfiles", View),
        Route::new("GET /v1/profile-examples", "listProfileExamples", View, examples)
            .with::<Paging>()
            .about("Lists scripts to start from, simplest first."),
        Route::new("POST /v1/scopes/{scope}/profiles", "addProfile", Admin, create::<AddProfile>)
            .defaults(json!({ "default": false }))
            .keyed(),
        Route::new("GET /v1/scopes/{scope}/profiles/{name}", "showProfile", View, run::<ShowProfile>)
            .defaults(json!({ "inherited": false })),
        Route::new("PATCH /v1/scopes/{scope}/profiles/{name}", "editProfile", Admin, run::<EditProfile>)
            .defaults(json!({ "changes": {} })),
        Route::new("POST /v1/scopes/{scope}/profiles/{name}/archive", "archiveProfile", Admin, run::<ArchiveProfile>)
            .fixed(json!({ "archived": true })),
        Route::new("POST /v1/scopes/{scope}/profiles/{name}/restore", "restoreProfile", Admin, run::<ArchiveProfile>)
            .fixed(json!({ "archived": false })),
        Route::new("GET /v1/scopes/{scope}/explanation", "explainProfile", View, explain),
        //
        list::<ListSecrets, _>("GET /v1/secrets", "listSecrets", View),
        Route::new("PUT /v1/scopes/{scope}/secrets/{name}", "setSecret", Admin, set_secret)
            .fixed(json!({ "content": { "value": "" } }))
            .with::<SecretValue>(),
        Route::new("DELETE /v1/scopes/{scope}/secrets/{name}", "removeSecret", Admin, done::<RemoveSecret>),
        Route::new("PUT /v1/scopes/{scope}/secrets/{name}/share", "shareSecret", Admin, done::<ShareSecret>)
            .fixed(json!({ "shared": true })),
        Route::new("DELETE /v1/scopes/{scope}/secrets/{name}/share", "unshareSecret", Admin, done::<ShareSecret>)
            .fixed(json!({ "shared": false })),
        //
        list::<ListVariables, _>("GET /v1/variables", "listVariables", View),
        Route::new("PATCH /v1/scopes/{scope}/variables", "setVariables", Admin, run::<SetVariables>),
        Route::new("POST /v1/scopes/{scope}/variables", "importVariables", Admin, import_variables),
        Route::new("DELETE /v1/scopes/{scope}/variables/{name}", "removeVariable", Admin, remove_variable),
        //
        list::<ListCeilings, _>("GET /v1/ceilings", "listCeilings", View),
        Route::new("PATCH /v1/scopes/{scope}/ceiling", "setCeiling", Admin, run::<SetCeiling>)
            .defaults(json!({ "changes": {} })),
        //
        list::<ListPlugins, _>("GET /v1/plugins", "listPlugins", View),
        Route::new("POST /v1/scopes/{scope}/plugins", "addPlugin", Admin, add_plugin)
            .max_body(MAX_COMPONENT_BYTES / 3 * 4 + MAX_JSON_BYTES)
            .keyed(),
        Route::new("DELETE /v1/scopes/{scope}/plugins/{name}", "removePlugin", Admin, done::<RemovePlugin>),
        //
        list::<ListAgents, _>("GET /v1/agents", "listAgents", View),
        Route::new("GET /v1/scopes/{scope}/agent", "showAgent", View, run::<ShowAgent>),
        Route::new("PUT /v1/scopes/{scope}/agent", "setAgent", Admin, done::<SetAgent>)
            .about("Chooses the agent of a scope and of those inside it."),
        Route::new("DELETE /v1/scopes/{scope}/agent", "unsetAgent", Admin, done::<UnsetAgent>),
        Route::new("DELETE /v1/scopes/{scope}/agent/memory/{preset}", "forgetAgent", Admin, run::<ForgetAgent>),
        //
        list::<ListAutomations, _>("GET /v1/automations", "listAutomations", View),
        Route::new("POST /v1/automations", "addAutomation", Admin, create::<AddAutomation>)
            .defaults(json!({ "replace": false }))
            .keyed(),
        Route::new("GET /v1/scopes/{scope}/automations/{name}", "showAutomation", View, run::<ShowAutomation>),
        Route::new("DELETE /v1/scopes/{scope}/automations/{name}", "removeAutomation", Admin, done::<RemoveAutomation>),
        //
        list::<ListSnapshots, _>("GET /v1/snapshots", "listSnapshots", View),
        Route::new("DELETE /v1/snapshots/{id}", "removeSnapshot", Admin, run::<RemoveSnapshot>),
    ]
}

async fn projects(asked: Asked, scopes: ListProjects) -> Result<Json<Page<Project>>> {
    page_of(&asked, asked.run(scopes).await?.into_iter().filter(|it| it.scope.is_project()).collect())
}

async fn examples(asked: Asked, _: Nothing) -> Result<Json<Page<Example>>> {
    page_of(&asked, prestage::profiles::examples().collect())
}

/// Says which profile a launch would run, and why.
#[derive(Deserialize, JsonSchema)]
struct Explain {
    /// The project.
    scope: Scope,
    /// The profile that the launch would name.
    profile: Option<String>,
    /// Whether it would ask for none.
    #[serde(default)]
    no_profile: bool,
}

async fn explain(asked: Asked, Explain { scope, profile, no_profile }: Explain) -> Result<Json<Explanation>> {
    let choice = match (profile, no_profile) {
        (Some(_), true) => return Err(invalid("give `profile` or `no_profile`, not both")),
        (Some(name), false) => Choice::Named(name),
        (None, true) => Choice::None,
        (None, false) => Choice::Default,
    };
    run(asked, ExplainProfile { scope, choice }).await
}

#[derive(Deserialize, JsonSchema)]
struct SecretValue {
    /// The value, which no answer ever holds.
    value: String,
}

async fn set_secret(asked: Asked, secret: SetSecret) -> Result<Json<SavedSecret>> {
    let content = SecretContent::Value(asked.options::<SecretValue>()?.value.into());
    run(asked, SetSecret { content, ..secret }).await
}

/// Saves the variables of a dotenv file, all or none. Nothing in it is expanded.
#[derive(Deserialize, JsonSchema)]
struct Dotenv {
    /// Where to keep them.
    scope: Scope,
    /// The file's text.
    content: String,
    /// Make all of them sensitive, and not only those that look like credentials.
    #[serde(default)]
    sensitive: bool,
}

async fn import_variables(
    asked: Asked,
    Dotenv { scope, content, sensitive }: Dotenv,
) -> Result<Json<ChangedVariables>> {
    run(asked, ImportVariables { scope, content: content.into(), sensitive }).await
}

/// Removes a variable, also from every running sandbox within the scope.
#[derive(Deserialize, JsonSchema)]
struct OneVariable {
    /// Where it is kept.
    scope: Scope,
    /// Its name.
    name: String,
}

async fn remove_variable(asked: Asked, OneVariable { scope, name }: OneVariable) -> Result<Json<ChangedVariables>> {
    run(asked, RemoveVariables { scope, names: vec![name] }).await
}

/// Compiles a plugin and adds it at a scope, in place of any of its name there. The next launch uses it.
#[derive(Deserialize, JsonSchema)]
struct NewPlugin {
    /// Where to keep it.
    scope: Scope,
    /// Its component, in base64.
    component: Option<String>,
    /// In place of that, the name of a plugin inside Prestage.
    bundled: Option<String>,
    /// Values for its settings. They are stored as plain text.
    #[serde(default)]
    settings: Settings,
    /// The digest that its component must have.
    digest: Option<String>,
}

async fn add_plugin(asked: Asked, new: NewPlugin) -> Result<Created<Added>> {
    let source = match (new.component, new.bundled) {
        (Some(mut encoded), None) => {
            encoded.retain(|c| !c.is_ascii_whitespace());
            let content = BASE64_STANDARD.decode(encoded).map_err(|_| invalid("`component` must be base64"))?;
            Source::Component { origin: "upload".into(), content }
        }
        (None, Some(name)) => Source::Bundled(name),
        _ => return Err(invalid("give one of `component` and `bundled`")),
    };
    create(asked, AddPlugin { scope: new.scope, source, settings: new.settings, digest: new.digest }).await
}
