"""Fetching a stranger's commit so that nothing in it runs and no link leads out of it."""

from __future__ import annotations

import base64
import os
from pathlib import Path
from urllib.parse import urlsplit

from agent_core import Agent, AgentError
from agent_core.kit import process
from agent_core.kit.network import git_environment, git_failure

from .api import GitHub
from .deliveries import PullRequest

_SECONDS = 600
_THIS_MACHINE = ("localhost", "127.0.0.1", "::1")


class Checkout:
    def __init__(self, agent: Agent, folder: Path) -> None:
        self._folder = folder
        inherited = agent.secrets.child_env(())
        self._env = {
            name: value for name, value in inherited.items() if name.startswith("GIT_SSL") or name[:4] != "GIT_"
        }
        # The user's own git settings could name hooks and filters, which the commit's attributes would switch on.
        self._env |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_TERMINAL_PROMPT": "0"}

    async def create(self) -> None:
        await self._git("init", "--quiet", "--template=")

    async def fetch(self, github: GitHub, pull: PullRequest) -> str:
        """Check out the pull request's head, and return its commit."""
        source, api_host = urlsplit(pull.clone_url), urlsplit(github.url).hostname or ""
        is_local = source.scheme in ("", "file") and api_host in _THIS_MACHINE
        same_site = source.scheme == urlsplit(github.url).scheme and api_host in (
            source.hostname,
            f"api.{source.hostname}",
        )
        if not (is_local or same_site):
            raise AgentError(f"{pull.clone_url} does not belong to {github.url}. Set GITHUB_API_URL to its API.")
        login = {}
        if github.token:  # through the environment, so that it is in no file and no list of processes
            basic = base64.b64encode(f"x-access-token:{github.token}".encode()).decode()
            login = {"COUNT": "1", "KEY_0": "http.extraHeader", "VALUE_0": f"Authorization: Basic {basic}"}
        fetch = ("fetch", "--quiet", "--depth=1", "--no-tags", "--", pull.clone_url, f"refs/pull/{pull.number}/head")
        env = git_environment(pull.clone_url) | {f"GIT_CONFIG_{name}": value for name, value in login.items()}
        try:
            await self._git(*fetch, **env)
        except AgentError as error:
            raise AgentError(git_failure(pull.clone_url, str(error))) from None
        await self._git("checkout", "--quiet", "--detach", "FETCH_HEAD")
        return await self._git("rev-parse", "HEAD")

    async def _git(self, *arguments: str, **env: str) -> str:
        argv = ["git", "-c", "core.symlinks=false", *arguments]
        job = await process.run(argv, cwd=self._folder, env=self._env | env, timeout=_SECONDS)
        if job.exit_code != 0:
            raise AgentError(f"git {arguments[0]} failed: {job.stderr.take().strip() or 'it timed out'}")
        return job.stdout.take().strip()
