use super::*;

const PACKAGE: (&str, &str) =
    ("package.json", r#"{"scripts": {"dev": "vite", "test": "jest"}, "engines": {"node": ">=18"}}"#);

fn node_with(file: &'static str, text: &'static str) -> String {
    projects(&[PACKAGE, (file, text)]).join("\n")
}

#[test]
fn each_file_that_the_team_wrote_outranks_the_guess() {
    for (file, text, expected) in [
        (".tool-versions", "nodejs 22.1.0 20.0.0 # both", "22.1.0 | npm install | npm run dev | npm test | 5173"),
        (
            "Procfile",
            "worker: x\nweb:  node a.js --port $PORT",
            ">=18 | npm install | export PORT=5173; node a.js --port $PORT | npm test | 5173",
        ),
        (
            "Makefile",
            "NPM := npm\n.PHONY: test\nsetup: modules\nmodules:\n\t$(NPM) ci\nrun test: ## both\n\tnpx vite --port 4000",
            ">=18 | make setup | make run | make test | 4000",
        ),
        (
            "justfile",
            "set shell := ['bash']\n@test *args:\n  jest\ndev port:\n  vite",
            ">=18 | npm install | npm run dev | just test | 5173",
        ),
        (
            "mise.toml",
            "[tools]\nnode = {version = '20'}\n[tasks]\ntest = 'jest'",
            "20 | npm install | npm run dev | mise run test | 5173",
        ),
        (
            ".devcontainer/devcontainer.json",
            "{ // ours\n\"image\": \"example.com/javascript-node:1-22-bookworm\", \"onCreateCommand\": \"npm i -g x\", \"postCreateCommand\": [\"npm\", \"ci\"],}",
            "22 | npm ci | npm run dev | npm test | 5173",
        ),
        (
            ".github/workflows/copilot-setup-steps.yml",
            "jobs:\n  copilot-setup-steps:\n    steps:\n    - uses: actions/setup-node@v4\n      with: {node-version: 20}\n    - run: npm ci\n    - run: npm run generate",
            "20 | npm ci && npm run generate | npm run dev | npm test | 5173",
        ),
        (
            ".cursor/environment.json",
            r#"{"install": "npm ci", "start": "sudo service docker start", "terminals": [{"command": "npm run dev -- -p 4001"}]}"#,
            ">=18 | npm ci | npm run dev -- -p 4001 | npm test | 4001",
        ),
    ] {
        assert_eq!(node_with(file, text), format!(". npm {expected}"));
    }
}

#[test]
fn a_target_that_installs_the_product_or_needs_containers_is_left_alone() {
    let guess = node_with("README.md", "");
    assert_eq!(
        node_with("Makefile", "install:\n\tcp a /usr/bin\ntest:\n\tdocker compose run app npm test\ncheck:\n\teslint"),
        guess
    );
}

#[test]
fn a_command_goes_to_the_project_whose_tools_it_uses() {
    let steps = "jobs: {copilot-setup-steps: {steps: [{run: uv sync}, {run: npm ci, working-directory: web}]}}";
    let files = [
        ("uv.lock", ""),
        ("pyproject.toml", "[project]"),
        ("web/package.json", PACKAGE.1),
        (".github/workflows/copilot-setup-steps.yml", steps),
    ];
    let installs: Vec<String> =
        scan(&files).projects.iter().map(|project| command(project, "install").into()).collect();
    assert_eq!(installs, ["uv sync", "npm ci"]);
}

#[test]
fn a_set_up_that_has_gone_stale_is_passed_over_with_a_warning() {
    let files = [
        ("requirements.txt", ""),
        (".devcontainer.json", r#"{"postCreateCommand": "bash up.sh"}"#),
        ("up.sh", "pip install -r gone.txt"),
    ];
    assert!(projects(&files)[0].contains("pip install -r requirements.txt"));
    assert_eq!(
        warnings(&files),
        [".devcontainer.json:1: this set-up step was passed over: gone.txt is not in the repository"]
    );
}
