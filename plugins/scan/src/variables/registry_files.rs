//! Where each package manager keeps its registries, and how it takes their credentials from the environment.

use std::collections::BTreeSet;

use manifests::{Files, Line, Node, path};

use super::backends::host_of;
use super::names::{Name, shout};
use super::registries::{Found, Syntax};
use crate::among;
use crate::projects::requirement_files;

/// Words in the names that projects give to public Python indexes.
const OPEN_INDEXES: &str = "TESTPYPI TORCH PYTORCH CUDA NVIDIA PIWHEELS MIRROR MIRRORS TUNA TSINGHUA ALIYUN PUBLIC";

type Read = fn(&Files, &'static str, &mut Found);

/// The files' names as globs, and their readers.
const READERS: [(&str, Read); 12] = [
    ("{.npmrc,.yarnrc,pip.conf}", ini),
    ("{.yarnrc.yml,pnpm-workspace.yaml}", yarn),
    ("bunfig.toml", bun),
    ("*.txt", requirements),
    ("{pyproject.toml,uv.toml,pdm.toml,Pipfile}", python),
    ("{config,config.toml}", cargo),
    ("{*settings.xml,pom.xml}", maven),
    ("*.{gradle,gradle.kts}", gradle),
    ("composer.json", composer),
    ("auth.json", composer_logins),
    ("[Nn]u[Gg]et.[Cc]onfig", nuget),
    ("Gemfile", bundler),
];

pub fn read(files: &Files, dirs: &BTreeSet<&str>, found: &mut Found) {
    let applies = |file: &&str| {
        let (dir, folder) = (path::dir(file), path::name(path::dir(file)));
        match path::name(file) {
            "config" | "config.toml" => folder == ".cargo" && dirs.contains(path::dir(dir)),
            // A workspace's member may have one of its own.
            ".npmrc" | ".yarnrc.yml" => dirs.contains(dir) || !crate::layout::is_aside(dir),
            _ => {
                dirs.contains(dir)
                    || (among(".mvn .m2 .nuget .pip .github requirements", folder) && dirs.contains(path::dir(dir)))
            }
        }
    };
    let lists: BTreeSet<&str> = requirement_files(files).into_iter().collect();
    let mut wanted: Vec<(&str, Read)> = Vec::new();
    for (glob, read) in READERS {
        let named = files.matching(&|name| fast_glob::glob_match(glob, name)).into_iter();
        wanted.extend(
            named
                .filter(applies)
                .filter(|file| !file.ends_with(".txt") || lists.contains(file))
                .map(|file| (file, read)),
        );
    }
    files.fetch(&wanted.iter().map(|(file, _)| *file).collect::<Vec<_>>());
    wanted.into_iter().for_each(|(file, read)| read(files, file, found));
}

fn ini(files: &Files, file: &'static str, found: &mut Found) {
    let lines = files.source(".", file).lines("#").filter(|line| !line.text.starts_with(';'));
    let lines: Vec<Line> =
        lines.map(|line| Line { text: line.text.split(" ;").next().unwrap_or_default(), ..line }).collect();
    let mut private = BTreeSet::new();
    for line in &lines {
        let (key, value) = line.text.split_once('=').or(line.text.split_once(' ')).unwrap_or_default();
        let url = value.trim().trim_matches(['"', '\'']);
        if (key.contains("registry") || key.contains("index-url")) && found.registry(url, &line.at()) {
            private.insert(host_of(url));
            let has_login = |other: &Line| other.text.contains(":_") && other.text.contains(host_of(url));
            if path::name(file) == ".npmrc" && !lines.iter().any(has_login) {
                found.offer_npm_login(url);
            }
        }
    }
    let is_plain =
        |host: &str| files.source(".", file).lines("#").any(|line| line.text.contains(&format!("http://{host}")));
    for line in lines {
        let logs_in = line.text.contains(":_") && private.contains(host_of(line.text.trim_start_matches('/')));
        // npm decodes `_password` before it sends it, and these two it sends as they are.
        let token = line.text.split_once('=').and_then(|(key, token)| {
            let address = key.trim().strip_suffix(":_authToken").or(key.trim().strip_suffix(":_auth"))?;
            Some((address.strip_prefix("//").filter(|address| !address.contains('$'))?, token))
        });
        match token {
            Some((address, token)) if !is_plain(host_of(address)) => {
                found.credential(token, &format!("https://{address}"), logs_in, &line.at());
            }
            _ => found.references(line.text, Syntax::Braces, logs_in, &line.at()),
        }
    }
}

fn yarn(files: &Files, file: &'static str, found: &mut Found) {
    let mut tokens = BTreeSet::new();
    for (key, settings) in files.yaml(".", file).walk() {
        if !tokens.contains(&std::ptr::from_ref(settings)) {
            found.references(settings.text().unwrap_or_default(), Syntax::Braces, false, &settings.at());
        }
        let server = settings["npmRegistryServer"].found();
        let private = server.is_some_and(|server| found.registry(server.text().unwrap_or_default(), &server.at()));
        if private || (key.contains("//") && settings["npmAlwaysAuth"].is("true")) {
            let (token, login) = (&settings["npmAuthToken"], &settings["npmAuthIdent"]);
            let url = server.and_then(Node::text).unwrap_or(key);
            found.credential(token.text().unwrap_or_default(), url, true, &token.at());
            tokens.insert(std::ptr::from_ref(token));
            found.references(login.text().unwrap_or_default(), Syntax::Braces, true, &login.at());
        }
    }
}

/// Notes the references and the registries in every value below a node.
fn values(node: &Node, syntax: Syntax, found: &mut Found) {
    for (_, node) in node.walk() {
        if let manifests::Value::Text(text) = &node.value {
            found.references(text, syntax, false, &node.at());
            found.registry(text, &node.at());
        }
    }
}

fn bun(files: &Files, file: &'static str, found: &mut Found) {
    values(&files.toml(".", file)["install"], Syntax::Dollar, found);
}

fn requirements(files: &Files, file: &'static str, found: &mut Found) {
    for line in files.source(".", file).lines("#") {
        found.references(line.text, Syntax::Braces, false, &line.at());
        if line.text.starts_with("-i ") || line.text.contains("index-url") {
            found.registry(line.text.rsplit([' ', '=']).next().unwrap_or_default(), &line.at());
        }
    }
}

fn python(files: &Files, file: &'static str, found: &mut Found) {
    let document = files.toml(".", file);
    let tool = &document["tool"];
    match path::name(file) {
        "Pipfile" => {
            ["source", "packages", "dev-packages"].iter().for_each(|key| values(&document[key], Syntax::Dollar, found))
        }
        "pdm.toml" => values(&document["pypi"], Syntax::Braces, found),
        _ => [&tool["pdm"]["source"], &document["project"]["dependencies"]]
            .into_iter()
            .for_each(|node| values(node, Syntax::Braces, found)),
    }
    // uv and Poetry take a named index's login from variables that they name after it.
    let uv = if path::name(file) == "uv.toml" { document } else { &tool["uv"] };
    for (indexes, prefix) in [(&uv["index"], "UV_INDEX"), (&tool["poetry"]["source"], "POETRY_HTTP_BASIC")] {
        for index in indexes.items() {
            let url = index["url"].text().unwrap_or_default();
            found.references(url, Syntax::Braces, false, &index["url"].at());
            let is_open = index["authenticate"].is("never")
                || url.contains("${")
                || url.contains("/whl")
                || url.contains(".github.io")
                || Name::of(&shout(index["name"].text().unwrap_or_default())).has(OPEN_INDEXES)
                || index["name"].is("pypi");
            let private = (found.registry(url, &index["url"].at()) && !is_open) || index["authenticate"].is("always");
            if let Some(name) = index["name"].text().filter(|_| private) {
                ["USERNAME", "PASSWORD"].iter().for_each(|part| {
                    found.need(&format!("{prefix}_{}_{part}", shout(name)), true, &index["name"].at())
                });
                found.sent_to(url);
            }
        }
    }
    ["index-url", "extra-index-url"].iter().for_each(|key| values(&uv[key], Syntax::Braces, found));
}

fn cargo(files: &Files, file: &'static str, found: &mut Found) {
    for (name, registry) in files.toml(".", file)["registries"].entries() {
        if found.registry(registry["index"].text().unwrap_or_default(), &registry.at()) && !registry["token"].exists() {
            found.need(&format!("CARGO_REGISTRIES_{}_TOKEN", shout(name)), true, &registry.at());
            found.sent_to(registry["index"].text().and_then(|index| index.strip_prefix("sparse+")).unwrap_or_default());
        }
    }
}

fn maven(files: &Files, file: &'static str, found: &mut Found) {
    let document = files.xml(".", file);
    let mut sources: Vec<&Node> =
        ["repositories", "pluginRepositories", "mirrors"].iter().flat_map(|key| document.all(key)).collect();
    // A server that the build only deploys to is not needed to install.
    let pom = files.get(".", "pom.xml").map(|pom| files.xml(".", pom));
    let ids = |key| {
        pom.into_iter()
            .flat_map(|pom| pom.all(key))
            .flat_map(|node| node.all("id"))
            .filter_map(Node::text)
            .collect::<BTreeSet<_>>()
    };
    let own: BTreeSet<&str> = sources.iter().flat_map(|node| node.all("id")).filter_map(Node::text).collect();
    let (deploys, installs) = (ids("distributionManagement"), ids("repositories"));
    let is_needed = |server: &&Node| {
        server["id"].text().is_none_or(|id| !deploys.contains(id) || installs.contains(id) || own.contains(id))
    };
    sources.extend(document["servers"].all("server").into_iter().filter(is_needed));
    for (key, node) in sources.into_iter().flat_map(Node::walk).filter(|(key, _)| *key != "#text") {
        let text = node.text().unwrap_or_default();
        // In a POM, any other `${name}` is a property.
        if text.contains("${env.")
            || (path::name(file) != "pom.xml" && !text.contains(|c: char| c.is_ascii_lowercase()))
        {
            found.references(text, Syntax::Braces, false, &node.at());
        }
        if key == "url" {
            found.registry(text, &node.at());
        }
    }
}

fn gradle(files: &Files, file: &'static str, found: &mut Found) {
    // The blocks that are open, each by the word before its brace.
    let (mut blocks, mut repository): (Vec<&str>, Option<&str>) = Default::default();
    for line in files.source(".", file).lines("//") {
        let mut start = 0;
        for (at, brace) in line.text.match_indices(['{', '}']).chain([(line.text.len(), "")]) {
            let part = Line { text: &line.text[start..at], ..line };
            start = at + brace.len();
            let is_in = |name| blocks.iter().take(16).any(|block| *block == name);
            if is_in("repositories") && !is_in("publishing") {
                if part.text.trim_start().starts_with("name") {
                    repository = part.quoted();
                }
                gradle_part(part, is_in("credentials"), repository, found);
            }
            match brace {
                "{" => blocks
                    .push(part.text.split('(').next().and_then(|head| head.split_whitespace().last()).unwrap_or("")),
                "}" => drop(blocks.pop()),
                _ => {}
            }
        }
    }
}

fn gradle_part(part: Line, in_credentials: bool, repository: Option<&str>, found: &mut Found) {
    let at = part.at();
    if let Some(url) = part.quoted().filter(|_| part.text.contains("url") || part.text.contains("maven(")) {
        found.registry(url, &at);
    }
    let by_call = ["getenv", "environmentVariable"].iter().find_map(|call| part.after(call)?.quoted());
    let by_field = || crate::words(part.after("System.env.")?.text).next();
    let property = ["findProperty", "gradleProperty", "property("].iter().find_map(|call| part.after(call)?.quoted());
    if let Some(name) = by_call.or_else(by_field) {
        let has_fallback = part.after("?:").is_some_and(|rest| {
            rest.text.starts_with(['"', '\'']) && rest.quoted().is_some_and(|text| !text.is_empty())
        });
        found.need(name, in_credentials && !has_fallback, &at);
    } else if let Some(name) = property.filter(|_| in_credentials) {
        found.need(&format!("ORG_GRADLE_PROJECT_{name}"), true, &at);
    } else if let Some(name) = repository.filter(|_| part.text.contains("PasswordCredentials")) {
        ["Username", "Password"]
            .iter()
            .for_each(|part| found.need(&format!("ORG_GRADLE_PROJECT_{name}{part}"), true, &at));
    }
}

fn composer(files: &Files, file: &'static str, found: &mut Found) {
    let has_logins = files.has(path::dir(file), "auth.json");
    for (_, repository) in
        files.json(".", file)["repositories"].walk().into_iter().filter(|(_, node)| node["type"].is("composer"))
    {
        let (url, at) = (repository["url"].text().unwrap_or_default(), repository["url"].at());
        // Private Packagist shares its name with the public one, under another top-level domain.
        if (found.registry(url, &at) || (url.contains("packagist") && host_of(url).ends_with(".com"))) && !has_logins {
            found.need("COMPOSER_AUTH", true, &at);
        }
    }
}

fn composer_logins(files: &Files, file: &'static str, found: &mut Found) {
    if files.has(path::dir(file), "composer.json") {
        values(files.json(".", file), Syntax::Braces, found);
    }
}

fn nuget(files: &Files, file: &'static str, found: &mut Found) {
    let document = files.xml(".", file);
    ["packageSources", "packageSourceCredentials"]
        .iter()
        .for_each(|key| values(&document[key], Syntax::Percent, found));
}

fn bundler(files: &Files, file: &'static str, found: &mut Found) {
    for line in files.source(".", file).lines("#").filter(|line| line.text.contains("://")) {
        let Some(source) = line.after("source") else { continue };
        if let Some(name) = source.after("ENV").and_then(Line::quoted) {
            found.need(name, true, &line.at());
        } else if let Some(url) = source.quoted().filter(|url| found.registry(url, &line.at()) && !url.contains('@')) {
            found.need(
                &format!("BUNDLE_{}", shout(&host_of(url).replace('-', "___").replace('.', "__"))),
                // The source of all gems is as likely an open mirror; one for a few gems is not.
                line.text.ends_with("do") || line.text.starts_with("gem"),
                &line.at(),
            );
        }
    }
}
