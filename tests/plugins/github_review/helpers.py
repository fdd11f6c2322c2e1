"""A stand-in for GitHub: its REST API, and a real repository served by `git http-backend`."""

import contextlib
import hmac
import json
import os
import re
import subprocess
import threading
import time
import urllib.error
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

SECRET, TOKEN = "a webhook secret of some length", "ghp_0123456789abcdefghij"
CODE = "def mean(values):\n    return sum(values) / len(values)\n"


class FakeGitHub(ThreadingHTTPServer):
    """`faults` are (method, status, headers, whether the request takes effect anyway), each used once."""

    def __init__(self, root):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.root, self.repository = root, root / "acme/app"
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.reviews, self.requests, self.faults = [], [], []
        self.repository.mkdir(parents=True)
        self.git("init", "-q")
        self.git("commit", "-q", "--allow-empty", "-m", "Start")
        self.base = self.git("rev-parse", "HEAD").strip()
        self.push({"README.md": "An app.\n", "stats.py": CODE})

    def git(self, *args):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
        return subprocess.check_output(["git", *identity, *args], cwd=self.repository, text=True)

    def push(self, files):
        for name, text in files.items():
            (self.repository / name).parent.mkdir(parents=True, exist_ok=True)
            (self.repository / name).write_text(text)
        self.git("add", "-A")
        self.git("commit", "-q", "-m", "Change")
        self.git("update-ref", "refs/pull/7/head", "HEAD")

    def files(self):
        names = self.git("diff", "--name-only", self.base).splitlines()
        patches = ("@@" + self.git("diff", self.base, "--", name).partition("@@")[2] for name in names)
        return [
            {"filename": name, "status": "added", "patch": patch} for name, patch in zip(names, patches, strict=True)
        ]

    def event(self, action="ready_for_review", **repository):
        repository = {"full_name": "acme/app", "clone_url": f"{self.url}/acme/app/.git"} | repository
        pull = {"number": 7, "title": "Add mean", "body": None}
        return json.dumps({"action": action, "repository": repository, "pull_request": pull}).encode()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def do_GET(self):
        github, url = self.server, urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if not self.headers.get("Authorization"):
            return self.reply(401, b"{}")
        if not url.path.startswith("/repos/"):
            return self.serve_git(url, body)
        github.requests.append((self.command, self.path, time.time()))
        fault = github.faults.pop(0) if github.faults and github.faults[0][0] == self.command else None
        if self.command == "POST" and (not fault or fault[3]):
            github.reviews.append(json.loads(body))
        if fault or self.command == "POST":
            return self.reply(*((fault[1], b"{}", fault[2]) if fault else (200, b"{}")))
        items = github.files() if url.path.endswith("/files") else [{"body": "Looks fine."}, *github.reviews]
        page = int(re.search(r"(?:&page=(\d+))?$", url.query)[1] or 0)
        link = f'<{github.url}{url.path}?per_page=1&page={page + 1}>; rel="next"'
        return self.reply(200, json.dumps([items[page]]).encode(), {"Link": link} if items[page + 1 :] else {})

    do_POST = do_GET

    def serve_git(self, url, body):
        request = {"REQUEST_METHOD": self.command, "PATH_INFO": url.path, "QUERY_STRING": url.query}
        request |= {"CONTENT_TYPE": self.headers.get("Content-Type", ""), "GIT_HTTP_EXPORT_ALL": "1"}
        env = os.environ | request | {"GIT_PROJECT_ROOT": str(self.server.root)}
        output = subprocess.run(["git", "http-backend"], input=body, env=env, capture_output=True).stdout
        head, _, content = output.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        self.reply(int(headers.pop("Status", "200")[:3]), content, headers)

    def reply(self, status, body, headers=None):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)


@contextlib.contextmanager
def fake_github(root):
    with FakeGitHub(root) as github:
        threading.Thread(target=github.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield github
        finally:
            github.shutdown()


class Reviewer:
    """The real command."""

    def __init__(self, agent_cli, *args):
        self.process = agent_cli.start(*args)

    def __enter__(self):
        self.url = self.wait_for("Listening").split()[-1]
        return self

    def __exit__(self, *exception):
        self.process.terminate()
        self.printed, self.log = self.process.communicate(timeout=60)

    def wait_for(self, word):
        lines = []
        while word not in (line := self.process.stderr.readline()):
            lines.append(line)
            assert line and "failed" not in line, lines
        return line

    def deliver(self, body, id="d1", event="pull_request", secret=SECRET, path=""):
        signature = f"sha256={hmac.new(secret.encode(), body, 'sha256').hexdigest()}"
        headers = {"X-Hub-Signature-256": signature, "X-GitHub-Delivery": id, "X-GitHub-Event": event}
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            with opener.open(urllib.request.Request(self.url + path, body, headers)) as reply:
                self.session = json.load(reply).get("session")
                return reply.status
        except urllib.error.HTTPError as error:
            error.close()
            return error.code
