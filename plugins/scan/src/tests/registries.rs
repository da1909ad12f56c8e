use super::*;

#[test]
fn each_package_manager_names_its_registry_credentials() {
    let node = ("package.json", "{}");
    let cases: [(Tree, &str); 17] = [
        (
            &[
                node,
                (
                    ".npmrc",
                    "a=${TOKEN}\nb=${DIR:-/x}\nc=${OPT?}\n; d=${OLD}\n# e=${OLDER}\ncache=${HOME}/.npm\nf=\\${PLAIN}",
                ),
            ],
            "TOKEN",
        ),
        (
            &[
                node,
                (
                    ".npmrc",
                    "@a:registry = https://npm.example.com\n//npm.example.com/:_authToken = ${A:-}\n//b.example.com/:_authToken=${B:-}",
                ),
            ],
            "A",
        ),
        (
            &[
                node,
                (
                    ".yarnrc.yml",
                    "# ${OLD}\nnpmScopes:\n  a:\n    npmAuthToken: '${YARN_A}'\n  b: {npmAuthToken: '${B-x}'}",
                ),
            ],
            "YARN_A",
        ),
        (
            &[node, ("bunfig.toml", "[install.scopes]\na = {token = '$BUN_A', url = 'https://npm.example.com'}")],
            "BUN_A",
        ),
        (
            &[(
                "requirements.txt",
                "--extra-index-url https://${PIP_USER}:${PIP_PASS}@pypi.example.com/simple\n# ${OLD}",
            )],
            "PIP_USER PIP_PASS",
        ),
        (&[("Pipfile", "[[source]]\nurl = 'https://$U:${P}@pypi.example.com'")], "U P"),
        (
            &[(
                "pyproject.toml",
                "[[tool.uv.index]]\nname = 'acme-py'\nurl = 'https://pypi.example.com'\n[[tool.uv.index]]\nname = 'cpu'\nurl = 'https://example.com/whl/cpu'",
            )],
            "UV_INDEX_ACME_PY_USERNAME UV_INDEX_ACME_PY_PASSWORD",
        ),
        (
            &[(
                "pyproject.toml",
                "[[tool.poetry.source]]\nname = 'acme'\nurl = 'https://example.com'\n[[tool.poetry.source]]\nname = 'PyPI'",
            )],
            "POETRY_HTTP_BASIC_ACME_USERNAME POETRY_HTTP_BASIC_ACME_PASSWORD",
        ),
        (
            &[("pyproject.toml", "[[tool.pdm.source]]\nurl = 'https://example.com'\npassword = '${PDM_PASS}'")],
            "PDM_PASS",
        ),
        (
            &[
                ("Cargo.toml", ""),
                (".cargo/config.toml", "[registries.my-crates]\nindex = 'sparse+https://crates.example.com/'"),
            ],
            "CARGO_REGISTRIES_MY_CRATES_TOKEN",
        ),
        (
            &[
                (
                    "pom.xml",
                    "<project><distributionManagement><repository><id>out</id></repository></distributionManagement></project>",
                ),
                (
                    ".mvn/settings.xml",
                    "<settings><servers><server><id>in</id><password>${env.MVN_IN}</password></server><server><id>out</id><password>${env.MVN_OUT}</password></server></servers></settings>",
                ),
            ],
            "MVN_IN",
        ),
        (
            &[(
                "build.gradle",
                "repositories {\n maven {\n  credentials {\n   password = findProperty('gpr.key') ?: System.getenv('GPR')\n  }\n }\n}\npublishing { repositories { maven { credentials { password = System.getenv('OUT') } } } }",
            )],
            "GPR",
        ),
        (
            &[(
                "settings.gradle.kts",
                "repositories { maven {\nname = \"acme\"\ncredentials(PasswordCredentials::class)\n} }",
            )],
            "ORG_GRADLE_PROJECT_acmeUsername ORG_GRADLE_PROJECT_acmePassword",
        ),
        (
            &[("composer.json", r#"{"repositories": [{"type": "composer", "url": "https://php.example.com"}]}"#)],
            "COMPOSER_AUTH",
        ),
        (&[("composer.json", r#"{"repositories": [{"type": "path", "url": "../a"}]}"#)], ""),
        (
            &[
                ("A.csproj", ""),
                (
                    "NuGet.Config",
                    r#"<configuration><packageSourceCredentials><a><add key="ClearTextPassword" value="%NUGET_A%"/></a></packageSourceCredentials></configuration>"#,
                ),
            ],
            "NUGET_A",
        ),
        (&[("Gemfile", "source 'https://my-gems.example.com' do\nend")], "BUNDLE_MY___GEMS__EXAMPLE__COM"),
    ];
    for (files, expected) in cases {
        assert_eq!(with_supply(files, Supply::Person), expected, "{files:?}");
    }
}

#[test]
fn a_registrys_host_is_reported_without_its_login() {
    let report = scan(&[("requirements.txt", "-i https://me:hunter2@pypi.example.com:8443/simple")]);
    assert_eq!(report.remotes.iter().map(|remote| &remote.host).collect::<Vec<_>>(), ["pypi.example.com:8443"]);
}

#[test]
fn a_token_that_goes_only_into_headers_over_https_names_its_hosts() {
    let (node, python) = (("package.json", "{}"), "[project]\nname = 'a'\n");
    let cases: [(Tree, &str); 9] = [
        (
            &[node, (".npmrc", "//a.example.com:8443/x/:_authToken=${T}\n//b.example.com/:_auth = \"${T}\"")],
            "T a.example.com:8443,b.example.com",
        ),
        (&[node, (".npmrc", "registry=http://a.example.com\n//a.example.com/:_authToken=${T}")], ""),
        (&[node, (".npmrc", "//a.example.com/:_authToken=${T}\n//a.example.com/:_password=${T}")], ""),
        (&[node, (".npmrc", "//a.example.com/:_authToken=pre-${T}")], ""),
        (&[node, (".yarnrc.yml", "npmRegistryServer: https://a.example.com\nnpmAuthToken: '${T}'")], "T a.example.com"),
        (&[("requirements.txt", "-i https://${U}:${P}@a.example.com/simple")], "P a.example.com"),
        (
            &[("requirements.txt", "a @ git+https://${T}@a.example.com/a.git@v1\n-f https://a.example.com/${Q}")],
            "T a.example.com",
        ),
        (
            &[("pyproject.toml", python), ("uv.toml", "[[index]]\nname = 'a'\nurl = 'https://a.example.com/simple'")],
            "UV_INDEX_A_PASSWORD a.example.com",
        ),
        (
            &[
                ("Cargo.toml", "[package]\nname = 'a'"),
                (".cargo/config.toml", "[registries]\na.index = 'sparse+https://a.example.com/'"),
            ],
            "CARGO_REGISTRIES_A_TOKEN a.example.com",
        ),
    ];
    for (files, wanted) in cases {
        let variables = scan(files).variables;
        let sent = variables.iter().filter_map(|it| Some(format!("{} {}", it.name, it.details.first()?.1)));
        assert_eq!(sent.collect::<Vec<_>>().join("; "), wanted, "{files:?}");
    }
}
