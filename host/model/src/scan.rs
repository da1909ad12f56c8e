//! What a scan finds in a repository.

use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Further facts that a detector gives by name.
pub type Details = BTreeMap<String, String>;

/// How to run a repository, and what it needs.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Scan {
    /// Every install root.
    pub projects: Vec<Project>,
    /// What runs beside the projects.
    pub services: Vec<Service>,
    /// The environment variables that it needs.
    pub variables: Vec<Variable>,
    /// The versions that its root pins, by which a launch picks its tools.
    pub pins: Vec<Pin>,
    /// The private registries that its manifests name.
    pub hosts: Vec<Host>,
    /// Broken files, and evidence that conflicts.
    pub warnings: Vec<Warning>,
    /// Whatever else the detectors say.
    pub details: Details,
}

/// A line of a file in the repository.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Place {
    /// The path from the repository's root.
    pub file: String,
    /// Counted from 1.
    pub line: u32,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

/// What one of a project's fields rests on.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Evidence {
    /// Where.
    #[serde(flatten)]
    pub place: Place,
    /// The field's name, or `project` for the project and its package manager.
    pub about: String,
}

/// The version of a tool that a repository asks for.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Pin {
    /// Such as `node`.
    pub tool: String,
    /// For people.
    pub version: String,
    /// The versions that will do, in npm's range grammar.
    pub range: String,
    /// What says so.
    #[serde(flatten)]
    pub place: Place,
}

/// One install root. Its commands are bash text, to run in its folder.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "ScannedProject")]
pub struct Project {
    /// Its folder; `.` is the root.
    pub dir: String,
    /// Such as `node` or `python`.
    pub ecosystem: String,
    /// Such as `pnpm`.
    pub package_manager: Option<String>,
    /// The version of its language, or the range that it accepts.
    pub runtime: Option<String>,
    /// Gets the programs that the other commands need, where the image lacks them.
    pub tools: Option<String>,
    /// Installs its dependencies.
    pub install: Option<String>,
    /// Builds it.
    pub build: Option<String>,
    /// Brings its database up to date.
    pub migrate: Option<String>,
    /// Starts it.
    pub start: Option<String>,
    /// Runs its tests.
    pub test: Option<String>,
    /// Where it answers once started.
    pub url: Option<String>,
    /// Every tool whose version it names.
    pub pins: Vec<Pin>,
    /// What the fields above rest on.
    pub evidence: Vec<Evidence>,
    /// `detector` names the last plugin that had a say. `path` is a folder of its own for the PATH. `watch` lists
    /// further files that the install reads, and `loose_install` is an install that forgives its lockfile.
    /// `start_builds` says that starting needs no build, and `incremental` that a build reuses an earlier one's work.
    pub details: Details,
}

/// Something that runs beside the projects, such as a database.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Service {
    /// Its name.
    pub name: String,
    /// Its container image.
    pub image: Option<String>,
    /// The ports that it listens on.
    pub ports: Vec<u16>,
    /// Whether it stays off until it is asked for.
    pub optional: bool,
    /// Where it is defined.
    #[serde(flatten)]
    pub place: Place,
    /// `detector` names the plugin. `start` is bash text that brings it up, and `pull` fetches its image.
    pub details: Details,
}

/// An environment variable that a repository needs.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Variable {
    /// Its name.
    pub name: String,
    /// `registry`, `dotenvx`, `example`, `compose`, or a word of a team's detector.
    pub kind: String,
    /// Whether only a person can give it.
    pub needs_person: bool,
    /// Where it is asked for.
    #[serde(flatten)]
    pub place: Place,
    /// Where its value can come from.
    pub supply: Supply,
    /// A usable value that is no secret.
    pub value: Option<String>,
    /// Whether the scope that was asked about has a value for it.
    pub set: Option<bool>,
    /// `detector` names the plugin. `generate` is bash text that prints a value, `copy_to` the real file that its
    /// example stands for, `service` the service that it leads to, `or` a variable that would do in its place, and
    /// `sent_to` the HTTPS hosts that get a token in a header.
    pub details: Details,
}

/// Where a variable's value can come from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Supply {
    /// Only a person can give it.
    Person,
    /// Any random value will do.
    Generate,
    /// It is the address or login of one of the services.
    Service,
    /// The repository gives a usable value.
    Default,
    /// It may stay unset.
    Optional,
}

/// A host that setup or the app must reach.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Host {
    /// Its name, with a port where that is not the usual one.
    pub host: String,
    /// What names it.
    #[serde(flatten)]
    pub place: Place,
    /// `detector` names the plugin. Where no file names a token, `login` is bash text after which `token` serves.
    pub details: Details,
}

/// Something that a person should know. The rest of the scan stands.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Warning {
    /// What is the matter.
    pub message: String,
    /// Where, if it concerns a file.
    #[serde(flatten)]
    pub place: Option<Place>,
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.place {
            Some(place) => write!(f, "{place}: {}", self.message),
            None => f.write_str(&self.message),
        }
    }
}
