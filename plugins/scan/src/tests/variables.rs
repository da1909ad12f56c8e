use super::*;

const COMPOSE: (&str, &str) = (
    "compose.yaml",
    "services:\n  db:\n    image: postgres:16\n    ports: ['5433:5432']\n    environment: [POSTGRES_USER=app, POSTGRES_PASSWORD=pw]\n",
);

#[test]
fn env_syntax_yields_each_key_once_with_its_line() {
    let text = "export A=\"x # y\" # note\nB=\nC=\"top\nD=inner\"\n# E=off\n  F = 'é'\nprose: no\nG=\"open\nH=1\nB=2";
    let found: Vec<_> = scan(&[(".env.example", text)])
        .variables
        .into_iter()
        .map(|it| format!("{}:{}", it.name, it.evidence.line))
        .collect();
    assert_eq!(found, ["A:1", "C:3", "F:6", "G:8", "H:9", "B:10"]);
}

#[test]
fn examples_are_found_under_their_usual_names() {
    for name in [
        ".env.example",
        ".env.sample",
        ".env.template",
        ".env.dist",
        ".env.local.example",
        ".example.env",
        "example.env",
        "env.sample",
        "env-example-sql",
        "web/.env.defaults",
    ] {
        assert_eq!(with_supply(&[(name, "A=1")], Supply::Preset), "A", "{name}");
    }
    for name in [".env", ".env.production", "env.example.ts", "docker/.env.example"] {
        assert_eq!(scan(&[(name, "A=1")]).variables, [], "{name}");
    }
}

#[test]
fn example_keys_are_sorted_by_who_supplies_them() {
    let example = "PORT=3000\nTOKEN_TTL=\nJWT_SECRET=dev\nSESSION_SECRET=\nSECRET_KEY=changeme\n# openssl rand -hex 32\nFLOOB_KEY=\n\
        DATABASE_URL=\nDB_HOST=db\nSTRIPE_SECRET_KEY=sk_test_...\nACME_API_KEY=<your key>\nACME_SECRET=acme-secret\nAUTH_GITHUB_ID=\n\
        SECRET_ACCESS_KEY=\nRAILS_MASTER_KEY=\n# Optional\nMAPS_KEY=\nSENTRY_DSN=\nLDAP_ENABLED=false\nLDAP_PASSWORD=\nGITHUB_TOKEN=mock-token";
    let files = [(".env.example", example), COMPOSE];
    assert_eq!(with_supply(&files, Supply::Preset), "PORT JWT_SECRET LDAP_ENABLED GITHUB_TOKEN");
    assert_eq!(with_supply(&files, Supply::Generate), "SESSION_SECRET SECRET_KEY FLOOB_KEY");
    assert_eq!(with_supply(&files, Supply::Service), "DATABASE_URL DB_HOST");
    assert_eq!(with_supply(&files, Supply::Optional), "TOKEN_TTL MAPS_KEY SENTRY_DSN LDAP_PASSWORD");
    assert_eq!(
        with_supply(&files, Supply::Person),
        "STRIPE_SECRET_KEY ACME_API_KEY ACME_SECRET AUTH_GITHUB_ID SECRET_ACCESS_KEY RAILS_MASTER_KEY"
    );
    let url = scan(&files).variables.into_iter().find(|variable| variable.name == "DATABASE_URL").unwrap().value;
    assert_eq!(url.unwrap(), "postgresql://app:pw@localhost:5433/app");
}

#[test]
fn a_database_that_no_service_runs_is_asked_for() {
    for example in
        ["DATABASE_URL=", "DATABASE_URL=postgres://USER:PASSWORD@HOST:5432/db\nAPP_URL=https://your-site.example"]
    {
        assert_eq!(with_supply(&[(".env.example", example)], Supply::Person), "DATABASE_URL");
    }
}

#[test]
fn compose_asks_only_for_what_nothing_sets() {
    let compose = "services:\n  a:\n    environment:\n      A: ${REGION:?}\n      B: ${SET:?}\n      C: ${TAG:-1} $${ESCAPED}\n      D: $OPENAI_API_KEY\n      E: ${POSTGRES_PASSWORD:?}\n      F: ${EXTRA}\n  \
        b:\n    profiles: [debug]\n    env_file: debug.env\n    command: ${DEBUG_TOKEN}";
    let files = [("compose.yaml", compose), (".env", "SET=1")];
    assert_eq!(with_supply(&files, Supply::Person), "REGION OPENAI_API_KEY");
    assert_eq!(with_supply(&files, Supply::Generate), "POSTGRES_PASSWORD");
    assert_eq!(with_supply(&files, Supply::Optional), "EXTRA DEBUG_TOKEN");
    assert_eq!(warnings(&files), [""; 0]);
}

#[test]
fn a_services_login_is_never_taken_from_an_env_file() {
    let compose = "services: {db: {image: postgres, ports: ['5432:5432'], environment: {POSTGRES_PASSWORD: '${PW}'}}}";
    let report = scan(&[("compose.yaml", compose), (".env", "PW=hunter2"), (".env.example", "DATABASE_URL=")]);
    assert!(!format!("{report:?}").contains("hunter2"));
}

#[test]
fn only_the_services_that_the_app_needs_are_started() {
    let compose = "services: {built: {build: .}, app: {image: a, depends_on: [queue]}, queue: {image: q, depends_on: {db: {}}}, db: {image: d}}";
    let mut services = scan(&[("compose.yaml", compose)]).services;
    services.retain(|service| service.details.iter().any(|(name, _)| name == "start"));
    assert_eq!(services.iter().map(|service| &service.name).collect::<Vec<_>>(), ["queue", "db"]);
}

#[test]
fn compose_files_that_loop_or_are_no_mapping_end_in_a_warning() {
    for text in [
        "include: [compose.yaml, compose.yaml]",
        "include: [../outside.yaml]",
        "services: db",
        "prose",
        "services: {a: {extends: b}, b: {extends: a}}",
    ] {
        assert!(warnings(&[("compose.yaml", text)])[0].starts_with("compose.yaml:1: "), "{text}");
    }
}
