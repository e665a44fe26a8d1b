"""A Hugging Face hub on loopback, which holds one repository."""

import hashlib
import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

COMMIT = "c" * 40


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files = {}
        self.revisions = {}
        """The files of other revisions than `files`, by name."""
        self.status = None
        """If set, the answer to everything."""
        self.downloaded = []

    def hold(self, folder, revision=None):
        files = {file.name: file.read_bytes() for file in folder.iterdir()}
        if revision:
            self.revisions[revision] = files
        else:
            self.files = files

    def at(self, path):
        """The commit and the files that a request is for."""
        for revision, files in self.revisions.items():
            if {revision, commit := _sha(revision.encode())} & set(path.split("/")):
                return commit, files
        return COMMIT, self.files


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub, path = self.server, self.path.partition("?")[0]
        name = path.rpartition("/")[2]
        commit, files = hub.at(path)
        if hub.status:
            body = None
        elif "/tree/" in path:
            listed = [
                {"type": "file", "path": name, "size": len(data), "oid": _sha(data)}
                for name, data in files.items()
            ]
            body = json.dumps(listed).encode()
        elif path.startswith("/api/models/"):
            siblings = [{"rfilename": name} for name in files]
            body = json.dumps({"id": "some/model", "sha": commit, "siblings": siblings}).encode()
        else:
            body = files.get(name)
        self.send_response(hub.status or (404 if body is None else 200))
        self.send_header("Content-Length", len(body or b""))
        if body is not None:
            self.send_header("X-Repo-Commit", commit)
            self.send_header("ETag", f'"{_sha(body)}"')
        self.end_headers()
        if self.command == "GET" and body:
            hub.downloaded.append(name)
            self.wfile.write(body)

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


def _sha(data):
    return hashlib.sha1(data).hexdigest()
