//! The usual registries and git hosts, by name.

use serde::Serialize;

/// A name for the hosts that one service needs.
#[derive(Debug, PartialEq, Eq, Serialize)]
pub struct Preset {
    /// What an allowlist calls it.
    pub name: &'static str,
    /// Its entries.
    pub hosts: &'static [&'static str],
    /// The package managers that fetch from it, as a scan names them.
    pub package_managers: &'static [&'static str],
}

const fn preset(name: &'static str, managers: &'static [&'static str], hosts: &'static [&'static str]) -> Preset {
    Preset { name, hosts, package_managers: managers }
}

/// Every preset. None has a wildcard under which strangers get names of their own.
pub const PRESETS: &[Preset] = &[
    preset(
        "apt",
        &["apt-get"],
        &[
            "deb.debian.org",
            "security.debian.org",
            "archive.ubuntu.com",
            "*.archive.ubuntu.com",
            "security.ubuntu.com",
            "ports.ubuntu.com",
        ],
    ),
    preset("alpine", &["apk"], &["dl-cdn.alpinelinux.org"]),
    preset(
        "npm",
        &["npm", "pnpm", "yarn", "bun", "deno"],
        &["registry.npmjs.org", "registry.yarnpkg.com", "repo.yarnpkg.com"],
    ),
    preset("jsr", &["deno"], &["jsr.io", "npm.jsr.io", "deno.land"]),
    preset("pypi", &["pip", "uv", "poetry", "pdm", "pipenv", "conda"], &["pypi.org", "files.pythonhosted.org"]),
    preset("conda", &["conda"], &["conda.anaconda.org", "repo.anaconda.com"]),
    preset("cargo", &["cargo"], &["crates.io", "index.crates.io", "static.crates.io", "static.rust-lang.org"]),
    preset("go", &["go"], &["proxy.golang.org", "sum.golang.org"]),
    preset("maven", &["maven", "gradle", "sbt"], &["repo.maven.apache.org", "repo1.maven.org"]),
    preset(
        "gradle",
        &["gradle"],
        &["services.gradle.org", "downloads.gradle.org", "plugins.gradle.org", "plugins-artifacts.gradle.org"],
    ),
    preset("rubygems", &["bundler"], &["rubygems.org", "index.rubygems.org"]),
    preset("packagist", &["composer"], &["packagist.org", "repo.packagist.org"]),
    preset("nuget", &["dotnet"], &["api.nuget.org", "globalcdn.nuget.org"]),
    preset("hex", &["mix", "gleam"], &["hex.pm", "repo.hex.pm", "builds.hex.pm"]),
    preset("pub", &["dart", "flutter", "pub"], &["pub.dev"]),
    preset(
        "docker-hub",
        &[],
        &[
            "registry-1.docker.io",
            "auth.docker.io",
            "index.docker.io",
            "production.cloudflare.docker.com",
            "production.cloudfront.docker.com",
        ],
    ),
    preset("ghcr", &[], &["ghcr.io", "pkg-containers.githubusercontent.com"]),
    // Composer's archives and Gradle's distributions are served from there.
    preset(
        "github",
        &["composer", "gradle"],
        &[
            "github.com",
            "github.com:22",
            "ssh.github.com:443",
            "api.github.com",
            "codeload.github.com",
            "raw.githubusercontent.com",
            "objects.githubusercontent.com",
            "release-assets.githubusercontent.com",
        ],
    ),
    preset("gitlab", &[], &["gitlab.com", "gitlab.com:22", "altssh.gitlab.com:443"]),
    preset("bitbucket", &[], &["bitbucket.org", "bitbucket.org:22", "api.bitbucket.org"]),
    preset("claude", &[], &["api.anthropic.com", "claude.ai", "platform.claude.com"]),
    preset("codex", &[], &["api.openai.com", "auth.openai.com", "chatgpt.com"]),
    preset(
        "gemini",
        &[],
        &["generativelanguage.googleapis.com", "cloudcode-pa.googleapis.com", "oauth2.googleapis.com"],
    ),
];
