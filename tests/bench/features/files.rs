//! Copies, and what an agent outside the sandbox does all day: commands, and reading and writing files.

use prestage::calls::{CopyIn, CopyOut, EditFile, ReadFile, WriteFile};
use serde_json::json;

use super::Via::{Cli, Docker, Http, Library, Mcp};
use super::stage::Stage;
use super::{ALL, rows, sizes};
use crate::Bench;
use crate::interfaces::Work;
use crate::measure::milliseconds;
use crate::snapshot::install;

const INSIDE: &str = "/var/tmp/copy";

pub fn copies(bench: &Bench) {
    Stage::with(bench, 20, |stage| {
        for (kilobytes, count) in sizes(bench, [1, 20_000], [10, 5, 2]) {
            stage.on_host(&format!("head -c {kilobytes}000 /dev/urandom > file"));
            there_and_back(stage, "file", &format!("{kilobytes} kB"), count);
        }
        for (files, count) in sizes(bench, [100, 1000], [10, 3, 2]) {
            stage.on_host(&install(files));
            there_and_back(stage, "deps", &format!("{files} files"), count);
        }
    });
}

fn there_and_back(stage: &Stage, name: &str, size: &str, count: usize) {
    let [original, back] = [name, "back"].map(|name| stage.world.dir().join(name).display().to_string());
    rows(size, ["`cp` in", "`cp` out"], count, &[Cli, Library, Docker], |via| {
        let id = stage.id(via);
        let inside = format!("{id}:{INSIDE}");
        let both = [["cp", &original, &inside], ["cp", &inside, &back]];
        let times = match via {
            Cli => both.map(|args| stage.cli(&args)),
            Docker => both.map(|args| stage.docker(&args)),
            _ => [
                stage.library(CopyIn { id: id.parse().unwrap(), from: (&original).into(), to: INSIDE.into() }),
                stage.library(CopyOut { id: id.parse().unwrap(), from: INSIDE.into(), to: (&back).into() }),
            ],
        };
        stage.on_host(&format!("diff -rq {name} back; rm -r back"));
        stage.sh(via, &id, &format!("rm -r {INSIDE}"));
        times
    });
}

pub fn tools(bench: &Bench) {
    Stage::with(bench, 20, |stage| {
        rows("", ["A shell call"], bench.size(50, 2), &ALL, |via| match via {
            Mcp => [stage.tool("bash", json!({ "id": stage.id(via), "command": "true" }))],
            Docker => [stage.docker(&["exec", &stage.id(via), "true"])],
            Cli => [stage.all.cli(Work::Call("true"))],
            Library => [milliseconds(|| stage.all.library(Work::Call("true"))).0],
            Http => [milliseconds(|| stage.all.http(Work::Call("true"))).0],
        });
        for (kilobytes, count) in sizes(bench, [1, 1000], [20, 10, 5]) {
            write_edit_and_read(stage, kilobytes, count);
        }
    });
}

fn write_edit_and_read(stage: &Stage, kilobytes: usize, count: usize) {
    let (path, old, new) = (INSIDE, "draft", "final");
    let text = format!("{old:99}\n") + &format!("{:99}\n", "a line").repeat(kilobytes * 10 - 1);
    let (edited, steps) = (text.replace(old, new), ["Write a file", "Edit a file", "Read a file"]);
    rows(&format!("{kilobytes} kB"), steps, count, &[Library, Http, Mcp], |via| {
        let id = stage.id(via);
        let (write, edit, (read, content)) = match via {
            Library => {
                let (id, path) = (|| id.parse().unwrap(), || path.to_owned());
                let read = ReadFile { id: id(), path: path(), offset: 0, max_bytes: None };
                (
                    stage.library(WriteFile { id: id(), path: path(), content: text.clone().into() }),
                    stage.library(EditFile { id: id(), path: path(), old: old.into(), new: new.into(), all: false }),
                    milliseconds(|| stage.all.run(read).content),
                )
            }
            Http => {
                let files = format!("/v1/launches/{id}/files");
                let (file, body) = (format!("{files}?path={path}"), text.clone());
                let server = stage.all.server.with_header("content-type", "application/octet-stream");
                (
                    milliseconds(|| server.send("PUT", &file, body).ok()).0,
                    stage.http("PATCH", &files, json!({ "path": path, "old": old, "new": new })),
                    milliseconds(|| server.get(&file).bytes),
                )
            }
            _ => {
                let write = stage.tool("write_file", json!({ "id": id, "path": path, "content": text }));
                let edit = stage.tool("edit_file", json!({ "id": id, "path": path, "old": old, "new": new }));
                let (read, page) = stage.mcp.borrow_mut().call("read_file", json!({ "id": id, "path": path }));
                (write, edit, (read, page.into_bytes()))
            }
        };
        // MCP gives only the first page.
        let checked = if via == Mcp { ..900 } else { ..edited.len() };
        assert!(content.get(checked) == Some(&edited.as_bytes()[checked]), "{via:?} read something else");
        assert_eq!(stage.sh(via, &id, &format!("wc -c < {path}; rm {path}")), edited.len().to_string());
        [write, edit, read]
    });
}
