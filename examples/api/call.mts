// Launches a project, streams one command's output and removes the sandbox.
//
// PRESTAGE_SERVER=http://127.0.0.1:7433 PRESTAGE_TOKEN=... node call.mts acme/web/shop REPO_URL 'npm test'

import { randomUUID } from "node:crypto";

type Launch = { id: string; error: { message: string } | null };
type CallEvent =
  | { name: "stdout" | "stderr"; data: { text: string } }
  | { name: "answer"; data: { outcome: { code?: number } } }
  | { name: "problem"; data: { detail: string } };

async function send(method: string, path: string, body?: object): Promise<Response> {
  const response = await fetch(`${process.env.PRESTAGE_SERVER}/v1/${path}`, {
    method,
    headers: {
      Authorization: `Bearer ${process.env.PRESTAGE_TOKEN}`,
      "Content-Type": "application/json",
      // Send the same key again to retry a request safely.
      "Idempotency-Key": randomUUID(),
    },
    body: body && JSON.stringify(body),
  });
  if (!response.ok) {
    const problem = (await response.json()) as { code: string; detail: string; hint: string | null };
    throw new Error(`${problem.code}: ${problem.detail}\n${problem.hint ?? ""}`);
  }
  return response;
}

async function* events(response: Response): AsyncGenerator<CallEvent> {
  let unread = "";
  for await (const text of response.body?.pipeThrough(new TextDecoderStream()) ?? []) {
    const blocks = (unread + text).split("\n\n");
    unread = blocks.pop() ?? "";
    for (const block of blocks) {
      const field = (name: string) => block.match(new RegExp(`(?:^|\n)${name}: ([^\n]*)`))?.[1];
      const data = field("data");
      if (data) yield { name: field("event"), data: JSON.parse(data) } as CallEvent;
    }
  }
}

const [scope, url, command] = process.argv.slice(2);
if (!command || !process.env.PRESTAGE_SERVER || !process.env.PRESTAGE_TOKEN) {
  throw new Error("set PRESTAGE_SERVER and PRESTAGE_TOKEN, and give SCOPE REPO_URL COMMAND");
}
const launch = (await (await send("POST", "launches", { scope, repository: { url } })).json()) as Launch;
if (launch.error) throw new Error(launch.error.message);

process.exitCode = 125;
for await (const event of events(await send("POST", `launches/${launch.id}/calls/stream`, { command }))) {
  if (event.name === "stdout" || event.name === "stderr") process[event.name].write(event.data.text);
  if (event.name === "answer") process.exitCode = event.data.outcome.code ?? 125;
  if (event.name === "problem") console.error(event.data.detail);
}
await send("DELETE", `launches/${launch.id}?force=true`);
