//! The port on which an app will listen.

use manifests::{Files, Source};
use prestage_plugin_sdk::detector::Evidence;

use crate::{among, dotenv, words};

/// The port that each server takes when it is given none. Those that wrap another come first.
const SERVERS: [(&str, u16); 36] = [
    ("next", 3000),
    ("nuxt", 3000),
    ("nuxi", 3000),
    ("astro", 4321),
    ("vite:dev", 5173),
    ("remix", 3000),
    ("remix-serve", 3000),
    ("react-router", 5173),
    ("react-scripts", 3000),
    ("craco", 3000),
    ("ng", 4200),
    ("vue-cli-service", 8080),
    ("gatsby", 8000),
    ("docusaurus", 3000),
    ("vitepress", 5173),
    ("vinxi", 3000),
    ("rsbuild", 3000),
    ("vite", 5173),
    ("webpack-dev-server", 8080),
    ("parcel", 1234),
    ("eleventy", 8080),
    ("hexo", 4000),
    ("wrangler", 8787),
    ("expo", 8081),
    ("ember", 4200),
    ("strapi", 1337),
    ("storybook", 6006),
    ("http-server", 8080),
    ("gunicorn", 8000),
    ("uvicorn", 8000),
    ("hypercorn", 8000),
    ("daphne", 8000),
    ("runserver", 8000),
    ("fastapi", 8000),
    ("flask", 5000),
    ("streamlit", 8501),
];

/// Where databases, brokers and debuggers listen: an app that names these does not serve its pages there.
const BACKENDS: [u16; 11] = [1025, 1433, 3306, 4222, 5432, 5672, 6379, 9092, 9229, 11211, 27017];

fn could_serve(port: &u16) -> bool {
    *port >= 1024 && !BACKENDS.contains(port)
}

fn number(text: &str) -> Option<u16> {
    text.parse().ok().filter(|port| *port >= 80)
}

/// The port that a command names.
pub fn named_in(command: &str) -> Option<u16> {
    let all: Vec<&str> = words(command).collect();
    let flagged = all
        .windows(2)
        .find(|pair| among("--port -p port --server.port runserver", pair[0]) && number(pair[1]).is_some());
    let bound = || {
        all.iter().find_map(|word| {
            let (host, port) = word.rsplit_once(':')?;
            among("0.0.0.0 127.0.0.1 localhost PORT tcp://0.0.0.0", host)
                .then_some(port.trim_start_matches('-'))
                .or(host.is_empty().then_some(port))
        })
    };
    let debugs = command.contains("--inspect");
    number(flagged.map(|pair| pair[1]).or_else(|| bound().filter(|_| !debugs))?)
}

/// The default port of the server that a command starts.
pub fn usual_for(command: &str) -> Option<u16> {
    let has = |wanted: &str| words(command).any(|word| word.rsplit('/').next() == Some(wanted));
    match () {
        () if has("vite") && has("preview") => Some(4173),
        () if has("webpack") && has("serve") => Some(8080),
        () if has("--watch") && has("build") => None,
        () => SERVERS.iter().find(|(program, _)| has(program)).map(|(_, port)| *port),
    }
}

/// A port that a program or its settings listen on.
pub fn in_source(source: Source) -> Option<(u16, Evidence)> {
    let comment = if [".js", ".ts", ".mjs", ".mts", ".cjs", ".go", ".rs"].iter().any(|end| source.file.ends_with(end)) {
        "//"
    } else {
        "#"
    };
    source.lines(comment).find_map(|line| {
        let parts = || line.text.split(|c: char| !c.is_ascii_alphanumeric());
        let listens = parts().any(|part| among("port listen ListenAndServe bind addr SocketAddr", part))
            || line.text.contains("(\":");
        let port = parts().filter_map(number).find(could_serve);
        Some((port.filter(|_| listens)?, line.at()))
    })
}

/// The port in a folder's env example, for an app that takes it from the environment.
pub fn in_example(files: &Files, dir: &str) -> Option<(u16, Evidence)> {
    let entries = dotenv::parse(files.source(".", dotenv::examples_in(files, dir).first()?));
    let entry = entries.iter().find(|entry| among("PORT APP_PORT HTTP_PORT SERVER_PORT API_PORT", entry.name))?;
    Some((number(&entry.value)?, entry.evidence.clone()))
}

/// The first port that a folder's Dockerfile exposes.
pub fn exposed(files: &Files, dir: &str) -> Option<(u16, Evidence)> {
    let line = files.source(".", files.get(dir, "Dockerfile")?).find("#", "EXPOSE ")?;
    Some((number(line.digits()?).filter(could_serve)?, line.at()))
}
