//! .NET solutions and projects.

use manifests::pins::Claim;
use manifests::version::Version;
use manifests::{Files, path};

use super::Draft;
use crate::{layout, quote};

pub fn find(files: &Files) -> Vec<Draft> {
    let with = |ends: &[&str]| {
        let mut found = files.matching(&|name| ends.iter().any(|end| name.ends_with(end)));
        found.retain(|file| !layout::is_hidden(path::dir(file)));
        found
    };
    let (mut solutions, projects) = (with(&[".sln", ".slnx"]), with(&[".csproj", ".fsproj", ".vbproj"]));
    // Visual Studio keeps C++ in solutions too.
    solutions.retain(|_| !projects.is_empty());
    // Of a folder's solutions, the shortest name is the main one; a catch-all comes last.
    solutions.sort_by_key(|file| {
        (file.matches('/').count(), crate::among("everything.sln all.sln", path::name(file)), file.len())
    });
    let mut roots: Vec<&'static str> = Vec::new();
    for file in solutions.iter().chain(&projects) {
        let lists =
            |solution: &str| solution.contains(".sln") && files.source(".", solution).text.contains(path::name(file));
        let holds = |root: &str| path::within(path::dir(root), file).is_some();
        if !roots.iter().any(|root| holds(root)) && !roots.iter().any(|root| lists(root)) {
            roots.push(file);
        }
    }
    roots.into_iter().map(|root| project(files, root, &projects)).collect()
}

fn project(files: &Files, manifest: &'static str, projects: &[&'static str]) -> Draft {
    let mut draft = Draft::new(manifest, "dotnet", "dotnet");
    let dir = draft.dir;
    // `dotnet` refuses to choose among several project files.
    let is_project = |file: &String| file.ends_with("proj") || file.contains(".sln");
    let ambiguous = files.search(dir, &["*.*"]).into_iter().filter(is_project).count() > 1;
    let target = if ambiguous { format!(" {}", quote(path::name(manifest))) } else { String::new() };
    draft.usual("install", &format!("dotnet restore{target}"));
    draft.usual("build", &format!("dotnet build{target}"));
    draft.usual("test", &format!("dotnet test{target}"));

    let mut own: Vec<&'static str> =
        projects.iter().copied().filter(|file| path::within(dir, file).is_some() && !file.contains("Test")).collect();
    own.sort_by_key(|file| {
        ["Web.", "AppHost.", "Api.", "API.", "Server.", "App."]
            .iter()
            .position(|end| path::name(file).contains(end))
            .unwrap_or(usize::MAX)
    });
    own.truncate(12);
    files.fetch(&own);
    let sdk = path::upward(dir)
        .find_map(|up| files.get(up, "global.json"))
        .map(|file| &files.json(".", file)["sdk"]["version"]);
    draft.claims.extend(sdk.and_then(|sdk| Claim::of(sdk, Version::at_least)));
    let frameworks = own.iter().flat_map(|file| files.xml(".", file).all("TargetFramework"));
    let framework = |text: &str| {
        Version::at_least(
            text.strip_prefix("netcoreapp").or(text.strip_prefix("net")).filter(|number| number.contains('.'))?,
        )
    };
    draft.claims.extend(frameworks.filter_map(|node| Claim::of(node, framework)).take(1));

    let is_web = |file: &&&str| {
        files.xml(".", file)["@Sdk"].text().is_some_and(|sdk| sdk.ends_with(".Web") || sdk.contains("Blazor"))
    };
    let is_program = |file: &&&str| {
        files.xml(".", file).all("OutputType").iter().any(|kind| kind.is("exe") || kind.is("winexe"))
            || files.xml(".", file)["@Sdk"].is("Microsoft.NET.Sdk.Worker")
    };
    let web = own.iter().find(is_web);
    let Some(app) = web.or_else(|| own.iter().find(is_program)) else { return draft };
    let (home, at) = (path::dir(app), files.xml(".", app).at());
    let command = if home == dir && !ambiguous {
        "dotnet run".into()
    } else {
        format!("dotnet run --project {}", quote(path::within(dir, app).unwrap_or(app)))
    };
    draft.set("start", &command, at.clone());
    if web.is_some() {
        draft.usual_port = Some((5000, at));
        let profiles = files.json(home, "Properties/launchSettings.json")["profiles"].entries();
        draft.port =
            profiles.iter().find(|(_, profile)| profile["commandName"].is("Project")).and_then(|(_, profile)| {
                let url = profile["applicationUrl"].text()?.split(';').find(|url| url.starts_with("http://"))?;
                Some((url.trim_end_matches('/').rsplit(':').next()?.parse().ok()?, profile["applicationUrl"].at()))
            });
    }
    draft
}
