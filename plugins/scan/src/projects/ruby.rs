//! Bundler projects.

use manifests::pins::Claim;
use manifests::version::Version;
use manifests::{Files, path};
use prestage_plugin_sdk::detector::Evidence;

use super::Draft;
use crate::layout;

pub fn find(files: &Files) -> Vec<Draft> {
    let mut manifests = layout::one_per_folder(files, &["Gemfile"]);
    manifests.retain(|file| {
        files.has(path::dir(file), "Gemfile.lock") || !path::above(path::dir(file)).any(|up| files.has(up, "Gemfile"))
    });
    files.fetch(&manifests);
    manifests.into_iter().map(|manifest| project(files, manifest)).collect()
}

fn project(files: &Files, manifest: &'static str) -> Draft {
    let mut draft = Draft::new(manifest, "ruby", "bundler");
    let (dir, gemfile) = (draft.dir, files.source(".", manifest));
    let directive =
        gemfile.lines("#").find(|line| line.text.strip_prefix("ruby").is_some_and(|rest| rest.starts_with([' ', '('])));
    draft.claims.extend(directive.and_then(|line| {
        Some(Claim {
            version: Version::pep440(line.quoted().filter(|text| !text.contains("ruby"))?)?,
            evidence: line.at(),
        })
    }));
    draft.needs_packages("bundle", "ruby-full bundler libyaml-dev");
    draft.prepare("bundle config set --global path ~/.local/share/bundle");
    let evidence = draft.lockfile(files, &["Gemfile.lock"]).unwrap_or(draft.at());
    draft.set("install", "bundle install", evidence);

    let gem = |name: &str| {
        gemfile
            .lines("#")
            .find(|line| line.text.starts_with("gem") && line.quoted() == Some(name))
            .map(|line| line.at())
    };
    let file = |globs: &[&str]| files.search(dir, globs).first().map(|file| Evidence::new(&path::join(dir, file), 1));
    if let Some(rails) = file(&["config/application.rb"]).and(file(&["bin/rails"])) {
        draft.detail("framework", "rails");
        draft.serve("bin/rails server", 3000, rails.clone());
        draft.set("migrate", "bin/rails db:prepare", rails.clone());
        draft.set("test", "bin/rails test", rails);
    } else {
        if let Some(jekyll) = gem("jekyll").or(gem("github-pages")) {
            draft.serve("bundle exec jekyll serve", 4000, jekyll);
        } else if let Some(rack) = file(&["config.ru"]) {
            draft.serve(if gem("puma").is_some() { "bundle exec puma" } else { "bundle exec rackup" }, 9292, rack);
        } else if let Some(sinatra) = gem("sinatra").and(file(&["app.rb"])) {
            draft.serve("bundle exec ruby app.rb", 4567, sinatra);
        }
        if let Some(rakefile) = file(&["Rakefile"]).filter(|_| file(&["test/**/*.rb"]).is_some()) {
            draft.set("test", "bundle exec rake test", rakefile);
        }
    }
    if let Some(rspec) = gem("rspec-rails").or(gem("rspec")).or_else(|| file(&[".rspec", "spec/spec_helper.rb"])) {
        draft.set("test", "bundle exec rspec", rspec);
    }
    draft
}
