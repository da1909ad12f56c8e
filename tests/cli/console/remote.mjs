import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";

import { listen } from "./harness.mjs";

/** Serves a repository of these files over HTTP, and gives its URL. With a password, it wants that. */
export async function remote(name, files, password) {
  const dir = mkdtempSync(join(process.cwd(), name));
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(dir, path)), { recursive: true });
    writeFileSync(join(dir, path), content);
  }
  execFileSync("sh", ["-c", "git init -q && git add -A && git commit -qm Begin && git update-server-info"], {
    cwd: dir,
  });
  const origin = await listen((request, response) => {
    if (password && request.headers.authorization !== `Basic ${btoa(`x-access-token:${password}`)}`) {
      return response.writeHead(401, { "www-authenticate": "Basic" }).end();
    }
    try {
      response.end(readFileSync(join(dir, new URL(request.url, origin).pathname.replace(`/${name}.git`, ".git"))));
    } catch {
      response.writeHead(404).end();
    }
  });
  return `${origin}/${name}.git`;
}
