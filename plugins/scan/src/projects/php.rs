//! Composer projects.

use manifests::pins::Claim;
use manifests::version::Version;
use manifests::{Files, path};
use prestage_plugin_sdk::detector::Evidence;

use super::Draft;
use crate::layout;

pub fn find(files: &Files) -> Vec<Draft> {
    let mut manifests = layout::one_per_folder(files, &["composer.json"]);
    manifests.retain(|file| {
        files.has(path::dir(file), "composer.lock")
            || !path::above(path::dir(file)).any(|up| files.has(up, "composer.json"))
    });
    files.fetch(&manifests);
    manifests.into_iter().map(|manifest| project(files, manifest)).collect()
}

fn project(files: &Files, manifest: &'static str) -> Draft {
    let mut draft = Draft::new(manifest, "php", "composer");
    let (dir, composer) = (draft.dir, files.json(".", manifest));
    draft.claims.extend(Claim::of(&composer["require"]["php"], Version::pep440));
    draft.needs_packages("composer", "composer php-cli php-curl php-mbstring php-sqlite3 php-xml php-zip");
    let evidence = draft.lockfile(files, &["composer.lock"]).unwrap_or(draft.at());
    draft.set("install", "composer install --no-interaction", evidence);

    let file = |glob| files.search(dir, &[glob]).first().map(|file| Evidence::new(&path::join(dir, file), 1));
    if let Some(pest) = composer["require-dev"]["pestphp/pest"].found() {
        draft.set("test", "vendor/bin/pest", pest.at());
    } else if let Some(phpunit) =
        composer["require-dev"]["phpunit/phpunit"].found().map(|node| node.at()).or_else(|| file("phpunit.*"))
    {
        draft.set(
            "test",
            if file("bin/phpunit").is_some() { "php bin/phpunit" } else { "vendor/bin/phpunit" },
            phpunit,
        );
    }
    if let Some(artisan) = file("artisan") {
        draft.detail("framework", "laravel");
        draft.serve("php artisan serve", 8000, artisan.clone());
        draft.set("migrate", "php artisan migrate --force", artisan.clone());
        draft.set("test", "php artisan test", artisan);
    } else if let Some((root, index)) = ["public", "web", "www", "."]
        .into_iter()
        .find_map(|root| Some((root, files.search(dir, &[&path::join(root, "index.php")]).pop()?)))
    {
        draft.serve(&format!("php -S localhost:8000 -t {root}"), 8000, Evidence::new(&path::join(dir, &index), 1));
    }
    if let Some(script) = composer["scripts"]["test"].found() {
        draft.set("test", "composer test", script.at());
    }
    draft
}
