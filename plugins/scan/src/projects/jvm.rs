//! Java and Kotlin, with Maven or Gradle.

use manifests::pins::Claim;
use manifests::version::Version;
use manifests::{Files, Node, path};
use prestage_plugin_sdk::detector::Evidence;

use super::Draft;
use crate::{layout, quote};

const GRADLE: [&str; 4] = ["build.gradle.kts", "build.gradle", "settings.gradle.kts", "settings.gradle"];

/// A framework's plugin, and its Maven goal and Gradle task. All serve on port 8080.
const FRAMEWORKS: [(&str, &str, &str, &str); 5] = [
    ("spring-boot-maven-plugin", "spring-boot:run", "springframework.boot", "bootRun"),
    ("quarkus-maven-plugin", "quarkus:dev", "io.quarkus", "quarkusDev"),
    ("micronaut-maven-plugin", "mn:run", "io.micronaut.application", "run"),
    ("jetty-maven-plugin", "jetty:run", "plugins.spring.boot", "bootRun"),
    ("ktor-server-core", "exec:java", "ktor", "run"),
];

pub fn find(files: &Files) -> Vec<Draft> {
    let mut drafts = Vec::new();
    for pom in layout::one_per_folder(files, &["pom.xml"]) {
        let dir = path::dir(pom);
        if path::above(dir).any(|up| files.has(up, "pom.xml") && !files.xml(up, "pom.xml").all("module").is_empty()) {
            continue;
        }
        match files.first(dir, &GRADLE) {
            Some(_) if files.has(dir, "gradlew") && !files.has(dir, "mvnw") => continue,
            Some(gradle) => files
                .warn(Evidence::new(gradle, 1), format!("this Gradle build conflicts with Maven in {pom}, which wins")),
            None => {}
        }
        drafts.push(maven(files, pom));
    }
    for build in layout::one_per_folder(files, &GRADLE) {
        let dir = path::dir(build);
        let is_part = path::above(dir).any(|up| files.first(up, &GRADLE).is_some()) && !files.has(dir, "gradlew");
        if !is_part && !drafts.iter().any(|draft: &Draft| draft.dir == dir) {
            drafts.push(gradle(files, build));
        }
    }
    for draft in &mut drafts {
        let sdkman = files
            .get(draft.dir, ".sdkmanrc")
            .and_then(|file| files.source(".", file).find("#", "java=")?.after("java="));
        draft.claims.splice(0..0, sdkman.and_then(|line| Claim::on(line, release)));
    }
    drafts
}

/// A Java release, which later JDKs can also build for. Releases up to 8 are also written `1.8`.
fn release(text: &str) -> Option<Version> {
    Version::at_least(text.strip_prefix("1.").unwrap_or(text))
}

/// The wrapper where there is one, since it pins the tool's version.
fn program(files: &Files, draft: &mut Draft, wrapper: &str, program: &str, package: &str) -> String {
    if files.has(draft.dir, wrapper) {
        draft.needs_packages("javac", "default-jdk-headless");
        return format!("./{wrapper}");
    }
    draft.needs_packages(program, &format!("default-jdk-headless {package}"));
    program.into()
}

fn maven(files: &Files, manifest: &'static str) -> Draft {
    let mut draft = Draft::new(manifest, "java", "maven");
    let (dir, pom) = (draft.dir, files.xml(".", manifest));
    let properties = &pom["properties"];
    let named = [
        "java.version",
        "maven.compiler.release",
        "maven.compiler.target",
        "maven.compiler.source",
        "kotlin.compiler.jvmTarget",
    ];
    let mut versions =
        named.iter().map(|name| &properties[name]).chain(pom["build"].all("release")).chain(pom["build"].all("source"));
    let resolve = |node: &'static Node| {
        node.text().and_then(|text| text.strip_prefix("${")?.strip_suffix('}')).map_or(node, |name| &properties[name])
    };
    draft.claims.extend(versions.find_map(|node| Claim::of(resolve(node), release)));
    let mvn = program(files, &mut draft, "mvnw", "mvn", "maven");
    let modules: Vec<&str> = pom["modules"].all("module").into_iter().filter_map(Node::text).collect();
    // One module needs another's artifact, which `dependency:go-offline` would look for in vain.
    draft.usual(
        "install",
        &format!("{mvn} -B {}", if modules.is_empty() { "dependency:go-offline" } else { "-DskipTests install" }),
    );
    draft.usual("build", &format!("{mvn} -B -DskipTests package"));
    draft.usual("test", &format!("{mvn} -B test"));

    let homes: Vec<String> = if modules.is_empty() {
        vec![dir.into()]
    } else {
        modules.iter().take(12).map(|module| path::join(dir, module)).collect()
    };
    files.fetch(&homes.iter().filter_map(|home| files.get(home, "pom.xml")).collect::<Vec<_>>());
    let apps = homes.iter().filter(|home| files.has(home, "pom.xml")).filter_map(|home| {
        let artifacts = files.xml(home, "pom.xml").all("artifactId");
        let app = FRAMEWORKS
            .iter()
            .find_map(|(plugin, goal, ..)| Some((*goal, artifacts.iter().find(|artifact| artifact.is(plugin))?.at())));
        app.map(|app| (home, app))
    });
    // Of several services, none is the app.
    if let [(home, (goal, evidence))] = &apps.collect::<Vec<_>>()[..] {
        let module = path::within(dir, home).filter(|_| *home != dir).map(|module| format!(" -pl {}", quote(module)));
        draft.serve(&format!("{mvn}{} {goal}", module.unwrap_or_default()), 8080, evidence.clone());
        draft.port = configured_port(files, home);
    }
    draft
}

fn gradle(files: &Files, manifest: &'static str) -> Draft {
    let mut draft = Draft::new(manifest, "java", "gradle");
    let dir = draft.dir;
    let gradle = program(files, &mut draft, "gradlew", "gradle", "gradle");
    draft.usual("install", &format!("{gradle} testClasses"));
    draft.usual("build", &format!("{gradle} assemble"));
    draft.usual("test", &format!("{gradle} test"));

    let mut builds = files.named(&GRADLE[..2]);
    builds.retain(|file| {
        path::above(path::dir(file)).take(1).chain([path::dir(file)]).any(|up| up == dir) && !file.contains("buildSrc")
    });
    builds.truncate(12);
    files.fetch(&builds);
    let lines = || builds.iter().flat_map(|file| files.source(".", file).lines("//"));
    let version =
        ["JavaLanguageVersion.of", "jvmToolchain", "sourceCompatibility", "jvmTarget"].into_iter().find_map(|key| {
            lines().find_map(|line| {
                let rest = line.after(key)?;
                Claim::on(rest.after("VERSION_1_").or(rest.after("JVM_1_")).unwrap_or(rest), release)
            })
        });
    draft.claims.extend(version);
    let is_applied = |text: &str| {
        ["id", "alias", "apply plugin", "application"]
            .iter()
            .any(|word| text.starts_with(word) || text.contains(&format!("{{ {word}")))
            && !text.contains("false")
    };
    if let Some(android) =
        lines().find(|line| line.text.contains("android.application") || line.text.contains("android.library"))
    {
        draft.set("install", &format!("{gradle} dependencies"), android.at());
    } else if let Some((task, line)) = FRAMEWORKS.iter().find_map(|(.., plugin, task)| {
        Some((task, lines().find(|line| line.text.contains(plugin) && is_applied(line.text))?))
    }) {
        draft.serve(&format!("{gradle} {task}"), 8080, line.at());
        draft.port = configured_port(files, path::dir(line.file));
    } else if let Some(line) =
        lines().find(|line| crate::mentions(line.text, &["application"]) && is_applied(line.text))
    {
        draft.set("start", &format!("{gradle} run"), line.at());
    }
    draft
}

fn configured_port(files: &Files, dir: &str) -> Option<(u16, Evidence)> {
    let settings = files.search(dir, &["src/main/resources/{,config/}application.{properties,yml,yaml}"]);
    settings.iter().find_map(|file| {
        // The value may be `${PORT:8081}`.
        let port = |text: &str| {
            text.rsplit([':', '=']).next()?.trim_end_matches('}').trim().parse().ok().filter(|port| *port != 0)
        };
        if file.ends_with("properties") {
            let line = files
                .source(dir, file)
                .lines("#")
                .find(|line| line.text.starts_with("server.port") || line.text.starts_with("quarkus.http.port"))?;
            return Some((port(line.text)?, line.at()));
        }
        // Maven's `@name@` placeholders make these files invalid YAML until they are built.
        let mut section = files.source(dir, file).lines("#").skip_while(|line| line.text != "server:").take(6);
        section.find(|line| line.text.starts_with("port:")).and_then(|line| Some((port(line.text)?, line.at())))
    })
}
