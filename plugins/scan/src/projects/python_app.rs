//! How a Python project is started and tested.

use std::collections::BTreeSet;

use manifests::{Files, Line, path};
use prestage_plugin_sdk::detector::Evidence;

use super::Draft;
use super::python::Dependencies;
use crate::{ports, quote};

/// Where apps keep their application object, likeliest first.
const ENTRIES: [&str; 5] = [
    "{main,app,wsgi,asgi,server,application,api,run,streamlit_app}.py",
    "{app,src,api,backend}/{main,app,__init__}.py",
    "*/{main,app,server,asgi,__init__}.py",
    "src/*/{main,app,__init__}.py",
    "*.py",
];

/// How many of those are read.
const MAX_ENTRIES: usize = 8;

/// Returns whether the test command needs a pytest that the project does not list.
pub fn describe(files: &Files, draft: &mut Draft, dependencies: &Dependencies, members: &[&str]) -> bool {
    let dir = draft.dir;
    let run = match draft.package_manager {
        "pip" | "conda" => ".venv/bin/".into(),
        manager => format!("{manager} run "),
    };
    let homes = || [dir].into_iter().chain(members.iter().copied());
    let manage = files
        .named(&["manage.py"])
        .into_iter()
        .find(|file| homes().any(|home| path::upward(path::dir(file)).take(2).any(|up| up == home)));
    let django = manage.filter(|_| dependencies.get("django").is_some() || dependencies.get("flask").is_none());
    if let Some(file) = django {
        let (manage, at) =
            (format!("{run}python {}", quote(path::within(dir, file).unwrap_or(file))), Evidence::new(file, 1));
        draft.detail("framework", "django");
        draft.serve(&format!("{manage} runserver"), 8000, at.clone());
        draft.set("migrate", &format!("{manage} migrate"), at.clone());
        draft.set("test", &format!("{manage} test"), at);
    } else if !homes().any(|home| start(files, draft, dependencies, home, &run))
        && files.has(dir, "mkdocs.yml")
        && !files.has(dir, "pyproject.toml")
    {
        draft.serve(&format!("{run}mkdocs serve"), 8000, Evidence::new(&path::join(dir, "mkdocs.yml"), 1));
    }
    if let Some(settings) = files.search(dir, &["alembic.ini"]).first() {
        draft.set("migrate", &format!("{run}alembic upgrade head"), Evidence::new(&path::join(dir, settings), 1));
    }

    let listed =
        ["pytest", "pytest-django", "pytest-cov", "pytest-asyncio"].into_iter().find_map(|name| dependencies.get(name));
    let mut brings_pytest = false;
    if let Some(evidence) = listed {
        draft.set("test", &format!("{run}python -m pytest"), evidence);
    } else if django.is_none()
        && let Some(test) = files
            .search(dir, &["{tests,test}/**/{test*,*_test}.py", "{test_*,*_test,tests}.py", "*/tests/test*.py"])
            .first()
    {
        // pytest runs unittest's tests too.
        brings_pytest = true;
        let file = if test == "tests.py" { " tests.py" } else { "" };
        let command = match draft.package_manager {
            "pip" => format!("{run}python -m pytest{file}"),
            "uv" => format!("{run}--with pytest python -m pytest{file}"),
            _ => format!("{run}python -m unittest discover"),
        };
        draft.set("test", &command, Evidence::new(&path::join(dir, test), 1));
    }
    scripts(files, draft);
    brings_pytest
}

/// Finds the application object in `home`, and with it the start command.
fn start(files: &Files, draft: &mut Draft, dependencies: &Dependencies, home: &str, run: &str) -> bool {
    let frameworks = [
        ("fastapi", "FastAPI("),
        ("flask", "Flask("),
        ("litestar", "Litestar("),
        ("starlette", "Starlette("),
        ("streamlit", "import streamlit"),
    ];
    let Some((framework, call)) = frameworks.into_iter().find(|(name, _)| dependencies.get(name).is_some()) else {
        return false;
    };
    let mut entries: Vec<String> = files.search(home, &ENTRIES).iter().map(|file| path::join(home, file)).collect();
    let mut seen = BTreeSet::new();
    entries.retain(|file| !file.contains("test") && seen.insert(file.clone()));
    entries.truncate(MAX_ENTRIES);
    files.fetch(&entries.iter().map(String::as_str).collect::<Vec<_>>());
    let is_factory = |line: &Line| line.text.starts_with("def create_app(");
    let makes_app = |line: &Line| {
        let Some((name, value)) = line.text.split_once('=') else { return line.text.starts_with(call) };
        let name = name.split(':').next().unwrap_or(name).trim();
        value.trim_start().trim_start_matches("flask.").trim_start_matches("fastapi.").starts_with(call)
            || (crate::among("app application", name) && value.contains("app") && value.contains('('))
    };
    let found = entries.iter().find_map(|file| {
        let source = files.source(".", file);
        let unindented: Vec<bool> = source.text.lines().map(|line| !line.starts_with([' ', '\t'])).collect();
        let top = || source.lines("#").filter(|line| unindented[line.number as usize - 1]);
        top().find(makes_app).or_else(|| top().find(is_factory))
    });
    let Some(line) = found else { return false };

    let file = path::within(home, line.file).unwrap_or(line.file);
    let module = file.trim_end_matches(".py").trim_end_matches("/__init__");
    let object =
        if is_factory(&line) { "create_app" } else { line.text.split([':', '=']).next().unwrap_or("app").trim() };
    let (command, port) = match framework {
        "flask" => {
            let suffix =
                if crate::among("app application create_app", object) { String::new() } else { format!(":{object}") };
            let target = if file.ends_with("/__init__.py") { module } else { file };
            (format!("flask --app {} run", quote(&format!("{target}{suffix}"))), 5000)
        }
        "streamlit" => (format!("streamlit run {} --server.headless true", quote(file)), 8501),
        _ => {
            let (module, folder) = match module.strip_prefix("src/").filter(|inner| inner.contains('/')) {
                Some(inner) => (inner, " --app-dir src"),
                None => (module, ""),
            };
            let target = quote(&format!("{}:{object}", module.replace('/', ".")));
            (format!("uvicorn {target}{folder}{}", if is_factory(&line) { " --factory" } else { "" }), 8000)
        }
    };
    let enter =
        path::within(draft.dir, home).filter(|_| home != draft.dir).map(|member| format!("cd {} && ", quote(member)));
    draft.detail("framework", framework);
    draft.serve(&format!("{}{run}{command}", enter.unwrap_or_default()), port, line.at());
    true
}

/// The scripts of PDM and Pipenv outrank the guesses.
fn scripts(files: &Files, draft: &mut Draft) {
    let manager = draft.package_manager;
    let scripts = match manager {
        "pdm" => &files.toml(draft.dir, "pyproject.toml")["tool"]["pdm"]["scripts"],
        "pipenv" => &files.toml(draft.dir, "Pipfile")["scripts"],
        _ => return,
    };
    for (role, names) in [("test", &["test"][..]), ("start", &["dev", "start", "serve", "runserver"])] {
        let Some((name, script)) = names.iter().find_map(|name| Some((name, scripts[name].found()?))) else { continue };
        draft.set(role, &format!("{manager} run {name}"), script.at());
        if role == "start" {
            let text = script.walk().iter().filter_map(|(_, node)| node.text()).collect::<Vec<_>>().join(" ");
            draft.port = ports::named_in(&text).or(ports::usual_for(&text)).map(|port| (port, script.at()));
        }
    }
}
