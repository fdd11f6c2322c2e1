"""GitHub's REST API, with its paging and rate limits."""

from __future__ import annotations

import asyncio
import json
import time
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

import aiohttp
from agent_core import Agent, AgentError, Json, core_settings
from agent_core.kit.http import Http, read_limited

from . import GITHUB_API_URL_SETTING, GITHUB_REVIEW_TOKEN
from .deliveries import PullRequest

ATTEMPTS = 5
LONGEST_WAIT = 3700  # seconds; the primary limit is by the hour
LARGEST_PAGE = 50_000_000
MOST_PAGES = 100


class GitHubError(AgentError):
    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__(message)
        self.status = status

    @property
    def passing(self) -> bool:
        return self.status == 0 or self.status >= 500


class GitHub:
    def __init__(self, agent: Agent) -> None:
        settings, self._http = agent.settings, agent.shared(Http)
        self.url: str = settings[GITHUB_API_URL_SETTING].rstrip("/")
        tokens = (settings[GITHUB_REVIEW_TOKEN], *map(settings.environ.get, ("GITHUB_TOKEN", "GH_TOKEN")))
        self.token: str = next(filter(None, tokens), "").strip()
        self._headers = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}
        self._headers |= {"Authorization": f"Bearer {self.token}"} if self.token else {}
        self._retry_delay: float = settings[core_settings.RETRY_DELAY]
        self._not_before = 0.0

    async def files(self, pull: PullRequest) -> list[Json]:
        return await self._all(pull, "files")

    async def submit_once(self, pull: PullRequest, review: Json, mark: str) -> None:
        """A request that seemed to fail may have arrived, so each attempt first looks for `mark` in the reviews."""
        for attempt in range(ATTEMPTS):
            if any(mark in (each.get("body") or "") for each in await self._all(pull, "reviews")):
                return
            try:
                await self._request("POST", self._url_of(pull, "reviews"), review)
                return
            except GitHubError as error:
                await self._back_off(error, attempt)

    def _url_of(self, pull: PullRequest, part: str) -> str:
        return f"{self.url}/repos/{pull.repository}/pulls/{pull.number}/{part}"

    async def _all(self, pull: PullRequest, part: str) -> list[Json]:
        items: list[Json] = []
        url = f"{self._url_of(pull, part)}?per_page=100"
        for _ in range(MOST_PAGES):
            page, url = await self._get(url)
            items += page
            if not url:
                return items
            if urlsplit(url)[:2] != urlsplit(self.url)[:2]:
                raise AgentError(f"The next page is at {urlsplit(url).netloc}, not at github_api_url. Check that.")
        raise AgentError(f"{pull} has more than {MOST_PAGES} pages of {part}.")

    async def _get(self, url: str) -> tuple[Any, str]:
        attempt = 0
        while True:
            try:
                return await self._request("GET", url)
            except GitHubError as error:
                await self._back_off(error, attempt)
            attempt += 1

    async def _back_off(self, error: GitHubError, attempt: int) -> None:
        if not error.passing or attempt + 1 == ATTEMPTS:
            raise error
        await asyncio.sleep(self._retry_delay * 2**attempt)

    async def _request(self, method: str, url: str, body: Json | None = None) -> tuple[Any, str]:
        """The reply and the URL of its next page. It waits out a rate limit, which refuses before it acts."""
        for _ in range(ATTEMPTS):
            await asyncio.sleep(max(0, self._not_before - time.time()))
            timeout = aiohttp.ClientTimeout(total=120)
            try:
                async with self._http.request(method, url, headers=self._headers, json=body, timeout=timeout) as reply:
                    text = (await read_limited(reply, LARGEST_PAGE)).decode(errors="replace")
                if reply.status < 300:
                    self._note_limit(reply.headers, secondary=False)
                    return json.loads(text), str(reply.links["next"]["url"]) if "next" in reply.links else ""
            except (aiohttp.ClientError, TimeoutError, ValueError) as error:
                raise GitHubError(f"{self.url} gave no usable answer ({type(error).__name__}: {error}).") from None
            secondary = reply.status == 429 or "rate limit" in text.lower()
            if not (reply.status in (403, 429) and self._note_limit(reply.headers, secondary)):
                break
        hint = " Check that GITHUB_TOKEN has access to it." if reply.status in (401, 403, 404) else ""
        raise GitHubError(f"GitHub answered {reply.status} to {method} {url}: {text[:300]}{hint}", reply.status)

    def _note_limit(self, headers: Mapping[str, str], secondary: bool) -> bool:
        """Hold back every later request for as long as GitHub asks. Returns whether it asked."""
        if (after := headers.get("Retry-After", "")).isdecimal():
            wait = float(after)
        elif (
            headers.get("X-RateLimit-Remaining") == "0" and (reset := headers.get("X-RateLimit-Reset", "")).isdecimal()
        ):
            wait = max(int(reset) - time.time(), 1)
        elif secondary:
            wait = 60
        else:
            return False
        self._not_before = max(self._not_before, time.time() + min(wait, LONGEST_WAIT))
        return True
