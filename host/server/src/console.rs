//! The web console's files. They hold nothing private, so anyone may fetch them; its data comes through the API.

use std::borrow::Cow;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use axum::Router;
use axum::extract::Path;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use include_dir::{Dir, include_dir};

static FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/console");

const MEDIA_TYPES: [(&str, &str); 4] = [
    (".html", "text/html; charset=utf-8"),
    (".js", "text/javascript; charset=utf-8"),
    (".css", "text/css; charset=utf-8"),
    (".svg", "image/svg+xml"),
];

/// The page at `/`, and what it loads from `/console/`.
pub fn router() -> Router {
    let page = async |headers: HeaderMap| answer("index.html", &headers);
    let file = async |Path(path): Path<String>, headers: HeaderMap| answer(&path, &headers);
    Router::new().route("/", get(page)).route("/console/{*path}", get(file))
}

fn answer(path: &str, headers: &HeaderMap) -> Response {
    let media_type = MEDIA_TYPES.iter().find(|(ending, _)| path.ends_with(ending));
    let Some(((_, media_type), content)) = media_type.zip(content(path)) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let tag = format!("\"{:x}\"", BuildHasherDefault::<DefaultHasher>::new().hash_one(&content));
    let held = headers.get(header::IF_NONE_MATCH).and_then(|tags| tags.to_str().ok());
    // A browser asks again each time, so it never mixes the files of two versions.
    let caching = [(header::ETAG, tag.as_str()), (header::CACHE_CONTROL, "no-cache")];
    match held.is_some_and(|tags| tags.contains(&tag)) {
        true => (StatusCode::NOT_MODIFIED, caching).into_response(),
        false => (caching, [(header::CONTENT_TYPE, *media_type)], content).into_response(),
    }
}

/// A debug build prefers the file in the source tree, so that an edit shows at the next reload.
fn content(path: &str) -> Option<Cow<'static, [u8]>> {
    let file = FILES.get_file(path)?;
    #[cfg(debug_assertions)]
    if let Ok(edited) =
        std::fs::read(std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("console").join(file.path()))
    {
        return Some(edited.into());
    }
    Some(file.contents().into())
}
