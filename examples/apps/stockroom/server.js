import { createHmac } from "node:crypto";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";

import { stockLabel } from "@acme/labels";
import pg from "pg";

const db = new pg.Pool({ connectionString: process.env.DATABASE_URL });
const session = `session=${createHmac("sha256", String(process.env.SESSION_SECRET)).update("staff").digest("hex")}`;

/** @type {(title: string, body: string) => string} */
const page = (title, body) => `<!doctype html><meta charset="utf-8"><title>${title}</title>
<body style="font: 18px/1.6 sans-serif; max-width: 32em; margin: 4em auto"><h1>${title}</h1>${body}`;

const FORM = `<form method="post" action="/login">
<p><label>Email <input name="email" type="email"></label>
<p><label>Password <input name="password" type="password"></label>
<p><button>Sign in</button></form>`;

/** @param {string} form */
async function isKnown(form) {
  const fields = new URLSearchParams(form);
  const query = "SELECT 1 FROM users WHERE email = $1 AND password_hash = sha256(convert_to($2, 'UTF8'))";
  return (await db.query(query, [fields.get("email"), fields.get("password")])).rowCount === 1;
}

async function stock() {
  const { rows } = await db.query("SELECT name, count FROM items ORDER BY name");
  const items = rows.map(({ name, count }) => `<li>${name.replaceAll("<", "&lt;")}: ${stockLabel(count)}`);
  return page("Stockroom", `<ul>${items.join("")}</ul>`);
}

createServer(async (request, response) => {
  response.setHeader("Content-Type", "text/html");
  if (request.method === "POST" && (await isKnown(await text(request)))) {
    response.writeHead(303, { Location: "/", "Set-Cookie": `${session}; HttpOnly` }).end();
  } else if (request.url === "/login") {
    response.end(page("Sign in", FORM));
  } else if (request.headers.cookie?.split("; ").includes(session)) {
    response.end(await stock());
  } else {
    response.writeHead(303, { Location: "/login" }).end();
  }
}).listen(3000, "localhost");
