//! C, C++ and static sites: what a repository is when no package manager claims it.

use manifests::{Files, path};
use prestage_plugin_sdk::detector::Evidence;

use super::Draft;
use crate::layout;
use crate::team::MAKEFILES;

pub fn find(files: &Files, others: &[Draft]) -> Vec<Draft> {
    let mut drafts = Vec::new();
    let builds = layout::outermost(files, &["CMakeLists.txt", "meson.build", "configure.ac"]);
    let makefiles = layout::outermost(files, &MAKEFILES);
    for manifest in builds.into_iter().chain(makefiles) {
        let dir = path::dir(manifest);
        let is_makefile = MAKEFILES.contains(&path::name(manifest));
        // Below another project it is a native extension, which that project builds.
        let covers = |draft: &Draft| path::above(dir).any(|up| up == draft.dir) || (is_makefile && draft.dir == dir);
        if others.iter().chain(&drafts).any(covers) {
            continue;
        }
        let (has_cpp, has_c) = match is_makefile {
            true => (["{,src/,source/,lib/}*.{cc,cpp,cxx}"], ["{,src/,source/,lib/}*.c"]),
            false => (["**/*.{cc,cpp,cxx}"], ["**/*.c"]),
        };
        let (cpp, c) = (files.search(dir, &has_cpp).len(), files.search(dir, &has_c).len());
        if is_makefile && cpp + c == 0 {
            continue;
        }
        let language = if c > cpp { "c" } else { "cpp" };
        let (manager, install, build, test) = match path::name(manifest) {
            "CMakeLists.txt" => (
                "cmake",
                "cmake -S . -B build",
                "cmake --build build --parallel",
                "cmake --build build --parallel && ctest --test-dir build --output-on-failure",
            ),
            "meson.build" => ("meson", "meson setup build", "meson compile -C build", "meson test -C build"),
            "configure.ac" => ("make", "autoreconf --install && ./configure", "make", "make check"),
            _ => ("make", "", "make", ""),
        };
        let mut draft = Draft::new(manifest, language, manager);
        match path::name(manifest) {
            "configure.ac" => draft.needs_packages("autoreconf", "autoconf automake libtool"),
            _ if manager != "make" => draft.needs_packages(manager, manager),
            _ => {}
        }
        for (role, run) in [("install", install), ("build", build), ("test", test)] {
            if !run.is_empty() {
                draft.usual(role, run);
            }
        }
        drafts.push(draft);
    }
    drafts
}

pub fn static_site(files: &Files) -> Option<Draft> {
    let generators = [
        ("hugo.{toml,yaml}", "hugo", "hugo server", 1313),
        ("mkdocs.yml", "mkdocs", "mkdocs serve", 8000),
        ("_config.yml", "jekyll", "jekyll serve", 4000),
        ("book.toml", "mdbook", "mdbook serve", 3000),
    ];
    for (settings, generator, start, port) in generators {
        if let Some(manifest) = files.search(".", &[settings]).pop() {
            let mut draft = Draft::new(manifest.leak(), "static", generator);
            match generator {
                "mdbook" => draft.needs(generator, "cargo install --locked mdbook"),
                _ => draft.needs_packages(generator, generator),
            }
            draft.serve(start, port, draft.at());
            return Some(draft);
        }
    }
    let index = files.search(".", &["index.html", "{public,site,www,docs,src}/index.html"]).into_iter().next()?.leak();
    let mut draft = Draft::in_folder(".", index, "static", "none");
    let folder = if index.contains('/') { format!(" --directory {}", path::dir(index)) } else { String::new() };
    draft.serve(&format!("python3 -m http.server 8000{folder}"), 8000, Evidence::new(index, 1));
    Some(draft)
}
