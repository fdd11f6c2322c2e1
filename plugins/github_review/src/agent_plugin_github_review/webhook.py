"""The webhook's server, and the workers behind it."""

from __future__ import annotations

import asyncio
import contextlib
import hmac
import re
import sys
from urllib.parse import parse_qs

from agent_core import Agent, ConfigError, Settings, cancel_and_wait, cancel_on_signals, describe_error, printable
from aiohttp import web
from pydantic import BaseModel, Field, ValidationError

from . import (
    GITHUB_REVIEW_POST,
    GITHUB_WEBHOOK_ADDR,
    GITHUB_WEBHOOK_REPO,
    GITHUB_WEBHOOK_SECRET_ENV,
    GITHUB_WEBHOOK_SECRET_SETTING,
)
from .api import GitHub
from .deliveries import Deliveries, Job, PullRequest
from .reviewer import check_model, review

LARGEST_BODY = 5 * 2**20
WORKERS = 2
_REPOSITORY = r"^[\w-]+/[\w.-]+$"


class _Action(BaseModel):
    action: str = ""


class _Repository(BaseModel):
    full_name: str = Field(pattern=_REPOSITORY)
    clone_url: str


class _Pull(BaseModel):
    number: int = Field(gt=0, lt=2**63)
    title: str = ""
    body: str | None = None
    draft: bool | None = None


class _Payload(_Action):
    repository: _Repository
    pull_request: _Pull


def _log(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def _secret(settings: Settings) -> str:
    variable = settings[GITHUB_WEBHOOK_SECRET_ENV]
    secret: str = settings.environ.get(variable, "") if variable else settings[GITHUB_WEBHOOK_SECRET_SETTING]
    if not secret.strip():
        raise ConfigError(f"Put the webhook's secret in the variable {variable or 'GITHUB_WEBHOOK_SECRET'}.")
    return secret.strip()


class Receiver:
    def __init__(self, agent: Agent) -> None:
        self._agent, self._secret, self._github = agent, _secret(agent.settings), GitHub(agent)
        self._repositories = {str(name).lower() for name in agent.settings[GITHUB_WEBHOOK_REPO]}
        for name in sorted(name for name in self._repositories if not re.match(_REPOSITORY, name)):
            raise ConfigError(f"{name!r} does not name a repository. Write it as OWNER/NAME.")
        if agent.settings[GITHUB_REVIEW_POST] and not self._github.token:
            raise ConfigError("--post needs a token that may write to pull requests. Put it in GITHUB_TOKEN.")
        self.deliveries = Deliveries()
        self._queue: asyncio.Queue[Job] = asyncio.Queue()
        for job in self.deliveries.unfinished():
            if self._is_ours(job.pull):
                self._queue.put_nowait(job)

    def _is_ours(self, pull: PullRequest) -> bool:
        return not self._repositories or pull.repository.lower() in self._repositories

    async def receive(self, request: web.Request) -> web.Response:
        if request.method != "POST":
            raise web.HTTPNotFound
        body = await request.read()
        expected = f"sha256={hmac.new(self._secret.encode(), body, 'sha256').hexdigest()}"
        given = request.headers.get("X-Hub-Signature-256", "")
        if not (given.isascii() and hmac.compare_digest(given, expected)):
            return _reply(401, error="The signature does not match. Check the webhook's secret.")
        if not (delivery := request.headers.get("X-GitHub-Delivery", "")) or not delivery.isascii():
            return _reply(202, ignored="There is no delivery id.")
        if request.headers.get("X-GitHub-Event") != "pull_request":
            return _reply(202, ignored="This is not a pull_request event.")
        try:
            pull = _ready_pull(body)
        except ValidationError as error:
            first = error.errors()[0]
            return _reply(400, error=f"The payload cannot be read: {first['msg']} at {list(first['loc'])}.")
        if not pull:
            return _reply(202, ignored="The pull request has not just become ready for review.")
        if not self._is_ours(pull):
            return _reply(202, ignored="This repository is not reviewed here.")
        if not (job := self.deliveries.accept(delivery, body, pull)):
            return _reply(202, ignored="This delivery has been seen before.")
        self._queue.put_nowait(job)
        return _reply(200, session=job.session)

    async def work(self) -> None:
        """A job that is cancelled stays queued, so the next start takes it up."""
        while job := await self._queue.get():
            _log(f"Reviewing {job.pull}")
            try:
                await review(self._agent, self._github, self.deliveries, job)
            except Exception as error:
                why = self._agent.secrets.mask(describe_error(error))
                self.deliveries.mark(job.delivery, "failed")
                _log(f"The review of {job.pull} failed: {why}\nTo try again, redeliver the webhook.")
            else:
                self.deliveries.mark(job.delivery, "done")
                _log(f"Reviewed {job.pull}. To continue the conversation: agent -r {job.session}")


def _ready_pull(body: bytes) -> PullRequest | None:
    # GitHub's other content type, and its default, is a form with the JSON in one field.
    text = parse_qs(body.decode(errors="replace")).get("payload", [""])[0] if body.startswith(b"payload=") else body
    if _Action.model_validate_json(text).action not in ("ready_for_review", "opened"):
        return None
    payload = _Payload.model_validate_json(text)
    repository, pull = payload.repository, payload.pull_request
    if payload.action == "opened" and pull.draft is not False:  # one that is opened as ready gets no later event
        return None
    return PullRequest(repository.full_name, pull.number, repository.clone_url, pull.title, pull.body or "")


def _reply(status: int, **body: str) -> web.Response:
    return web.json_response(body, status=status)


async def listen(agent: Agent) -> None:
    async with agent, contextlib.AsyncExitStack() as stack:
        receiver = Receiver(agent)
        stack.callback(receiver.deliveries.close)
        await check_model(agent)
        app = web.Application(client_max_size=LARGEST_BODY)
        app.router.add_route("*", "/github", receiver.receive)
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=5)
        await runner.setup()
        stack.push_async_callback(runner.cleanup)
        address = agent.settings[GITHUB_WEBHOOK_ADDR]
        host, _, port = address.rpartition(":")
        try:
            await web.TCPSite(runner, host.strip("[]") or "127.0.0.1", int(port)).start()
        except (OSError, ValueError, OverflowError) as error:
            raise ConfigError(f"Cannot listen on {address}: {error}. Give another --addr HOST:PORT.") from None
        cancel_on_signals()
        _log(f"Listening on http://{host or '127.0.0.1'}:{runner.addresses[0][1]}/github")
        tasks = [asyncio.create_task(receiver.work()) for _ in range(WORKERS)]
        stack.push_async_callback(cancel_and_wait, *tasks)
        with contextlib.suppress(asyncio.CancelledError):  # a signal
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            done.pop().result()  # a worker ends only if the queue's file fails
