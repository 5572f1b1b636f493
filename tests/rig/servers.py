"""Small servers on loopback that record what reaches them, and a package registry."""

import base64
import hashlib
import io
import json
import socketserver
import tarfile
import threading
import zipfile
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

# It is loopback too, but a confined process reaches it as it would any other host: through the proxy.
OTHER_HOST = "127.0.0.2"


class _Files(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(f"{self.requestline}\n{self.headers}")
        kind, body = self.server.files.get(self.path, ("text/plain", b"hello\n"))
        self.send_response(200)
        self.send_header("content-type", kind)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_CONNECT = do_GET

    def log_message(self, *arguments):
        pass


@contextmanager
def running(server):
    server.requests, server.files = [], {}
    with server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def web_server(host="127.0.0.1", handler=_Files):
    server = ThreadingHTTPServer((host, 0), handler)
    server.address = f"{host}:{server.server_port}"
    server.url = f"http://{server.address}"
    return running(server)


def unix_server(path):
    return running(socketserver.ThreadingUnixStreamServer(str(path), _Files))


def publish_wheel(server, name):
    """Serve a Python package whose module has `GREETING`."""
    file, info = f"{name}-1.0-py3-none-any.whl", f"{name}-1.0.dist-info"
    with zipfile.ZipFile(data := io.BytesIO(), "w") as wheel:
        wheel.writestr(f"{name}.py", "GREETING = 'hello'\n")
        wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr(f"{info}/RECORD", "")
    server.files[f"/simple/{name}/"] = "text/html", f'<a href="/{file}">{file}</a>'.encode()
    server.files[f"/{file}"] = "application/zip", data.getvalue()


def publish_npm_package(server, name):
    """Serve a Node.js package that exports a greeting."""
    manifest = {"name": name, "version": "1.0.0"}
    with tarfile.open(fileobj=(data := io.BytesIO()), mode="w:gz") as archive:
        for path, text in {"package.json": json.dumps(manifest), "index.js": "module.exports = 'hello'"}.items():
            entry = tarfile.TarInfo(f"package/{path}")
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    integrity = f"sha512-{base64.b64encode(hashlib.sha512(data.getvalue()).digest()).decode()}"
    version = manifest | {"dist": {"tarball": f"{server.url}/{name}.tgz", "integrity": integrity}}
    listing = {"name": name, "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}}
    server.files[f"/{name}"] = "application/json", json.dumps(listing).encode()
    server.files[f"/{name}.tgz"] = "application/gzip", data.getvalue()
