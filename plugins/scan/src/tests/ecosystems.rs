use super::*;

const FASTAPI: (&str, &str) = ("app/main.py", "from fastapi import FastAPI\n\napi = FastAPI()\n");

#[test]
fn each_python_manager_installs_and_runs_in_its_own_way() {
    let project = (
        "pyproject.toml",
        "[project]\nrequires-python = '>=3.11'\ndependencies = ['FastAPI[all]>=1']\n[dependency-groups]\ntest = ['pytest']",
    );
    assert_eq!(
        projects(&[project, ("uv.lock", ""), FASTAPI]),
        [". uv >=3.11 | uv sync --frozen --group test | uv run uvicorn app.main:api | uv run python -m pytest | 8000"]
    );
    assert_eq!(
        projects(&[project, ("pdm.lock", ""), (".python-version", "3.12\n")]),
        [". pdm 3.12 | pdm install | - | pdm run python -m pytest | -"]
    );
    assert_eq!(
        projects(&[
            ("pyproject.toml", "[tool.poetry.dependencies]\npython = '~3.12'\nDjango = '*'"),
            ("manage.py", "")
        ]),
        [
            ". poetry 3.12 | poetry install --no-interaction | poetry run python manage.py runserver | poetry run python manage.py test | 8000"
        ]
    );
    assert_eq!(
        projects(&[
            ("Pipfile", "[requires]\npython_version = '3.10'\n[scripts]\nstart = 'flask run -p 3001'"),
            ("requirements.txt", "")
        ]),
        [". pipenv 3.10 | pipenv install --dev | pipenv run start | - | 3001"]
    );
    assert_eq!(
        projects(&[
            ("api/requirements.txt", "Flask==3 # web"),
            ("api/app.py", "app = Flask(__name__)"),
            ("api/tests/test_a.py", "")
        ]),
        [
            "api pip - | python3 -m venv .venv && .venv/bin/pip install -r requirements.txt pytest | .venv/bin/flask --app app.py run | .venv/bin/python -m pytest | 5000"
        ]
    );
}

#[test]
fn a_linters_settings_and_the_docs_requirements_are_no_projects() {
    assert_eq!(
        dirs(&[("go.mod", ""), ("pyproject.toml", "[tool.ruff]\nx = 1"), ("docs/requirements.txt", "sphinx")]),
        ["."]
    );
}

#[test]
fn every_kind_of_workspace_counts_once() {
    let workspaces: [Tree; 8] = [
        &[("pyproject.toml", "[tool.uv.workspace]\nmembers = ['a']"), ("a/pyproject.toml", "[project]\nname = 'a'")],
        &[("go.work", "go 1.22\nuse (\n\t./a // first\n\t./b\n)\n"), ("a/go.mod", ""), ("b/go.mod", "")],
        &[("Cargo.toml", "[workspace]\nmembers = ['crates/*']"), ("crates/a/Cargo.toml", "")],
        &[("pom.xml", "<project><modules><module>a</module></modules></project>"), ("a/pom.xml", "<project/>")],
        &[("settings.gradle", "include 'a'"), ("a/build.gradle", "")],
        &[("App.sln", ""), ("src/A/A.csproj", ""), ("src/B/B.csproj", "")],
        &[("mix.exs", "apps_path: \"apps\""), ("apps/a/mix.exs", "")],
        &[("deno.json", r#"{"workspace": ["a"]}"#), ("a/deno.json", "{}"), ("package.json", "{}")],
    ];
    for files in workspaces {
        assert_eq!(dirs(files), ["."], "{files:?}");
    }
}

#[test]
fn each_ecosystem_gets_its_commands() {
    let cases: [(Tree, &str); 22] = [
        (
            &[
                ("go.mod", "module x\n\ngo 1.22 // floor\n"),
                ("cmd/admin/main.go", ""),
                ("cmd/web/web.go", "package main\nhttp.ListenAndServe(\":9090\", nil)"),
            ],
            "go 1.22 | go mod download | go run ./cmd/web | go test ./... | 9090",
        ),
        (
            &[
                ("Cargo.toml", "[package]\nname = 'a'\n[dependencies]\naxum = '1'"),
                ("Cargo.lock", ""),
                ("src/main.rs", ""),
                ("rust-toolchain.toml", "[toolchain]\nchannel = '1.85.0'"),
            ],
            "cargo 1.85.0 | cargo fetch --locked | cargo run | cargo test | 3000",
        ),
        (
            &[
                ("Gemfile", "ruby '~> 3.3.0'\n# gem 'rspec'\ngem 'rails'"),
                ("bin/rails", ""),
                ("config/application.rb", ""),
            ],
            "bundler 3.3 | bundle install | bin/rails server | bin/rails test | 3000",
        ),
        (
            &[
                (
                    "pom.xml",
                    "<project><!-- <module>x</module> --><properties><java.version>21</java.version></properties><build><plugin><artifactId>spring-boot-maven-plugin</artifactId></plugin></build></project>",
                ),
                ("mvnw", ""),
                ("src/main/resources/application.properties", "server.port=${PORT:8081}"),
            ],
            "maven 21 | ./mvnw -B dependency:go-offline | ./mvnw spring-boot:run | ./mvnw -B test | 8081",
        ),
        (
            &[
                (
                    "build.gradle.kts",
                    "plugins {\n id(\"io.ktor.plugin\")\n}\n/* jvmToolchain(8)\n*/\nkotlin { jvmToolchain(17) }",
                ),
                ("gradlew", ""),
            ],
            "gradle 17 | ./gradlew testClasses | ./gradlew run | ./gradlew test | 8080",
        ),
        (
            &[("composer.json", r#"{"require": {"php": "^8.2"}}"#), ("artisan", "")],
            "composer ^8.2 | composer install --no-interaction | php artisan serve | php artisan test | 8000",
        ),
        (
            &[
                (
                    "Web.csproj",
                    r#"<Project Sdk="Microsoft.NET.Sdk.Web"><PropertyGroup><TargetFramework>net8.0</TargetFramework></PropertyGroup></Project>"#,
                ),
                (
                    "Properties/launchSettings.json",
                    r#"{"profiles": {"a": {"commandName": "Project", "applicationUrl": "https://localhost:7001;http://localhost:5010"}}}"#,
                ),
            ],
            "dotnet 8.0 | dotnet restore | dotnet run | dotnet test | 5010",
        ),
        (
            &[("mix.exs", "elixir: \"~> 1.15\",\n{:phoenix, \"~> 1.7\"}"), ("config/dev.exs", "")],
            "mix ^1.15 | mix deps.get | mix phx.server | mix test | 4000",
        ),
        (
            &[("deno.jsonc", "{ // tasks\n\"tasks\": {\"dev\": \"deno run -A main.ts\",}}")],
            "deno - | deno install | deno task dev | deno test -A | 8000",
        ),
        (
            &[("CMakeLists.txt", ""), ("lib/CMakeLists.txt", ""), ("Makefile", "test:\n\t./old")],
            "cmake - | cmake -S . -B build | - | cmake --build build --parallel && ctest --test-dir build --output-on-failure | -",
        ),
        (&[("meson.build", "")], "meson - | meson setup build | - | meson test -C build | -"),
        (&[("Makefile", "check: all\n\t./t"), ("a.c", "")], "make - | - | - | make check | -"),
        (
            &[("Package.swift", "// swift-tools-version: 5.9\n.executableTarget(")],
            "swiftpm 5.9 | swift package resolve | swift run | swift test | -",
        ),
        (
            &[
                ("pubspec.yaml", "environment: {sdk: ^3.4.0}\ndependencies: {flutter: {sdk: flutter}}"),
                ("android/build.gradle", ""),
            ],
            "pub 3 | flutter pub get | - | flutter test | -",
        ),
        (
            &[("build.sbt", "scalaVersion := \"3.4.2\"\nenablePlugins(PlayScala)")],
            "sbt 3.4.2 | sbt update | sbt run | sbt test | 9000",
        ),
        (&[("project.clj", "(defproject a :main a.core)")], "leiningen - | lein deps | lein run | lein test | -"),
        (&[("deps.edn", "{:aliases {:test {:exec-fn a/b}}}")], "clojure - | clojure -P | - | clojure -X:test | -"),
        (
            &[("stack.yaml", ""), ("a.cabal", ""), ("app/Main.hs", "")],
            "stack - | stack build --only-dependencies | stack run | stack test | -",
        ),
        (
            &[("build.zig", "b.step(\"run\", \"\")"), ("build.zig.zon", ".minimum_zig_version = \"0.14.0\",")],
            "zig 0.14.0 | zig build --fetch | zig build run | zig build test | -",
        ),
        (
            &[("gleam.toml", "gleam = \">= 1.4.0\""), ("src/a.gleam", "")],
            "gleam 1.4.0 | gleam deps download | gleam run | gleam test | -",
        ),
        (
            &[("shard.yml", "targets: {a: {main: a.cr}}\ndependencies: {kemal: {}}")],
            "shards - | shards install | shards run | crystal spec | 3000",
        ),
        (&[("public/index.html", "")], "none - | - | python3 -m http.server 8000 --directory public | - | 8000"),
    ];
    for (files, expected) in cases {
        assert_eq!(projects(files), [format!(". {expected}")]);
        assert_eq!(warnings(files), [""; 0]);
    }
}

#[test]
fn a_broken_manifest_is_named_by_its_line_and_its_project_stands() {
    for (file, text, line) in [
        ("package.json", "{\n\"a\": 1\n\"b\": 2}", 2),
        ("pyproject.toml", "[project]\nname = \n", 2),
        ("Cargo.toml", "\n\n[package\n", 3),
        ("pom.xml", "<project>\n<a>\n</b></project>", 3),
        ("pubspec.yaml", "a: 1\n b: [\n", 2),
    ] {
        let warnings = warnings(&[(file, text)]);
        assert!(
            matches!(&warnings[..], [only] if only.starts_with(&format!("{file}:{line}: this file was skipped"))),
            "{warnings:?}"
        );
        assert_eq!(dirs(&[(file, text)]), ["."], "{file}");
    }
}
