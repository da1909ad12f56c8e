"""Private registries, a git host and a server that echoes, all behind the token in the file `token`.

It runs in a folder that holds its certificates, and adds each request to the file `heard`. For model.example.test it
only ends TLS, in front of a test's own server.
"""

import base64
import gzip
import hashlib
import io
import json
import os
import random
import ssl
import subprocess
import tarfile
import threading
import zipfile
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import quote, unquote

ADDRESS = "192.0.2.2"
WEBSOCKET_SALT = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
NOISE = random.Random(1).randbytes(3_000_000)
released = threading.Semaphore(0)


def tarball(files: dict[str, bytes]) -> bytes:
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz", compresslevel=1) as tar:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            tar.addfile(entry, io.BytesIO(content))
    return packed.getvalue()


def wheel() -> bytes:
    packed, info = io.BytesIO(), "labels-1.0.dist-info"
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("labels.py", "print('labels for Python')")
        archive.writestr("labels.bin", NOISE[:200_000])
        archive.writestr(f"{info}/METADATA", "Metadata-Version: 2.1\nName: labels\nVersion: 1.0\n")
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr(f"{info}/RECORD", "")
    return packed.getvalue()


def registries() -> dict[str, tuple[str, bytes]]:
    """Each path with its media type and content. Every archive is listed with its checksum."""
    manifest = {"name": "@acme/labels", "version": "1.0.0"}
    code = b"console.log('labels for Node')"
    npm = tarball({"package/package.json": json.dumps(manifest).encode(), "package/index.js": code, "package/n": NOISE})
    integrity = "sha512-" + base64.b64encode(hashlib.sha512(npm).digest()).decode()
    version = {**manifest, "dist": {"tarball": "https://this.example.test/labels.tgz", "integrity": integrity}}
    python, name = wheel(), "labels-1.0-py3-none-any.whl"
    crate = tarball(
        {"labels-1.0.0/Cargo.toml": b"[package]\nname='labels'\nversion='1.0.0'", "labels-1.0.0/src/lib.rs": b""}
    )
    listing = {
        "name": "labels",
        "vers": "1.0.0",
        "deps": [],
        "features": {},
        "cksum": hashlib.sha256(crate).hexdigest(),
    }
    documents = {
        "/@acme/labels": {**manifest, "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}},
        "/cargo/config.json": {"dl": "https://this.example.test/{crate}.crate", "auth-required": True},
        "/cargo/la/be/labels": listing,
        "/v2/": {},
    }
    link = f'<a href="/{name}#sha256={hashlib.sha256(python).hexdigest()}">{name}</a>'
    archives = {"/labels.tgz": npm, f"/{name}": python, "/labels.crate": crate, "/noise": NOISE}
    return {
        "/simple/labels/": ("text/html", link.encode()),
        **{path: ("application/json", json.dumps(it).encode()) for path, it in documents.items()},
        **{path: ("application/octet-stream", it) for path, it in archives.items()},
    }


FILES = registries()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_: object) -> None:
        pass

    def credentials(self) -> list[str]:
        word = (self.headers["Authorization"] or self.headers["X-Api-Key"] or " ").split(" ")
        return base64.b64decode(word[1]).decode().split(":") if word[0] == "Basic" else word[-1:]

    def read_body(self) -> bytes:
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        while self.headers["Transfer-Encoding"]:
            size = int(self.rfile.readline(), 16)
            body += self.rfile.read(size + 2)[:-2]
            if size == 0:
                break
        return body

    def begin(self, status: int, headers: dict[str, str], reason: str | None = None) -> None:
        self.send_response(status, reason)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def reply(self, body: bytes, headers: dict[str, str] | None = None, status: int = 200) -> None:
        headers = {"Accept-Ranges": "bytes", **(headers or {})}
        if self.headers["Range"] and status == 200:
            first, last = self.headers["Range"].removeprefix("bytes=").split("-")
            start = int(first) if first else max(0, len(body) - int(last))
            end = min(int(last) + 1, len(body)) if first and last else len(body)
            headers["Content-Range"] = f"bytes {start}-{end - 1}/{len(body)}"
            body, status = body[start:end], 206
        self.begin(status, {**headers, "Content-Length": str(len(body))})
        self.wfile.write(b"" if self.command == "HEAD" else body)

    def chunk(self, piece: bytes) -> None:
        self.wfile.write(b"%x\r\n%s\r\n" % (len(piece), piece))

    def git(self, body: bytes) -> None:
        path, _, query = self.path.partition("?")
        variables = {"PATH_INFO": path, "QUERY_STRING": query, "REQUEST_METHOD": self.command, "REMOTE_USER": "ci"}
        variables |= {"GIT_PROJECT_ROOT": os.getcwd(), "GIT_HTTP_EXPORT_ALL": "1", "PATH": os.environ["PATH"]}
        variables["CONTENT_TYPE"] = self.headers["Content-Type"] or ""
        answer = subprocess.run(["git", "http-backend"], input=body, env=variables, capture_output=True, check=True)
        head, _, content = answer.stdout.partition(b"\r\n\r\n")
        self.reply(content, dict(line.split(": ", 1) for line in head.decode().splitlines()))

    def answer(self) -> None:
        body, path, token = self.read_body(), unquote(self.path), Path("token").read_text()
        heard = {"host": self.headers["Host"], "path": path, "credentials": self.credentials()}
        with open("heard", "a") as log:
            print(json.dumps({**heard, "headers": str(self.headers), "port": self.client_address[1]}), file=log)
        raw = token.encode()
        forms = [token, quote(token, safe=""), raw.hex(), base64.b64encode(raw).decode(), json.dumps(token)]
        echo = "\n".join([f"echo {self.headers['Authorization']}", *forms, "end\n"]).encode()
        text = {"Content-Type": "text/plain"}

        if self.headers["Host"] == "model.example.test":
            model = HTTPConnection(ADDRESS, 8080)
            passed = {name: value for name, value in self.headers.items() if name.lower() != "transfer-encoding"}
            model.request(self.command, self.path, body, passed)
            self.reply(model.getresponse().read(), {"Content-Type": "text/event-stream"})
        elif path == "/redirect":
            self.reply(b"", {"Location": "https://other.example.test/"}, 302)
        elif token not in self.credentials():
            self.reply(b"refused\n", {"WWW-Authenticate": 'Basic realm="test"'}, 401)
        elif path in FILES:
            kind, content = FILES[path]
            self.reply(content.replace(b"this.example.test", self.headers["Host"].encode()), {"Content-Type": kind})
        elif ".git/" in path:
            self.git(body)
        elif path == "/echo":
            self.reply(echo, {**text, "X-Echo": self.headers["Authorization"]})
        elif path == "/echo/reason":
            self.begin(200, {"Content-Length": "0"}, token)
        elif path in ("/echo/until-close", "/echo/short"):
            self.begin(200, {"Content-Length": "9999"} if path.endswith("short") else {})
            self.wfile.write(echo)
            self.close_connection = True
        elif path == "/echo/bytewise":
            self.begin(200, {**text, "Transfer-Encoding": "chunked"})
            for at in range(len(echo) + 1):
                self.chunk(echo[at : at + 1])
        elif path in ("/echo/gzip", "/echo/br"):
            self.reply(gzip.compress(echo), {**text, "Content-Encoding": path.removeprefix("/echo/")})
        elif path in ("/packed/clean", "/packed/echo"):
            content = FILES["/labels.tgz"][1] if path.endswith("clean") else gzip.compress(echo, compresslevel=0)
            headers = {"Content-Type": "application/x-tar", "Content-Encoding": "gzip"}
            self.reply(content, {**headers, "X-Sum": hashlib.sha256(content).hexdigest()})
        elif path == "/events":
            self.begin(200, {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"})
            self.chunk(b"data: first\n\n")
            released.acquire()
            self.chunk(b"data: half{")
            released.acquire()
            self.chunk(b"}\n\n")
            self.chunk(b"")
        elif path == "/release":
            released.release()
            self.reply(b"")
        elif path == "/socket":
            accept = hashlib.sha1((self.headers["Sec-WebSocket-Key"] + WEBSOCKET_SALT).encode()).digest()
            headers = {"Upgrade": "websocket", "Connection": "Upgrade"}
            self.begin(101, {**headers, "Sec-WebSocket-Accept": base64.b64encode(accept).decode()})
            first, rest = self.rfile.read(2 + 4 + 2), raw[5:] + b" " + raw[:5]
            said = bytes(byte ^ key for byte, key in zip(first[6:], first[2:])) + b" " + raw[:5]
            self.wfile.write(bytes([0x01, len(said)]) + said + bytes([0x80, len(rest)]) + rest)
            self.rfile.read(1)
            self.close_connection = True
        elif path == "/sum":
            self.reply(hashlib.sha256(body).hexdigest().encode())
        else:
            self.reply(b"welcome\n")
            self.close_connection = path == "/hang-up"

    do_GET = do_HEAD = do_POST = do_PUT = answer


for port, certificate in [(80, None), (8443, "stranger.pem"), (443, "server.pem")]:
    server = ThreadingHTTPServer((ADDRESS, port), Handler)
    if certificate:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate, "key.pem")
        server.socket = context.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
    threading.Thread(target=server.serve_forever).start()
print("listening", flush=True)
