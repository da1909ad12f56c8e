"""Launches a project, shows its setup as it happens, runs one command and removes the sandbox.

PRESTAGE_SERVER=http://127.0.0.1:7433 PRESTAGE_TOKEN=... python3 launch.py acme/web/shop REPO_URL 'npm test'
"""

import json
import os
import sys
import uuid
from collections.abc import Iterator
from http.client import HTTPResponse
from typing import Any
from urllib.error import HTTPError
from urllib.request import Request, urlopen


def send(method: str, path: str, body: object = None) -> HTTPResponse:
    headers = {
        "Authorization": f"Bearer {os.environ['PRESTAGE_TOKEN']}",
        "Content-Type": "application/json",
        # Send the same key again to retry a request safely.
        "Idempotency-Key": str(uuid.uuid4()),
    }
    data = None if body is None else json.dumps(body).encode()
    try:
        response: HTTPResponse = urlopen(
            Request(f"{os.environ['PRESTAGE_SERVER']}/v1/{path}", data, headers, method=method)
        )
    except HTTPError as refusal:
        problem = json.load(refusal)
        sys.exit(f"{problem['code']}: {problem['detail']}\n{problem['hint'] or ''}")
    return response


def events(path: str) -> Iterator[tuple[str, Any]]:
    name = ""
    with send("GET", path) as stream:
        for line in stream:
            field, _, value = line.decode().rstrip("\n").partition(": ")
            if field == "event":
                name = value
            elif field == "data":
                yield name, json.loads(value)


def main(scope: str, url: str, command: str) -> int:
    started = json.load(send("POST", "launches", {"scope": scope, "repository": {"url": url}, "wait": False}))
    launch = f"launches/{started['id']}"
    for name, data in events(f"{launch}/events?output=true"):
        if name == "output":
            sys.stderr.write(data["lines"])
        elif name == "problem":
            sys.exit(data["detail"])
        elif data.get("kind") == "failed":
            sys.exit(data["error"]["message"])
        elif data.get("kind") == "ready":
            break

    answer = json.load(send("POST", f"{launch}/calls", {"command": command}))
    sys.stdout.write(answer["stdout"])
    sys.stderr.write(answer["stderr"])
    send("DELETE", f"{launch}?force=true")
    return int(answer["outcome"].get("code", 125))


if __name__ == "__main__":
    if len(sys.argv) != 4 or not {"PRESTAGE_SERVER", "PRESTAGE_TOKEN"} <= os.environ.keys():
        sys.exit(__doc__)
    sys.exit(main(*sys.argv[1:]))
